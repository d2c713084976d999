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

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..protocol.records import Array
from .appearance import ScoreCalibration, Support
from .parameters import Parameters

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

    TOGETHER = 0  # How many pairs of their tracks are on screen together,
    IN_ONE_SCENE = 1  # and how many are near in time.
    CLOTHES = (
        2  # The log-likelihood ratios of their clothes, over pairs of sub-clusters that are near in time,
    )
    CLOTHES_COUNT = 3  # and how many those are.
    RECALLED = (
        4  # The log-likelihood ratio that one is a sub-cluster which the other, a known person, has had.
    )
    TERMS = 5  # The weighted evidence of the terms that speak of pairs.
    APART = 6  # How often an editor has said that they are two people.


@dataclass
class Units:
    """What is to be agglomerated: this video's sub-clusters, then people known from elsewhere."""

    grams: Array  # (kinds, n, n) dot products of weighted descriptors
    support: Array  # (2, kinds, n) as in `Support`
    scales: list[ScoreCalibration]
    evidence: Array  # (n, names)
    given: Array  # (n, names) as in `name_beliefs`
    name_odds: Array  # (names,) of each name against none, before any evidence
    subclusters: Array  # (n,) how many of this video's sub-clusters each has
    pairs: Array  # (len(Pair), n, n)
    known: Array  # (n,) bool. Two known people are never one.
    parameters: Parameters


@dataclass
class _Side:
    """Sums over some groups, shaped to broadcast against the other side's."""

    squares: Array  # The squared length of each group's weighted sum of descriptors.
    support: Array
    subclusters: Array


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


def _membership_odds(units: Units, groups: Array) -> Array:
    members, rows = np.eye(groups.max() + 1, dtype=np.float32)[groups], np.arange(len(groups))
    dots, pairs = units.grams @ members, units.pairs @ members
    own = _Side(units.grams[:, rows, rows], units.support, units.subclusters)
    whole = _Side(
        np.einsum("kng,ng->kg", dots, members), units.support @ members, units.subclusters @ members
    )
    evidence, given = members.T @ units.evidence, members.T @ units.given
    mine = name_beliefs(units.evidence, units.name_odds, units.given)
    theirs = name_beliefs(evidence, units.name_odds, given)
    column = _Side(own.squares[..., None], own.support[..., None], own.subclusters[:, None])
    row = _Side(whole.squares[:, None], whole.support[:, :, None], whole.subclusters)
    odds = _by_faces(units, column, row, dots, pairs) + _by_names(mine[:, None], theirs, units)

    # Against its own group, a unit is compared with the rest of it.
    at_home = dots[:, rows, groups]
    rest = _Side(
        whole.squares[:, groups] - 2 * at_home + own.squares,
        whole.support[..., groups] - own.support,
        whole.subclusters[groups] - own.subclusters,
    )
    rest_beliefs = name_beliefs(
        evidence[groups] - units.evidence, units.name_odds, given[groups] - units.given
    )
    home_pairs = pairs[:, rows, groups] - units.pairs[:, rows, rows]
    home = _by_faces(units, own, rest, at_home - own.squares, home_pairs)
    company = np.bincount(groups)[groups] > 1
    odds[rows, groups] = np.where(company, home + _by_names(mine, rest_beliefs, units), 0)
    return np.column_stack([odds, np.where(company, 0, -np.inf)])


