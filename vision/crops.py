"""The small pictures that leave a detector shard: mouths in every frame, and a few heads."""

import cv2
import numpy as np

from ..protocol.messages import Crop
from ..protocol.records import Array
from .following import BOX, POINTS, Path
from .point_tracks import Pyramids, level_for
from .resampling import resized

# A head crop has its face box this high, centred on this place.
FACE_HEIGHT_PX = 80
FACE_CENTRE_PX = (88, 84)
HEAD_SIZE_PX = (176, 232)

# A mouth crop reaches from the eyes, which move only with the head, to the chin.
MOUTH_SIZE_PX = (32, 40)
MOUTH_CENTRE_PX = (16, 26)
_MOUTH_FACE_HEIGHT_PX = 48


def cut_head(picture: Array, box: Array, points: Array, time_s: float, quality: float) -> Crop:
    """Cuts round a face whose box and points are fractions of the picture."""
    size = np.array(picture.shape[1::-1])
    scale = FACE_HEIGHT_PX / (box[3] * size[1])
    corner = (box[:2] + box[2:] / 2) * size - np.array(FACE_CENTRE_PX) / scale
    low = np.clip(np.round(corner), 0, size - 1).astype(int)
    high = np.clip(np.round(corner + np.array(HEAD_SIZE_PX) / scale), low + 1, size).astype(int)
    left, top = np.clip(np.round((low - corner) * scale), 0, np.array(HEAD_SIZE_PX) - 1).astype(int).tolist()
    right, bottom = (
        np.clip(np.round((high - corner) * scale), (left + 1, top + 1), HEAD_SIZE_PX).astype(int).tolist()
    )
    inside = resized(picture[low[1] : high[1], low[0] : high[0]], right - left, bottom - top)
    borders = top, HEAD_SIZE_PX[1] - bottom, left, HEAD_SIZE_PX[0] - right
    return Crop(
        time_s=time_s,
        picture=cv2.copyMakeBorder(inside, *borders, cv2.BORDER_REPLICATE),
        seen=(left, top, right, bottom),
        points=((points * size - corner) * scale).astype(np.float32),
        quality=quality,
    )


def cut_mouths(pyramids: Pyramids, path: Path) -> Array:
    """(n, h, w) crops that move with the face."""
    heights_px = path.states[:, BOX][:, 3]
    level = level_for(float(heights_px.mean()))
    centres = path.states[:, POINTS].reshape(-1, 5, 2)[:, 3:].mean(axis=1) / 2**level - 0.5
    steps = heights_px / 2**level / _MOUTH_FACE_HEIGHT_PX
    transforms = np.zeros((len(steps), 2, 3))
    transforms[:, 0, 0] = transforms[:, 1, 1] = steps
    transforms[:, :, 2] = centres - steps[:, None] * MOUTH_CENTRE_PX
    mouths = np.empty((len(steps), *MOUTH_SIZE_PX[::-1]), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for frame, (transform, mouth) in enumerate(zip(transforms, mouths, strict=True), path.first):
        cv2.warpAffine(
            pyramids.at(frame, level), transform, MOUTH_SIZE_PX, mouth, flags, cv2.BORDER_REPLICATE
        )
    return mouths


def face_quality(score: float, height_px: float, yaw_deg: float) -> float:
    """How well a face will describe its person, from 0 to 1. Detector scores fall with blur and cover."""
    return float(score**2 * min(1.0, height_px / FACE_HEIGHT_PX) ** 0.5 * (1 - abs(yaw_deg) / 240))
