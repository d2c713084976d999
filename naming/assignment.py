"""From groups to names, and how sure each is."""

from collections.abc import Sequence

import numpy as np

from ..protocol.records import Array
from ..protocol.records.identities import Prototype
from .chunk import ESTABLISHED_EVIDENCE, Chunk, is_established
from .clustering import Units, sameness
from .terms.presence import name_beliefs

ACCEPTED_CONFIDENCE = 0.7  # From here a name is given.

_SCREEN_TIME = 0.4  # The odds of having lines grow as this power of the time on screen.
# The factor on the odds of owning a name, for one who is in view for none of its lines.
# Without it, every extra in the other scenes would compete with a speaker who has few lines.
_NEVER_IN_VIEW = 0.05
# The most that being in a name's scenes, or in others, can say of one person. It repeats itself from scene
# to scene, and would outweigh the lips of a lead who is often silent or goes by another name for a while.
_MAX_PRESENCE = 5.0
# Few characters are seen for longer than this for each of their lines, and one more. Beyond it the odds fall,
# or the most prominent extra would get the name of a bit part who speaks off screen.
_SEEN_PER_LINE_S = 10.0
_CERTAIN = 10.0  # Log-odds beyond this grow only as their logarithm.
_UNHEARD = 12.0  # Log-odds against a name that this section lacks, unless a known person brings it.


def decide(
    units: Units, groups: Array, belongs: Array, section: Chunk, known: Sequence[Prototype]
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

    def by_group(of_looks: Array) -> Array:
        return members[: section.count].T @ np.pad(of_looks, brought_columns)

    lips, presence = by_group(section.lip_evidence), by_group(section.evidence - section.lip_evidence)
    # A known person earned their evidence by being in view.
    earned = members[section.count :].T @ (own[section.count :] > 0)
    in_view = by_group(section.lines_in_view) + earned
    seconds = np.array([*section.seconds, *(person.seconds for person in known)]) @ members + 1
    log_odds = evidence - presence + _MAX_PRESENCE * np.tanh(presence / _MAX_PRESENCE)
    log_odds += np.log(name_odds * np.interp(in_view, (0, 1), (_NEVER_IN_VIEW, 1)))
    log_odds += _SCREEN_TIME * np.log(seconds / seconds.mean())[:, None]
    most_s = _SEEN_PER_LINE_S * (np.pad(section.line_counts, brought_columns[1], constant_values=np.inf) + 1)
    here_s = section.seconds @ members[: section.count]
    log_odds -= np.log(np.maximum(here_s[:, None] / most_s, 1)) * (earned <= 0)
    owned = _owners_of_names(np.where(_second_names(lips, log_odds), -np.inf, log_odds))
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


def _second_names(lips: Array, log_odds: Array) -> Array:
    """Which names are clearly spoken by just one group, which is still likelier to own another.

    A script may call one character by two names. Left to compete, they would leave the face with neither.
    """
    likeliest, columns = log_odds.argmax(axis=0), np.arange(lips.shape[1])
    speakers = lips >= ESTABLISHED_EVIDENCE
    only_speaker = speakers[likeliest, columns] & (speakers.sum(axis=0) == 1)
    return only_speaker & (log_odds.argmax(axis=1)[likeliest] != columns)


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
