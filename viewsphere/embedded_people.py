"""People known by their face embedding, which carries over from one day's light and room to another's.

A person is the direction of their mean embedding, whether it comes from views or from a gallery. A head's
score is the mean cosine of its faces with that. Unlike a distance between means, it is the same for a
stranger however many faces stand on either side.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..protocol.records import Array
from ..vision.embedding import Embedder
from .faces import FoundFace
from .heads import Head

# A stranger's usual cosine, and one that 3 in 1,000 reach on `one-liners`. SFace has not been measured:
# its bar is its makers' threshold for two photographs, and a tenth more for a mean.
_COSINES = {"mobilefacenet": (0.07, 0.28), "dlib": (0.896, 0.951), "sface": (0.1, 0.4)}
_LOG_ODDS_SPAN = 10.0  # From a usual stranger up to the bar, where the odds are even.
_BLIND_SHARE = 0.65  # Of that span.
_FIRST_LOOKS, _FIRST_EVERY_S, _EVERY_S = 3, 0.2, 0.8
_MEMORY = 0.75  # From one look to the next.


class EmbeddedPeople:
    """`drawn` are faces that are not real. An embedding that finds those alike is blind to their like."""

    def __init__(self, embedder: Embedder, kind: str, drawn: Sequence[FoundFace]) -> None:
        self._embedder, (self._usual, self._bar) = embedder, _COSINES[kind]
        self._drawn = self.embed(drawn).mean(axis=0)
        self.names: list[str] = []
        self._learnt: dict[str, Array] = {}
        self._directions = np.empty((0, embedder.length), np.float32)

    def embed(self, faces: Sequence[FoundFace]) -> Array:
        """Rows of unit length, for those of the faces that have points."""
        rows = []
        for face in faces:  # One at a time: a batch would take another 100 MB.
            if face.points_px is not None:
                picture = (
                    face.picture if face.picture.ndim == 3 else cv2.cvtColor(face.picture, cv2.COLOR_GRAY2BGR)
                )
                rows.append(self._embedder.embed([picture], [face.points_px])[0])
        return np.array(rows) / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)

    def add(self, name: str, mean: Array) -> bool:
        """False if the embedding cannot tell this person from others, so that something else must."""
        direction = (mean / (np.linalg.norm(mean) + 1e-9)).astype(np.float32)
        if self._shares(direction @ self._drawn) > _BLIND_SHARE:
            return False
        self.names.append(name)
        self._directions = np.vstack([self._directions, direction])
        return True

    def learn(self, name: str, face: FoundFace) -> None:
        """For someone who is being enrolled now, so that they are known again after a cut or an absence."""
        if name in self.names:
            self._directions = np.delete(self._directions, self.names.index(name), axis=0)
            self.names.remove(name)
        self._learnt[name] = self._learnt.get(name, 0) + self.embed([face])[0]
        self.add(name, self._learnt[name])

    def log_odds(self, mean: Array) -> dict[str, float]:
        """Against a stranger. The more people are known, the less is a chance likeness to one worth."""
        odds = _LOG_ODDS_SPAN * (self._shares(self._directions @ mean) - 1) - math.log(len(self.names) or 1)
        return {self.names[row]: float(odds[row]) for row in np.argsort(odds)}  # A name's best comes last.

    def _shares(self, cosines: Array) -> Array:
        return (cosines - self._usual) / (self._bar - self._usual)


class EmbeddingWitness:
    def __init__(self, people: EmbeddedPeople) -> None:
        self._people, self._looks, self._due_s = people, 0, -math.inf
        self._total, self._worth = np.zeros(()), 0.0
        self._log_odds: dict[str, float] = {}

    def testify(self, head: Head) -> dict[str, float]:
        if head.seen_s >= self._due_s:
            self._looks += 1
            self._due_s = head.seen_s + (_FIRST_EVERY_S if self._looks < _FIRST_LOOKS else _EVERY_S)
            face = head.face
            worth = face.score**4 * min(face.box_px[3] / 60, 1) * (1 - abs(head.look.pose_deg[0]) / 150)
            self._total = _MEMORY * self._total + worth * self._people.embed([face])[0]
            self._worth = _MEMORY * self._worth + worth
            self._log_odds = self._people.log_odds(self._total / self._worth)
        return self._log_odds
