"""Seeded changes that make posed photos look like the faces of a programme."""

import cv2
import numpy as np

from ...protocol.records import Array
from ..canvas import pixel_grid


def jittered(placement: Array, random: np.random.Generator, shift: float, scale: float, roll: float) -> Array:
    """A placement moved by errors of these deviations: in face heights, as a share, and in radians."""
    angle = random.normal(0, roll)
    change = np.eye(3)
    change[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    change[:2, :2] *= np.exp(random.normal(0, scale) + random.normal(0, scale / 2, 2))
    change[:2, 2] = random.normal(0, shift, 2)
    return placement @ change


def turned(
    canvas: Array, points_px: Array, face_px: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """A frontal face, at the centre of its canvas, as if it had turned and nodded a little."""
    side = len(canvas)
    turn = np.clip(random.normal(0, (0.38, 0.18)), -0.75, 0.75)
    squeeze = np.cos(turn * 0.8)
    nose_depth = random.uniform(0.07, 0.14)

    def bump(places: Array, depth: float, centre: tuple[float, float], radii: tuple[float, float]) -> Array:
        """Depth over the turned face, where whatever stands out has moved with the turn."""
        offsets = (places - side / 2) / face_px - centre - turn * depth
        return np.exp(-((offsets / radii) ** 2).sum(axis=-1, keepdims=True))

    def source(places: Array) -> Array:
        head = 0.27 * bump(places, 0.14, (0, 0.1), (0.36, 0.7)) - 0.13
        nose = nose_depth * bump(places, 0.14 + nose_depth, (0, 0.06), (0.12, 0.1))
        return (places - side / 2) / squeeze + side / 2 - (head + nose) * turn * face_px

    grid = source(pixel_grid(side)).astype(np.float32)
    moved = points_px
    for _ in range(25):
        moved = moved + 0.6 * (points_px - source(moved))
    return cv2.remap(canvas, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), moved


def with_glasses(canvas: Array, eyes_px: Array, face_px: float, random: np.random.Generator) -> Array:
    """Draws frames and tinted or glaring lenses round (2, 2) eyes, as few posed photos have them."""
    shape = random.uniform((0.13, 0.07), (0.17, 0.13)) * face_px
    power = random.uniform(2, 4)  # From round to square.
    places = pixel_grid(len(canvas))[:, :, None]
    centres = eyes_px + random.normal((0, 0.015), 0.015) * face_px
    radii = (np.abs((places - centres) / shape) ** power).sum(axis=3).min(axis=2) ** (1 / power)
    lens = (radii < 1) * random.uniform(0, 0.6)
    frame = (random.uniform(0.7, 1.8) - np.abs(radii - 1) * shape.mean()).clip(0, 1)
    tinted = canvas * (1 - lens) + lens * random.uniform(0, 255)
    return (tinted * (1 - frame) + frame * 200 * random.random() ** 3).astype(np.uint8)


def degraded(canvas: Array, random: np.random.Generator, max_blur_px: float) -> Array:
    """Side light, dimness, blur, noise and compression."""
    picture = canvas.astype(np.float32) / 255
    light = cv2.resize(random.normal(0, 0.25, (3, 3)).astype(np.float32), canvas.shape[::-1])
    picture = picture ** np.exp(random.normal(0, 0.25)) * np.exp(light) * 255 * random.uniform(0.3, 1)
    picture = cv2.GaussianBlur(picture, (0, 0), 0.1 + max_blur_px * random.random() ** 2)
    picture += random.normal(0, 2.5 * random.random(), canvas.shape)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 100))]
    encoded = cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
