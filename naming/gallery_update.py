"""Puts a video's people into the gallery as an editor corrected them."""

from collections.abc import Mapping

import numpy as np

from ..protocol.records.identities import NOT_A_FACE, Gallery, Labels, Programme
from .chunk import Chunk, Model, chunk_slices
from .identities import Identities
from .propagation import numbered
from .speakers import follow_faces
from .straps import misreadings, offers_names


def shown_by(
    programme: Programme,
    labels: Labels,
    automatic: Labels,
    unchanged: Mapping[int, str],
    before: Gallery,
    model: Model,
) -> Gallery:
    """The gallery in which this video's faces are as `labels` has them, in place of what it had `before`.

    An editor's name lies in the prototype, so it goes when the video is learnt again without it.
    `unchanged` has the gallery's name for each person whose name no editor took away. It differs from that in
    `labels` after a rename in this video alone.
    """
    spellings = misreadings(programme, automatic.tracks)
    corrections, programme = programme.corrections, programme.respelt(lambda name: spellings.get(name, name))
    associations, identities = model.associate(programme), Identities(before.people)
    held = {
        (person.id, source): each for person in before.people for source, each in person.prototypes.items()
    }
    confirmed = {labels.tracks[track].person: name for track, name in corrections.names.items()}
    confirmed = {person: unchanged.get(person, name) for person, name in confirmed.items()}
    overruled = {labels.tracks[track].person for track in corrections.strangers}
    overruled |= {new.person for old, new in zip(automatic.tracks, labels.tracks, strict=True) if old.name}
    overruled -= unchanged.keys()
    scales, is_textless = dict(before.scales), not offers_names(programme)
    for index, part in enumerate(chunk_slices(len(programme.tracks))):
        source, chunk = f"{programme.key}#{index}", Chunk(programme, part, associations, model)
        for person in identities.people.values():
            person.prototypes.pop(source, None)
        scales.setdefault(source, chunk.scales)
        people = np.array([label.person for label in labels.tracks[part]])
        subclusters = numbered(list(zip(chunk.subcluster_of.tolist(), people.tolist(), strict=True)))
        chunk = chunk.regrouped(subclusters, programme)
        for person in sorted(set(people.tolist()) - {NOT_A_FACE}):
            prototype = chunk.prototype(np.unique(subclusters[people == person]))
            if is_textless and (old := held.get((person, source))):
                # Seen again without its text, it keeps what that showed.
                prototype.evidence, prototype.role = old.evidence, old.role
            if person in overruled:
                prototype.evidence, prototype.role = {}, ""  # They led to a name that the editor took away.
            prototype.name = confirmed.get(person)
            identities.add(person, source, prototype)
    follow_faces(identities, programme.key, automatic.tracks, labels.tracks)
    return Gallery(
        people=[person for person in identities.people.values() if person.prototypes], scales=scales
    )
