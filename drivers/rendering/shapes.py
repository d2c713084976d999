"""The surfaces of a person, each a (rows, COLUMNS, 3) grid of points with one point for each texel.

Coordinates are in cm from the head's centre: x toward the picture's right, y down, and the face at -z.
"""

import cv2
import numpy as np

from .looks import Looks

COLUMNS = 385
_ACROSS = np.linspace(-1, 1, COLUMNS, dtype=np.float32)[None]
AZIMUTH = np.pi * (0.36 * _ACROSS + 0.64 * _ACROSS**3)
"""The angle of each of the head's columns from the nose. They crowd on the face, where the detail is."""

_HAIR_CM = {"bald": 0.0, "cropped": 0.45, "parted": 1.2, "curly": 2.3, "bob": 1.1, "long": 1.1}

# Rings round the head: row, y at the front, y at the back, half width, z at the front, z at the back.
_HEAD_RINGS = [
    (0, -10.8, -10.8, 0.0, 0.6, 0.6),
    (12, -10.5, -10.5, 2.4, -2.6, 3.6),
    (28, -9.3, -9.3, 4.8, -5.8, 6.5),
    (48, -7.2, -7.2, 6.4, -7.9, 8.4),
    (76, -4.4, -4.4, 7.2, -8.9, 9.3),
    (104, -2.0, -2.0, 7.3, -9.2, 9.4),
    (132, 0.0, 0.0, 7.2, -9.0, 9.0),
    (172, 2.8, 2.6, 7.1, -9.1, 7.9),
    (228, 6.6, 5.0, 6.4, -9.3, 6.0),
    (262, 9.0, 5.6, 5.7, -8.9, 5.0),
    (284, 10.7, 5.8, 5.0, -8.7, 4.4),
    (298, 11.5, 5.8, 4.3, -7.6, 4.0),
    (320, 11.2, 5.8, 2.0, -2.0, 3.0),
]
_BODY_RINGS = [
    (0, 2.0, 2.0, 4.7, -3.4, 6.2),
    (12, 11.0, 9.0, 4.7, -3.8, 6.0),
    (28, 14.6, 12.2, 4.9, -3.3, 6.6),
    (48, 16.6, 13.8, 6.6, -3.8, 7.8),
    (78, 18.6, 16.6, 13.0, -5.2, 9.6),
    (100, 21.0, 19.4, 18.2, -6.6, 10.8),
    (120, 26.0, 25.0, 20.4, -8.4, 11.6),
    (156, 38.0, 38.0, 21.4, -9.6, 11.8),
    (216, 70.0, 70.0, 20.5, -9.0, 11.0),
]


