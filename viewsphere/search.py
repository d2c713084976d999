"""Looks for heads that are not yet followed. Colour and motion narrow the search (BMVC 1998, section 4)."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..protocol.records import Array
from .faces import FaceFinder, FoundFace, centre_of

_THUMB_PX = 80
_SKIN_YCRCB = np.array([(20, 133, 70), (255, 180, 130)], np.uint8)
_LEAST_CHANGE, _FEWEST_PIXELS = 12, 8
_CUE_EVERY_S, _CUE_PX = 0.09, 160
# Whole sweeps find what the cues miss: still heads, and grey pictures. Every few also find small faces.
_SWEEP_EVERY_S, _SWEEP_PX = 0.6, 288
_FINE_EVERY, _FINE_PX = 4, 576
_IDLE_SWEEP_EVERY_S = 0.15


class HeadSearch:
    def __init__(self, finder: FaceFinder) -> None:
        self._finder = finder
        self._thumb: Array | None = None
        self._cued_s = self._swept_s = -math.inf
        self._sweeps = 0

    def candidates(
        self, picture: Array, time_s: float, followed_px: Sequence[Array], urgent: bool
    ) -> list[FoundFace]:
        """Faces seen in this frame, followed ones among them. `urgent` says that a head has just gone."""
        if urgent or time_s - self._swept_s >= (_SWEEP_EVERY_S if followed_px else _IDLE_SWEEP_EVERY_S):
            fine = self._sweeps % _FINE_EVERY == 0
            self._swept_s, self._sweeps = time_s, self._sweeps + 1
            return self._finder.anywhere(picture, _FINE_PX if fine else _SWEEP_PX)
        if time_s - self._cued_s >= _CUE_EVERY_S:
            self._cued_s = time_s
            if (region_px := self._moving_skin(picture, followed_px)) is not None:
                return self._finder.within(picture, region_px, _CUE_PX)
        return []

    def _moving_skin(self, picture: Array, followed_px: Sequence[Array]) -> Array | None:
        """The region round the largest patch of it, outside the followed heads and their necks."""
        scale = _THUMB_PX / max(picture.shape[:2])
        size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
        thumb = cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_BGR2YCrCb)
        before, self._thumb = self._thumb, thumb
        if before is None or before.shape != thumb.shape:
            return None
        cue = cv2.inRange(thumb, *_SKIN_YCRCB) * (cv2.absdiff(thumb, before)[..., 0] > _LEAST_CHANGE)
        for box in followed_px:
            corners = (centre_of(box) + box[3] * np.array([(-0.9, -0.9), (0.9, 1.3)])) * scale
            (left, top), (right, bottom) = np.maximum(corners, 0).astype(int)
            cue[top:bottom, left:right] = 0
        if cv2.countNonZero(cue) < _FEWEST_PIXELS:
            return None
        patches = cv2.connectedComponentsWithStats(cv2.dilate(cue, np.ones((5, 5), np.uint8)))[2][1:]
        box = patches[patches[:, cv2.CC_STAT_AREA].argmax(), :4] / scale
        side = 1.8 * box[2:].max()
        return np.array([*(centre_of(box) - side / 2), side, side])
