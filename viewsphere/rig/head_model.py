"""The head as a body rigid to the sensor (Gong, Ong and McKenna, BMVC 1998, section 2).

The eyes and upper lip are marked in one picture, in which the subject looks into the lens. That is the
zero pose. Each mark lies somewhere along its ray: at the depth where the skin round it looks the same
in pictures of the head turned a little. Thus marks are needed, and corrected, in one picture only.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...protocol.records import Array
from ...protocol.records.poses import RigidPose, line_of_sight, seen_angles
from ...protocol.rig import Calibration, HeadModel, RigFrame, SensorPose

_EYES_TO_CENTRE_CM = 7.6  # From the pupils back to between the ears, in an adult.
_SIDE_PER_SPAN = 3.7  # The head's square, in means of the distances between the three marks.
_PATCH_CM = np.linspace(-0.9, 0.9, 19)
# The middle counts most, as the skin round an eye stands out in front of it.
_WEIGHTS = np.exp(-(_PATCH_CM**2 + _PATCH_CM[:, None] ** 2) / (2 * 0.45**2)).ravel()
_DEPTHS_CM = np.arange(-25, 25, 0.05)  # From the sensor's own depth.
_LEAST_LIKENESS = 0.4
_EYE_GAP_CM = (4.0, 8.5)
_LIP_BELOW, _LIP_ASIDE = (0.65, 1.45), 0.3  # From between the eyes, in gaps between them.
_MOST_EYE_SLOPE_DEG = 25


class NoHeadModel(Exception):
    """Its text says why, to the operator."""


@dataclass(frozen=True)
class SensedPose:
    """Angles are against the line of sight, so they say what a crop shows."""

    yaw_deg: float
    tilt_deg: float
    roll_deg: float
    centre_px: Array  # The head point.
    side_px: float
    marks_px: Array  # (3, 2)


def head_pose(calibration: Calibration, head: HeadModel, sensor: SensorPose) -> SensedPose | None:
    """None if the head would be at or behind the lens, as when the sensor leaves its hemisphere."""
    placed = sensor.placement.then(calibration.placement)
    pose = head.placement.then(placed)
    depth_cm = float(pose.position_cm[2])
    if depth_cm < head.side_cm:
        return None
    points_px = calibration.project(placed.apply(np.array([head.centre_cm, *head.marks_cm])))
    side_px = head.side_cm * calibration.focal_px / depth_cm
    return SensedPose(*seen_angles(pose), points_px[0], side_px, points_px[1:])


def sensor_seen(calibration: Calibration, frame: RigFrame) -> RigidPose:
    assert frame.sensor is not None
    return frame.sensor.placement.then(calibration.placement)


def check_marks(marks_px: Array) -> None:
    """Refuses marks that no upright face has."""
    left, right, lip = marks_px @ (1, 1j)
    if not abs(right - left) > 1 or abs(np.angle(right - left, deg=True)) > _MOST_EYE_SLOPE_DEG:
        raise NoHeadModel("the first two rings belong on the pupils, side by side")
    place = (lip - (left + right) / 2) / (right - left)
    if not (_LIP_BELOW[0] < place.imag < _LIP_BELOW[1] and abs(place.real) < _LIP_ASIDE):
        raise NoHeadModel("no face has its upper lip there, for those eyes")


def fit_head(
    calibration: Calibration, facing: RigFrame, marks_px: Array, turned: Sequence[RigFrame]
) -> HeadModel:
    """`marks_px` is (3, 2) in `facing`: the eye on the picture's left, the other eye, the upper lip."""
    check_marks(marks_px)
    sensor = sensor_seen(calibration, facing)
    depths_cm = sensor.position_cm[2] + _DEPTHS_CM
    if depths_cm[0] < 5:
        raise NoHeadModel("the sensor is not in front of the camera: check the calibration and hemisphere")
    # Facing the lens, both eyes are equally far along the line of sight. The lip is a little nearer.
    rays = calibration.rays(marks_px)
    sight = rays[:2].mean(axis=0)
    rays *= (sight @ sight) / (rays @ sight)[:, None]
    tries = zip(marks_px, rays[:, 2:] * depths_cm, strict=True)
    likeness = np.array([_likeness(calibration, facing, mark, turned, depths) for mark, depths in tries])
    eyes = int(likeness[:2].sum(axis=0).argmax())
    near_eyes = np.abs(depths_cm - depths_cm[eyes] + 1.5) < 3
    lip = int(np.where(near_eyes, likeness[2], -1).argmax())
    if likeness[:2, eyes].mean() < _LEAST_LIKENESS:
        raise NoHeadModel("the face does not move with the sensor: check the headband and the calibration")
    marks = rays * depths_cm[[eyes, eyes, lip], None]
    spans_cm = np.linalg.norm(marks - np.roll(marks, -1, axis=0), axis=1)
    if not _EYE_GAP_CM[0] < spans_cm[0] < _EYE_GAP_CM[1] or marks[0, 0] > marks[1, 0]:
        raise NoHeadModel(f"these marks put the eyes {spans_cm[0]:.1f} cm apart: check them")
    between_eyes = marks[:2].mean(axis=0)
    upright = line_of_sight(between_eyes)
    in_sensor = sensor.inverse()
    head = RigidPose(upright, between_eyes + _EYES_TO_CENTRE_CM * upright[:, 2]).then(in_sensor)
    return HeadModel(
        rotation=head.rotation.tolist(),
        centre_cm=head.position_cm.tolist(),
        marks_cm=in_sensor.apply(marks).tolist(),
        side_cm=float(_SIDE_PER_SPAN * spans_cm.mean()),
    )


def _likeness(
    calibration: Calibration, facing: RigFrame, mark_px: Array, turned: Sequence[RigFrame], depths_cm: Array
) -> Array:
    """For each depth, the mean correlation of the mark's patch with where it would then be seen."""
    sensor = sensor_seen(calibration, facing)
    across, down = np.meshgrid(_PATCH_CM, _PATCH_CM)
    spread = np.stack([across.ravel(), down.ravel(), 0 * down.ravel()], axis=1) / sensor.position_cm[2]
    rays = calibration.rays(mark_px) + spread
    wanted = _patches(facing.picture, calibration.project(rays[None]))[0]
    total = np.zeros(len(depths_cm))
    for frame in turned:
        moved = sensor.inverse().then(sensor_seen(calibration, frame))
        points = (rays @ moved.rotation.T) * depths_cm[:, None, None] + moved.position_cm
        total += _patches(frame.picture, calibration.project(points.astype(np.float32))) @ wanted
    return total / len(turned)


def _patches(picture: Array, pixels: Array) -> Array:
    """Rows of grey values at (n, m, 2) pixels, each at zero mean and unit length."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32)
    columns, lines = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    rows = cv2.remap(grey, columns, lines, cv2.INTER_LINEAR)
    rows = (rows - np.average(rows, axis=1, weights=_WEIGHTS**2, keepdims=True)) * _WEIGHTS
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)
