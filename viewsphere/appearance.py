"""The default descriptor of a face: the detector's inner feature maps, beside a signed HOG.

The network has seen faces in every light and before every background, which a few prototype people in one
room cannot teach. The HOG adds the fine outline that the network's pooling loses.
"""

import base64
import math

import numpy as np

from ..protocol.errors import InputError
from ..protocol.records import Array
from ..vision.canvas import box_placement, cut_canvas, to_picture
from ..vision.hog import cell_histograms
from ..vision.inference import open_session
from .faces import SKIN_TINT, FoundFace, stretched

SIDE_PX = 64

_MAP_GRIDS = ((16, 5), (8, 5), (4, 4))  # Each map's side, and the side that it is pooled to.
_HOG_CELL_PX, _HOG_GRID, _ORIENTATIONS = 4, 8, 12
LENGTH = 64 * sum(side**2 for _, side in _MAP_GRIDS) + _ORIENTATIONS * _HOG_GRID**2


def face_canvas(picture: Array, box_px: Array, mirrored: bool = False, roll_deg: float = 0.0) -> Array:
    """A grey square that the face's box fills from top to bottom. `roll_deg` turns it clockwise."""
    placement = box_placement(box_px, mirrored)
    if roll_deg:
        cos, sin = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
        placement[:, :2] = placement[:, :2] @ ((cos, sin), (-sin, cos))
    return cut_canvas(picture, to_picture(placement, SIDE_PX, SIDE_PX), SIDE_PX)


class Appearance:
    """Built from the prepared YuNet file that `find_models` gives."""

    def __init__(self, detector_path: str) -> None:
        self._session = open_session(_trunk(detector_path))
        self._tint = np.array(SKIN_TINT, np.float32)[None, :, None, None]
        self._pools = [_pooling(*grid) for grid in _MAP_GRIDS]
        self._hog_pool = _pooling(SIDE_PX // _HOG_CELL_PX, _HOG_GRID)

    def of_face(self, face: FoundFace) -> Array:
        """(1, LENGTH)"""
        return self.describe(face_canvas(face.picture, face.box_px))[None]

    def both_ways(self, face: FoundFace) -> Array:
        """(2, LENGTH): the face and its mirror image, which together give a slightly better pose."""
        return np.array([self.describe(face_canvas(face.picture, face.box_px, way)) for way in (False, True)])

    def describe(self, canvas: Array) -> Array:
        """(LENGTH,) float32, in four parts of unit length."""
        maps = map(np.asarray, self._session.run(None, {"input": stretched(canvas) * self._tint}))
        parts = [pool @ values.reshape(64, -1).T for pool, values in zip(self._pools, maps, strict=True)]
        cells = cell_histograms(canvas, _HOG_CELL_PX, _ORIENTATIONS, signed=True)
        cells = np.maximum(self._hog_pool @ cells.reshape(-1, _ORIENTATIONS), 0)
        strength = cells.sum(axis=1, keepdims=True)
        parts.append(cells / (strength + 0.3 * strength.mean() + 1e-6))
        return np.concatenate([standardised(np.sqrt(part).ravel()) for part in parts])


def standardised(values: Array) -> Array:
    """With no mean and of unit length: brightness and contrast are gone (BMVC 1998, section 3)."""
    values = values - values.sum() / values.size
    return values / np.float32(math.sqrt(np.vdot(values, values)) + 1e-9)


def _pooling(side: int, pooled_side: int) -> Array:
    """The matrix that averages a flattened square map, with Gaussian weights, down to a smaller one."""
    apart = (np.arange(side) + 0.5) * pooled_side / side - (np.arange(pooled_side)[:, None] + 0.5)
    weights = np.exp(-2 * apart**2)
    weights /= weights.sum(axis=1, keepdims=True)
    weights[weights < 1e-4] = 0  # Denormal numbers are slow.
    return np.kron(weights, weights).astype(np.float32)


def _trunk(detector_path: str) -> bytes:
    """The network up to its last pooling, which the prepared file carries."""
    if not detector_path.endswith(".onnx"):
        raise InputError(detector_path, "head pose needs the YuNet detector")
    return base64.b64decode(open_session(detector_path).get_modelmeta().custom_metadata_map["trunk"])
