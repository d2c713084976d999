"""Notices a headband that has slipped, from the picture against the sensor.

The sensor says where the marks are. While it is right, the picture round each mark stays in place from one
pose to the next. So the first sight at each cell is remembered, and later sights near it are matched to it.
A face detector's points would not do: their error changes by a centimetre between cells.
"""

import math

import cv2
import numpy as np

from ...protocol.records import Array
from ...protocol.rig import Calibration, HeadModel, RigFrame
from ...vision.canvas import cut_canvas
from .head_finder import MeasuredHead
from .head_model import SensedPose, head_pose

_EVERY_S, _MOST_UNREST_DEG = 0.2, 1.5
_MOST_YAW_DEG = 55  # Further round, a slip about the neck moves the eyes along the line of sight.
_BOTH_EYES_YAW_DEG, _REACH_DEG = 35, 16.0
_PX_PER_CM, _PATCH_PX, _SEARCH_PX = 8, 28, 26
_LEAST_MATCH = 0.55
_USUAL_CM, _SLIPPED_CM = 0.45, 0.65  # At the eyes, 1 cm is 7.5 degrees.
_LOOKS = 5  # In a row. A hand or a grimace passes sooner.
_MOVED_CM = 0.45


class SlipWatch:
    def __init__(self, calibration: Calibration, head: HeadModel, facing: RigFrame) -> None:
        self._head = head
        self._sights: dict[tuple[int, int], Array] = {}  # By cell, oldest first.
        self._proven = {(0, 0)}  # The cells that a chain of matches ties to the zero pose.
        self._looked_s, self._off = -math.inf, 0
        self.agreed_s = facing.time_s  # When the picture last showed the headband to be in its place.
        if facing.sensor and (pose := head_pose(calibration, head, facing.sensor)):
            self._sights[0, 0] = self._sight(facing.picture, pose)

    def has_slipped(self, frame: RigFrame, pose: SensedPose) -> bool:
        assert frame.sensor is not None
        soon, moving = frame.time_s - self._looked_s < _EVERY_S, frame.sensor.unrest_deg > _MOST_UNREST_DEG
        if soon or moving or abs(pose.yaw_deg) > _MOST_YAW_DEG:
            return False
        self._looked_s, sight = frame.time_s, self._sight(frame.picture, pose)
        here = round(pose.yaw_deg / 10) * 10, round(pose.tilt_deg / 10) * 10
        # The oldest, so that a slow slip is not followed step by step.
        near = next((cell for cell in self._sights if math.dist(cell, here) < _REACH_DEG), None)
        if near is None:
            self._sights[here] = sight
        elif (shift_cm := _shift_cm(self._sights[near], sight, pose.yaw_deg)) is not None:
            self._off = self._off + 1 if shift_cm > _SLIPPED_CM else 0
            if shift_cm < _USUAL_CM and near in self._proven:
                self._sights[here] = self._sights[here] if here in self._proven else sight
                self._proven.add(here)
                self.agreed_s = frame.time_s
            elif shift_cm < _USUAL_CM:
                self._sights.setdefault(here, sight)
        return self._off >= _LOOKS

    def _sight(self, picture: Array, pose: SensedPose) -> Array:
        """A grey square round each mark, at a standard scale."""
        step, side = pose.side_px / self._head.side_cm / _PX_PER_CM, _PATCH_PX + 2 * _SEARCH_PX
        placings = (np.column_stack([step * np.eye(2), mark - step * side / 2]) for mark in pose.marks_px)
        return np.array([cut_canvas(picture, placing, side) for placing in placings])


def _shift_cm(earlier: Array, sight: Array, yaw_deg: float) -> float | None:
    """How far the marks in view have moved together. None if they cannot be found, as behind a hand."""
    marks = [0, 1, 2] if abs(yaw_deg) < _BOTH_EYES_YAW_DEG else [int(yaw_deg < 0), 2]
    patches = earlier[:, _SEARCH_PX:-_SEARCH_PX, _SEARCH_PX:-_SEARCH_PX]
    match = np.mean([cv2.matchTemplate(sight[m], patches[m], cv2.TM_CCOEFF_NORMED) for m in marks], axis=0)
    _, best, _, place = cv2.minMaxLoc(match)
    return math.dist(place, (_SEARCH_PX, _SEARCH_PX)) / _PX_PER_CM if best >= _LEAST_MATCH else None


def has_moved(calibration: Calibration, head: HeadModel, measured: MeasuredHead) -> bool:
    """Whether a new zero pose shows the pupils elsewhere than an older head model puts them."""
    pose = measured.facing.sensor and head_pose(calibration, head, measured.facing.sensor)
    if not pose:
        return True
    off_px = np.linalg.norm(pose.marks_px[:2] - measured.marks_px[:2], axis=1).mean()
    return bool(off_px * head.side_cm / pose.side_px > _MOVED_CM)
