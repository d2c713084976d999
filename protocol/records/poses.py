"""Rigid poses, their angles, and lens distortion. Camera coordinates are cm: x right, y down, z away."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def rotation_from_angles(yaw_deg: float = 0, tilt_deg: float = 0, roll_deg: float = 0) -> np.ndarray:
    """The 3x3 rotation from head to camera coordinates. The identity looks along -z, toward the camera.

    Yaw is positive with the nose toward the picture's right, tilt looking up, and roll clockwise in the
    picture. Yaw and tilt are the longitude and latitude of the nose, whatever the roll.
    """
    angles = np.radians([yaw_deg, tilt_deg, roll_deg])
    (cy, ct, cr), (sy, st, sr) = np.cos(angles), np.sin(angles)
    yaw = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    tilt = np.array([[1, 0, 0], [0, ct, st], [0, -st, ct]])
    roll = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return yaw @ tilt @ roll


def angles_from_rotation(rotation: np.ndarray) -> tuple[float, float, float]:
    """Yaw, tilt and roll in degrees: the inverse of `rotation_from_angles` for tilts short of 90."""
    yaw = math.atan2(-rotation[0, 2], rotation[2, 2])
    tilt = math.atan2(rotation[1, 2], math.hypot(rotation[0, 2], rotation[2, 2]))
    roll = math.atan2(rotation[1, 0], rotation[1, 1])
    return math.degrees(yaw), math.degrees(tilt), math.degrees(roll)


@dataclass(frozen=True, eq=False)
class RigidPose:
    """A rigid placement. A head's origin is its centre: between the ears, at the height of the eyes."""

    rotation: np.ndarray
    position_cm: np.ndarray

    @classmethod
    def from_angles(
        cls, yaw_deg: float = 0, tilt_deg: float = 0, roll_deg: float = 0, position_cm: ArrayLike = (0, 0, 80)
    ) -> "RigidPose":
        return cls(rotation_from_angles(yaw_deg, tilt_deg, roll_deg), np.asarray(position_cm, float))

    def apply(self, points_cm: np.ndarray) -> np.ndarray:
        """Takes (..., 3) points from the object's own coordinates to the camera's."""
        return points_cm @ self.rotation.T + self.position_cm

    def then(self, outer: "RigidPose") -> "RigidPose":
        """This placement, within something that is itself placed by `outer`."""
        return RigidPose(outer.rotation @ self.rotation, outer.apply(self.position_cm))

    def inverse(self) -> "RigidPose":
        return RigidPose(self.rotation.T, -self.position_cm @ self.rotation)


def line_of_sight(point_cm: np.ndarray) -> np.ndarray:
    """The rotation of an upright head at this point that looks straight into the lens."""
    x, y, z = point_cm
    return rotation_from_angles(
        -math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z)))
    )


def seen_angles(head: RigidPose) -> tuple[float, float, float]:
    """Yaw, tilt and roll against the line of sight: what a crop shows, wherever it lies in the picture."""
    return angles_from_rotation(line_of_sight(head.position_cm).T @ head.rotation)


def distorted(plane: np.ndarray, kappa: float) -> np.ndarray:
    """Where a lens puts (..., 2) points of the plane z = 1.

    The radial distortion of Tsai (1987): undistorted = distorted * (1 + kappa * |distorted| ** 2).
    """
    if not kappa:
        return plane
    # Pincushion has no inverse past -4/27, which is far outside any real picture.
    bend = np.maximum(kappa * (plane[..., :1] ** 2 + plane[..., 1:] ** 2), -0.14)
    scale = np.ones_like(bend)
    for _ in range(6):
        scale -= (scale + bend * scale * scale * scale - 1) / (1 + 3 * bend * scale * scale)
    return plane * scale
