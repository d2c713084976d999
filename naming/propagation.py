"""Carries an editor's word from the tracks that they corrected to the tracks that resemble them.

It asks the default method's model twice, with the corrections and without. Only the difference is
applied to the labels, so whatever another method, a gallery or another video knew is kept.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit

from ..protocol.records import Array
from ..protocol.records.identities import Programme, TrackLabel
from .appearance import calibrate, on_screen_together
from .assignment import ACCEPTED_CONFIDENCE
from .chunk import Chunk
from .clustering import Pair, Units, agglomerate, membership, merged

# A name; an unnamed person's number; or a kind of correction, and which one of that kind.
Who: TypeAlias = str | int | tuple[str, int]

NO_FACE = ("no face", 0)  # It spreads to near copies only, since it takes tracks out of the tables.

TOGETHER = -2.0

_OUTLIER = 0.1  # In similarity. A corrected track this far out of its sub-cluster speaks only for itself.
_COPY = 0.8  # In similarity.
_ALIKE = 0.4  # In similarity.
_MOVED = 0.1  # A smaller change in probability is no news.
_DOUBT = 0.02  # The model's own certainty counts no further than this.
_SWEEPS = 2


class Said(NamedTuple):
    """All that an editor said of one track."""

    identity: Who | None = None
    refused: frozenset[str] = frozenset()
    nameless: bool = False
    unlike: frozenset[Who] = frozenset()  # Those who were split off from it.

    @property
    def is_corrected(self) -> bool:
        return self.identity is not None or bool(self.refused) or self.nameless

    def rules_out(self, who: Who | None) -> bool:
        return who in self.refused or who in self.unlike or (self.nameless and isinstance(who, str))


class Outcome(NamedTuple):
    identity: Who
    guess: str | None
    confidence: float


def identity_of(label: TrackLabel) -> Who:
    return label.name or label.person


def numbered(keys: Sequence[Hashable]) -> Array:
    """Equal keys get equal numbers, from 0 in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


