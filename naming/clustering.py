"""Agglomerates sub-clusters into people, weighing faces, names and who is seen with whom in one score.

The score of two clusters is the log-odds that they are one person (`_by_faces` plus `_by_names`). The
likeliest two merge, until no merge is likelier than not. Then each unit moves to the cluster that suits it
best, and merging goes on. Everything that the score needs is a sum over units, or over pairs of them. So a
merge only adds rows and columns, and no descriptor is read again.

People known from elsewhere take part as further units. Two of them never merge, and neither do two units
that an editor has kept apart.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..protocol.records import Array
from .parameters import Grouping, Parameters

_LEAST_SPREAD = 0.1  # Look-alikes come this near, however well a programme's own people are told apart.
_SWEEPS = 4  # Rounds in which units may move to another cluster.


def name_beliefs(evidence: Array, name_odds: Array, given: Array | None = None) -> Array:
    """Probabilities of each name and, last, of none, for each row taken alone.

    `given` counts the times that an editor gave each name to each row. A row that has any is certain.
    """
    beliefs = softmax(np.column_stack([evidence + np.log(name_odds), np.zeros(len(evidence))]), axis=1)
    if given is not None and (rows := given.any(axis=1)).any():
        beliefs[rows, :-1], beliefs[rows, -1] = given[rows] / given[rows].sum(axis=1, keepdims=True), 0
    return beliefs


class Pair(IntEnum):
    """What `Units.pairs` holds of each two units. All are sums, so they add up when units merge."""

    COSINES = 0  # Between their embeddings, each times its worth. A unit's own gives its squared length.
    LINKS = 1  # The odds of one person, over pairs of their sub-clusters. The nearest pair dominates.
    TOGETHER = 2  # How many pairs of their tracks are on screen together.
    TERMS = 3  # The weighted evidence of the terms that speak of pairs.
    APART = 4  # How often an editor has said that they are two people.
    LOG_LINKS = 5  # As LINKS, but of the logarithms, so that every pair counts alike.


class Size(IntEnum):
    """What `Units.sizes` holds of each unit."""

    SUBCLUSTERS = 0  # How many are compared: its own, or those that the gallery has kept.
    WORTH = 1  # How many good faces its embedding rests on.
    HERE = 2  # How many of this video's sub-clusters it has.


@dataclass
class Units:
    """What is to be agglomerated: this video's sub-clusters, then people known from elsewhere."""

    pairs: Array  # (len(Pair), n, n)
    sizes: Array  # (len(Size), n)
    spread: float | None  # As in `Cosines`. None if no face was described.
    grouping: Grouping
    evidence: Array  # (n, names)
    given: Array  # (n, names) as in `name_beliefs`
    name_odds: Array  # (names,) of each name against none, before any evidence
    known: Array  # (n,) bool. Two known people are never one.
    parameters: Parameters


class Side(NamedTuple):
    """Sums over some groups, shaped to broadcast against the other side's."""

    squares: Array  # The squared length of each group's sum of embeddings.
    sizes: Array


def agglomerate(units: Units) -> Array:
    """Each unit's group."""
    groups = _merge(units)
    for _ in range(_SWEEPS):
        odds = _membership_odds(units, groups)
        best = odds.argmax(axis=1)
        moved = np.where(best < odds.shape[1] - 1, best, groups.max() + 1 + np.arange(len(groups)))
        gain = odds.max(axis=1) - odds[np.arange(len(groups)), groups]
        moved = np.where((gain > 0.5) & ~units.known, moved, groups)
        if (moved == groups).all():
            break
        groups = _merge(merged(units, moved := _renumbered(moved)))[moved]
    return groups


def membership(units: Units, groups: Array) -> Array:
    """(units, groups + 1) probabilities that each unit belongs with the rest of each group, or alone."""
    return softmax(_membership_odds(units, groups), axis=1)


