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
        return self._evidence(names, self.scope.associations.speaks_without(excused))

    def in_view(self, names: Sequence[str], evidence: Array) -> Array:
        return self._summed(names, self._shown)

    def _evidence(self, names: Sequence[str], speaks: Array) -> Array:
        mishap, lines = self.scope.parameters.mishap, self.scope.programme.dialogue.lines
        trust = np.array([line.confidence for line in lines])[self.scope.associations.line]
        ratios = np.log((speaks / self._chance + mishap) / (1 - speaks + mishap))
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