class Propagator:
    """For the tracks of one chunk."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self._scales = calibrate([chunk.scales], chunk.parameters)

    @cached_property
    def similarity(self) -> Array:
        """Between each two tracks. It is `TOGETHER` for two that share a frame."""
        every = np.arange(len(self.chunk.tracks))
        near = np.array(self.chunk.similarity(every, every), np.float32).clip(-1)
        first, second = on_screen_together(self.chunk.tracks)
        near[first, second] = near[second, first] = TOGETHER
        return near

    def propagate(
        self, programme: Programme, labels: Sequence[TrackLabel], said: Sequence[Said]
    ) -> list[Outcome]:
        spread = self._to_near_copies(said)
        subclusters = numbered(
            list(zip(self.chunk.subcluster_of.tolist(), map(identity_of, labels), spread, strict=True))
        )
        chunk = self.chunk.regrouped(subclusters, programme)
        firsts = np.unique(subclusters, return_index=True)[1].tolist()
        own, words = [labels[first] for first in firsts], [spread[first] for first in firsts]
        units = chunk.units([], self._scales)
        before = [identity_of(label) for label in own]
        after = _starting_points(before, words, chunk.seconds)
        old, new = (
            _beliefs(units, chunk, before, [Said()] * len(before)),
            _beliefs(units, chunk, after, words),
        )
        outcomes = list(map(_outcome, own, after, words, old, new))
        return self._sparing(
            [outcomes[subcluster] for subcluster in subclusters.tolist()], labels, said, spread
        )

    def _sparing(
        self,
        outcomes: list[Outcome],
        labels: Sequence[TrackLabel],
        said: Sequence[Said],
        spread: Sequence[Said],
    ) -> list[Outcome]:
        """A face keeps its name unless it is like one that the editor took that name from.

        It must also be more like that one than like the name's other faces, unless most of those are gone.
        """
        names, every = np.array([label.name for label in labels], object), np.arange(len(labels))
        for name in {
            name for name, each in zip(names, outcomes, strict=True) if name and each.identity != name
        }:
            against, overruled = (
                np.array([each.rules_out(name) or each.identity not in (None, name) for each in words])
                for words in (said, spread)
            )
            own = names == name
            is_lost = own & np.array([each.identity != name for each in outcomes])
            kept = own & ~(is_lost if overruled[own].mean() >= 0.5 else overruled)
            kept |= np.array([each.identity == name for each in said])
            for track in np.flatnonzero(is_lost & ~against).tolist():
                near = self.similarity[track]
                least = max(_ALIKE, near[kept & (every != track)].max(initial=-1))
                if near[against].max(initial=-1) < least:
                    outcomes[track] = Outcome(name, name, labels[track].confidence)
        return outcomes

    def _to_near_copies(self, said: Sequence[Said]) -> list[Said]:
        """Within a sub-cluster, each track takes after the nearest corrected one."""
        spread, corrected = list(said), np.array([each.is_corrected for each in said])
        for subcluster in np.unique(self.chunk.subcluster_of[corrected]):
            tracks = np.flatnonzero(self.chunk.subcluster_of == subcluster)
            given, rest = corrected[tracks], tracks[~corrected[tracks]]
            near = self.similarity[np.ix_(rest, tracks)]
            usual = (near[:, ~given].sum(axis=1) - near[:, ~given].diagonal()) / max(len(rest) - 1, 1)
            for track, to_given, to_rest in zip(rest.tolist(), near[:, given], usual, strict=True):
                nearest = said[int(tracks[given][to_given.argmax()])]
                least = max(to_rest - _OUTLIER, _COPY if nearest.identity == NO_FACE else -1)
                if to_given.max() >= least and not said[track].rules_out(nearest.identity):
                    spread[track] = nearest
        return spread


def _starting_points(before: list[Who], said: list[Said], seconds: Array) -> list[Who]:
    """Corrected sub-clusters leave their person. One who so loses most faces loses their name too."""
    kept_s: dict[Who, float] = defaultdict(float)
    after = []
    for identity, word, subcluster_s in zip(before, said, seconds.tolist(), strict=True):
        ousted = isinstance(identity, str) and word.rules_out(identity)
        after.append(word.identity or (("ousted", before.index(identity)) if ousted else identity))
        kept_s[identity] += subcluster_s if after[-1] == identity else -subcluster_s
    confirmed = {new for new, word in zip(after, said, strict=True) if word.identity or word.unlike}
    return [
        ("left", before.index(old))
        if new == old and isinstance(old, str) and kept_s[old] < 0 and old not in confirmed
        else new
        for old, new in zip(before, after, strict=True)
    ]


def _beliefs(units: Units, chunk: Chunk, identities: list[Who], said: list[Said]) -> list[dict[Who, float]]:
    """For each sub-cluster, the probability of its being each person who is named or was set apart."""
    held = np.array([word.identity is not None for word in said])
    given = {word.identity for word in said} - {NO_FACE}
    people = list(dict.fromkeys(each for each in identities if isinstance(each, str) or each in given))
    # One sub-cluster stands for each of them, and never moves: a corrected one, or else the longest.
    anchors = {}
    for row in np.lexsort((chunk.seconds, held)).tolist():
        anchors[identities[row]] = row
    held[[anchors[person] for person in people]] = True

    pairs, evidence = units.pairs.copy(), units.evidence.copy()
    for row, (identity, word) in enumerate(zip(identities, said, strict=True)):
        barred = [p for p in people if word.rules_out(p) and p != identity] if word != Said() else []
        rows = [anchors[person] for person in barred]
        pairs[Pair.APART, row, rows] = pairs[Pair.APART, rows, row] = 1
        if word.is_corrected or isinstance(identity, tuple):  # Its lines misled, or are no longer needed.
            own = np.array([*(name == identity for name in chunk.names), False])
            evidence[row] = np.where(own, evidence[row].clip(1), 0)
    known = np.zeros(len(said), bool)
    known[[anchors[person] for person in people]] = True
    units = replace(units, pairs=pairs, evidence=evidence, known=known)

    def settled(groups: Array) -> tuple[Array, Array]:
        groups = agglomerate(merged(units, groups))[groups]
        return groups, membership(units, groups)[:, :-1]

    groups, belongs = settled(numbered(identities))
    for _ in range(_SWEEPS):
        moved = np.where(~held & (belongs.max(axis=1) >= ACCEPTED_CONFIDENCE), belongs.argmax(axis=1), groups)
        if (moved == groups).all():
            break
        groups, belongs = settled(numbered(moved.tolist()))
    columns = [groups[anchors[person]] for person in people]
    return [dict(zip(people, row, strict=True)) for row in belongs[:, columns].tolist()]


def _outcome(
    label: TrackLabel, start: Who, said: Said, old: dict[Who, float], new: dict[Who, float]
) -> Outcome:
    """A sub-cluster's label, changed as far as its beliefs changed from `old` to `new`."""
    if isinstance(said.identity, str):
        return Outcome(said.identity, said.identity, 1 - _DOUBT)
    if said.identity is not None:
        return Outcome(said.identity, None, 0.0)
    unnamed = ("doubted", label.person) if isinstance(start, str) else start
    outcome, guess = Outcome(start, label.guess, label.confidence), label.guess
    overruled = said.rules_out(guess) or start != identity_of(label)
    if overruled:
        outcome = Outcome(unnamed, None, 0.0)
    elif guess and guess in old and abs(new.get(guess, 0) - old[guess]) >= _MOVED:
        was, then, now = np.clip([label.confidence, old[guess], new.get(guess, 0)], _DOUBT, 1 - _DOUBT)
        # What the method knew beyond this model stays in the odds.
        confidence = float(max(expit(logit(was) + logit(now) - logit(then)), now if now > then else 0))
        sure = confidence >= ACCEPTED_CONFIDENCE or (label.accepted and now > then)
        outcome = Outcome(guess if sure else unnamed, guess, confidence)

    best = max((each for each in new if not said.rules_out(each)), key=new.__getitem__, default=None)
    if best is None or new[best] < outcome.confidence or (best == guess and guess in old):
        return outcome
    if not overruled and new[best] - old.get(best, 0) < _MOVED:
        return outcome
    identity = best if new[best] >= ACCEPTED_CONFIDENCE else unnamed
    if isinstance(best, str):
        return Outcome(identity, best, min(new[best], 1 - _DOUBT))
    return Outcome(identity, None, 0.0)
