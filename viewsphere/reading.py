"""What every method gives for a face, and how a method follows one head from frame to frame."""

from typing import NamedTuple, Protocol

import numpy as np

from ..protocol.records import Array
from .faces import FoundFace
from .kalman import PoseFilter


class Reading(NamedTuple):
    pose_deg: Array  # (2,) yaw and tilt
    signature: Array  # Stands for the person, as seen at this pose.
    roll_deg: float = 0.0

    @property
    def angles_deg(self) -> Array:
        return np.array([*self.pose_deg, self.roll_deg])


class Reader(Protocol):
    continuity: float  # 1 - c of eq. 5: the share of the evidence on identity that earlier frames give.

    def read(self, face: FoundFace, last: Reading | None = None) -> Reading:
        """Reads a face alone, or given the frame before, whose pose may be a predicted one."""
        ...

    def enrol(self, face: FoundFace, labelled_deg: Array) -> Reading:
        """Reads a known person's face, whose pose has a label."""
        ...

    def likeness(self, signature: Array, others: Array) -> Array:
        """(n,), larger when more alike."""
        ...

    def remembered(self, earlier: Array | None, seen: Array, recognised: Array) -> Array:
        """The signature that stands for the frames so far in the second term of eq. 5."""
        ...

    def own_zero(self, front_deg: Array) -> Array:
        """What to take off all of a person's readings, if this is their reading when they face the camera."""
        ...

    def reported(self, pose_deg: Array) -> Array:
        """The pose, kept within the views that the model has learnt."""
        ...


class Follower:
    """One head through consecutive frames.

    With `kalman`, the search starts from the predicted pose, and the readings are filtered. With `zero`,
    a first frame that is near the front is taken to be the person's own zero pose.
    """

    def __init__(self, reader: Reader, *, kalman: bool = True, zero: bool = False) -> None:
        self.reader = reader
        self._filter = PoseFilter(3) if kalman else None
        self.roll_deg = 0.0  # To report beside the last step's pose.
        self.zero_deg = None if zero else np.zeros(2)
        self.last: Reading | None = None

    def step(self, face: FoundFace, reading: Reading | None = None) -> Array:
        """The pose to report. Give the `reading` if this reader has made it already; `last` holds it."""
        expected = self.last
        if expected and self._filter:
            expected = expected._replace(pose_deg=self._filter.predicted_deg[:2])
        self.last = reading or self.reader.read(face, expected)
        angles_deg = self._filter.update(self.last.angles_deg) if self._filter else self.last.angles_deg
        pose_deg, self.roll_deg = angles_deg[:2], float(angles_deg[2])
        if self.zero_deg is None:
            self.zero_deg = self.reader.own_zero(pose_deg)
        return self.reader.reported(pose_deg - self.zero_deg)
