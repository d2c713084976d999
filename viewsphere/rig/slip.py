"""Notices a headband that has slipped, from the picture against the sensor.

The sensor says where the marks should be, and the detector where the eyes and mouth are. The two differ by
an offset that depends on the face and changes slowly with the pose, so the first offset seen in each cell
is remembered. A slip is an offset that stays far from those of the poses round it.
"""

import math

import numpy as np

from ...protocol.records import Array
from ...protocol.rig import Calibration, HeadModel, RigFrame
from ..faces import FaceFinder
from .head_finder import MeasuredHead
from .head_model import SensedPose, head_pose

_EVERY_S, _MOST_UNREST_DEG = 0.2, 1.5
_NEIGHBOURS, _REACH_DEG = 5, 30.0
# Facing the camera and in profile, where the detector is less exact. At the eyes, 1 cm is 7.5 degrees.
_MOST_OFF_CM = (0.7, 1.4)
_LOOKS = 5  # In a row. A hand or a grimace passes sooner.
_TELLING_YAW_DEG = 50  # Further round, a slip about the neck moves the eyes along the line of sight.
_MOVED_CM = 0.45


class SlipWatch:
    def __init__(
        self, finder: FaceFinder, calibration: Calibration, head: HeadModel, facing: RigFrame
    ) -> None:
        self._finder, self._head = finder, head
        self._offsets_cm: dict[tuple[int, int], Array] = {}
        self._looked_s, self._off = -math.inf, 0
        self.agreed_s = facing.time_s  # When the picture last showed the headband to be in its place.
        if facing.sensor and (pose := head_pose(calibration, head, facing.sensor)):
            self.has_slipped(facing, pose)

    def has_slipped(self, frame: RigFrame, pose: SensedPose) -> bool:
        assert frame.sensor is not None
        if frame.time_s - self._looked_s < _EVERY_S or frame.sensor.unrest_deg > _MOST_UNREST_DEG:
            return False
        self._looked_s = frame.time_s
        if (offset_cm := self._offset_cm(frame.picture, pose)) is None:
            return False
        here = round(pose.yaw_deg / 10) * 10, round(pose.tilt_deg / 10) * 10
        near = sorted(self._offsets_cm, key=lambda cell: math.dist(cell, here))[:_NEIGHBOURS]
        usual_cm = [self._offsets_cm[cell] for cell in near if math.dist(cell, here) <= _REACH_DEG]
        off_cm = np.linalg.norm(offset_cm - np.median(usual_cm, axis=0)) if usual_cm else 0
        share = off_cm / np.interp(abs(pose.yaw_deg), (30, 90), _MOST_OFF_CM)
        self._off = self._off + 1 if share > 1 else 0
        if share < 0.7:
            self._offsets_cm.setdefault(here, offset_cm)
            if usual_cm and abs(pose.yaw_deg) <= _TELLING_YAW_DEG:
                self.agreed_s = frame.time_s
        return self._off >= _LOOKS

    def _offset_cm(self, picture: Array, pose: SensedPose) -> Array | None:
        expected_px = (pose.marks_px[:2].mean(axis=0) + pose.marks_px[2]) / 2
        side_px = 0.8 * pose.side_px
        face = self._finder.near(picture, np.array([*(expected_px - side_px / 2), side_px, side_px]), 128)
        if face is None or face.points_px is None:
            return None
        return (face.points_px[[0, 1, 3, 4]].mean(axis=0) - expected_px) * self._head.side_cm / pose.side_px


def has_moved(calibration: Calibration, head: HeadModel, measured: MeasuredHead) -> bool:
    """Whether a new zero pose shows the pupils elsewhere than an older head model puts them."""
    pose = measured.facing.sensor and head_pose(calibration, head, measured.facing.sensor)
    if not pose:
        return True
    off_px = np.linalg.norm(pose.marks_px[:2] - measured.marks_px[:2], axis=1).mean()
    return bool(off_px * head.side_cm / pose.side_px > _MOVED_CM)
