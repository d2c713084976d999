"""Boxes (x, y, w, h) and transforms between sets of points."""

import numpy as np

from ..protocol.records import Array


def similarity_transform(source: Array, target: Array) -> Array:
    """The (2, 3) rotation, scale and shift that best carry (n, 2) `source` onto `target`."""
    # As complex numbers, the least-squares fit is one division.
    z, w = source[:, 0] + 1j * source[:, 1], target[:, 0] + 1j * target[:, 1]
    z_mean, w_mean = z.mean(), w.mean()
    z = z - z_mean
    spread = np.vdot(z, z).real
    turn = np.vdot(z, w - w_mean) / spread if spread > 1e-12 else 1 + 0j
    shift = w_mean - turn * z_mean
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]], np.float64)


def transform_points(transform: Array, points: Array) -> Array:
    return points @ transform[:, :2].T + transform[:, 2]


def box_overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of (n, 4) boxes with (m, 4) boxes, as (n, m)."""
    a, b = first[:, None, :], second[None, :, :]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = np.maximum(sides, 0).prod(axis=-1)
    return shared / np.maximum(a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared, 1e-12)


def points_inside(points: Array, box: Array) -> Array:
    """Which of (n, 2) points lie in the box."""
    within = (points >= box[:2]) & (points <= box[:2] + box[2:])
    return within[:, 0] & within[:, 1]
