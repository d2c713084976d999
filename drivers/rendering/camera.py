"""The pinhole camera."""

from dataclasses import dataclass

import numpy as np

from ...protocol.records.poses import distorted


@dataclass(frozen=True)
class PinholeCamera:
    """A pinhole camera. As in OpenCV, whole pixel coordinates are the centres of pixels.

    `kappa` is the radial distortion of Tsai (1987), with radii in focal lengths:
    undistorted = distorted * (1 + kappa * distorted ** 2). Positive is barrel.
    """

    focal_px: float
    centre_px: tuple[float, float]
    kappa: float = 0.0

    @classmethod
    def centred(cls, size: tuple[int, int], focal_px: float, kappa: float = 0.0) -> "PinholeCamera":
        """A camera whose axis meets the middle of a picture of (width, height) pixels."""
        return cls(focal_px, ((size[0] - 1) / 2, (size[1] - 1) / 2), kappa)

    def project(self, points_cm: np.ndarray) -> np.ndarray:
        """Takes (..., 3) points in front of the camera to (..., 2) pixels."""
        return distorted(points_cm[..., :2] / points_cm[..., 2:], self.kappa) * self.focal_px + self.centre_px
