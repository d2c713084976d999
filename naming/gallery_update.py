"""Puts a video's people into the gallery as an editor corrected them."""

import numpy as np

from ..protocol.records.identities import NOT_A_FACE, Gallery, Labels, Programme
from .chunk import Chunk, Model, chunk_slices
from .identities import Identities
from .propagation import numbered
from .speakers import follow_faces
from .straps import offers_names


def shown_by(
    programme: Programme, labels: Labels, automatic: Labels, before: Gallery, model: Model
) -> Gallery:
    """The gallery in which this video's faces are as `labels` has them, in place of what it had `before`.

    An editor's name lies in the prototype, so it goes when the video is learnt again without it.
    """
    corrections = programme.corrections
    associations, identities = model.associate(programme), Identities(before.people)
    held = {
        (person.id, source): each for person in before.people for source, each in person.prototypes.items()
    }
    was = {label.person: label.name for label in automatic.tracks if label.name}
    # A rename in this video alone is not the gallery's business.
    confirmed = {
        (person := labels.tracks[t].person): was.get(person, name) for t, name in corrections.names.items()
    }
    overruled = {labels.tracks[track].person for track in corrections.strangers}
    overruled |= {new.person for old, new in zip(automatic.tracks, labels.tracks, strict=True) if old.name}
    overruled -= was.keys()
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
                prototype.evidence = old.evidence  # Seen again without its text, it keeps what that showed.
            if person in overruled:
                prototype.evidence = {}  # Its lines led to a name that the editor took away.
            prototype.name = confirmed.get(person)
            identities.add(person, source, prototype)
    follow_faces(identities, programme.key, automatic.tracks, labels.tracks)
    return Gallery(
        people=[person for person in identities.people.values() if person.prototypes], scales=scales
    )
