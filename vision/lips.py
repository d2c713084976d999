"""Measures mouth motion in crops that move with the face.

Sivic et al. 2009 (section 3) threshold what is left after the mouth's best match in the frame before.
That also rises with noise and with any turn of the head. So we divide by what is left round the eyes,
which suffer the same and do not speak.
"""

import cv2
import numpy as np

from ..protocol.wire import Array
from .crops import MOUTH_CENTRE_PX, MOUTH_SIZE_PX

_YAWS_DEG = np.arange(-90, 91, 30)
_EYES, _NOSE, _MOUTH, _CHIN = range(4)
_NOISE_FLOOR = 0.08
_INTERVAL_S = 0.08


def _region_weights(yaw_deg: float) -> Array:
    """(pixels, 4) soft masks. In profile they lean into the face, away from the background."""
    y, x = np.mgrid[: MOUTH_SIZE_PX[1], : MOUTH_SIZE_PX[0]] - np.array(MOUTH_CENTRE_PX[::-1])[:, None, None]
    turn = np.sin(np.radians(yaw_deg))
    # Each region's drop below the mouth, its height and width, and its lean, in crop pixels.
    regions = [(-13, 5, 6, 5), (-6, 3, 5, 3), (1, 3.5, 5, 1), (5, 3, 4.5, 3)]
    masks = np.array(
        [
            np.exp(-(((x + lean * turn) / w) ** 2 + ((y - drop) / h) ** 2) / 2).ravel()[::2]
            for drop, h, w, lean in regions
        ]
    )
    masks[masks < 1e-3] = 0
    return (masks / masks.sum(axis=1, keepdims=True)).T.astype(np.float32)


_WEIGHTS = np.array([_region_weights(yaw_deg) for yaw_deg in _YAWS_DEG.tolist()])
# The products of four signals that Lucas and Kanade's fit needs, and their places in its 4x4 matrix.
_PAIRS = [(i, j) for i in range(4) for j in range(i, 4)]
_PLACES = np.array([[_PAIRS.index((min(i, j), max(i, j))) for j in range(4)] for i in range(4)])


def frames_to_measure(times_s: Array) -> Array:
    """About 12 a second, with the first and the last. Between closer ones, noise hides the motion."""
    intervals = len(times_s) - 1
    stride = max(round(_INTERVAL_S * intervals / (times_s[-1] - times_s[0] + 1e-6)), 1)
    return np.linspace(0, intervals, max(intervals // stride, min(intervals, 1)) + 1).round().astype(int)


def measure_lips(mouths: Array, yaw_deg: Array) -> tuple[Array, Array]:
    """For each of (n, h, w) crops: how much the mouth changed, and how far the jaw dropped, in pixels.

    The change is about 1 for a mouth that moves only with its head. Both are NaN for the first crop.
    """
    count = len(mouths)
    change, jaw_px = np.full((2, count), np.nan, np.float32)
    if count < 2:
        return change, jaw_px
    # One tall picture filters every crop at once. The masks ignore the rows where crops meet.
    tall = cv2.GaussianBlur(mouths.reshape(-1, MOUTH_SIZE_PX[0]).astype(np.float32), (3, 3), 0.75)
    before, after = tall[: -MOUTH_SIZE_PX[1]], tall[MOUTH_SIZE_PX[1] :]
    both = before + after
    across, down = (cv2.Sobel(both, -1, dx, 1 - dx, ksize=1, scale=0.25) for dx in (1, 0))
    # The constant absorbs a change of light. After the blur, every other column says it all.
    signals = np.full((count - 1, 4, MOUTH_SIZE_PX[1] * MOUTH_SIZE_PX[0] // 2), 5, np.float32)
    for row, values in ((0, across), (1, down), (3, after - before)):
        signals[:, row] = values.reshape(count - 1, -1)[:, ::2]
    products = np.empty((count - 1, len(_PAIRS), signals.shape[2]), np.float32)
    for pair, (i, j) in enumerate(_PAIRS):
        np.multiply(signals[:, i], signals[:, j], out=products[:, pair])

    views = np.abs(yaw_deg[1:, None] - _YAWS_DEG).argmin(axis=1)
    sums = (products @ _WEIGHTS[views]).astype(float)
    moments = sums[:, _PLACES].transpose(0, 3, 1, 2)  # (frames, regions, 4, 4)
    shifts = -np.linalg.solve(moments[..., :3, :3] + 0.5 * np.eye(3), moments[..., :3, 3:])[..., 0]
    fit = np.concatenate([shifts, np.ones_like(shifts[..., :1])], axis=-1)
    left_over = np.einsum("fri,frij,frj->fr", fit, moments, fit).clip(0)
    left_over /= moments[..., 0, 0] + moments[..., 1, 1] + 4
    # Two frames together, since a change of frame rate repeats some.
    left_over[1:] = (left_over[1:] + left_over[:-1]) / 2
    left_over_px = np.sqrt(left_over)
    change[1:] = (left_over_px[:, _MOUTH] + 0.01) / (left_over_px[:, _EYES] + _NOISE_FLOOR)
    jaw_px[1:] = shifts[:, _CHIN, 1] - shifts[:, _NOSE, 1]
    return change, jaw_px
