"""What one head's frames have said about who it is."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from .heads import Head
from .identity import KnownPerson, Recogniser

_WEIGH_EVERY_S = 0.09  # Frames closer than this say the same.
_FEWEST_FRAMES = 3
_NAMING_CHANCE, _KEEPING_CHANCE = 0.6, 0.2


class Witness(Protocol):
    """Watches one head, and knows some people by one kind of evidence."""

    def testify(self, head: Head) -> dict[str, float]:
        """The log odds of each against a stranger, from the frames so far."""
        ...


class Evidence:
    """`by_model` has people's signatures by the user's own model, if there is one."""

    def __init__(self, witnesses: Sequence[Witness], by_model: Mapping[str, KnownPerson]) -> None:
        self._witnesses, self._by_model = witnesses, by_model
        self._recogniser: Recogniser | None = None
        self._frames, self._weighed_s = 0, -math.inf
        self.chances: dict[str, float] = {}  # What is left of 1 is the chance of a stranger.
        self.name: str | None = None
        self.odds = 0.0  # Of the likeliest person against a stranger.

    def weigh(self, head: Head) -> None:
        if head.seen_s - self._weighed_s < _WEIGH_EVERY_S and self._frames >= _FEWEST_FRAMES:
            return
        self._frames, self._weighed_s = self._frames + 1, head.seen_s
        log_odds: dict[str, float] = {}
        for witness in self._witnesses:
            for name, value in witness.testify(head).items():
                log_odds[name] = max(value, log_odds.get(name, value))
        if log_odds:
            self._decide(head, log_odds)
        else:
            self.name = None

    def _decide(self, head: Head, log_odds: dict[str, float]) -> None:
        odds = np.exp(np.clip(list(log_odds.values()), -60, 60))
        self.odds = odds.max()
        self.chances = dict(zip(log_odds, (odds / (1 + odds.sum())).tolist(), strict=True))
        plausible = [name for name, each in zip(log_odds, odds, strict=True) if each >= self.odds / 3]
        scores = self.chances
        # The user's model chooses by eq. 5, but only among those who remain plausible.
        if self._by_model and head.follower.last:
            self._recogniser = self._recogniser or Recogniser(head.follower.reader)
            own = self._recogniser.scores(head.follower.last, list(self._by_model.values()))
            if self._by_model.keys() >= set(plausible):
                scores = dict(zip(self._by_model, own, strict=True))
        if self._frames >= _FEWEST_FRAMES and sum(map(self.chances.__getitem__, plausible)) >= _NAMING_CHANCE:
            self.name = max(plausible, key=scores.__getitem__)
        elif self.name is not None and self.chances.get(self.name, 0) < _KEEPING_CHANCE:
            self.name = None
