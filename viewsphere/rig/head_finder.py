"""Makes a subject's head model from the rig's frames, as they look into the lens and then round it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ...protocol.records import Array
from ...protocol.records.poses import angles_from_rotation
from ...protocol.rig import Calibration, HeadModel, RigFrame
from ...vision.canvas import cut_canvas
from ...vision.detection import Detector
from ...vision.locator import shipped_locator
from ..methods import HeadPose
from .head_model import NoHeadModel, check_marks, fit_head, sensor_seen

_HOLD_S = 1.2
_LOOK_EVERY_S = 0.3
_MOST_YAW_DEG, _MOST_TILT_DEG = 15, 20
_TURN_DEG = (8, 28)
_MOST_UNREST_DEG = 0.5  # A turn that is wrong by a degree moves the depth by millimetres.
_SIDES = ("to your left", "to your right", "up", "down")


class MeasuredHead(NamedTuple):
    head: HeadModel
    facing: RigFrame
    marks_px: Array
    turned: list[RigFrame]


class HeadFinder:
    """With an `estimator`, a face that plainly looks up or down is not taken for the zero pose."""

    def __init__(
        self, calibration: Calibration, detector: Detector, estimator: HeadPose | None = None
    ) -> None:
        self._calibration, self._detector, self._estimator = calibration, detector, estimator
        self.restart()

    def restart(self, not_before_s: float = -math.inf) -> None:
        """The subject's holding still counts only from `not_before_s`."""
        self.facing: RigFrame | None = None  # The zero pose.
        self.marks_px: Array | None = None  # (3, 2) in it: the eyes from the picture's left, the upper lip.
        self.head: HeadModel | None = None
        self.problem: str | None = None
        self._turned: dict[str, tuple[float, RigFrame]] = {}
        self._looked_s = not_before_s + _HOLD_S

    @property
    def measured(self) -> MeasuredHead | None:
        if self.head is None or self.facing is None or self.marks_px is None:
            return None
        return MeasuredHead(
            self.head, self.facing, self.marks_px, [frame for _, frame in self._turned.values()]
        )

    @property
    def advice(self) -> str:
        if self.facing is None:
            return "Look straight into the lens, and hold still"
        missing = next((side for side in _SIDES if side not in self._turned), None)
        return f"Look a little {missing}, and pause" if missing else "Wait while the marks are corrected"

    def feed(self, frame: RigFrame) -> None:
        if self.head or frame.sensor is None:
            return
        if self.facing is None:
            if frame.sensor.still_s >= _HOLD_S and frame.time_s - self._looked_s >= _LOOK_EVERY_S:
                self._looked_s = frame.time_s
                self._look(frame)
        elif frame.sensor.unrest_deg <= _MOST_UNREST_DEG and len(self._turned) < len(_SIDES):
            self._note_turn(self.facing, frame, frame.sensor.unrest_deg)
            self._fit()
            if self.problem:  # Perhaps the eyes were shut in those pictures.
                self._turned.clear()

    def correct(self, marks_px: Array) -> None:
        """Raises NoHeadModel, and changes nothing, if no face has such marks."""
        check_marks(marks_px)
        if self.facing:
            self.marks_px = marks_px
            self._fit()

    def _look(self, frame: RigFrame) -> None:
        found = self._detector.detect(frame.picture)
        self.problem = "no face is in the picture"
        if len(found.boxes) == 0:
            return
        # Of several people, the subject is the one who wears the sensor.
        size = np.array(frame.picture.shape[1::-1])
        sensor_px = self._calibration.project(sensor_seen(self._calibration, frame).position_cm)
        face = np.linalg.norm(found.points.mean(axis=1) * size - sensor_px, axis=1).argmin()
        self.problem = "the face is turned away"
        if abs(found.yaw_deg[face]) > _MOST_YAW_DEG:
            return
        box_px = found.boxes[face] * np.tile(size, 2)
        if self._estimator and abs(self._estimator.estimate(frame.picture, box_px)[1]) > _MOST_TILT_DEG:
            self.problem = "the face is tilted up or down"
            return
        features = shipped_locator().refine(frame.picture, found.points[face] * size, "frontal")
        eyes = _pupils(frame.picture, features.five_px[:2])
        mouth = features.named["mouth_centre"]
        # The locator gives the middle of the mouth; the upper lip is just above it.
        self.marks_px = np.array([*eyes, mouth + 0.06 * (eyes.mean(axis=0) - mouth)], float)
        self.facing, self.problem = frame, None

    def _note_turn(self, facing: RigFrame, frame: RigFrame, unrest_deg: float) -> None:
        before, now = sensor_seen(self._calibration, facing), sensor_seen(self._calibration, frame)
        yaw, tilt, _ = angles_from_rotation(now.rotation @ before.rotation.T)
        if _TURN_DEG[0] < np.hypot(yaw, tilt) < _TURN_DEG[1]:
            side = _SIDES[int(np.argmax([yaw, -yaw, tilt, -tilt]))]
            if unrest_deg < self._turned.get(side, (np.inf,))[0]:
                self._turned[side] = unrest_deg, frame

    def _fit(self) -> None:
        # Turns to both sides cancel the error that the slope of the skin makes in each.
        if self.facing is None or self.marks_px is None or len(self._turned) < len(_SIDES):
            return
        try:
            turned = [frame for _, frame in self._turned.values()]
            self.head, self.problem = fit_head(self._calibration, self.facing, self.marks_px, turned), None
        except NoHeadModel as reason:
            self.head, self.problem = None, str(reason)


def _pupils(picture: Array, eyes_px: Array) -> Array:
    """Moves each eye to the dark, round spot near it: the locator alone is a few millimetres out."""
    step = float(np.linalg.norm(eyes_px[1] - eyes_px[0])) / 128  # About half a millimetre.
    offsets = np.arange(-48, 49)
    nearness = np.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * 24**2))
    nearness[np.hypot(offsets, offsets[:, None]) > 26] = 0
    pupils = []
    for eye in eyes_px:
        to_picture = np.column_stack([step * np.eye(2), eye + step * offsets[0]])
        soft = cv2.GaussianBlur(cut_canvas(picture, to_picture, len(offsets)).astype(np.float32), (0, 0), 7)
        xx, yy, xy = (cv2.Sobel(soft, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
        # The Hessian's determinant passes over lines: lids, brows and the rims of glasses.
        roundness = np.where(xx > 0, xx * yy - xy * xy, 0) * nearness
        row, column = np.unravel_index(roundness.argmax(), roundness.shape)
        pupils.append(eye + step * offsets[[column, row]] * (roundness.max() > 0))
    return np.array(pupils)
