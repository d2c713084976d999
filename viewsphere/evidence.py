"""What one head's frames have said about who it is."""

import math

import numpy as np

from ..protocol.records import Array
from .colours import colouring
from .enrolled_people import EnrolledPeople
from .heads import Head
from .identity import Recogniser

_WEIGH_EVERY_S = 0.09  # Frames closer than this say the same.
_EMBED_EVERY_S = 0.7
_MEMORY_S = 0.6
_TELLING_DEG, _LEAST_WORTH = 18.0, 0.1
_FEWEST_FRAMES = 3
_NAMING_CHANCE, _KEEPING_CHANCE = 0.6, 0.2


class _Means:
    """Weighted means that forget, once they hold enough, at the rate `share` for a sample of full worth."""

    def __init__(self, count: int) -> None:
        self.values, self._worth = np.zeros((2, count))

    def add(self, values: Array, worth: Array, share: float) -> None:
        self._worth += worth
        self.values += np.maximum(worth / self._worth, share * worth) * (values - self.values)


class Evidence:
    def __init__(self, acquaintances: EnrolledPeople) -> None:
        self._acquaintances = acquaintances
        self._names, self._known = list(acquaintances.people), list(acquaintances.people.values())
        self._recogniser = Recogniser(acquaintances.reader)
        self._likenesses, self._distances = _Means(len(self._known)), _Means(len(self._known))
        self._frames = 0
        self._weighed_s = self._embedded_s = -math.inf
        self.chances: dict[str, float] = {}  # What is left of 1 is the chance of a stranger.
        self.name: str | None = None
        self.odds = 0.0  # Of the likeliest person against a stranger.

    def weigh(self, head: Head) -> None:
        since_s = head.seen_s - self._weighed_s
        if not self._known or (since_s < _WEIGH_EVERY_S and self._frames >= _FEWEST_FRAMES):
            return
        self._frames, self._weighed_s = self._frames + 1, head.seen_s
        pose_deg, signature, _ = head.look
        colours = colouring(head.face, pose_deg[0])
        likenesses = np.array([known.likeness(pose_deg, signature, colours) for known in self._known])
        # A pose far from all of a person's views says little of them, for or against.
        apart_deg = np.array([known.looks.distances_deg(pose_deg).min() for known in self._known])
        worth = np.maximum(np.exp(-((apart_deg / _TELLING_DEG) ** 2)), _LEAST_WORTH)
        self._likenesses.add(likenesses, worth, min(since_s / _MEMORY_S, 0.5))
        if self._acquaintances.embedding and head.seen_s - self._embedded_s >= _EMBED_EVERY_S:
            embedding, self._embedded_s = self._acquaintances.embed(head.face), head.seen_s
            distances = np.array([known.distance(pose_deg, embedding) for known in self._known])
            self._distances.add(distances, worth, 0.4)
        self._decide(head)

    def _decide(self, head: Head) -> None:
        scored = zip(self._known, self._likenesses.values, self._distances.values, strict=True)
        scores = odds = np.exp(np.clip([known.log_odds(*score) for known, *score in scored], -60, 60))
        self.odds, chances = odds.max(), odds / (1 + odds.sum())
        self.chances = dict(zip(self._names, chances.tolist(), strict=True))
        if self._acquaintances.reader is not self._acquaintances.shipped and head.follower.last:
            scores = self._recogniser.scores(head.follower.last, [known.by_model for known in self._known])
        # The user's model chooses by eq. 5, but only among those who remain plausible.
        plausible = odds >= odds.max() / 3
        if self._frames >= _FEWEST_FRAMES and chances[plausible].sum() >= _NAMING_CHANCE:
            self.name = self._names[np.where(plausible, scores, -np.inf).argmax()]
        elif self.name is not None and self.chances[self.name] < _KEEPING_CHANCE:
            self.name = None
