"""Measures how late the camera's pictures come, against the sensor.

Between two frames, what moves in the picture shifts by a nearly linear function of the sensor's own
motion. The delay is the lag at which that fits best. It needs no calibration, only uneven movement.
"""

from collections import deque

import cv2
import numpy as np

from ...protocol.records import Array
from ...vision.resampling import resized
from .pose_history import FACE_RADIUS_CM, PoseHistory

_LAGS_S = np.arange(-0.1, 0.6, 0.005)
_WIDTH_PX, _CORNERS = 320, 60
_WINDOW_S, _EVERY_S = 6.0, 1.0
_LEAST_MOVING_PAIRS = 20
_MOST_UNEXPLAINED = 0.3
# A camera's delay changes slowly, with the light or the load. So after enough estimates the meter rests.
_ENOUGH, _REST_S = 7, 15.0


class DelayMeter:
    def __init__(self, history: PoseHistory, known_s: float | None) -> None:
        self.delay_s = known_s
        self._history = history
        self._estimates_s: list[float] = []
        self._pairs: deque[tuple[float, float, float, float]] = deque()  # Two arrivals and a shift.
        self._last: tuple[float, Array] | None = None
        self._tried_s = self._wake_s = -np.inf

    def see(self, arrived_s: float, picture: Array) -> None:
        if arrived_s < self._wake_s:
            return
        height, width = picture.shape[:2]
        grey = cv2.cvtColor(resized(picture, _WIDTH_PX, _WIDTH_PX * height // width), cv2.COLOR_BGR2GRAY)
        if self._last and self._last[1].shape == grey.shape:
            self._pairs.append((self._last[0], arrived_s, *_shift(self._last[1], grey)))
        self._last = arrived_s, grey
        while self._pairs and self._pairs[0][0] < arrived_s - _WINDOW_S:
            self._pairs.popleft()
        if arrived_s - self._tried_s >= _EVERY_S and self._pairs:
            self._tried_s = arrived_s
            if (estimate_s := self._estimate()) is not None:
                self._estimates_s.append(estimate_s)
                if self.delay_s is None or len(self._estimates_s) >= 3:
                    self.delay_s = round(float(np.median(self._estimates_s)), 4)
            if len(self._estimates_s) >= _ENOUGH:
                self._estimates_s, self._last, self._wake_s = [], None, arrived_s + _REST_S

    def _estimate(self) -> float | None:
        pairs = np.array(self._pairs)
        if (np.hypot(pairs[:, 2], pairs[:, 3]) > 0.2).sum() < _LEAST_MOVING_PAIRS:
            return None
        times_s = pairs[None, :, :2] - _LAGS_S[:, None, None]
        poses, known = self._history.interpolated(times_s.ravel())
        poses, known = poses.reshape(*times_s.shape, 7), known.reshape(times_s.shape).min(axis=2)
        motion = _motion(poses[:, :, 0], poses[:, :, 1]) * known[..., None]
        shifts = pairs[:, 2:] * known[..., None]
        gram, cross = motion.mT @ motion, motion.mT @ shifts
        explained = (cross * np.linalg.solve(gram + 1e-2 * np.eye(6), cross)).sum(axis=(1, 2))
        unexplained = 1 - explained / np.maximum((shifts**2).sum(axis=(1, 2)), 1e-9)
        best = int(unexplained.argmin())
        # Steady movement fits at any lag, and so says nothing.
        rivals = unexplained[np.abs(_LAGS_S - _LAGS_S[best]) > 0.1]
        clear = unexplained[best] < min(_MOST_UNEXPLAINED, rivals.min() / 1.3)
        inside = 0 < best < len(_LAGS_S) - 1
        return float(_LAGS_S[best]) if clear and inside and known[best].mean() > 0.5 else None


def _shift(before: Array, after: Array) -> tuple[float, float]:
    """The optical flow of the corners that changed. Those that flicker, as a clock's do, are left out."""
    changed = (cv2.blur(cv2.absdiff(before, after), (5, 5)) > 1).astype(np.uint8)
    corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.005, 4, mask=changed) if changed.any() else None
    if corners is None:
        return 0.0, 0.0
    options = {"winSize": (9, 9), "maxLevel": 2}
    moved, found, unlike = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), **options)
    back = cv2.calcOpticalFlowPyrLK(after, before, moved, moved.copy(), **options)[0]
    good = (found > 0) & (unlike < 10) & (np.linalg.norm(back - corners, axis=2) < 0.3)
    flow = (moved - corners)[good]
    x, y = flow.mean(axis=0).tolist() if len(flow) >= _CORNERS / 5 else (0.0, 0.0)
    return x, y


def _motion(first: Array, second: Array) -> Array:
    """The shift and the small turn between (..., 7) poses, in cm at the face."""
    w1, v1, w2, v2 = first[..., 3:4], first[..., 4:], second[..., 3:4], second[..., 4:]
    sign = np.sign((first[..., 3:] * second[..., 3:]).sum(axis=-1, keepdims=True))
    turn = 2 * sign * (w1 * v2 - w2 * v1 + np.cross(v1, v2))
    return np.concatenate([second[..., :3] - first[..., :3], turn * FACE_RADIUS_CM], axis=-1)
