"""Shows each prototype view as other cameras would: mirrored, shifted, rolled, lit and set elsewhere."""

import math

import cv2
import numpy as np

from ..protocol.records import Array
from .appearance import SIDE_PX, face_canvas
from .faces import FoundFace, centre_of

_SHIFT, _ZOOM, _ROLL_DEG = 0.025, 0.05, 8.0  # Standard deviations; the first two in face heights.


def varied(
    face: FoundFace, mirrored: bool, random: np.random.Generator, roll_spread_deg: float = _ROLL_DEG
) -> tuple[Array, float]:
    """A canvas, and how far it was rolled."""
    height = face.box_px[3] * math.exp(random.normal(0, _ZOOM))
    centre = face.box_px[:2] + face.box_px[2:] / 2 + random.normal(0, _SHIFT * height, 2)
    roll_deg = random.normal(0, roll_spread_deg)
    canvas = face_canvas(face.picture, np.array([*(centre - height / 2), height, height]), mirrored, roll_deg)
    if random.random() < 0.4:
        canvas = _set_elsewhere(canvas, random)
    lit = canvas * np.exp(0.15 * _smooth_noise(3, random, cv2.INTER_CUBIC))
    lit = 255 * (lit / (lit.max() + 1e-6)) ** math.exp(random.normal(0, 0.15))
    if random.random() < 0.4:  # A small or unsharp face.
        lit = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.5, 1.3))
    return cv2.convertScaleAbs(lit + random.uniform(0, 3) * random.standard_normal(lit.shape)), roll_deg


def cropped(face: FoundFace, random: np.random.Generator) -> FoundFace:
    """As in a picture that ends close round the face, or cuts into it."""
    size, (corner, extent) = np.array(face.picture.shape[1::-1]), face.box_px.reshape(2, 2)
    before, after = random.uniform(-0.12, 0.2, (2, 2)) * extent[1]
    low = np.clip(corner - before, 0, size - 1).astype(int)
    high = np.clip(corner + extent + after, low + 1, size).astype(int)
    start, end = np.maximum(corner, low), np.minimum(corner + extent, high)
    return FoundFace(face.picture[low[1] : high[1], low[0] : high[0]], np.append(start - low, end - start))


def loosely_boxed(face: FoundFace, random: np.random.Generator) -> FoundFace:
    """As the detector boxes a face that leans."""
    extent = face.box_px[2:] * random.uniform(1, 1.5)
    centre = centre_of(face.box_px) + random.normal(0, 0.06 * extent[1], 2)
    return FoundFace(face.picture, np.append(centre - extent / 2, extent))


def rolled(poses_deg: Array, roll_deg: Array) -> Array:
    """The (n, 2) poses once their pictures are turned clockwise. In profile, a roll is all tilt."""
    (yaw, tilt), roll = np.radians(poses_deg).T, np.radians(roll_deg)
    right, up, forward = np.sin(yaw) * np.cos(tilt), np.sin(tilt), np.cos(yaw) * np.cos(tilt)
    right, up = right * np.cos(roll) + up * np.sin(roll), up * np.cos(roll) - right * np.sin(roll)
    return np.degrees(np.column_stack([np.arctan2(right, forward), np.arcsin(np.clip(up, -1, 1))]))


def _set_elsewhere(canvas: Array, random: np.random.Generator) -> Array:
    """Paints clutter over the plain wall: what is flat and reaches the canvas's left or right edge."""
    smooth = cv2.GaussianBlur(canvas, (3, 3), 0)
    wall = np.zeros((SIDE_PX + 2, SIDE_PX + 2), np.uint8)
    for x in (0, SIDE_PX - 1):
        if np.ptp(smooth[8:-8, x]) < 20:
            flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 255 << 8
            cv2.floodFill(smooth, wall, (x, SIDE_PX // 2), (0,), (12,), (12,), flags)
    share = cv2.GaussianBlur(wall[1:-1, 1:-1], (3, 3), 0) / np.float32(255)
    pattern = _smooth_noise(
        random.integers(2, 12), random, random.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC])
    )
    clutter = np.clip(random.uniform(0, 200) + random.uniform(0, 50) * pattern, 0, 255)
    return canvas + share * (clutter - canvas)


def _smooth_noise(knots: int | np.integer, random: np.random.Generator, interpolation: int) -> Array:
    noise = random.standard_normal((knots, knots), np.float32)
    return cv2.resize(noise, (SIDE_PX, SIDE_PX), interpolation=int(interpolation))
