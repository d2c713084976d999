"""Applies an editor's corrections to the labels of any method. Whatever they said holds without exception."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cached_property
from itertools import count

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.decisions import Ledger, bare
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import (
    NOT_A_FACE,
    AnyLabel,
    Corrections,
    Labels,
    Programme,
    TrackLabel,
    TurnLabel,
)
from .assignment import ACCEPTED_CONFIDENCE
from .association import Associations, speaking_tracks
from .chunk import Chunk, Model, chunk_slices
from .identities import keep_numbers
from .propagation import NO_FACE, Outcome, Propagator, Said, Who, identity_of, numbered

_NEAREST_FACES = 3
_CALLED_CONFIDENCE = 0.9  # A user named the person, but has not seen each face that was taken for them.


class Corrector:
    """Keeps what it works out about one video, so that each further correction is quick."""

    def __init__(self, programme: Programme, labels: Labels, model: Model | None = None) -> None:
        self._programme, self._tracks, self._labels = programme, programme.tracks, labels
        self._model = model or Model()
        self._propagators: dict[int, Propagator] = {}

    def correct(self, corrections: Corrections, given: Labels | None = None) -> tuple[Dialogue, Labels]:
        """Starts from the labels that it was made with, unless others are `given`."""
        given, spelt = given or self._labels, lambda name: bare(corrections.spelt(name))
        programme = self._programme.respelt(spelt)
        dialogue, lines = programme.dialogue, programme.dialogue.lines
        given = respelt_labels(given, spelt)
        labels = given.tracks

        said = said_of_tracks(corrections, len(labels))
        outcomes = [Outcome(identity_of(label), label.guess, label.confidence) for label in labels]
        for part in chunk_slices(len(labels)):
            if set(said[part]) != {Said()}:
                spread = self._propagator(part).propagate(programme, labels[part], said[part])
                for track, outcome in enumerate(spread, part.start):
                    # Mere similarity does not take a named face out of the tables.
                    if outcome.identity != NO_FACE or said[track].identity or not labels[track].name:
                        outcomes[track] = outcome
        _enforce(outcomes, said, corrections)
        tracks = _labelled(outcomes, labels, max(given.people, default=0))

        spoken = speaking_tracks(self._associations, lines, [label.name for label in tracks])
        # Where the text names nobody, the method's own choice of face stands.
        line_tracks = [
            new if line.speaker else old if old is not None and tracks[old].person != NOT_A_FACE else None
            for line, old, new in zip(lines, given.line_tracks, spoken, strict=True)
        ]
        speakers = _speakers(given, tracks)
        return dialogue, replace(given, tracks=tracks, line_tracks=line_tracks, speakers=speakers)

    @cached_property
    def subcluster_of(self) -> Array:
        """Tracks that are near copies share a number."""
        parts = chunk_slices(len(self._tracks))
        return numbered(
            [
                (p.start, subcluster)
                for p in parts
                for subcluster in self._propagator(p).chunk.subcluster_of.tolist()
            ]
        )

    def resemblances(self, labels: Labels) -> dict[str, Array]:
        """For each name, how like its faces each track is: about 1 for a near copy, and 0 for a stranger."""
        names = np.array([label.name or "" for label in labels.tracks], object)
        found = {name: np.zeros(len(names)) for name in set(names) - {""}}
        for part in chunk_slices(len(names)):
            similarity = self._propagator(part).similarity
            for name in set(names[part]) - {""}:
                near = np.sort(similarity[:, names[part] == name], axis=1)
                # Nobody is seen beside themselves.
                found[name][part] = np.where(near[:, 0] < -1, -1, near[:, -_NEAREST_FACES:].mean(axis=1))
        return found

    def _propagator(self, part: slice) -> Propagator:
        if part.start not in self._propagators:
            chunk = Chunk(self._programme, part, self._associations, self._model)
            self._propagators[part.start] = Propagator(chunk)
        return self._propagators[part.start]

    @cached_property
    def _associations(self) -> Associations:
        return self._model.associate(self._programme)


def respelt_labels(labels: Labels, spelt: Callable[[str], str]) -> Labels:
    def one(label: AnyLabel) -> AnyLabel:
        return replace(label, guess=label.guess and spelt(label.guess))

    weights = {spelt(name): own for name, own in labels.kernel_weights.items()}
    tracks, speakers = list(map(one, labels.tracks)), list(map(one, labels.speakers))
    return replace(labels, tracks=tracks, speakers=speakers, kernel_weights=weights)


def as_decided(
    labels: Labels, ledger: Ledger, spelt: Callable[[str], str], but: Container[int] = ()
) -> Labels:
    """With the merges that users made, and the names that they gave to whole people."""
    named = [label for label in (*labels.tracks, *labels.speakers) if label.name]
    names = {ledger.heir(label.person): label.name for label in named}
    names |= {label.person: label.name for label in named}  # An heir's own name comes first.
    names |= {person: spelt(name) for person, name in ledger.calls.items()}
    decided = {*ledger.calls, *ledger.heirs.values()}

    def one(label: AnyLabel) -> AnyLabel:
        person = ledger.heir(label.person) or label.person
        if label.person in but or person not in decided:
            return label
        if (name := names.get(person)) and name != label.name:
            label = replace(label, guess=name, confidence=_CALLED_CONFIDENCE, accepted=True, reasons={})
        return replace(label, person=person)

    return replace(labels, tracks=list(map(one, labels.tracks)), speakers=list(map(one, labels.speakers)))


def unmerged(labels: Labels, earlier: Labels, ledger: Ledger) -> Labels:
    """Where people were merged, each track has the number that it had `earlier`. So they can part again."""
    if len(labels.tracks) != len(earlier.tracks):
        return labels
    tracks = [
        replace(new, person=old.person)
        if new.person and ledger.heir(old.person) == ledger.heir(new.person)
        else new
        for new, old in zip(labels.tracks, earlier.tracks, strict=True)
    ]
    return replace(labels, tracks=tracks)


def number_newcomers(
    labels: Labels,
    before: Labels,
    earlier: Sequence[int],
    owner: Callable[[str], int | None],
    new_number: Callable[[], int],
    shown: Callable[[str], str],
) -> Labels:
    """Lasting numbers for the people whom corrections named or made. `earlier` has each track's last one."""
    known, named = set(before.people), {label.person for label in before.tracks if label.name}
    names = {label.person: label.name for label in labels.tracks}
    numbers = {person: person for person in labels.people if person in known}
    for person, name in names.items():
        number = owner(name) if name and person not in named else None
        if number and not (names.get(number) and numbers.get(number) == number):
            numbers = {own: each for own, each in numbers.items() if each != number} | {person: number}
    # Someone who was given another name keeps their number, unless other videos bear out the old name.
    moved = Counter(
        (old.person, old.name, new.person) for old, new in zip(before.tracks, labels.tracks, strict=True)
    )
    sizes = Counter(label.person for label in before.tracks)
    for (number, name, person), tracks in moved.items():
        is_free = person not in numbers and number not in numbers.values() and 2 * tracks > sizes[number]
        if name and names[person] and is_free and owner(shown(name)) != number:
            numbers[person] = number
    votes: dict[int, Counter[int]] = {person: Counter() for person in labels.people}
    for label, number in zip(
        labels.tracks, earlier if len(earlier) == len(labels.tracks) else (), strict=False
    ):
        if NOT_A_FACE not in (label.person, number):
            votes[label.person][number] += 1
    return labels.renumbered(keep_numbers(votes, numbers, new_number, barred=known))


