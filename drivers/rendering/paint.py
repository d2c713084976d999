"""The colours of each surface, painted as soft masks over its points. Textures are float32 BGR."""

import numpy as np
from numpy.typing import ArrayLike

from .looks import Looks
from .shapes import bump, noise, ramp


def plain(points: np.ndarray, colour: ArrayLike) -> np.ndarray:
    return np.tile(np.asarray(colour, np.float32), (*points.shape[:2], 1))


def _coat(texture: np.ndarray, colour: ArrayLike, cover: np.ndarray) -> None:
    texture += (np.asarray(colour, np.float32) - texture) * cover[..., None]


def _shadow(looks: Looks) -> np.ndarray:
    return np.multiply(looks.skin, (0.42, 0.43, 0.55))


def _flush(looks: Looks) -> np.ndarray:
    return np.multiply(looks.skin, (0.66, 0.58, 0.86))


def paint_hair(looks: Looks, points: np.ndarray) -> np.ndarray:
    if looks.hair_style in ("curly", "cropped"):
        strands = 0.14 * noise(looks.seed, points.shape, (110, 170))
    else:
        strands = 0.08 * noise(looks.seed, points.shape, (6, 190))
        strands += 0.07 * noise(looks.seed, points.shape, (5, 50))
    sheen = 0.25 * bump(points[..., 1] + 6.5, strands, 2.0, 1.0)
    return plain(points, looks.hair) + (strands + sheen)[..., None] * (
        np.array(looks.hair, np.float32) * 0.8 + 30
    )


def paint_head(looks: Looks, points: np.ndarray, scalp: np.ndarray) -> np.ndarray:
    """Everything on the head that never moves."""
    x, y, z = abs(points[..., 0]), points[..., 1], points[..., 2]
    # The back of the head shares its x and y with the face, so move it out of every feature's reach.
    x = x + 12 * ramp(z, -1.5, 1.5)
    eye, nose, mouth = x - looks.eye_gap_cm / 2, y - looks.nose_y_cm, y - looks.mouth_y_cm
    grain = noise(looks.seed, y.shape, (130, 150))
    texture = plain(points, looks.skin)
    texture *= (1 + 0.02 * grain + 0.012 * noise(looks.seed, y.shape, (36, 40)))[..., None]
    _coat(texture, _flush(looks), 0.3 * bump(x - 4.2, y - 3.4, 1.9, 1.6) + 0.22 * bump(x, nose, 1.3, 1.0))
    wing = np.hypot(x - 1.1 * looks.nose_width, nose - 0.3)
    shadows = (
        0.36 * bump(eye + 0.3, y + 0.35, 1.9, 1.0)
        + 0.14 * bump(eye, y - 1.05 + 0.12 * eye**2, 1.3, 0.2)
        + 0.3 * bump(x, nose - 1.05, 1.4, 0.3)
        + 0.3 * bump(wing - 0.8, x - 2.0, 0.16, 0.7)
        + 0.16 * bump(x - 2.0 - 0.55 * nose + 0.04 * nose**2, nose - 1.7, 0.28, 1.3)
        + 0.25 * bump(x, mouth - 1.5, 1.4, 0.35)
        + 0.4 * ramp(scalp, -1.1, 0.2)
    )
    _coat(texture, _shadow(looks), shadows.clip(0, 1))
    # Freckles for point trackers to hold, darker by a fixed amount so that they show on every skin.
    texture -= 46 * ramp(noise(looks.seed, y.shape, (70, 90)), 1.5, 2.7)[..., None]
    _coat(texture, _shadow(looks) * 0.35, bump(x - 0.85 * looks.nose_width, nose - 0.78, 0.4, 0.19))

    whiskers = np.array(looks.hair, np.float32) * (0.8 + 0.12 * grain[..., None])
    arch = y + 1.75 + looks.brow_arch * (0.3 - 0.09 * (eye - 0.5) ** 2)
    weight = looks.brow_weight * (0.34 - 0.06 * eye.clip(-2, 3))
    brows = ramp(abs(arch) / weight, 1.35, 0.55) * ramp(abs(eye - 0.2), 2.4, 1.8)
    _coat(texture, whiskers * 0.7, 0.92 * brows)
    if looks.beard != "none":
        beard = ramp(abs(mouth + 1.15 - 0.085 * x**2), 0.7, 0.35) * ramp(x, 3.2, 2.6)
        if looks.beard != "moustache":
            cheek = y - looks.mouth_y_cm + 0.2 + 0.11 * points[..., 0] ** 2 * ramp(x, 3, 7)
            jaw = ramp(cheek + 0.2 * grain, -0.6, 0.8) * ramp(z, 0.5, -1.5)
            beard = np.maximum(beard, jaw * (1 - ramp(bump(x, mouth - 0.4, 2.6, 1.3), 0.25, 0.6)))
        if looks.beard == "stubble":
            _coat(texture, whiskers * 0.6, 0.25 * beard)
        else:
            _coat(texture, whiskers, 0.88 * beard)
    _coat(texture, paint_hair(looks, points), ramp(scalp + 0.1 * noise(1, y.shape, (20, 200)), -0.15, 0.25))
    return texture


