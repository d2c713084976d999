"""Kalman prediction of the pose (BMVC 1998, section 4), with no assumption about how fast heads turn.

Several constant-velocity filters run side by side in their steady state, from one that suits a still head
to one that believes each reading. Those that have lately predicted best get the say.
"""

import numpy as np

from ..protocol.records import Array

# Each filter's gain on position and on velocity.
_GAINS = np.array([(0.12, 0.0), (0.35, 0.04), (0.55, 0.16), (0.8, 0.4), (1.0, 0.0)])
_MEMORY = 0.8  # Of prediction errors, from one frame to the next.
_SHARPNESS = 4
_NOISE_DEG = 3.0  # Readings of a still head scatter by less than this.


class PoseFilter:
    def __init__(self, angles: int = 2) -> None:
        self._poses: Array | None = None  # (filters, angles), as predicted for the next frame
        self._speeds = np.zeros((len(_GAINS), angles))
        self._errors = np.full((len(_GAINS), angles), 0.1)
        self._errors[-1] /= 2
        self.predicted_deg = np.zeros(angles)

    def update(self, reading_deg: Array) -> Array:
        if self._poses is None:
            self._poses = np.tile(reading_deg, (len(_GAINS), 1)).astype(float)
        surprises = reading_deg - self._poses
        poses = self._poses + _GAINS[:, :1] * surprises
        self._speeds += _GAINS[:, 1:] * surprises
        self._poses = poses + self._speeds
        self._errors = _MEMORY * self._errors + surprises**2 + 1e-3
        weights = self._errors**-_SHARPNESS
        weights /= weights.sum(axis=0)
        self.predicted_deg = (weights * self._poses).sum(axis=0)
        # When every filter errs by more than readings do, the head is moving in jerks: believe the reading.
        doubt = self._errors.min(axis=0)[:2].sum() * (1 - _MEMORY) / (2 * _NOISE_DEG**2)
        return reading_deg + ((weights * poses).sum(axis=0) - reading_deg) / (1 + doubt**2)
