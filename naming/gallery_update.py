"""Puts a video's people into the memory as an editor corrected them."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from ..protocol.records.identities import NOT_A_FACE, Labels, Programme, Prototype, TrackLabel
from .chunk import Chunk, is_established
from .corrections import Corrector
from .identities import Identities
from .propagation import numbered

_CONFIRMED_EVIDENCE = 200.0  # What an editor's word is worth. `unteach` knows it by this value.


def teach(
    cast: Identities, programme: Programme, sections: dict[str, Chunk], automatic: list[TrackLabel]
) -> list[TrackLabel]:
    """Replaces the sections' portraits. Returns the corrected labels, with the cast's numbers.

    A name is taught as evidence, which goes when its video is withdrawn, and so when it is undone.
    """
    corrections, lines = programme.corrections, programme.dialogue.lines
    given = Labels(tracks=automatic, line_tracks=[None] * len(lines))
    labels = Corrector(programme.tracks, programme.dialogue, given).correct(corrections)[1].tracks
    # Other videos' lines still use the text's names. Renaming comes after naming, for them as for this one.
    heard = Counter(line.speaker for line in lines if line.speaker)
    as_heard = {corrections.spelt(name): name for name, _ in reversed(heard.most_common())}
    confirmed = {labels[track].person: as_heard.get(name, name) for track, name in corrections.names.items()}
    nameless = {labels[track].person for track in corrections.strangers}
    before = {(label.person, label.name and corrections.spelt(label.name)) for label in automatic}
    names = {label.person: label.name for label in sorted(labels, key=lambda label: label.accepted)}

    # A video that is seen again without its text keeps what its lines once showed.
    earlier = {
        (number, source): portrait
        for number, person in cast.people.items()
        for source, portrait in person.portraits.items()
        if source in sections and not heard
    }
    for source in sections:
        cast.withdraw(source)
    owners = {
        corrections.spelt(_likeliest(whole)): number
        for number in cast.people
        if is_established(whole := cast.whole(number))
    }
    numbers: dict[int, int] = {NOT_A_FACE: NOT_A_FACE}
    last = max([*cast.people, *(label.person for label in automatic)], default=0)
    for person, name in names.items():
        if person != NOT_A_FACE:
            # A number may stand for someone known from elsewhere, whom these faces turned out not to be.
            stays = (person, name) in before or ((person, None) in before and person not in owners.values())
            numbers[person] = owners.get(name or "") or (person if stays else (last := last + 1))

    first = 0
    for source, section in sections.items():
        people = np.array([label.person for label in labels[first : first + len(section.look_of)]])
        first += len(people)
        looks = numbered(list(zip(section.look_of.tolist(), people.tolist(), strict=True)))
        section = section.regrouped(looks, programme.dialogue)
        for person in sorted(set(people.tolist()) - {NOT_A_FACE}):
            portrait = section.portrait(np.unique(looks[people == person]))
            if old := earlier.get((numbers[person], source)):
                portrait.evidence = old.evidence
            if person in confirmed:
                if not (old and is_established(old) and _likeliest(old) == confirmed[person]):
                    portrait.evidence = {confirmed[person]: _CONFIRMED_EVIDENCE}
            elif person in nameless or (names[person] is None and (person, None) not in before):
                portrait.evidence = {}  # Its lines led to a name that the editor took away.
            cast.add(numbers[person], source, portrait)
    return [replace(label, person=numbers[label.person]) for label in labels]


def unteach(cast: Identities, source: str) -> None:
    """Takes back the names that `teach` gave, and leaves the faces."""
    for number, person in cast.people.items():
        portrait = person.portraits.get(source)
        if portrait and [*portrait.evidence.values()] == [_CONFIRMED_EVIDENCE]:
            cast.add(number, source, replace(portrait, evidence={}))


def _likeliest(portrait: Prototype) -> str:
    return max(portrait.evidence, key=portrait.evidence.__getitem__)
