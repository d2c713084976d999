"""The linear steps of Tsai's calibration (IEEE J. Robotics and Automation, 1987).

Stage 1 finds the rotation and the sideways shift from the radial alignment constraint, which no radial
distortion disturbs. Stage 2 finds the focal length and the depth. Pixels count from the picture's centre.
We solve stage 1 up to scale, where Tsai divides by Ty, so that the origin may lie anywhere.
"""

import numpy as np

from ...protocol.poses import Pose
from ...protocol.wire import Array


def two_stages(points: Array, pixels: Array, coplanar: bool) -> tuple[Pose, float] | None:
    """The world's placement and the focal length. Coplanar points have z = 0. None if nothing fits."""
    known = np.column_stack([points[:, : 2 if coplanar else 3], np.ones(len(points))])
    constraint = np.hstack([pixels[:, 1:] * known, -pixels[:, :1] * known])
    rows = np.linalg.eigh(constraint.T @ constraint)[1][:, 0].reshape(2, -1)
    if ((known @ rows.T) * pixels).sum() < 0:  # A point lies on the same side of the axis as its picture.
        rows = -rows
    for tops, shift in _completed(rows) if coplanar else _normalised(rows):
        left, _, right = np.linalg.svd(np.vstack([tops, np.cross(*tops)]))
        rotation = left @ right
        seen = points @ rotation.T + (*shift, 0)
        terms = np.column_stack([seen[:, :2].ravel(), -pixels.ravel()])
        focal, depth = np.linalg.lstsq(terms, (pixels * seen[:, 2:]).ravel())[0]
        if focal > 0 and depth > 0:
            return Pose(rotation, np.array([*shift, depth])), float(focal)
    return None


def _normalised(rows: Array) -> list[tuple[Array, Array]]:
    rows = rows / np.maximum(np.linalg.norm(rows[:, :3], axis=1, keepdims=True), 1e-12)
    return [(rows[:, :3], rows[:, 3])]


def _completed(rows: Array) -> list[tuple[Array, Array]]:
    """A plane shows four elements of the rotation. They fix the rest but for a sign, which stage 2 picks."""
    directions, sizes, _ = np.linalg.svd(rows[:, :2])
    rows = rows / max(sizes[0], 1e-12)
    third = directions[:, 1] * np.sqrt(1 - (sizes[1] / max(sizes[0], 1e-12)) ** 2)
    return [(np.column_stack([rows[:, :2], sign * third]), rows[:, 2]) for sign in (1, -1)]
