"""The lips' term: a face that speaks a line probably has the line's name.

With `p` the probability that a face speaks the line, and `c` the share of the scene's lines that have the
same speaker, the ratio is (p / c + mishap) / (1 - p + mishap). So a face that stays still loses evidence,
and no single line is decisive.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ...protocol.records import Array
from . import Term

_CHATTER_LINES = (1.0, 2.5)  # Net of those in which it kept still: from where it counts, to certainty.


class LipsTerm(Term):
    key = "lips"

    def candidates(self) -> Mapping[str, float]:
        return Counter(line.speaker for line in self.scope.heard.lines if line.speaker)

    def for_names(self, names: Sequence[str]) -> Array:
        return self._evidence(names, self.scope.associations.speaks)

    def refined(self, names: Sequence[str], beliefs: Array) -> Array:
        """Whoever has another name is not this line's speaker.

        That leaves the line to a face whose own lips say little, such as one seen over the shoulder.
        """
        rows = self.scope.subcluster_of[self.scope.associations.track]
        another_name = 1 - beliefs[rows, -1] - beliefs[rows, self._speakers(names)]
        excused = self.scope.parameters.excused * another_name.clip(0)
        excused = np.maximum(excused, self._chatter)
        return self._evidence(names, self.scope.associations.speaks_without(excused))

    def in_view(self, names: Sequence[str], evidence: Array) -> Array:
        return self._summed(names, self._shown)

    def _evidence(self, names: Sequence[str], speaks: Array) -> Array:
        mishap, lines = self.scope.parameters.mishap, self.scope.programme.dialogue.lines
        trust = np.array([line.confidence for line in lines])[self.scope.associations.line]
        ratios = np.log((speaks / self._chance + mishap) / (1 - speaks + mishap))
        ratios = np.minimum(ratios, ratios * (1 - self._chatter))
        return self._summed(names, ratios * self._shown * trust)

    def _summed(self, names: Sequence[str], values: Array) -> Array:
        speakers, rows = self._speakers(names), self.scope.subcluster_of[self.scope.associations.track]
        sums, named = np.zeros((self.scope.count, len(names))), speakers >= 0
        np.add.at(sums, (rows[named], speakers[named]), values[named])
        return sums

    def _speakers(self, names: Sequence[str]) -> Array:
        """For each association, the column of its line's speaker, or -1."""
        columns: dict[str | None, int] = {name: column for column, name in enumerate(names)}
        speakers = [columns.get(line.speaker, -1) for line in self.scope.programme.dialogue.lines]
        return np.array(speakers, int)[self.scope.associations.line]

    @cached_property
    def _chatter(self) -> Array:
        """For each association, the probability that the face's lips move whoever has the line.

        An interpreter's do. That shows in other people's lines, while a second face is seen to speak them.
        """
        seen, names = self.scope.associations, sorted(self.candidates())
        contested = (seen.rivals > 0) @ (seen.lips > 0).astype(float) > 0
        moving = self._summed(names, contested * seen.weight * np.tanh(seen.lips))
        rows, speakers = self.scope.subcluster_of[seen.track], self._speakers(names)
        others = moving.sum(axis=1)[rows] - np.pad(moving, ((0, 0), (0, 1)))[rows, speakers]
        return np.interp(others, _CHATTER_LINES, (0, 1))

    @cached_property
    def _shown(self) -> Array:
        on_screen = np.array([not line.off_screen for line in self.scope.programme.dialogue.lines])
        return self.scope.associations.weight * on_screen[self.scope.associations.line]

    @cached_property
    def _chance(self) -> Array:
        """For each association, the share of the lines round its own that have the same speaker."""
        lines, scene_s = self.scope.programme.dialogue.lines, self.scope.parameters.scene_s
        times_s = np.array([line.start_s for line in lines])
        speakers = np.array([line.speaker or "" for line in lines], str)
        shares, everyone_s = np.ones(len(lines)), np.sort(times_s[speakers != ""])
        for speaker in self.candidates():
            own_s = times_s[speakers == speaker]
            own, everyone = (
                pool.searchsorted(own_s + scene_s) - pool.searchsorted(own_s - scene_s)
                for pool in (np.sort(own_s), everyone_s)
            )
            shares[speakers == speaker] = (own + 1) / (everyone + 3)
        return shares[self.scope.associations.line]
