"""What any face detector gives."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from ..protocol.records import Array
from .resampling import resized

FAIR_SCORE = 0.72  # Below this, a detection may continue a track, but says little of its own.

_SEARCH_AREA_PX = 640 * 360

# How far the nose tip stands out from the eyes and mouth, in eye distances. Fitted on Pointing'04.
_NOSE_DEPTH = 0.5


@dataclass(frozen=True)
class Detections:
    """Faces in one picture, in fractions of its width and height."""

    boxes: Array  # (n, 4) x, y, w, h
    points: Array  # (n, 5, 2) eyes, nose tip and mouth corners, each pair from the picture's left
    scores: Array  # (n,) 0 to 1
    yaw_deg: Array  # (n,)
    feature_confidences: Array | None = None  # (n,) 0 to 1, if the feature locator placed the points

    def only(self, kept: Array) -> "Detections":
        return replace(self, **{name: each[kept] for name, each in vars(self).items() if each is not None})


class Detector(Protocol):
    def detect(self, picture: Array, reduction: float = 1) -> Detections:
        """Finds the faces in an (h, w, 3) BGR picture of any size. A `reduction` saves work."""
        ...

    def reduction_for(self, picture: Array, smallest: float) -> float:
        """The scale that still serves for faces as low as `smallest`, a fraction of the height."""
        ...


def detect_turned(detector: Detector, picture: Array, reduction: float, quarter_turns: int) -> Detections:
    """Looks at the picture turned anticlockwise, which stands up a face that lies on its side."""
    if not quarter_turns:
        return detector.detect(picture, reduction)
    turn = cv2.ROTATE_90_COUNTERCLOCKWISE if quarter_turns == 1 else cv2.ROTATE_90_CLOCKWISE
    scale = search_scale(picture) * reduction
    small = resized(picture, round(picture.shape[1] * scale), round(len(picture) * scale))
    found = detector.detect(cv2.rotate(small, turn))

    def back(points: Array) -> Array:
        return np.abs(np.array((1, 0) if quarter_turns == 1 else (0, 1), np.float32) - points[..., ::-1])

    sizes = found.boxes[:, :1:-1]
    corners = back(found.boxes[:, :2] + found.boxes[:, 2:] / 2) - sizes / 2
    return replace(found, boxes=np.hstack([corners, sizes]), points=back(found.points))


def search_scale(picture: Array) -> float:
    """What brings a picture down to the area that a close look searches."""
    return min(1.0, math.sqrt(_SEARCH_AREA_PX / (picture.shape[0] * picture.shape[1])))


def rough_yaw_deg(points_px: Array) -> Array:
    """Yaw of (n, 5, 2) points: a turn moves the nose off the face's axis and closes up the eyes."""
    eyes, mouth = points_px[:, :2].mean(axis=1), points_px[:, 3:].mean(axis=1)
    down = mouth - eyes
    across = down[:, ::-1] * (1, -1) / np.maximum(np.linalg.norm(down, axis=1, keepdims=True), 1e-6)
    nose = ((points_px[:, 2] - eyes) * across).sum(axis=1)
    eye_distance = ((points_px[:, 1] - points_px[:, 0]) * across).sum(axis=1)
    return np.degrees(np.arctan2(nose / _NOSE_DEPTH, np.maximum(eye_distance, 0))).astype(np.float32)
