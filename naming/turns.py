"""Works out whose turn each line is, from its voice, the lips in view, and the lines round it.

Lines are grouped by voice, and a group is tied to a candidate whose lips move with it over many lines, or
whose voice it is known to be. A group that is tied to nobody is someone who is only heard. Each line then
chooses again among all of them, against voices that leave that line out. Neighbouring lines are linked as
in a hidden Markov model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp

from ..dialogue.words import SENTENCE_END
from ..protocol.records import Array
from ..protocol.records.dialogue import Line
from .voices import Voices, group_voices, same_voice

_SEEN_SHARES = np.array([0.8, 0.5, 0.2])  # How often someone may be seen as they speak. A reporter seldom is.
_MISHAP = 0.08  # Lips that mislead.
_TIE = 1.0  # The least log-odds for tying a voice to a candidate.
_REVOICED = 3.0  # The most that the gallery's voice can say against someone, who may be dubbed here.
_TEMPER = 0.8  # Of a single line's voice, which may be shouted, or have music under it.
_NEWCOMER = 0.1  # The odds of a speaker who has no other line, against one who has one.
_STAY_MIDWAY, _STAY = 0.9, 0.2  # That a speaker goes on without a pause: at any point, and after a sentence.
_PAUSE_S = 3.0  # That fades over this time.
_ROUNDS = 6
_MOST_UNTIED = 200


class Turns(NamedTuple):
    beliefs: Array  # (lines, speakers): the candidates, then those only heard. A row is 0 if nothing tells.
    trust: Array  # (speakers,) that the voice is that candidate's.
    voices: Voices  # Of the lines, without those that say nothing of who speaks.


@dataclass
class TurnEvidence:
    lines: Sequence[Line]
    voices: Voices  # Of the lines.
    known: Voices  # Of the candidates, from the gallery.
    speaks: Array  # (lines, candidates) by the lips alone.
    in_view: Array  # (lines, candidates)
    named: Array  # (candidates,) bool. Those who have names are surely different people.
    given: Array  # (lines,) the candidate whom the text names, or -1.

    def solve(self) -> Turns:
        groups = group_voices(self.voices)
        shared = self._shared(groups)
        voices = Voices(self.voices.sums * ~shared[:, None], self.voices.worths * ~shared)
        beliefs, known = self._tied(voices, groups)
        count, total = len(self.named), beliefs.shape[1]
        known = Voices(
            np.pad(known.sums, ((0, total - count), (0, 0))), np.pad(known.worths, (0, total - count))
        )
        # Someone who is never seen is as likely to be heard as someone who is seen at other times.
        lips = np.pad(self._lips, ((0, 0), (0, total - count)))
        by_lips = 0.8 * lips + 0.2 * (1 - 0.5 * np.pad(self.in_view, ((0, 0), (0, total - count))))
        seen = np.pad(self.speaks.sum(axis=0) > 0.5, (0, total - count))
        by_lips[:, ~seen] = 0.4
        fixed = np.flatnonzero(self.given >= 0)
        certain = np.eye(total)[self.given[fixed]]
        for _ in range(_ROUNDS):
            others = (beliefs.sum(axis=0) - beliefs).clip(0)
            chances = np.sqrt(others + (known.worths > 0)) + _NEWCOMER * np.maximum(beliefs, lips > 1) + 1e-4
            ratios = np.exp(_TEMPER * _left_out(voices, beliefs, known).clip(-20, 20)) * by_lips
            ratios[fixed] = certain
            beliefs = (beliefs + 3 * _smoothed(ratios, chances, self._stays)) / 4
        beliefs[fixed] = certain
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        if not voices.worths.any():  # With no voice, the neighbours alone are too little to go on.
            beliefs[(self.given < 0) & (self.speaks.max(axis=1, initial=0) < 0.5)] = 0
        own = voices.pooled(beliefs.T)
        ties = np.array([_tie(self._lips[:, [k]], beliefs[:, k])[0] for k in range(count)])
        ties += _each_to_each(own.take(slice(count)), self.known).clip(-_REVOICED)
        trust = np.pad(expit(ties), (0, total - count), constant_values=1)
        trust[self.given[fixed]] = 1
        return Turns(beliefs, trust, voices)

    @cached_property
    def _lips(self) -> Array:
        """(lines, candidates) how much likelier the picture is if they are seen to speak the line."""
        nobody = (1 - self.speaks.sum(axis=1, keepdims=True)).clip(0) + _MISHAP
        return 0.5 * self.speaks / nobody / self.in_view.mean(axis=0).clip(0.15)

    @cached_property
    def _stays(self) -> Array:
        lines = self.lines
        starts_s, ends_s = np.array([line.spoken_s for line in lines]).T
        same_cue = np.diff([line.cue for line in lines]) == 0
        stays = np.array([_STAY_MIDWAY if _runs_on(*pair) else _STAY for pair in pairwise(lines)])
        return stays * np.exp(-(starts_s[1:] - ends_s[:-1]).clip(0) / _PAUSE_S) * ~same_cue

    def _shared(self, groups: Array) -> Array:
        """The lines of a voice that speaks for everyone, as in a voice-over translation."""
        if not len(self.named):
            return np.zeros(len(groups), bool)
        by_face = np.zeros((groups.max() + 1, len(self.named)))
        np.add.at(by_face, groups, self.speaks > 0.6)
        # Two faces may be one person, unless both have names or they are seen together.
        throughout = 1.0 * (self.in_view > 0.6)
        distinct = np.outer(self.named, self.named) | (throughout.T @ throughout > 0)
        total = (by_face * distinct[by_face.argmax(axis=1)]).sum(axis=1)
        return ((total >= 8) & (by_face.max(axis=1) < 0.55 * total))[groups]

    def _tied(self, voices: Voices, groups: Array) -> tuple[Array, Voices]:
        """The first beliefs, and those of the gallery's voices that this programme does not belie."""
        count = len(self.named)
        free = (self.given < 0) & (voices.worths > 0)
        beliefs = (self.given[:, None] == np.arange(count)).astype(float)
        members = [np.flatnonzero(free & (groups == group)) for group in np.unique(groups[free])]
        sums = np.array([voices.sums[rows].sum(axis=0) for rows in members]).reshape(
            len(members), voices.sums.shape[1]
        )
        heard = Voices(sums, np.array([voices.worths[rows].sum() for rows in members]))
        by_lips = np.array([_tie(self._lips[rows], np.ones(len(rows))) for rows in members]).reshape(
            len(members), count
        )
        by_gallery = heard.against(self.known).clip(-_REVOICED)
        odds = by_lips + by_gallery + heard.against(voices.pooled(beliefs.T))
        untied = np.ones(len(members), bool)
        while odds.size and odds.flat[best := int(odds.argmax())] > _TIE:
            group, column = divmod(best, count)
            beliefs[members[group], column], untied[group] = 1, False
            # A candidate has one voice, so a listener does not get the narrator's as well.
            by_voice = heard.against(voices.pooled(beliefs.T[[column]]))[:, 0]
            odds[:, column] = by_lips[:, column] + by_gallery[:, column] + by_voice
            odds[~untied] = -np.inf
        rest = sorted(np.flatnonzero(untied), key=lambda group: -heard.worths[group])[:_MOST_UNTIED]
        beliefs = np.pad(beliefs, ((0, 0), (0, len(rest))))
        for column, group in enumerate(rest, count):
            beliefs[members[group], column] = 1
        agrees = _each_to_each(voices.pooled(beliefs.T[:count]), self.known) > -_REVOICED
        return beliefs, Voices(self.known.sums * agrees[:, None], self.known.worths * agrees)


