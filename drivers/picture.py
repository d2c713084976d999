"""Reduces decoded frames to small upright pictures with square pixels."""

from fractions import Fraction
from functools import partial
from math import sqrt

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from ..protocol.wire import Array

GREY_AREA_PX = 640 * 360
COLOUR_AREA_PX = 1280 * 720

_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


def displayed_size(frame: VideoFrame, pixel_aspect: Fraction | None) -> tuple[int, int]:
    width, height = round(frame.width * (pixel_aspect or 1)), frame.height
    return (height, width) if frame.rotation % 180 == 90 else (width, height)


def _fit(size: tuple[int, int], area_px: int) -> tuple[int, int]:
    scale = min(1.0, sqrt(area_px / (size[0] * size[1])))
    return round(size[0] * scale), round(size[1] * scale)


class Reducer:
    def __init__(self, size_px: tuple[int, int]) -> None:
        self._size_px = size_px
        self._turn: int | None = None
        self._started = False
        self._to_colour = VideoReformatter()

    def reduce(self, frame: VideoFrame) -> tuple[Array, "partial[Array]"]:
        """The grey picture, and a call that makes the colour one."""
        if not self._started:
            self._started = True
            self._turn = _TURNS.get(frame.rotation % 360)
            size = self._size_px[::-1] if frame.rotation % 180 == 90 else self._size_px
            self._grey_size, self._colour_size = _fit(size, GREY_AREA_PX), _fit(size, COLOUR_AREA_PX)
        plane = (frame if frame.format.name == "yuv420p" else frame.reformat(format="gray")).planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        grey = cv2.resize(luma, self._grey_size, interpolation=cv2.INTER_AREA)
        return self._upright(grey), partial(self._colour, frame)

    def _colour(self, frame: VideoFrame) -> Array:
        picture = self._to_colour.reformat(frame, *self._colour_size, "bgr24", threads=1).to_ndarray()
        return self._upright(np.ascontiguousarray(picture))

    def _upright(self, picture: Array) -> Array:
        return picture if self._turn is None else cv2.rotate(picture, self._turn)