def ramp(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """Rises smoothly from 0 at `start` to 1 at `end`, which may be the smaller."""
    along = ((value - start) / (end - start)).clip(0, 1)
    return along * along * (3 - 2 * along)


def bump(x: np.ndarray, y: np.ndarray, width: float | np.ndarray, height: float | np.ndarray) -> np.ndarray:
    # The cap keeps the tails clear of subnormal numbers, which are slow.
    return np.exp(-np.minimum((x / width) ** 2 + (y / height) ** 2, 30))


def noise(seed: int, shape: tuple[int, ...], cells: tuple[int, int]) -> np.ndarray:
    """Smooth noise of about unit spread, with (rows, columns) independent values."""
    values = np.random.default_rng([seed, *cells]).standard_normal(cells, np.float32)
    return cv2.resize(values, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _sweep(rings: list, azimuth: np.ndarray, squareness: float = 0.0) -> np.ndarray:
    table = np.array(rings)
    rows = np.arange(-20, table[-1, 0] + 21)
    curves = np.stack([np.interp(rows, table[:, 0], column) for column in table.T[1:]], axis=1)
    smooth = cv2.GaussianBlur(curves, (1, 31), 5)[20:-20].astype(np.float32)
    smooth[0] = table[0, 1:]
    y_front, y_back, half_width, z_front, z_back = smooth.T[..., None]
    sine, cosine = np.sin(azimuth), np.cos(azimuth)
    back = (1 - cosine) / 2
    x = half_width * sine * (1 + squareness * cosine**2)
    return np.stack([x, y_front + (y_back - y_front) * back, z_front + (z_back - z_front) * back], axis=-1)


def scalp_depth(looks: Looks, y: np.ndarray) -> np.ndarray:
    """How far each texel of the head lies inside the hairline, in cm. Skin is negative."""
    degrees = np.degrees(AZIMUTH)
    if looks.hair_hangs:
        line = np.interp(abs(degrees), [0, 20, 42, 58, 72, 90, 180], [-6.6, -5.9, -3.8, -1, 3, 7, 8])
        if looks.hair_style == "bob":
            line = np.maximum(line, -3.3)
    else:
        angles = [0, 36, 50, 62, 72, 80, 86, 102, 120, 180]
        line = np.interp(abs(degrees), angles, [-6.2, -6.3, -5.4, -2.6, -0.8, 1.4, -1.4, -1.2, 3.6, 5.6])
        if looks.hair_style == "parted":
            line += 1.3 * ramp(degrees, -32, 25) * ramp(degrees, 62, 35)
    line = cv2.GaussianBlur(line.astype(np.float32), (9, 1), 2)
    return line - y - (99 if looks.hair_style == "bald" else 0)


def head_surface(looks: Looks) -> tuple[np.ndarray, np.ndarray]:
    """The skull, face and hair, and `scalp_depth` for them."""
    points = _sweep(_HEAD_RINGS, AZIMUTH, squareness=0.07)
    x, y, z = points.transpose(2, 0, 1)
    jaw = ramp(y, 2, 11)
    x *= looks.skull_width * (1 + jaw * (looks.jaw_width - 1 - 0.2 * ramp(z, -1, -9)))
    y *= np.where(y > 0, np.float32(looks.face_length), 1)
    z -= _relief(looks, abs(x), y) * ramp(z, -1, -5)
    scalp = scalp_depth(looks, y)
    thickness = _HAIR_CM[looks.hair_style] * ramp(scalp, -0.3, 2.4) * (0.45 + 0.55 * ramp(y, 3, -7))
    if looks.hair_style == "curly":
        thickness *= 1 + 0.1 * noise(looks.seed, y.shape, (36, 44)) * ramp(y, -10.8, -9.5)
    points *= (1 + thickness / np.sqrt(x * x + y * y + z * z))[..., None]
    return points, scalp


def _relief(looks: Looks, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far the features stand out of the face, for x measured from its midline."""
    eye, nose, mouth = x - looks.eye_gap_cm / 2, y - looks.nose_y_cm, y - looks.mouth_y_cm
    ridge = ramp(nose, -5.2, 0.7) * ramp(nose, 1.15, 0.0)
    return (
        2.3 * looks.nose_length * ridge * np.exp(-np.minimum(abs(x / (0.72 + 0.36 * ridge)) ** 2.3, 30))
        + 0.85 * bump(x - 1.25 * looks.nose_width, nose - 0.3, 0.55, 0.62)
        - 0.85 * bump(eye + 0.3, y + 0.1, 1.9, 1.3)
        + 0.42 * bump(eye, y, 1.2, 0.75)
        + 0.25 * bump(eye, y + 1.9, 2.4, 0.8)
        + 0.5 * bump(x - 4.1, y - 3.0, 1.8, 1.9)
        + 0.55 * bump(x, mouth, 2.0, 1.9)
        - 0.6 * bump(x - 2.9, mouth, 1.3, 1.7)
        - 0.6 * bump(eye - 1.5, y, 1.4, 1.6)
        + 0.42 * looks.lip_fullness * (bump(x, mouth + 0.5, 1.9, 0.5) + bump(x, mouth - 0.65, 1.6, 0.5))
        + 0.65 * bump(x, mouth - 3.3, 2.0, 1.2)
    )


def jaw_drop_cm(looks: Looks, points: np.ndarray) -> np.ndarray:
    """How far each point of the head sinks with the mouth wide open. The upper lip stays."""
    x, y, z = points.transpose(2, 0, 1)
    spread = 0.8 + 2.5 * ramp(abs(x), 1.5, 5)
    return 1.25 * ramp((y - looks.mouth_y_cm - 0.1) / spread, 0, 1) * ramp(z, 2, -7)


def body_surface(looks: Looks) -> np.ndarray:
    points = _sweep(_BODY_RINGS, np.pi * (0.7 * _ACROSS + 0.3 * _ACROSS**3))
    points[..., 0] *= looks.jaw_width
    return points


def hanging_hair_surface(looks: Looks) -> np.ndarray:
    """A curtain that falls from the crown and runs round the back of the head."""
    end = 9.5 if looks.hair_style == "bob" else 18.0
    rings = [
        (0, -11.9, -11.9, 0.0, 0.6, 0.6),
        (16, -11.5, -11.5, 3.3, -3.0, 4.6),
        (32, -9.8, -9.8, 6.1, -6.6, 8.0),
        (48, -6.8, -6.8, 7.9, -8.8, 10.0),
        (64, -2.0, -2.0, 8.6, -9.4, 10.7),
        (80, 4.0, 4.0, 8.8, -8.4, 10.3),
        (96, end - 1.5, end - 1.5, 8.9, -6.4, 10.2),
        (104, end + 0.5, end + 0.5, 7.6, -5.0, 9.6),
    ]
    points = _sweep(rings, np.pi + 1.92 * _ACROSS)
    points[..., 0] *= looks.skull_width
    points[..., 1] += 0.3 * noise(looks.seed, points.shape, (1, 25)) * ramp(points[..., 1], 4, end)
    return points


def ear_surface(looks: Looks, side: int) -> np.ndarray:
    """A dish in rings from its hollow to its rim, on the side of the head where x has the sign of `side`."""
    radius = np.linspace(0, 1, 17, dtype=np.float32)[:, None]
    reach = np.sin(radius * 1.9)
    y = 1.3 - 2.6 * reach * np.cos(np.pi * _ACROSS)
    z = 1.0 + 1.5 * reach * np.sin(-side * np.pi * _ACROSS) * (1.08 - 0.07 * y) - 0.15 * y
    x = 7.25 * looks.skull_width + 0.45 * z - 0.09 * y + 0.45 * np.sin(radius * 2.6) ** 2
    return np.stack([side * x, y, z], axis=-1)


def glasses_surface(looks: Looks, side: int) -> np.ndarray:
    """Half of a frame, as a tube that runs from the bridge, round a lens and back to the ear."""
    turn = np.linspace(0, 3 * np.pi, 28)
    across = looks.eye_gap_cm / 2 + 0.15 - 2.4 * np.sign(np.cos(turn)) * abs(np.cos(turn)) ** 0.7
    down = 0.15 - np.sin(turn) * np.where(np.sin(turn) > 0, 1.45, 1.9) - 0.4 * np.cos(turn) ** 2
    lens = np.stack([across, down, -10.3 + 0.055 * across**2], axis=1)
    temple = 7.5 * looks.skull_width
    arm = [
        (temple - 1.2, -0.5, -7.2),
        (temple - 0.2, -0.7, -3.5),
        (temple + 0.1, -0.9, 0),
        (temple - 0.3, -0.5, 2),
    ]
    path = np.concatenate([[(0, -0.6, -10.4)], lens, arm]) * (side, 1, 1)
    path = np.stack([np.interp(_ACROSS[0], np.linspace(-1, 1, len(path)), axis) for axis in path.T], axis=1)
    ahead = np.gradient(path, axis=0)
    first = np.cross(ahead, (side * 0.6, 0, -1))
    second = np.cross(ahead, first)
    first, second = (0.125 * axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (first, second))
    angle = np.linspace(0, 2 * np.pi, 17)[:, None, None]
    return (path + first * np.cos(angle) + second * np.sin(angle)).astype(np.float32)
