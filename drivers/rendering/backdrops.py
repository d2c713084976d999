"""Out-of-focus rooms to stand people in."""

import cv2
import numpy as np

# Dark and light walls alternate, so that neighbouring numbers make a plain cut.
_WALLS = [
    (104, 78, 52), (168, 196, 214), (72, 92, 58), (206, 190, 170), (70, 62, 116), (160, 190, 164),
    (92, 60, 74), (150, 168, 216),
]  # fmt: skip
_WOOD = (46, 68, 98)


def backdrop(size: tuple[int, int], wall: int = 0, seed: int = 0) -> np.ndarray:
    """A BGR picture of (width, height). `wall` picks the colour; with `seed` it arranges the furniture."""
    random = np.random.default_rng([wall, seed])
    colour = np.array(_WALLS[wall % len(_WALLS)])
    room = np.full((360, 640, 3), colour, np.uint8)
    room[285:], room[280:286] = colour * 0.72, colour * 0.5 + 110
    for slot, furnish in enumerate(random.permutation(3)):
        left, top = slot * 235 + int(random.integers(-25, 30)), int(random.integers(15, 70))
        (_window, _shelves, _painting)[furnish](room, left, top, random)
    y, x = np.mgrid[-1:1:360j, -1:1:640j]
    lamplight = 1.05 - 0.16 * (x + 0.3) ** 2 - 0.12 * (y + 0.3) ** 2
    room = cv2.convertScaleAbs(cv2.GaussianBlur(room, (0, 0), 3) * lamplight[..., None])
    return cv2.resize(room, size, interpolation=cv2.INTER_AREA)


def _block(room: np.ndarray, left: int, top: int, width: int, height: int, colour: tuple | list) -> None:
    cv2.rectangle(room, (left, top, width, height), colour, cv2.FILLED)


def _window(room: np.ndarray, left: int, top: int, random: np.random.Generator) -> None:
    _block(room, left, top, 150, 190, (214, 220, 222))
    _block(room, left + 8, top + 8, 134, 174, (236, 206, 164))
    for across in range(8, 140, 19):
        roof = int(random.integers(25, 85))
        _block(room, left + across, top + 182 - roof, 19, roof, (184 - roof // 3, 156 - roof // 3, 120))
    _block(room, left + 72, top, 6, 190, (214, 220, 222))
    _block(room, left, top + 70, 150, 6, (214, 220, 222))


def _shelves(room: np.ndarray, left: int, top: int, random: np.random.Generator) -> None:
    _block(room, left, top, 160, 360, _WOOD)
    for shelf in range(top + 8, 360, 62):
        _block(room, left + 7, shelf, 146, 54, (26, 36, 52))
        for across in range(9, int(random.integers(90, 142)), 12):
            height = int(random.integers(32, 50))
            spine = (random.integers(40, 120) + random.integers(0, 70, 3)).tolist()
            _block(room, left + across, shelf + 54 - height, 10, height, spine)


def _painting(room: np.ndarray, left: int, top: int, random: np.random.Generator) -> None:
    _block(room, left, top + 20, 140, 110, _WOOD)
    _block(room, left + 6, top + 26, 128, 98, (206, 218, 224))
    for band in range(4):
        _block(room, left + 16, top + 36 + 20 * band, 108, 20, random.integers(80, 200, 3).tolist())