def sameness(units: Units, groups: Array) -> Array:
    """(groups, groups) probabilities that each group, as a whole, is one person with each other."""
    wholes = merged(units, groups)
    odds = _membership_odds(wholes, np.arange(len(wholes.known)))[:, :-1]
    odds[np.outer(wholes.known, wholes.known)] = -np.inf
    np.fill_diagonal(odds, 0)  # Of its being nobody else.
    return softmax(odds / units.parameters.cluster_temperature, axis=1) * (1 - np.eye(len(odds)))


def sides(units: Units, groups: Array) -> tuple[tuple[Side, Side, Array], tuple[Side, Side, Array]]:
    """Each unit against each whole group; and against the rest of its own."""
    members, rows = np.eye(groups.max() + 1, dtype=np.float32)[groups], np.arange(len(groups))
    pairs = units.pairs @ members
    own = Side(units.pairs[Pair.COSINES].diagonal(), units.sizes)
    whole = Side(np.einsum("ng,ng->g", pairs[Pair.COSINES], members), units.sizes @ members)
    home = pairs[:, rows, groups] - units.pairs[:, rows, rows]
    rest = Side(
        whole.squares[groups] - 2 * home[Pair.COSINES] - own.squares, whole.sizes[:, groups] - own.sizes
    )
    column = Side(own.squares[:, None], own.sizes[..., None])
    return (column, whole, pairs), (own, rest, home)


def _membership_odds(units: Units, groups: Array) -> Array:
    members, rows = np.eye(groups.max() + 1, dtype=np.float32)[groups], np.arange(len(groups))
    evidence, given = members.T @ units.evidence, members.T @ units.given
    mine = name_beliefs(units.evidence, units.name_odds, units.given)
    theirs = name_beliefs(evidence, units.name_odds, given)
    rest = name_beliefs(evidence[groups] - units.evidence, units.name_odds, given[groups] - units.given)
    abroad, at_home = sides(units, groups)
    odds = _by_faces(units, *abroad) + _by_names(mine[:, None], theirs, units)
    company = np.bincount(groups)[groups] > 1
    odds[rows, groups] = np.where(company, _by_faces(units, *at_home) + _by_names(mine, rest, units), 0)
    return np.column_stack([odds, np.where(company, 0, -np.inf)])


def _merge(units: Units) -> Array:
    """Merges the likeliest two groups, until no merge is likelier than not."""
    pairs, sizes, known = units.pairs.copy(), units.sizes.copy(), units.known.copy()
    evidence, given = units.evidence.copy(), units.given.copy()
    beliefs = name_beliefs(evidence, units.name_odds, given)
    groups, alive = np.arange(len(known)), np.ones(len(known), bool)
    squares = pairs[Pair.COSINES].diagonal()  # A view, which follows the merges.

    def odds_for(rows: Array) -> Array:
        these = Side(squares[rows, None], sizes[:, rows, None])
        odds = _by_faces(units, these, Side(squares, sizes), pairs[:, rows])
        odds += _by_names(beliefs[rows, None], beliefs, units)
        return np.where(alive & (groups != rows[:, None]) & ~(known[rows, None] & known), odds, -np.inf)

    table = odds_for(groups)
    best = table.max(axis=1)
    while best[row := int(best.argmax())] > 0:
        kept, gone = sorted((row, int(table[row].argmax())))
        stale = alive & (np.maximum(table[:, kept], table[:, gone]) >= best)
        pairs[:, kept] += pairs[:, gone]
        pairs[:, :, kept] += pairs[:, :, gone]
        for sums in (sizes.T, evidence, given, known):
            sums[kept] += sums[gone]
        beliefs[kept] = name_beliefs(evidence[[kept]], units.name_odds, given[[kept]])
        groups[groups == gone], alive[gone] = kept, False
        table[gone] = table[:, gone] = -np.inf
        table[kept] = table[:, kept] = odds_for(np.array([kept]))[0]
        stale[[kept, gone]] = True
        best = np.maximum(best, table[kept])
        best[stale] = table[stale].max(axis=1)
    return _renumbered(groups)


