"""Gathers looks into people, weighing faces, lines and who is seen with whom in one score."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..protocol.records import Array
from .appearance import KINDS, ScoreCalibration, Support
from .terms.presence import name_beliefs

_NEW_PERSON_ODDS = 2.0  # Against one look's being a given person who has only one other.
_FAME = 0.7  # How much likelier a person gets for the looks that they already have.
_TWO_GROUPS = 0.3  # One person's looks seldom form two large groups.
_ABSENT = 3.5  # Log-odds against a face's being a given person who is known only from elsewhere.
# The most that HOG, hair and skin say for that. Their means over many looks are much alike for everyone.
_MAX_ABSENT_LIKENESS = 1.0
_MAX_AGREEMENT = 9.0  # Lines can be wrong together, and one person can have two names.
_TOGETHER = 4.0  # Per pair of tracks on screen together: only mirrors and split screens are exceptions.
_NEVER_TOGETHER = 1.0  # The weight of sharing scenes and yet never the screen.
_CLOTHES = 1.5  # The weight of the clothes' mean ratio, behind which several pairs of looks usually stand.
_MAX_RECALL = 10.0  # The most that `Pair.RECALLED` counts for.
_GROUP_TEMPERATURE = 2.0  # The odds between whole groups are overconfident.
_SWEEPS = 4  # Rounds in which looks may move to another group.


class Pair(IntEnum):
    """What `Units.pairs` holds of each two units. All are sums, so they add up when units merge."""

    TOGETHER = 0  # How many pairs of their tracks are on screen together,
    IN_ONE_SCENE = 1  # and how many are near in time.
    CLOTHES = 2  # The log-likelihood ratios of their clothes, over pairs of looks that are near in time,
    CLOTHES_COUNT = 3  # and how many those are.
    RECALLED = 4  # The log-likelihood ratio that one is a look which the other, a known person, has had.


@dataclass
class Units:
    """What is to be gathered: this video's looks, then people known from elsewhere."""

    grams: Array  # (kinds, n, n) dot products of weighted descriptors
    support: Array  # (2, kinds, n) as in `Support`
    scales: list[ScoreCalibration]
    evidence: Array  # (n, names)
    name_odds: Array  # (names,) of each name against none, before any evidence
    looks: Array  # (n,) how many of this video's looks each has
    pairs: Array  # (len(Pair), n, n)
    known: Array  # (n,) bool. Two known people are never one.


@dataclass
class _Side:
    """Sums over some groups, shaped to broadcast against the other side's."""

    squares: Array  # The squared length of each group's weighted sum of descriptors.
    support: Array
    looks: Array


def agglomerate(units: Units) -> Array:
    """Each unit's group."""
    groups = _merge(units)
    for _ in range(_SWEEPS):
        odds = _belonging_odds(units, groups)
        best = odds.argmax(axis=1)
        moved = np.where(best < odds.shape[1] - 1, best, groups.max() + 1 + np.arange(len(groups)))
        gain = odds.max(axis=1) - odds[np.arange(len(groups)), groups]
        moved = np.where((gain > 0.5) & ~units.known, moved, groups)
        if (moved == groups).all():
            break
        groups = _merge(summed(units, moved := _renumbered(moved)))[moved]
    return groups


def membership(units: Units, groups: Array) -> Array:
    """(units, groups + 1) probabilities that each unit belongs with the rest of each group, or alone."""
    return softmax(_belonging_odds(units, groups), axis=1)


def sameness(units: Units, groups: Array) -> Array:
    """(groups, groups) probabilities that each group, as a whole, is one person with each other."""
    wholes = summed(units, groups)
    odds = _belonging_odds(wholes, np.arange(len(wholes.known)))[:, :-1]
    odds[np.outer(wholes.known, wholes.known)] = -np.inf
    np.fill_diagonal(odds, 0)  # Of its being nobody else.
    return softmax(odds / _GROUP_TEMPERATURE, axis=1) * (1 - np.eye(len(odds)))


def _belonging_odds(units: Units, groups: Array) -> Array:
    members, rows = np.eye(groups.max() + 1, dtype=np.float32)[groups], np.arange(len(groups))
    dots, pairs = units.grams @ members, units.pairs @ members
    own = _Side(units.grams[:, rows, rows], units.support, units.looks)
    whole = _Side(np.einsum("kng,ng->kg", dots, members), units.support @ members, units.looks @ members)
    evidence = members.T @ units.evidence
    mine, theirs = (name_beliefs(each, units.name_odds) for each in (units.evidence, evidence))
    column = _Side(own.squares[..., None], own.support[..., None], own.looks[:, None])
    row = _Side(whole.squares[:, None], whole.support[:, :, None], whole.looks)
    odds = _by_faces(units.scales, column, row, dots, pairs) + _by_lines(
        mine[:, None], theirs, units.name_odds
    )

    # Against its own group, a unit is compared with the rest of it.
    at_home = dots[:, rows, groups]
    rest = _Side(
        whole.squares[:, groups] - 2 * at_home + own.squares,
        whole.support[..., groups] - own.support,
        whole.looks[groups] - own.looks,
    )
    rest_beliefs = name_beliefs(evidence[groups] - units.evidence, units.name_odds)
    home_pairs = pairs[:, rows, groups] - units.pairs[:, rows, rows]
    home = _by_faces(units.scales, own, rest, at_home - own.squares, home_pairs)
    company = np.bincount(groups)[groups] > 1
    odds[rows, groups] = np.where(company, home + _by_lines(mine, rest_beliefs, units.name_odds), 0)
    return np.column_stack([odds, np.where(company, 0, -np.inf)])


