"""The two views of Sivic et al. 2009 (section 2.3), and where their features lie in an average face.

Places are in heights of the face box, from its centre. Left and right are the picture's. A profile
faces left; mirroring covers the other side.
"""

from dataclasses import dataclass

import numpy as np

from ..protocol.records import Array
from .geometry import similarity_transform, transform_points

BOX_WIDTH = 0.78
FIVE_MIRRORED = [1, 0, 2, 4, 3]


@dataclass(frozen=True, eq=False)
class FaceView:
    name: str
    point_names: tuple[str, ...]
    template: Array  # (n, 2)
    mirrored_order: list[int]  # Which point each becomes in a mirror.
    # A detector's five points: their average places, and the (5, n) weights of the points that move them.
    five_template: Array
    five_weights: Array

    def box(self, points_px: Array, mirrored: bool) -> Array:
        """The face box that goes with these points."""
        transform = similarity_transform(self.template * (-1 if mirrored else 1, 1), points_px)
        size = np.hypot(*transform[0, :2]) * np.array([BOX_WIDTH, 1])
        return np.concatenate([transform[:, 2] - size / 2, size])

    def five(self, points_px: Array) -> Array:
        """Eyes, nose tip and mouth corners. Those that a profile hides are put where they usually are."""
        offsets = self.five_template - self.five_weights @ self.template
        transform = similarity_transform(self.template, points_px)
        return self.five_weights @ points_px + transform_points(transform, offsets) - transform[:, 2]


_FRONTAL_PLACES = {
    "left_eye_outer": (-0.245, -0.116),
    "left_eye": (-0.178, -0.122),
    "left_eye_inner": (-0.11, -0.116),
    "between_eyes": (0, -0.13),
    "right_eye_inner": (0.11, -0.116),
    "right_eye": (0.178, -0.122),
    "right_eye_outer": (0.245, -0.116),
    "left_nostril": (-0.066, 0.117),
    "nose_tip": (0, 0.074),
    "right_nostril": (0.066, 0.117),
    "mouth_left": (-0.142, 0.249),
    "mouth_centre": (0, 0.255),
    "mouth_right": (0.142, 0.249),
}
_FRONTAL_TEMPLATE = np.array(list(_FRONTAL_PLACES.values()))
_FRONTAL_FIVE = [1, 5, 8, 10, 12]
FRONTAL = FaceView(
    name="frontal",
    point_names=tuple(_FRONTAL_PLACES),
    template=_FRONTAL_TEMPLATE,
    mirrored_order=[6, 5, 4, 3, 2, 1, 0, 9, 8, 7, 12, 11, 10],
    five_template=_FRONTAL_TEMPLATE[_FRONTAL_FIVE],
    five_weights=np.eye(13)[_FRONTAL_FIVE],
)

_PROFILE_PLACES = {
    "eye_outer": (0.01, -0.127),
    "eye_inner": (-0.133, -0.135),
    "nose_tip": (-0.321, 0.067),
    "nose_base": (-0.249, 0.126),
    "mouth_corner": (-0.065, 0.246),
}
PROFILE = FaceView(
    name="profile",
    point_names=tuple(_PROFILE_PLACES),
    template=np.array(list(_PROFILE_PLACES.values())),
    mirrored_order=[0, 1, 2, 3, 4],
    five_template=np.array(
        [[-0.21, -0.135], [-0.062, -0.131], [-0.321, 0.067], [-0.21, 0.246], [-0.065, 0.246]]
    ),
    five_weights=np.array(
        [[0, 1, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0.5, 0.5], [0, 0, 0, 0, 1]]
    ),
)

VIEWS = {view.name: view for view in (FRONTAL, PROFILE)}
