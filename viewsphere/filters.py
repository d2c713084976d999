"""Turns a small picture of a head into the vector that the paper's methods compare (BMVC 1998, section 3)."""

import cv2
import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import Filters
from ..vision.hog import cell_histograms, normalised_blocks
from .appearance import standardised

SIDE_PX = 32

_ANGLES = np.arange(4) * np.pi / 4
_GABORS = [
    [cv2.getGaborKernel((9, 9), 1.8, angle, 4.5, 1.0, phase, cv2.CV_32F) for phase in (0, np.pi / 2)]
    for angle in _ANGLES
]
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)


def filtered(picture: Array, filters: Filters) -> Array:
    """A float32 vector with no mean and of unit length."""
    picture = picture.astype(np.float32)
    if filters == "gabor":
        pairs = ([cv2.filter2D(picture, -1, kernel - kernel.mean()) for kernel in pair] for pair in _GABORS)
        picture = _pooled([np.hypot(*pair) for pair in pairs])
    elif filters == "oriented":
        # Steered first derivatives, with the two signs of each kept apart.
        across, down = cv2.Sobel(picture, -1, 1, 0), cv2.Sobel(picture, -1, 0, 1)
        slopes = [across * float(np.cos(angle)) + down * float(np.sin(angle)) for angle in _ANGLES]
        picture = _pooled([np.maximum(sign * slope, 0) for slope in slopes for sign in (1, -1)])
    elif filters == "hog":
        picture = np.sqrt(np.abs(normalised_blocks(cell_histograms(picture, 4, 8, signed=True), floor=50)))
    return standardised(picture.ravel())


def aligned(picture: Array, target: Array) -> Array:
    """The picture under the affine map that best lays it on the target: left for later in section 6."""
    identity = np.eye(2, 3, dtype=np.float32)
    try:
        _, warp = cv2.findTransformECC(
            target.astype(np.float32),
            picture.astype(np.float32),
            identity.copy(),
            cv2.MOTION_AFFINE,
            _ALIGNING,
        )
    except cv2.error:  # It did not converge.
        return picture
    if np.abs(warp - identity)[:, :2].max() > 0.25:
        return picture  # So large a stretch would turn the head, not align it.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, warp, (SIDE_PX, SIDE_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _pooled(responses: list[Array]) -> Array:
    smooth = cv2.GaussianBlur(cv2.merge(responses), (0, 0), 1.3)
    return np.sqrt(smooth[1::3, 1::3])
