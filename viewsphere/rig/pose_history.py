"""The last seconds of one sensor, from which its pose at any moment is interpolated."""

from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from ...protocol.records import Array
from ...protocol.rig import Sample, SensorPose

FACE_RADIUS_CM = 10.0
_KEEP_S = 12.0
_LONGEST_GAP_S = 0.12  # A few lost records may be bridged, but not an outage.
_STILL_DEG, _LONGEST_STILL_S = 1.5, 3.0


class PoseHistory:
    def __init__(self) -> None:
        self._rows: deque[Array] = deque()  # Blocks of time, whether flagged, position, quaternion.
        self._table = np.empty((0, 9))
        self.latest_s = -np.inf

    def add(self, samples: list[Sample]) -> None:
        for sample in samples:
            row = np.array([sample.time_s, sample.fault is not None, *sample.position_cm, *sample.quaternion])
            row[5:] /= np.linalg.norm(row[5:])
            self._rows.append(row)
            self.latest_s = sample.time_s

    @property
    def table(self) -> Array:
        if self._rows:
            self._table = np.vstack([self._table, *self._rows])
            self._table = self._table[np.searchsorted(self._table[:, 0], self.latest_s - _KEEP_S) :]
            self._rows.clear()
        return self._table

    def interpolated(self, times_s: Array) -> tuple[Array, Array]:
        """(n, 7) positions and quaternions, and which of them lie between two good samples."""
        table = self.table
        if len(table) < 2:
            return np.tile([0.0, 0, 0, 1, 0, 0, 0], (len(times_s), 1)), np.zeros(len(times_s), bool)
        after = np.searchsorted(table[:, 0], times_s).clip(1, len(table) - 1)
        first, second = table[after - 1], table[after]
        gap_s = np.maximum(second[:, 0] - first[:, 0], 1e-9)
        share = (times_s - first[:, 0]) / gap_s
        known = (share >= 0) & (share <= 1) & (gap_s < _LONGEST_GAP_S) & (first[:, 1] + second[:, 1] == 0)
        second[:, 5:] *= np.where((first[:, 5:] * second[:, 5:]).sum(1, keepdims=True) < 0, -1, 1)
        # Over so small a turn, the normalised chord is the arc.
        poses = (first + (second - first) * share.clip(0, 1)[:, None])[:, 2:]
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        return poses, known

    def pose_at(self, time_s: float, before_s: float, after_s: float) -> SensorPose | None:
        """The moment may truly lie up to `before_s` earlier or `after_s` later."""
        (pose,), (known,) = self.interpolated(np.array([time_s]))
        if not known:
            return None
        times_s, table = self.table[:, 0], self.table
        recent = table[(times_s > time_s - _LONGEST_STILL_S) & (table[:, 1] == 0)]
        turn = 2 * np.arccos(np.abs(recent[:, 5:] @ pose[3:]).clip(0, 1))
        moved_deg = np.degrees(
            np.maximum(turn, np.linalg.norm(recent[:, 2:5] - pose[:3], axis=1) / FACE_RADIUS_CM)
        )
        ago_s = time_s - recent[:, 0]
        # The first and last samples count however slow the tracker is.
        first, last = np.searchsorted(-ago_s, [-before_s, after_s])
        stirred_s = ago_s[(moved_deg > _STILL_DEG) & (ago_s >= 0)]
        w, x, y, z = pose[3:]
        return SensorPose(
            rotation=Rotation.from_quat([x, y, z, w]).as_matrix().tolist(),
            position_cm=pose[:3].tolist(),
            unrest_deg=float(moved_deg[max(first - 1, 0) : last + 1].max()),
            still_s=float(stirred_s.min(initial=ago_s[0])),
        )