def _speakers(given: Labels, tracks: Sequence[TrackLabel]) -> list[TurnLabel]:
    """A voice goes with most of its person's faces. One whose line gave it a name keeps that."""
    faces: dict[int, Counter[int]] = defaultdict(Counter)
    for old, new in zip(given.tracks, tracks, strict=True):
        faces[old.person].update([new.person] if new.person != NOT_A_FACE else [])
    now, was = ({label.person: label for label in each} for each in (tracks, given.tracks))
    by_name = {label.name: label.person for label in tracks if label.name}
    speakers = []
    for label in given.speakers:
        face = now[faces[label.person].most_common(1)[0][0]] if faces.get(label.person) else None
        if face and face.name != was[label.person].name and label.name == was[label.person].name:
            confidence = face.confidence * label.sureness
            accepted = bool(face.name) and confidence >= ACCEPTED_CONFIDENCE
            label = replace(
                label, person=face.person, guess=face.name, confidence=confidence, accepted=accepted
            )
        speakers.append(replace(label, person=by_name.get(label.name or "", label.person)))
    return speakers


def said_of_tracks(corrections: Corrections, track_count: int) -> list[Said]:
    identities: dict[int, Who] = {
        track: ("together", index) for index, group in enumerate(corrections.together) for track in group
    }
    identities |= corrections.names
    identities |= dict.fromkeys(corrections.not_faces, NO_FACE)
    strangers, unlike = set(corrections.strangers), defaultdict(set)
    for first, second in corrections.apart:
        parted = {identities[track] for track in first if isinstance(identities.get(track), tuple)}
        for track in second:
            unlike[track] |= parted - {NO_FACE}
    return [
        Said(
            identities.get(track),
            frozenset(corrections.refused.get(track, ())),
            track in strangers,
            frozenset(unlike[track]),
        )
        for track in range(track_count)
    ]


