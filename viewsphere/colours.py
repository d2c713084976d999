"""A head's colours, which tell apart people whose grey faces are alike."""

import math

import cv2
import numpy as np

from ..protocol.records import Array
from .faces import FoundFace, centre_of

_GRID, _SAMPLES = 12, 36
_HEAD_FACES = 1.5  # The grid's side, in face heights.
_ROWS, _COLUMNS = np.mgrid[:_GRID, :_GRID] - (_GRID - 1) / 2
_HEAD = (_COLUMNS / 3.2) ** 2 + (_ROWS / 5.4) ** 2 < 1  # Clear of the background.
_SKIN = np.s_[5:9, 4:8]
_USUAL_CHANGE = 0.025  # Between two views of one person.


def colouring(face: FoundFace, yaw_deg: float) -> Array:
    """The skin's hue, then the hue of each part of the head against it. Zeros for a grey picture."""
    step = _HEAD_FACES * face.box_px[3] / _SAMPLES
    toward_crown = face.box_px[3] * np.array([0.15 * math.sin(math.radians(yaw_deg)), 0.1])
    left, top = centre_of(face.box_px) - toward_crown - step * _SAMPLES / 2
    placing, flags = np.array([[step, 0, left], [0, step, top]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    samples = cv2.warpAffine(
        face.picture, placing, (_SAMPLES,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    if samples.ndim == 2:
        return np.zeros(3 * (1 + _HEAD.sum()), np.float32)
    hues = np.log(cv2.resize(samples, (_GRID, _GRID), interpolation=cv2.INTER_AREA) + np.float32(12))
    hues -= hues.mean(axis=2, keepdims=True)
    skin = np.sort(hues[_SKIN].reshape(-1, 3), axis=0)[8]
    return np.concatenate([skin, (hues[_HEAD] - skin).ravel()])


def colour_changes(seen: Array, expected: Array) -> tuple[Array, Array]:
    """Unusual change in the skin's hue, which the light also causes, and in the rest, which it does not."""
    coloured = np.minimum(np.abs(seen).max(axis=-1), np.abs(expected).max(axis=-1)) > 0.05
    change = np.abs(seen - expected) * coloured[..., None]
    skin, rest = (
        np.maximum(part.mean(axis=-1) - _USUAL_CHANGE, 0) for part in (change[..., :3], change[..., 3:])
    )
    return skin, rest
