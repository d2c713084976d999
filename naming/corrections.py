"""Applies an editor's corrections to the labels of any method. Whatever they said holds without exception."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import NOT_A_FACE, Corrections, Labels, Prototype, TrackLabel
from .chunk import Chunk, chunk_slices
from .propagation import NO_FACE, Outcome, Propagator, Said, Who, identity_of, numbered
from .terms.lips import Associations, associate, speaking_tracks


class Corrector:
    """Keeps what it works out about one video, so that each further correction is quick."""

    def __init__(self, tracks: Sequence[Track], dialogue: Dialogue, labels: Labels) -> None:
        self._tracks, self._dialogue, self._labels = tracks, dialogue, labels
        self._spreaders: dict[int, Propagator] = {}

    def correct(self, corrections: Corrections) -> tuple[Dialogue, Labels]:
        spelt = corrections.spelt
        lines = [replace(line, speaker=line.speaker and spelt(line.speaker)) for line in self._dialogue.lines]
        casts = [list(dict.fromkeys(map(spelt, cast))) for cast in self._dialogue.scene_casts]
        dialogue = replace(self._dialogue, lines=lines, scene_casts=casts)
        labels = [replace(label, guess=label.guess and spelt(label.guess)) for label in self._labels.tracks]

        said = said_of_tracks(corrections, len(labels))
        outcomes = [Outcome(identity_of(label), label.guess, label.confidence) for label in labels]
        for part in chunk_slices(len(labels)):
            if corrections.likenesses or set(said[part]) != {Said()}:
                spread = self._spreader(part).spread(
                    dialogue, labels[part], said[part], corrections.likenesses
                )
                for track, outcome in enumerate(spread, part.start):
                    # Mere likeness does not take a named face out of the tables.
                    if outcome.identity != NO_FACE or said[track].identity or not labels[track].name:
                        outcomes[track] = outcome
        _enforce(outcomes, said, corrections)
        tracks = _labelled(outcomes, labels)

        spoken = speaking_tracks(self._sightings, lines, [label.name for label in tracks])
        # Where the text names nobody, the method's own choice of face stands.
        line_tracks = [
            new if line.speaker else old if old is not None and tracks[old].person != NOT_A_FACE else None
            for line, old, new in zip(lines, self._labels.line_tracks, spoken, strict=True)
        ]
        weights = {spelt(name): own for name, own in self._labels.kernel_weights.items()}
        return dialogue, replace(self._labels, tracks=tracks, line_tracks=line_tracks, kernel_weights=weights)

    @cached_property
    def look_of(self) -> Array:
        """Tracks that are near copies share a number."""
        parts = chunk_slices(len(self._tracks))
        return numbered(
            [(p.start, look) for p in parts for look in self._spreader(p).section.look_of.tolist()]
        )

    def portrait(self, tracks: Iterable[int]) -> Prototype:
        """The looks of these tracks, from the section that has most of them. It claims no name."""
        chosen = np.zeros(len(self._tracks), bool)
        chosen[list(tracks)] = True
        part = max(chunk_slices(len(chosen)), key=lambda part: chosen[part].sum())
        section = self._spreader(part).section
        return replace(section.portrait(np.unique(section.look_of[chosen[part]])), evidence={})

    def _spreader(self, part: slice) -> Propagator:
        if part.start not in self._spreaders:
            section = Chunk(self._tracks[part], self._dialogue, self._sightings.of_tracks(part), [])
            self._spreaders[part.start] = Propagator(section)
        return self._spreaders[part.start]

    @cached_property
    def _sightings(self) -> Associations:
        return associate(self._tracks, self._dialogue.lines)


def said_of_tracks(corrections: Corrections, count: int) -> list[Said]:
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
        for track in range(count)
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


def _labelled(outcomes: list[Outcome], before: list[TrackLabel]) -> list[TrackLabel]:
    """People keep their numbers. Someone new takes the one that their tracks had, if that is now free."""
    earlier: dict[Who, Counter[int]] = defaultdict(Counter)
    for label in before:
        earlier[identity_of(label)][label.person] += 1
    had: dict[Who, Counter[int]] = defaultdict(Counter)
    for outcome, label in zip(outcomes, before, strict=True):
        had[outcome.identity][label.person] += 1
    numbers = {who: earlier[who].most_common(1)[0][0] for who in had if who in earlier}
    numbers[NO_FACE] = NOT_A_FACE
    taken, last = set(numbers.values()), max((label.person for label in before), default=0)
    for who, counts in had.items():
        if who not in numbers:
            number = counts.most_common(1)[0][0]
            if number in taken:
                number = last = last + 1
            numbers[who] = number
            taken.add(number)
    return [
        TrackLabel(person=numbers[who], guess=guess, confidence=confidence, accepted=isinstance(who, str))
        for who, guess, confidence in outcomes
    ]
