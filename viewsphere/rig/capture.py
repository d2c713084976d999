"""Fills a view sphere with the best frame of each cell (Gong, Ong and McKenna, BMVC 1998, section 2)."""

import math

import cv2
import numpy as np

from ...protocol.records import Array
from ...protocol.records.spheres import CELLS, STEP_DEG, Cell, View, cell_of
from ...protocol.rig import Calibration, HeadModel, RigFrame
from .head_model import SensedPose, head_pose

CROP_PX, HEAD_PX = 160, 112  # The head's square, with room round it for a search to shift in.
_SHARE = HEAD_PX / CROP_PX
_BOX = ((1 - _SHARE) / 2, (1 - _SHARE) / 2, _SHARE, _SHARE)
_REACH_DEG = 4.0  # From the middle of a cell.
_MOST_UNREST_DEG = 1.0
_LEAST_SHARPNESS = 0.7  # Against the zero pose's picture, which was taken at rest.
_WORTH_SAVING = 0.04


def cut_crop(picture: Array, pose: SensedPose) -> Array:
    """Centred on the head point to a fraction of a pixel, at a fixed size for the head."""
    step = pose.side_px / HEAD_PX
    # Sampling finely and then averaging down does not alias.
    fine = math.ceil(step)
    side, step = CROP_PX * fine, step / fine
    to_picture = np.column_stack([step * np.eye(2), pose.centre_px - step * (side - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(picture, to_picture, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(crop, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)


def sharpness(crop: Array) -> float:
    """Fine detail over coarse, which depends little on the light or on which side of a head is seen."""
    margin = (CROP_PX - HEAD_PX) // 2
    grey = cv2.cvtColor(crop[margin:-margin, margin:-margin], cv2.COLOR_BGR2GRAY).astype(np.float32)
    soft, softer = cv2.GaussianBlur(grey, (0, 0), 1), cv2.GaussianBlur(grey, (0, 0), 3)
    return float((grey - soft).std() / ((soft - softer).std() + 1e-3))


class ViewCutter:
    """Derives the crop, labels and quality of any frame from one head model, and the zero pose's frame."""

    def __init__(self, calibration: Calibration, head: HeadModel, facing: RigFrame) -> None:
        self._calibration, self._head = calibration, head
        pose = self.pose(facing)
        self._sharpness = sharpness(cut_crop(facing.picture, pose)) if pose else 1.0

    def pose(self, frame: RigFrame) -> SensedPose | None:
        return head_pose(self._calibration, self._head, frame.sensor) if frame.sensor else None

    def inside(self, pose: SensedPose) -> bool:
        room_px = np.minimum(pose.centre_px, self._calibration.size - pose.centre_px).min()
        return bool(room_px >= pose.side_px / 2)

    def view(self, frame: RigFrame) -> View | None:
        """None unless the whole head is in the picture."""
        if frame.sensor is None or (pose := self.pose(frame)) is None or not self.inside(pose):
            return None
        crop = cut_crop(frame.picture, pose)
        return View(
            crop=crop,
            yaw_deg=pose.yaw_deg,
            tilt_deg=pose.tilt_deg,
            roll_deg=pose.roll_deg,
            quality=min(sharpness(crop) / self._sharpness, 1.0) - _flaws(pose, frame.sensor.unrest_deg),
            time_s=frame.time_s,
            box=_BOX,
        )


class Capture:
    """Chooses the frames to keep, and guides the subject to the cells that are missing."""

    def __init__(self, qualities: dict[Cell, float]) -> None:
        self.qualities = dict(qualities)  # Of the cells that are filled, in this sitting or before.
        self.problem: str | None = None  # Why the last frame was of no use, if the operator can help.

    def wants(self, cutter: ViewCutter, frame: RigFrame, pose: SensedPose) -> bool:
        """Whether the frame is settled, sharp and the best yet of its cell. The caller must keep it."""
        assert frame.sensor is not None
        self.problem = None if cutter.inside(pose) else "the head is not wholly in the picture"
        cell = cell_of(pose.yaw_deg, pose.tilt_deg)
        if cell is None or frame.sensor.unrest_deg > _MOST_UNREST_DEG or _off_deg(pose) > _REACH_DEG:
            return False
        to_beat = self.qualities.get(cell, -math.inf) + _WORTH_SAVING
        flaws = _flaws(pose, frame.sensor.unrest_deg)
        if 1 - flaws < to_beat or (view := cutter.view(frame)) is None:
            return False
        if view.quality + flaws < _LEAST_SHARPNESS:
            self.problem = "the picture is blurred: check the focus and the light"
        if view.quality < to_beat or self.problem:
            return False
        self.qualities[cell] = view.quality
        return True

    def guide(self, pose: SensedPose) -> tuple[Cell | None, str]:
        """The nearest missing cell, and how to get there, in the subject's own left and right."""
        missing = [cell for cell in CELLS if cell not in self.qualities]
        if not missing:
            return None, "The sphere is full"
        # Turning is easier than nodding, so rows are finished first.
        target = min(
            missing, key=lambda cell: math.hypot(cell[0] - pose.yaw_deg, 1.5 * (cell[1] - pose.tilt_deg))
        )
        across, up = target[0] - pose.yaw_deg, target[1] - pose.tilt_deg
        moves = [f"turn to your {'left' if across > 0 else 'right'}"] * (abs(across) > _REACH_DEG - 1)
        moves += [f"look {'up' if up > 0 else 'down'}"] * (abs(up) > _REACH_DEG - 1)
        return target, " and ".join(moves).capitalize() or "Hold still"


def _flaws(pose: SensedPose, unrest_deg: float) -> float:
    return 0.04 * _off_deg(pose) + 0.3 * unrest_deg


def _off_deg(pose: SensedPose) -> float:
    return max(abs(math.remainder(angle, STEP_DEG)) for angle in (pose.yaw_deg, pose.tilt_deg))
