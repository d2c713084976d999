"""Gives names to clusters, and says how sure each name is.

A cluster's log-odds of owning a name are the weighted sum of the terms' evidence over its units, plus a
prior from its screen time. A name has at most one owner and a cluster at most one name, and belief
propagation turns the odds into probabilities under that rule. A name that an editor gave is simply owned.

A unit's confidence is then the probability that it belongs to a cluster, times that of the cluster's owning
the name or being one person with the cluster that does. docs/method.md has the formula.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..protocol.records import Array
from ..protocol.records.identities import Prototype
from .chunk import Chunk
from .clustering import Units, name_beliefs, sameness
from .identities import is_established

ACCEPTED_CONFIDENCE = 0.7  # From here the paper's methods give a name, and a correction moves a face.

_CERTAIN = 10.0  # Log-odds beyond this grow only as their logarithm.


class Assignment(NamedTuple):
    names: list[str]  # Those in play.
    beliefs: Array  # (units, names) probabilities.
    owned: Array  # (clusters, names) the probability that each cluster is the name's owner.
    reasons: dict[str, Array]  # By term, and "gallery": (clusters, names) what each adds to the log-odds.


def assign(
    units: Units, groups: Array, belongs: Array, chunk: Chunk, known: Sequence[Prototype]
) -> Assignment:
    """`groups` is each unit's cluster, and `belongs` is from `membership`."""
    p, count = chunk.parameters, chunk.count
    here = np.isin(groups, groups[:count])
    # Last week's waitress has no claim on the name unless she is here.
    claims = {
        row: {person.name: 1.0} if person.name else person.total_evidence(p.weights)
        for row, person in enumerate(known, count)
        if here[row] or is_established(person, p)
    }
    brought = {name for claim in claims.values() for name, evidence in claim.items() if evidence > 0}
    names = chunk.names + sorted(brought.difference(chunk.names))
    if not names:
        return Assignment(names, np.zeros((len(groups), 0)), np.zeros((groups.max() + 1, 0)), {})
    unheard = p.unheard * (np.arange(len(names)) >= len(chunk.names))
    name_odds = units.name_odds[0] * np.exp(-unheard)
    brought_columns = ((0, 0), (0, len(names) - len(chunk.names)))
    own, given = np.full((len(groups), len(names)), -p.unheard), np.zeros((len(groups), len(names)))
    own[:count] = np.pad(chunk.evidence, brought_columns)
    for row, claim in claims.items():
        own[row] = [claim.get(name, 0) for name in names]
        given[row] = own[row] * bool(known[row - count].name)
        own[row] += unheard * (own[row] > 0)

    members, rows = np.eye(groups.max() + 1)[groups], np.arange(len(groups))

    def by_group(of_subclusters: Array) -> Array:
        return members[:count].T @ np.pad(of_subclusters, brought_columns)

    reasons = {
        term.key: term.bounded(chunk.weight(term) * by_group(each)) for term, each in chunk.by_term.items()
    }
    reasons["gallery"] = members[count:].T @ own[count:]
    direct = sum((reasons[term.key] for term in chunk.by_term if term.is_direct), 0 * reasons["gallery"])
    # A known person earned their evidence by being in view.
    earned = members[count:].T @ (own[count:] > 0)
    # Without this, every extra in the other scenes would compete with a speaker who has few lines.
    in_view = np.interp(by_group(chunk.in_view) + earned, (0, 1), (p.never_in_view, 1))
    seconds = np.array([*chunk.seconds, *(person.seconds for person in known)]) @ members + 1
    log_odds = sum(reasons.values()) + np.log(name_odds * in_view)
    log_odds += p.screen_time * np.log(seconds / seconds.mean())[:, None]
    # Or the most prominent extra would get the name of a bit part who speaks off screen.
    most_s = p.seen_per_line_s * (np.pad(chunk.line_counts, brought_columns[1], constant_values=np.inf) + 1)
    log_odds -= np.log(np.maximum((chunk.seconds @ members[:count])[:, None] / most_s, 1)) * (earned <= 0)
    settled = members.T @ given
    closed = settled.any(axis=0) | settled.any(axis=1, keepdims=True)
    closed |= _second_names(direct >= p.established, np.where(settled, np.inf, log_odds))
    owned = _owners_of_names(np.where(closed, -np.inf, log_odds)) + settled
    beliefs = belongs[:, :-1] @ (owned + _borrowed(units, groups, owned))

    # A unit whose own lines gave its cluster the name would take that name to any cluster that has none.
    name = owned.argmax(axis=1)[groups]
    # The name `stays` if the rest of the cluster would own it without this unit.
    stays = name_beliefs((members.T @ own)[groups] - own, name_odds, settled[groups] - given)[rows, name]
    stays = np.where(members.sum(axis=0)[groups] > 1, stays, 0)
    alone = name_beliefs(own, name_odds, given)[rows, name]
    elsewhere = belongs[:, -1] + (belongs[:, :-1] * (1 - members)) @ (1 - owned.sum(axis=1))
    beliefs[rows, name] += elsewhere * owned[groups, name] * alone * (1 - stays) / (1 - alone * stays + 1e-9)
    return Assignment(names, beliefs.clip(0, 1), owned, reasons)


def _second_names(speakers: Array, log_odds: Array) -> Array:
    """Which names are clearly spoken by just one cluster, which is still likelier to own another.

    A script may call one character by two names. Left to compete, they would leave the face with neither.
    """
    likeliest, columns = log_odds.argmax(axis=0), np.arange(speakers.shape[1])
    only_speaker = speakers[likeliest, columns] & (speakers.sum(axis=0) == 1)
    return only_speaker & (log_odds.argmax(axis=1)[likeliest] != columns)


def _borrowed(units: Units, groups: Array, owned: Array) -> Array:
    """(groups, names) the probability that a group owns no name, but is one person with a group that does.

    Someone's profiles may all be surer of each other than of their frontal views, and so stay apart.
    """
    same = sameness(units, groups)
    same[np.bincount(groups) == 1] = 0  # `membership` has already said this of a lone unit.
    return (1 - owned.sum(axis=1, keepdims=True)) * (same @ owned)


def _owners_of_names(log_odds: Array) -> Array:
    """(people, names) probabilities when a name has at most one owner, by belief propagation."""
    # Keeps the order of large sums while bringing them within the range of floats.
    odds = np.exp(np.minimum(log_odds, _CERTAIN + 2.5 * np.log1p((log_odds - _CERTAIN).clip(0))).clip(-30))
    free = np.ones_like(odds)
    for _ in range(20):
        wanted = odds * free
        claims = odds / (1 + (wanted.sum(axis=1, keepdims=True) - wanted))
        free = 1 / (1 + (claims.sum(axis=0) - claims))
    return odds * free / (1 + (odds * free).sum(axis=1, keepdims=True))