def paint_eyes(looks: Looks, points: np.ndarray, skin: np.ndarray, blink: float) -> np.ndarray:
    """The patch `skin` with eyes on it, from open at 0 to shut at 1."""
    texture = skin.copy()
    x, y = (abs(points[..., 0]) - looks.eye_gap_cm / 2) / looks.eye_size, points[..., 1] / looks.eye_size
    almond = 1 - (x / 1.42) ** 2
    lower = 0.08 - 0.04 * x + 0.38 * almond
    upper = lower - 0.96 * (1 - blink) * almond
    within = ramp(almond, -0.15, 0.15)
    _coat(texture, _shadow(looks), 0.5 * within * ramp(abs(y + 0.27 + 0.58 * almond), 0.14, 0))
    ball, radius = plain(points, (226, 228, 234)), np.hypot(x, y)
    _coat(ball, np.multiply(looks.iris, 0.45), ramp(radius, 0.64, 0.55))
    _coat(ball, looks.iris, ramp(radius, 0.55, 0.4))
    _coat(ball, (12, 10, 10), ramp(radius, 0.3, 0.2))
    ball *= (0.6 + 0.4 * ramp(y - upper, 0, 0.45))[..., None]
    _coat(ball, (255, 255, 255), 0.9 * bump(x * np.sign(points[..., 0]) + 0.2, y + 0.18, 0.11, 0.11))
    _coat(texture, ball, ramp(np.minimum(y - upper, lower - y), -0.02, 0.07) * within)
    _coat(texture, _shadow(looks), 0.45 * within * ramp(abs(y - lower), 0.1, 0))
    _coat(texture, (22, 22, 28), 0.9 * within * ramp(abs(y - upper + 0.04), 0.16, 0.04))
    return texture


def paint_mouth(looks: Looks, points: np.ndarray, skin: np.ndarray, gap_cm: float) -> np.ndarray:
    """The patch `skin` with lips `gap_cm` apart. `points` have already moved with the jaw."""
    texture = skin.copy()
    x = abs(points[..., 0]) / (2.5 * looks.mouth_width - 0.15 * gap_cm)
    y = points[..., 1] - looks.mouth_y_cm + 0.2 * x * x
    full = (1 - x * x).clip(0, 1)
    upper = 0.3 * gap_cm * (1 - full**0.5)
    lower = upper + gap_cm * full**0.6
    top = upper - looks.lip_fullness * (0.66 * full**0.9 - 0.14 * bump(x, x, 0.17, 1))
    bottom = lower + 0.88 * looks.lip_fullness * full**0.7
    within = ramp(x, 1.08, 0.95)
    lips = _flush(looks) * ((0.9, 0.8, 0.97) if looks.hair_hangs else (1, 0.98, 0.95))
    _coat(texture, lips, within * ramp(np.minimum(y - top, bottom - y), -0.08, 0.1))
    _coat(texture, looks.skin, 0.3 * bump(x, y - lower - 0.4, 0.4, 0.17))
    inside = plain(points, (22, 18, 44))
    _coat(inside, (70, 66, 136), 0.7 * bump(x, y - 1.25, 0.5, 0.35))
    _coat(inside, (206, 216, 222), ramp(y, 0.42, 0.3) * ramp(x, 0.8, 0.4) * min(gap_cm * 3, 1))
    _coat(texture, inside, within * ramp(np.minimum(y - upper, lower - y), -0.12, 0.04))
    _coat(texture, lips * 0.4, 0.7 * within * ramp(abs(y - upper), 0.1, 0))
    return texture


def paint_ear(looks: Looks, points: np.ndarray) -> np.ndarray:
    radius = np.broadcast_to(np.linspace(0, 1, len(points))[:, None], points.shape[:2])
    texture = plain(points, 0.75 * np.array(looks.skin) + 0.25 * _flush(looks))
    _coat(texture, _shadow(looks), 0.8 * ramp(radius, 0.3, 0.05) + 0.45 * ramp(abs(radius - 0.48), 0.13, 0))
    return texture


def paint_body(looks: Looks, points: np.ndarray) -> np.ndarray:
    x, y, z = points.transpose(2, 0, 1)
    front = ramp(z, 4, -3)
    texture = plain(points, looks.skin)
    _coat(texture, _shadow(looks), 0.1 + 0.55 * ramp(y - 4 * front, 11.5, 6))
    below_collar = y - 13.6 - front * (3.4 + looks.seed % 3 * 1.3 * ramp(abs(x), 6, -1))
    weave = 0.025 * noise(looks.seed, y.shape, (70, 190)) + 0.04 * noise(looks.seed, y.shape, (7, 46))
    weave -= 0.22 * ramp(below_collar, 1.3, 1.0) * ramp(abs(x), 8, 7)
    weave -= 0.45 * bump(abs(x) - 15.2 * looks.jaw_width, np.minimum(y - 38, 0), 0.6, 9)  # the arms
    cloth = plain(points, looks.clothes)
    if looks.striped:
        _coat(cloth, (224, 228, 230), 0.85 * ramp(np.sin(y * 1.3), 0.2, 0.8) * ramp(y, 20, 21))
    _coat(texture, cloth * (1 + weave[..., None]), ramp(below_collar, -0.15, 0.15))
    return texture
