"""Poses and the pinhole camera. Camera coordinates are in cm: x right, y down, z away from the lens."""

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
class Pose:
    """A rigid placement. A head's origin is its centre: between the ears, at the height of the eyes."""

    rotation: np.ndarray
    position_cm: np.ndarray

    @classmethod
    def from_angles(
        cls, yaw_deg: float = 0, tilt_deg: float = 0, roll_deg: float = 0, position_cm: ArrayLike = (0, 0, 80)
    ) -> "Pose":
        return cls(rotation_from_angles(yaw_deg, tilt_deg, roll_deg), np.asarray(position_cm, float))

    def apply(self, points_cm: np.ndarray) -> np.ndarray:
        """Takes (..., 3) points from the object's own coordinates to the camera's."""
        return points_cm @ self.rotation.T + self.position_cm


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. As in OpenCV, whole pixel coordinates are the centres of pixels.

    `kappa` is the radial distortion of Tsai (1987), with radii in focal lengths:
    undistorted = distorted * (1 + kappa * distorted ** 2). Positive is barrel.
    """

    focal_px: float
    centre_px: tuple[float, float]
    kappa: float = 0.0

    @classmethod
    def centred(cls, size: tuple[int, int], focal_px: float, kappa: float = 0.0) -> "Camera":
        """A camera whose axis meets the middle of a picture of (width, height) pixels."""
        return cls(focal_px, ((size[0] - 1) / 2, (size[1] - 1) / 2), kappa)

    def project(self, points_cm: np.ndarray) -> np.ndarray:
        """Takes (..., 3) points in front of the camera to (..., 2) pixels."""
        plane = points_cm[..., :2] / points_cm[..., 2:]
        if self.kappa:
            # Pincushion has no inverse past -4/27, which is far outside any real picture.
            bend = np.maximum(self.kappa * (plane[..., :1] ** 2 + plane[..., 1:] ** 2), -0.14)
            scale = np.ones_like(bend)
            for _ in range(6):
                scale -= (scale + bend * scale * scale * scale - 1) / (1 + 3 * bend * scale * scale)
            plane = plane * scale
        return plane * self.focal_px + self.centre_px
