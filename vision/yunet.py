"""The YuNet face detector (Wu, Peng and Yu 2023), frontal to full profile."""

import cv2
import numpy as np

from ..protocol.records import Array
from .detection import Detections, rough_yaw_deg, search_scale
from .inference import open_session
from .resampling import resized

# Low, since a weak hit often continues a track. The linker drops tracks that never score well.
MIN_SCORE = 0.5

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{head}_{stride}" for stride in _STRIDES for head in ("cls", "obj", "bbox", "kps")]
_SUPPRESS_OVERLAP = 0.3
# The network misses a face that fills the picture, so it also looks at a small copy.
_COARSE_FACTOR = 4
_LARGEST_FACE_PX = 200
_AMPLE_FACE_PX = 32  # More pixels than this hardly improve a box or its points.
_REDUCTIONS = (0.5, 0.7)


class YuNet:
    def __init__(self, path: str) -> None:
        self._session = open_session(path)

    def reduction_for(self, picture: Array, smallest: float) -> float:
        ample = _AMPLE_FACE_PX / max(smallest * len(picture) * search_scale(picture), 1)
        return next((step for step in _REDUCTIONS if step >= ample), 1)

    def detect(self, picture: Array, reduction: float = 1) -> Detections:
        height, width = picture.shape[:2]
        scale = search_scale(picture) * reduction
        fine = resized(picture, round(width * scale), round(height * scale))
        size = np.array(fine.shape[1::-1], np.float32)
        found = self._candidates(fine)
        if size.min() > _LARGEST_FACE_PX:
            coarse = resized(fine, *(int(side) // _COARSE_FACTOR for side in size))
            far = self._candidates(coarse)
            far[:, :14] *= np.tile(size / coarse.shape[1::-1], 7)
            found = np.concatenate([found, far[far[:, 3] > size.min() / 2]])
        kept = cv2.dnn.NMSBoxes(found[:, :4].tolist(), found[:, 14].tolist(), 0, _SUPPRESS_OVERLAP)
        found = found[np.asarray(kept, int)]
        points = found[:, 4:14].reshape(-1, 5, 2)
        return Detections(found[:, :4] / np.tile(size, 2), points / size, found[:, 14], rough_yaw_deg(points))

    def _candidates(self, picture: Array) -> Array:
        """Rows of a box, five points and a score, in pixels."""
        height, width = picture.shape[:2]
        padded = np.zeros((1, 3, -(-height // 32) * 32, -(-width // 32) * 32), np.float32)
        for plane, channel in zip(padded[0], cv2.split(picture), strict=True):
            plane[:height, :width] = channel
        outputs = [np.asarray(output)[0] for output in self._session.run(_OUTPUTS, {"input": padded})]
        rows = [np.empty((0, 15), np.float32)]
        for level, stride in enumerate(_STRIDES):
            classes, objects, boxes, points = outputs[4 * level : 4 * level + 4]
            squared_scores = (classes * objects)[:, 0]
            hits = np.flatnonzero(squared_scores >= MIN_SCORE**2)
            if len(hits) == 0:
                continue
            cells = np.column_stack(np.divmod(hits, padded.shape[3] // stride)[::-1])
            sizes = np.exp(boxes[hits, 2:]) * stride
            corners = (cells + boxes[hits, :2]) * stride - sizes / 2
            features = (points[hits] + np.tile(cells, 5)) * stride
            rows.append(np.column_stack([corners, sizes, features, np.sqrt(squared_scores[hits])]))
        return np.concatenate(rows, dtype=np.float32)
