"""Applies an editor's corrections to the labels of any method. Whatever they said holds without exception."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import count

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import (
    NOT_A_FACE,
    Corrections,
    Labels,
    Programme,
    Prototype,
    TrackLabel,
)
from .association import Associations, speaking_tracks
from .chunk import Chunk, Model, chunk_slices
from .identities import keep_numbers
from .propagation import NO_FACE, Outcome, Propagator, Said, Who, identity_of, numbered


class Corrector:
    """Keeps what it works out about one video, so that each further correction is quick."""

    def __init__(self, programme: Programme, labels: Labels, model: Model | None = None) -> None:
        self._programme, self._tracks, self._labels = programme, programme.tracks, labels
        self._model = model or Model()
        self._propagators: dict[int, Propagator] = {}

    def correct(self, corrections: Corrections) -> tuple[Dialogue, Labels]:
        spelt = corrections.spelt
        programme = self._programme.respelt(spelt)
        dialogue, lines = programme.dialogue, programme.dialogue.lines
        labels = [replace(label, guess=label.guess and spelt(label.guess)) for label in self._labels.tracks]

        said = said_of_tracks(corrections, len(labels))
        outcomes = [Outcome(identity_of(label), label.guess, label.confidence) for label in labels]
        for part in chunk_slices(len(labels)):
            if corrections.elsewhere or set(said[part]) != {Said()}:
                spread = self._propagator(part).propagate(
                    programme, labels[part], said[part], corrections.elsewhere
                )
                for track, outcome in enumerate(spread, part.start):
                    # Mere similarity does not take a named face out of the tables.
                    if outcome.identity != NO_FACE or said[track].identity or not labels[track].name:
                        outcomes[track] = outcome
        _enforce(outcomes, said, corrections)
        tracks = _labelled(outcomes, labels)

        spoken = speaking_tracks(self._associations, lines, [label.name for label in tracks])
        # Where the text names nobody, the method's own choice of face stands.
        line_tracks = [
            new if line.speaker else old if old is not None and tracks[old].person != NOT_A_FACE else None
            for line, old, new in zip(lines, self._labels.line_tracks, spoken, strict=True)
        ]
        weights = {spelt(name): own for name, own in self._labels.kernel_weights.items()}
        return dialogue, replace(self._labels, tracks=tracks, line_tracks=line_tracks, kernel_weights=weights)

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

    def prototype(self, tracks: Iterable[int]) -> Prototype:
        """The sub-clusters of these tracks, from the chunk that has most of them. It claims no name."""
        chosen = np.zeros(len(self._tracks), bool)
        chosen[list(tracks)] = True
        part = max(chunk_slices(len(chosen)), key=lambda part: chosen[part].sum())
        chunk = self._propagator(part).chunk
        return replace(chunk.prototype(np.unique(chunk.subcluster_of[chosen[part]])), evidence={})

    def _propagator(self, part: slice) -> Propagator:
        if part.start not in self._propagators:
            chunk = Chunk(self._programme, part, self._associations, self._model)
            self._propagators[part.start] = Propagator(chunk)
        return self._propagators[part.start]

    @cached_property
    def _associations(self) -> Associations:
        return self._model.associate(self._programme)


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
    last = max((label.person for label in before), default=0)
    numbers = keep_numbers(had, numbers, count(last + 1).__next__)
    return [
        TrackLabel(
            person=numbers[who],
            guess=guess,
            confidence=confidence,
            accepted=isinstance(who, str),
            reasons=old.reasons if guess == old.guess else {},
        )
        for (who, guess, confidence), old in zip(outcomes, before, strict=True)
    ]
