"""Seeded changes that make posed photos look like the faces of a programme."""

import cv2
import numpy as np

from ...protocol.wire import Array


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
    turn = np.clip(random.normal(0, (0.35, 0.18)), -0.7, 0.7)
    squeeze = np.cos(turn * 0.8)

    def source(places: Array) -> Array:
        x, y = np.moveaxis((places - side / 2) / face_px - turn * 0.1, -1, 0)
        head = 0.25 * np.exp(-((x / 0.36) ** 2) - (y / 0.7) ** 2) - 0.13
        nose = 0.09 * np.exp(-((x / 0.11) ** 2) - ((y - 0.06) / 0.13) ** 2)
        return (places - side / 2) / squeeze + side / 2 - (head + nose)[..., None] * turn * face_px

    grid = source(np.dstack(np.mgrid[:side, :side][::-1])).astype(np.float32)
    moved = points_px
    for _ in range(12):
        moved = moved + 0.6 * (points_px - source(moved))
    return cv2.remap(canvas, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), moved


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
