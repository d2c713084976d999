"""From groups to names, and how sure each is."""

from collections.abc import Sequence

import numpy as np

from ..protocol.people import Portrait
from ..protocol.wire import Array
from .evidence import name_beliefs
from .grouping import Units, sameness
from .section import ESTABLISHED_EVIDENCE, Section, is_established

ACCEPTED_CONFIDENCE = 0.7  # From here a name is given.

_SCREEN_TIME = 0.4  # The odds of having lines grow as this power of the time on screen.
# Factors on the odds of owning a name, for one who is in view for none of its lines and for a whole line.
# Without them, every extra in the other scenes would compete with a speaker who has few lines.
_IN_VIEW_ODDS = (0.1, 2.0)
_CERTAIN = 10.0  # Log-odds beyond this grow only as their logarithm.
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
    brought_columns = ((0, 0), (0, len(names) - len(section.names)))
    own[: section.count] = np.pad(section.evidence, brought_columns)
    for row, claim in claims.items():
        own[row] = [claim.get(name, 0) for name in names]
        own[row] += unheard * (own[row] > 0)

    members, rows = np.eye(groups.max() + 1)[groups], np.arange(len(groups))
    evidence = members.T @ own
    in_view = (own > 0).astype(float)  # A known person earned their evidence by being in view.
    in_view[: section.count] = np.pad(section.lines_in_view, brought_columns)
    seconds = np.array([*section.seconds, *(person.seconds for person in known)]) @ members
    prior_odds = name_odds * np.interp(members.T @ in_view, (0, 1), _IN_VIEW_ODDS)
    prior_odds *= ((seconds[:, None] + 1) / (seconds.mean() + 1)) ** _SCREEN_TIME
    owned = _owners_of_names(np.where(_second_names(evidence), -np.inf, evidence + np.log(prior_odds)))
    beliefs = belongs[:, :-1] @ (owned + _borrowed(units, groups, owned))

    # A unit whose own lines gave its group the name would take that name to any group that has none.
    name = owned.argmax(axis=1)[groups]
    # The name `stays` if the rest of the group would own it without this unit.
    stays = name_beliefs(evidence[groups] - own, name_odds)[rows, name]
    stays = np.where(members.sum(axis=0)[groups] > 1, stays, 0)
    alone = name_beliefs(own, name_odds)[rows, name]
    elsewhere = belongs[:, -1] + (belongs[:, :-1] * (1 - members)) @ (1 - owned.sum(axis=1))
    beliefs[rows, name] += elsewhere * owned[groups, name] * alone * (1 - stays) / (1 - alone * stays + 1e-9)
    return names, beliefs.clip(0, 1)


def _second_names(evidence: Array) -> Array:
    """Which names are established for just one group, which has still more evidence for another.

    A script may call one character by two names. Left to compete, they would leave the face with neither.
    """
    one_owner = (evidence >= ESTABLISHED_EVIDENCE).sum(axis=0) == 1
    return one_owner & (evidence.max(axis=0) < evidence.max(axis=1)[evidence.argmax(axis=0)])


def _borrowed(units: Units, groups: Array, owned: Array) -> Array:
    """(groups, names) the probability that a group owns no name, but is one person with a group that does.

    Someone's profiles may all be surer of each other than of their frontal views, and so stay apart.
    """
    same = sameness(units, groups)
    same[np.bincount(groups) == 1] = 0  # `belonging` has already said this of a lone unit.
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