def _merge(units: Units) -> Array:
    """Merges the likeliest two groups, until no merge is likelier than not."""
    count = len(units.subclusters)
    grams, support, evidence = units.grams.copy(), units.support.copy(), units.evidence.copy()
    subclusters, pairs, known = units.subclusters.copy(), units.pairs.copy(), units.known.copy()
    given = units.given.copy()
    beliefs, groups, alive = (
        name_beliefs(evidence, units.name_odds, given),
        np.arange(count),
        np.ones(count, bool),
    )
    squares = np.einsum("knn->kn", grams)  # A view, which follows the merges.

    def odds_for(rows: Array) -> Array:
        these = _Side(squares[:, rows, None], support[..., rows, None], subclusters[rows, None])
        those = _Side(squares[:, None], support[:, :, None], subclusters)
        odds = _by_faces(units, these, those, grams[:, rows], pairs[:, rows])
        odds += _by_names(beliefs[rows, None], beliefs, units)
        return np.where(alive & (groups != rows[:, None]) & ~(known[rows, None] & known), odds, -np.inf)

    table = odds_for(groups)
    best = table.max(axis=1)
    while best[row := int(best.argmax())] > 0:
        kept, gone = sorted((row, int(table[row].argmax())))
        stale = alive & (np.maximum(table[:, kept], table[:, gone]) >= best)
        for sums in (grams, pairs):
            sums[:, kept] += sums[:, gone]
            sums[:, :, kept] += sums[:, :, gone]
        for sums in (support.T, evidence, given, subclusters, known):
            sums[kept] += sums[gone]
        beliefs[kept] = name_beliefs(evidence[[kept]], units.name_odds, given[[kept]])
        groups[groups == gone], alive[gone] = kept, False
        table[gone] = table[:, gone] = -np.inf
        table[kept] = table[:, kept] = odds_for(np.array([kept]))[0]
        stale[[kept, gone]] = True
        best = np.maximum(best, table[kept])
        best[stale] = table[stale].max(axis=1)
    return _renumbered(groups)


def _by_faces(units: Units, first: _Side, second: _Side, dots: Array, pairs: Array) -> Array:
    """The log-odds that two groups are one person, from everything but the names."""
    together, in_one_scene, clothes, clothes_count, recalled, terms, apart = pairs
    p = units.parameters
    fewer, more = (
        np.minimum(first.subclusters, second.subclusters),
        np.maximum(first.subclusters, second.subclusters),
    )
    odds = p.fame * np.log(more.clip(1)) - p.two_groups * np.log(fewer.clip(1)) - np.log(p.new_person_odds)
    odds = np.where(fewer > 0, odds, -p.absent)
    odds = odds + p.clothes * clothes / (clothes_count + 0.3) + np.minimum(recalled, p.max_recall)
    # Two people who share scenes are sooner or later seen together.
    odds += p.never_together * np.log1p(in_one_scene.clip(0) / 10) * (together < 0.5) - p.together * together
    by_rest: Array | float = 0.0
    for kind, scale in enumerate(units.scales):
        one, other = Support(*first.support[:, kind]), Support(*second.support[:, kind])
        a, b = np.maximum(one.weight, 1e-3), np.maximum(other.weight, 1e-3)
        squared = first.squares[kind] / a**2 + second.squares[kind] / b**2 - 2 * dots[kind] / (a * b)
        if scale.name == "embedding":
            odds += scale.one_person(squared, one, other)
        else:
            by_rest = by_rest + scale.one_person(squared, one, other)
    odds += terms + np.where(fewer > 0, by_rest, np.minimum(by_rest, p.max_absent_similarity))
    return np.where(apart > 0.5, -np.inf, odds)


def _by_names(first: Array, second: Array, units: Units) -> Array:
    """The Bayes factor for one person. Two who both seem to own a name had better be one."""
    priors, most = np.append(units.name_odds, 1) / (units.name_odds.sum() + 1), units.parameters.max_agreement
    agreement = np.einsum("...n,...n->...", first / priors, second)
    no_clash = 1 - np.einsum("...n,...n->...", first[..., :-1], second[..., :-1])
    return np.log(agreement.clip(1e-30) / no_clash.clip(1e-30)).clip(-most, most)


def merged(units: Units, groups: Array) -> Units:
    """A unit for each group."""
    members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    return replace(
        units,
        grams=members.T @ units.grams @ members,
        support=units.support @ members,
        evidence=members.T @ units.evidence,
        given=members.T @ units.given,
        subclusters=units.subclusters @ members,
        pairs=members.T @ units.pairs @ members,
        known=units.known @ members > 0,
    )


def indicator(groups: Array) -> csr_array:
    """(units, groups), with a 1 for each unit's group."""
    return csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))


def _renumbered(groups: Array) -> Array:
    return np.unique(groups, return_inverse=True)[1]
