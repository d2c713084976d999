"""Who a head is, among known people, at any view (BMVC 1998, section 5)."""

from collections.abc import Sequence

import numpy as np

from ..protocol.records import Array
from .reading import Reader, Reading

# Views closer than about this are averaged, as their poses are only estimates.
_SMOOTHING_DEG = 6.0


class KnownPerson:
    """A person's signature at every pose, from the views at which they were enrolled."""

    def __init__(self, views: Sequence[Reading], smoothing_deg: float = _SMOOTHING_DEG) -> None:
        self.poses_deg = np.array([view.pose_deg for view in views], np.float32)
        # A sum of distances from the views is eq. 6 along any line of views: straight between two
        # neighbours, and level past the last. It also serves views scattered over yaw and tilt.
        count = len(views)
        system = np.ones((count + 1, count + 1))
        system[:count, :count] = np.linalg.norm(self.poses_deg[:, None] - self.poses_deg, axis=2)
        system[np.diag_indices(count + 1)] = [*[-smoothing_deg - 1e-6] * count, 0]
        signatures = np.array([*(view.signature for view in views), np.zeros_like(views[0].signature)])
        self._terms = np.linalg.solve(system, signatures).astype(np.float32)

    def signature_at(self, pose_deg: Array) -> Array:
        """For one pose, or for several as rows."""
        return self.distances_deg(pose_deg) @ self._terms[:-1] + self._terms[-1]

    def distances_deg(self, pose_deg: Array) -> Array:
        apart = self.poses_deg - pose_deg.astype(np.float32)[..., None, :]
        return np.hypot(apart[..., 0], apart[..., 1])


class Recogniser:
    """Scores known people against one head, frame by frame, by eq. 5."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._recognised: Array | None = None

    def scores(self, reading: Reading, people: Sequence[KnownPerson]) -> Array:
        expected = np.array([person.signature_at(reading.pose_deg) for person in people])
        scores = self._reader.likeness(reading.signature, expected)
        if self._recognised is not None:
            share = self._reader.continuity
            scores = (1 - share) * scores + share * self._reader.likeness(self._recognised, expected)
        self._recognised = self._reader.remembered(
            self._recognised, reading.signature, expected[scores.argmax()]
        )
        return scores
