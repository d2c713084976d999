"""Puts a face on a small square of grey pixels, at a standard size and place."""

import cv2
import numpy as np

from ..protocol.records import Array
from .geometry import transform_points
from .resampling import halved


def box_placement(box_px: Array, mirrored: bool) -> Array:
    """The (2, 3) transform from a view's template to the picture."""
    x, y, width, height = box_px
    return np.array([[-height if mirrored else height, 0, x + width / 2], [0, height, y + height / 2]], float)


def five_placement(five_px: Array, five_template: Array, mirrored: bool) -> Array:
    """The same from a detector's points. The line from eyes to mouth sets it, as a turn leaves that alone."""
    sign = -1 if mirrored else 1
    ours, theirs = (five_template * (sign, 1)) @ (1, 1j), five_px @ (1, 1j)
    turn = (theirs[3:].sum() - theirs[:2].sum()) / (ours[3:].sum() - ours[:2].sum()) or 1 + 0j
    shift = theirs.mean() - turn * ours.mean()
    return np.array([[sign * turn.real, -turn.imag, shift.real], [sign * turn.imag, turn.real, shift.imag]])


def to_picture(placement: Array, face_px: float, side_px: int) -> Array:
    """The transform to the picture from a canvas that has the face at its centre, `face_px` high."""
    linear = placement[:, :2] / face_px
    return np.column_stack([linear, placement[:, 2] - linear.sum(axis=1) * side_px / 2])


def pixel_grid(side_px: int) -> Array:
    """(side, side, 2): each pixel's own x and y."""
    return np.indices((side_px, side_px))[::-1].transpose(1, 2, 0)


def cut_canvas(picture: Array, transform: Array, side_px: int) -> Array:
    """Samples a grey or BGR picture through `transform`, without aliasing. Edges are extended."""
    corners = transform_points(transform, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * side_px)
    size = np.array(picture.shape[1::-1])
    low = np.clip(corners.min(axis=0) - 2, 0, size - 1).astype(int)
    high = np.clip(corners.max(axis=0) + 3, low + 1, size).astype(int)
    part = picture[low[1] : high[1], low[0] : high[0]]
    if part.ndim == 3:
        part = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
    transform = transform - np.column_stack([np.zeros((2, 2)), low])
    while np.hypot(*transform[0, :2]) > 1.7 and min(part.shape) > 1:
        part, transform = halved(part), transform / 2 - (0, 0, 0.25)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, transform, (side_px, side_px), flags=flags, borderMode=cv2.BORDER_REPLICATE)