def _enforce(outcomes: list[Outcome], said: list[Said], corrections: Corrections) -> None:
    for track, name in corrections.names.items():
        outcomes[track] = Outcome(name, name, 1.0)
    for track, word in enumerate(said):
        if word.identity is None and word.rules_out(outcomes[track].identity):
            outcomes[track] = Outcome(("refused", 0), None, 0.0)
    for index, (first, second) in enumerate(corrections.apart):
        # Where both sides ended up as one person, the side that only resembles them gives way.
        shared = {outcomes[t].identity for t in first} & {outcomes[t].identity for t in second} - {NO_FACE}
        for identity in shared:
            side = second if any(said[track].identity == identity for track in first) else first
            for track in side:
                if outcomes[track].identity == identity and said[track].identity is None:
                    outcomes[track] = Outcome(("apart", index), None, 0.0)


def _labelled(outcomes: list[Outcome], before: list[TrackLabel], last: int) -> list[TrackLabel]:
    """People keep their numbers. Someone new takes that of their tracks, unless it went with a name."""
    earlier: dict[Who, Counter[int]] = defaultdict(Counter)
    for label in before:
        earlier[identity_of(label)][label.person] += 1
    had: dict[Who, Counter[int]] = defaultdict(Counter)
    for outcome, label in zip(outcomes, before, strict=True):
        had[outcome.identity][label.person] += 1
    # Were a number to have gone with a name on some tracks only, it stays with the name.
    claims = sorted((who for who in had if who in earlier), key=lambda who: isinstance(who, str))
    numbers = {
        who: number for number, who in {earlier[who].most_common(1)[0][0]: who for who in claims}.items()
    }
    numbers[NO_FACE] = NOT_A_FACE
    named = {label.person for label in before if label.name}
    numbers = keep_numbers(had, numbers, count(last + 1).__next__, barred=named)
    roles = {label.name: label.role for label in before if label.name and label.role}
    return [
        TrackLabel(
            person=numbers[who],
            guess=guess,
            confidence=confidence,
            accepted=isinstance(who, str),
            reasons=old.reasons if guess == old.guess else {},
            role=roles.get(who, "") if isinstance(who, str) else "",
        )
        for (who, guess, confidence), old in zip(outcomes, before, strict=True)
    ]