def merge_features(units: Units, first: Side, second: Side, pairs: Array) -> dict[str, Array | float]:
    """What the faces of two groups say of their being one person. `fit.py` learns each one's weight."""
    counts = [side.sizes[Size.SUBCLUSTERS].clip(1) for side in (first, second)]
    features = {
        "prior": 1.0,
        "nearest": np.log(pairs[Pair.LINKS].clip(1e-6)),
        "average": pairs[Pair.LOG_LINKS] / (counts[0] * counts[1]),
        "larger": np.log(np.maximum(*counts)),
        "smaller": np.log(np.minimum(*counts)),
    }
    if units.spread:
        # A mean of many good faces should lie nearer to the same person's than one poor face does.
        one, other = (side.sizes[Size.WORTH].clip(0) for side in (first, second))
        expected = np.sqrt(one / (one + 1) * other / (other + 1))
        cosine = pairs[Pair.COSINES] / np.sqrt((first.squares * second.squares).clip(1e-9))
        features |= {"mean": cosine.clip(-1, 1) / units.spread, "expected": expected}
        features["sure_mean"] = features["mean"] * expected
        features["shortfall"] = (expected - cosine).clip(0) / (1.1 - expected**2)
    return features


def _by_faces(units: Units, first: Side, second: Side, pairs: Array) -> Array:
    """The log-odds that two groups are one person, from everything but the names."""
    features, grouping = merge_features(units, first, second, pairs), units.grouping
    odds = sum(grouping.merges.get(name, 0) * each for name, each in features.items())
    # Pairs that share a sub-cluster say much the same, so the terms' plain sum would overstate it.
    counts = first.sizes[Size.SUBCLUSTERS].clip(1) * second.sizes[Size.SUBCLUSTERS].clip(1)
    odds = odds + units.parameters.pair_terms * np.arcsinh(pairs[Pair.TERMS] / np.sqrt(counts))
    odds -= grouping.together * pairs[Pair.TOGETHER]
    # The weights were fitted within a cast, but a gallery's people may all be from other programmes.
    # Averaging does not remove a look-alike's resemblance, so large groups must show the most.
    absent = np.minimum(first.sizes[Size.HERE], second.sizes[Size.HERE]) < 0.5
    handicap = grouping.absent * np.maximum(features.get("expected", 1), 0.5)
    if units.spread:  # The weights are linear, and underrate a likeness that strangers never reach.
        sigmas = features["mean"] * min(units.spread / _LEAST_SPREAD, 1)
        handicap = handicap * np.interp(sigmas, grouping.beyond_strangers, (1, -0.3))
    odds -= absent * handicap
    return np.where(pairs[Pair.APART] > 0.5, -np.inf, odds)


def _by_names(first: Array, second: Array, units: Units) -> Array:
    """The Bayes factor for one person. Two who both seem to own a name had better be one."""
    priors, most = np.append(units.name_odds, 1) / (units.name_odds.sum() + 1), units.parameters.max_agreement
    agreement = np.einsum("...n,...n->...", first / priors, second)
    no_clash = 1 - np.einsum("...n,...n->...", first[..., :-1], second[..., :-1])
    return np.log(agreement.clip(1e-30) / no_clash.clip(1e-30)).clip(-most, most)


def merged(units: Units, groups: Array) -> Units:
    """A unit for each group."""
    members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    pairs = members.T @ units.pairs @ members
    np.fill_diagonal(pairs[Pair.LINKS], 0)  # It would swamp the links to others in any sum.
    return replace(
        units,
        pairs=pairs,
        sizes=units.sizes @ members,
        evidence=members.T @ units.evidence,
        given=members.T @ units.given,
        known=units.known @ members > 0,
    )


def indicator(groups: Array) -> csr_array:
    """(units, groups), with a 1 for each unit's group."""
    return csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))


def _renumbered(groups: Array) -> Array:
    return np.unique(groups, return_inverse=True)[1]