def _runs_on(line: Line, following: Line) -> bool:
    return not line.text or (following.text[:1].islower() and not SENTENCE_END.search(line.text))


def _tie(lips: Array, weights: Array) -> Array:
    """For each candidate, the log-odds that these lines are theirs, against being an unseen speaker's."""
    shares = _SEEN_SHARES[:, None, None]
    return np.asarray(logsumexp(weights @ np.log(shares * lips + 1 - shares), axis=0, b=1 / len(shares)))


def _each_to_each(first: Voices, second: Voices) -> Array:
    squares = (first.sums**2).sum(axis=1) * (second.sums**2).sum(axis=1)
    return same_voice((first.sums * second.sums).sum(axis=1), squares, first.worths, second.worths)


def _left_out(voices: Voices, beliefs: Array, known: Voices) -> Array:
    """(lines, speakers) each line's voice against each speaker's, as their other lines show it."""
    sums, worths = voices.pooled(beliefs.T)
    sums, worths = sums + known.sums, worths + known.worths
    products, own = voices.sums @ sums.T, (voices.sums**2).sum(axis=1, keepdims=True)
    squares = (sums**2).sum(axis=1) - 2 * beliefs * products + beliefs**2 * own
    rest = (worths - beliefs * voices.worths[:, None]).clip(0)
    return same_voice(products - beliefs * own, squares * own, voices.worths[:, None], rest)


def _smoothed(ratios: Array, chances: Array, stays: Array) -> Array:
    """The forward-backward algorithm, for speakers who either go on or are drawn afresh by their chances."""
    chances = chances / chances.sum(axis=1, keepdims=True)
    forward, backward = ratios * chances, np.ones_like(ratios)
    forward[0] /= forward[0].sum()
    for at, stay in enumerate(stays, 1):
        forward[at] = ratios[at] * (stay * forward[at - 1] + (1 - stay) * chances[at])
        forward[at] /= forward[at].sum()
    for at in range(len(stays), 0, -1):
        ahead = ratios[at] * backward[at]
        backward[at - 1] = stays[at - 1] * ahead + (1 - stays[at - 1]) * (chances[at] @ ahead)
        backward[at - 1] /= backward[at - 1].sum()
    return forward * backward / (forward * backward).sum(axis=1, keepdims=True)
