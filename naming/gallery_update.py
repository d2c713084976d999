"""Puts a video's people into the memory as an editor corrected them."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from ..protocol.records.identities import NOT_A_FACE, Gallery, Labels, Programme, TrackLabel
from .chunk import Chunk, Model, chunk_slices
from .corrections import Corrector
from .identities import Identities, likeliest_name
from .propagation import numbered
from .speakers import follow_faces
from .straps import offers_names


def shown_by(programme: Programme, labels: Labels, automatic: Labels, before: Gallery) -> Gallery:
    """The gallery in which this video's faces are as `labels` has them, in place of what it had `before`.

    An editor's name lies in the prototype, so it goes when the video is learnt again without it.
    """
    model, corrections = Model(), programme.corrections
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


def teach(
    identities: Identities,
    programme: Programme,
    chunks: dict[str, Chunk],
    automatic: list[TrackLabel],
    model: Model,
) -> list[TrackLabel]:
    """Replaces the chunks' prototypes. Returns the corrected labels, with the identities's numbers.

    An editor's name lies in the prototype, so it goes when its video is withdrawn, and so when it is undone.
    """
    corrections, lines = programme.corrections, programme.dialogue.lines
    given = Labels(tracks=automatic, line_tracks=[None] * len(lines))
    labels = Corrector(programme, given, model).correct(corrections)[1].tracks
    # Other videos' lines still use the text's names. Renaming comes after naming, for them as for this one.
    heard = Counter(line.speaker for line in lines if line.speaker)
    as_heard = {corrections.spelt(name): name for name, _ in reversed(heard.most_common())}
    confirmed = {labels[track].person: as_heard.get(name, name) for track, name in corrections.names.items()}
    nameless = {labels[track].person for track in corrections.strangers}
    before = {(label.person, label.name and corrections.spelt(label.name)) for label in automatic}
    names = {label.person: label.name for label in sorted(labels, key=lambda label: label.accepted)}

    # A video that is seen again without its text keeps what its lines once showed.
    earlier = {
        (number, source): prototype
        for number, person in identities.people.items()
        for source, prototype in person.prototypes.items()
        if source in chunks and not programme.offers_names
    }
    for source in chunks:
        identities.withdraw(source)
    p = model.parameters
    owners = {
        corrections.spelt(name): number
        for number in identities.people
        if (name := likeliest_name(identities.whole(number), p, p.established))
    }
    numbers: dict[int, int] = {NOT_A_FACE: NOT_A_FACE}
    last = max([*identities.people, *(label.person for label in automatic)], default=0)
    for person, name in names.items():
        if person != NOT_A_FACE:
            # A number may stand for someone known from elsewhere, whom these faces turned out not to be.
            stays = (person, name) in before or ((person, None) in before and person not in owners.values())
            numbers[person] = owners.get(name or "") or (person if stays else (last := last + 1))

    first = 0
    for source, chunk in chunks.items():
        people = np.array([label.person for label in labels[first : first + len(chunk.subcluster_of)]])
        first += len(people)
        subclusters = numbered(list(zip(chunk.subcluster_of.tolist(), people.tolist(), strict=True)))
        chunk = chunk.regrouped(subclusters, programme)
        for person in sorted(set(people.tolist()) - {NOT_A_FACE}):
            prototype = chunk.prototype(np.unique(subclusters[people == person]))
            if old := earlier.get((numbers[person], source)):
                prototype.evidence = old.evidence
            if person in confirmed:
                prototype.name = confirmed[person]
                if not (old and likeliest_name(old, p, p.established) == prototype.name):
                    prototype.evidence = {}
            elif person in nameless or (names[person] is None and (person, None) not in before):
                prototype.evidence = {}  # Its lines led to a name that the editor took away.
            identities.add(numbers[person], source, prototype)
    return [replace(label, person=numbers[label.person]) for label in labels]


def unteach(identities: Identities, source: str) -> None:
    """Takes back the names that `teach` gave, and leaves the faces."""
    for number, person in identities.people.items():
        if (prototype := person.prototypes.get(source)) and prototype.name:
            identities.add(number, source, replace(prototype, name=None))
