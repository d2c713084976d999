"""From groups to names, and how sure each is."""

from collections.abc import Sequence

import numpy as np

from ..protocol.people import Portrait
from ..protocol.wire import Array
from .grouping import Units, name_beliefs
from .section import Section, is_established

_SCREEN_TIME = 0.4  # Those who are seen longer are likelier to have lines.
_CERTAIN = 10.0
_UNHEARD = 12.0  # Log-odds against a name that this section lacks, unless a known person brings it.


def decide(
    units: Units, groups: Array, belongs: Array, section: Section, known: Sequence[Portrait]
) -> tuple[list[str], Array]:
    """The names in play, and the probability of each for each unit. `belongs` is from `belonging`."""
    here = np.isin(groups, groups[: section.count])
    # Last week's waitress has no claim on the name unless she is here.
    claims = {
        row: person.evidence
        for row, person in enumerate(known, section.count)
        if here[row] or is_established(person)
    }
    brought = {name for claim in claims.values() for name, evidence in claim.items() if evidence > 0}
    names = section.names + sorted(brought.difference(section.names))
    if not names:
        return names, np.zeros((len(groups), 0))
    unheard = _UNHEARD * (np.arange(len(names)) >= len(section.names))
    name_odds = units.name_odds[0] * np.exp(-unheard)
    own = np.full((len(groups), len(names)), -_UNHEARD)
    own[: section.count] = np.pad(section.evidence, ((0, 0), (0, len(names) - len(section.names))))
    for row, claim in claims.items():
        own[row] = [claim.get(name, 0) for name in names]
        own[row] += unheard * (own[row] > 0)

    members, rows = np.eye(groups.max() + 1)[groups], np.arange(len(groups))
    evidence = members.T @ own
    seconds = np.array([*section.seconds, *(person.seconds for person in known)]) @ members
    owned = _owners_of_names(evidence, seconds, name_odds)
    beliefs = belongs[:, :-1] @ owned

    # A unit whose own lines gave its group the name would take that name to any group that has none.
    name = owned.argmax(axis=1)[groups]
    stays = name_beliefs(evidence[groups] - own, name_odds)[rows, name]
    stays = np.where(members.sum(axis=0)[groups] > 1, stays, 0)
    alone = name_beliefs(own, name_odds)[rows, name]
    elsewhere = belongs[:, -1] + (belongs[:, :-1] * (1 - members)) @ (1 - owned.sum(axis=1))
    beliefs[rows, name] += elsewhere * owned[groups, name] * alone * (1 - stays) / (1 - alone * stays + 1e-9)
    return names, beliefs.clip(0, 1)


def _owners_of_names(evidence: Array, seconds: Array, name_odds: Array) -> Array:
    """(people, names) probabilities when a name has at most one owner, by belief propagation."""
    seconds = seconds + 1
    log_odds = evidence + np.log(name_odds) + _SCREEN_TIME * np.log(seconds / seconds.mean())[:, None]
    # Keeps the order of large sums while bringing them within the range of floats.
    odds = np.exp(np.minimum(log_odds, _CERTAIN + 2.5 * np.log1p((log_odds - _CERTAIN).clip(0))).clip(-30))
    free = np.ones_like(odds)
    for _ in range(20):
        wanted = odds * free
        claims = odds / (1 + (wanted.sum(axis=1, keepdims=True) - wanted))
        free = 1 / (1 + (claims.sum(axis=0) - claims))
    return odds * free / (1 + (odds * free).sum(axis=1, keepdims=True))