def _merge(units: Units) -> Array:
    """Merges the likeliest two groups, until no merge is likelier than not."""
    count = len(units.looks)
    grams, support, evidence = units.grams.copy(), units.support.copy(), units.evidence.copy()
    looks, pairs, known = units.looks.copy(), units.pairs.copy(), units.known.copy()
    beliefs, groups, alive = name_beliefs(evidence, units.name_odds), np.arange(count), np.ones(count, bool)
    squares = np.einsum("knn->kn", grams)  # A view, which follows the merges.

    def odds_for(rows: Array) -> Array:
        these = _Side(squares[:, rows, None], support[..., rows, None], looks[rows, None])
        those = _Side(squares[:, None], support[:, :, None], looks)
        odds = _by_faces(units.scales, these, those, grams[:, rows], pairs[:, rows])
        odds += _by_lines(beliefs[rows, None], beliefs, units.name_odds)
        return np.where(alive & (groups != rows[:, None]) & ~(known[rows, None] & known), odds, -np.inf)

    table = odds_for(groups)
    best = table.max(axis=1)
    while best[row := int(best.argmax())] > 0:
        kept, gone = sorted((row, int(table[row].argmax())))
        stale = alive & (np.maximum(table[:, kept], table[:, gone]) >= best)
        for sums in (grams, pairs):
            sums[:, kept] += sums[:, gone]
            sums[:, :, kept] += sums[:, :, gone]
        for sums in (support.T, evidence, looks, known):
            sums[kept] += sums[gone]
        beliefs[kept] = name_beliefs(evidence[[kept]], units.name_odds)
        groups[groups == gone], alive[gone] = kept, False
        table[gone] = table[:, gone] = -np.inf
        table[kept] = table[:, kept] = odds_for(np.array([kept]))[0]
        stale[[kept, gone]] = True
        best = np.maximum(best, table[kept])
        best[stale] = table[stale].max(axis=1)
    return _renumbered(groups)


def _by_faces(
    scales: list[ScoreCalibration], first: _Side, second: _Side, dots: Array, pairs: Array
) -> Array:
    """The log-odds that two groups are one person, from everything but the lines."""
    together, in_one_scene, clothes, clothes_count, recalled = pairs
    fewer, more = np.minimum(first.looks, second.looks), np.maximum(first.looks, second.looks)
    odds = _FAME * np.log(more.clip(1)) - _TWO_GROUPS * np.log(fewer.clip(1)) - np.log(_NEW_PERSON_ODDS)
    odds = np.where(fewer > 0, odds, -_ABSENT)
    odds = odds + _CLOTHES * clothes / (clothes_count + 0.3) + np.minimum(recalled, _MAX_RECALL)
    # Two people who share scenes are sooner or later seen together.
    odds += _NEVER_TOGETHER * np.log1p(in_one_scene.clip(0) / 10) * (together < 0.5) - _TOGETHER * together
    by_rest: Array | float = 0.0
    for kind, scale in enumerate(scales):
        one, other = Support(*first.support[:, kind]), Support(*second.support[:, kind])
        a, b = np.maximum(one.weight, 1e-3), np.maximum(other.weight, 1e-3)
        squared = first.squares[kind] / a**2 + second.squares[kind] / b**2 - 2 * dots[kind] / (a * b)
        if scale.kind is KINDS["embedding"]:
            odds += scale.one_person(squared, one, other)
        else:
            by_rest = by_rest + scale.one_person(squared, one, other)
    return odds + np.where(fewer > 0, by_rest, np.minimum(by_rest, _MAX_ABSENT_LIKENESS))


def _by_lines(first: Array, second: Array, name_odds: Array) -> Array:
    """The Bayes factor for one person. Two who both seem to own a name had better be one."""
    priors = np.append(name_odds, 1) / (name_odds.sum() + 1)
    agreement = np.einsum("...n,...n->...", first / priors, second)
    no_clash = 1 - np.einsum("...n,...n->...", first[..., :-1], second[..., :-1])
    return np.log(agreement.clip(1e-30) / no_clash.clip(1e-30)).clip(-_MAX_AGREEMENT, _MAX_AGREEMENT)


def summed(units: Units, groups: Array) -> Units:
    """A unit for each group."""
    members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    return Units(
        grams=members.T @ units.grams @ members,
        support=units.support @ members,
        scales=units.scales,
        evidence=members.T @ units.evidence,
        name_odds=units.name_odds,
        looks=units.looks @ members,
        pairs=members.T @ units.pairs @ members,
        known=units.known @ members > 0,
    )


def indicator(groups: Array) -> csr_array:
    """(units, groups), with a 1 for each unit's group."""
    return csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))


def _renumbered(groups: Array) -> Array:
    return np.unique(groups, return_inverse=True)[1]
