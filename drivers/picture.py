"""Reduces decoded frames to small upright pictures with square pixels."""

from math import sqrt
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter

from ..protocol.records import Array

GREY_AREA_PX = 640 * 360
_MOST_GREY_AREA_PX = 960 * 544
COLOUR_AREA_PX = 1280 * 720
_ROW_STEP_PX = 32  # FFmpeg pads rows of other widths, and taking the padding out costs a copy.

Size: TypeAlias = tuple[int, int]


class Orientation(NamedTuple):
    """What makes a stored picture upright, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        # `frame.rotation` would read a mirrored picture as one that is upside down.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, picture: Array) -> Array:
        if self.transpose:
            picture = cv2.transpose(picture)
        if self.flip_x or self.flip_y:
            picture = cv2.flip(picture, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return np.ascontiguousarray(picture)


def displayed_size(frame: VideoFrame, pixel_aspect: float) -> Size:
    width, height = max(1, round(frame.width * pixel_aspect)), frame.height
    return (height, width) if Orientation.of(frame).transpose else (width, height)


def _fit(width: float, height: float, area_px: int) -> Size:
    scale = min(1.0, sqrt(area_px / (width * height)))
    if scale < 1 and width * scale > 4 * _ROW_STEP_PX:
        scale = min(1.0, round(width * scale / _ROW_STEP_PX) * _ROW_STEP_PX / width)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _fit_grey(frame: VideoFrame, pixel_aspect: float) -> Size:
    """Halving is eight times as fast as any other ratio, and worth a somewhat larger or smaller picture."""
    if pixel_aspect != 1 or frame.interlaced_frame:
        return _fit(frame.width * pixel_aspect, frame.height, GREY_AREA_PX)
    width, height = frame.width, frame.height
    while width * height > _MOST_GREY_AREA_PX and min(width, height) > 1:
        width, height = width // 2, height // 2
    return width, height


class Reducer:
    """Reduces frames of one size, format and pixel aspect: those that it `fits`."""

    def __init__(self, frame: VideoFrame, pixel_aspect: float) -> None:
        self.pixel_aspect = pixel_aspect
        self._kind = frame.width, frame.height, frame.format.name, pixel_aspect
        self._turn = Orientation.of(frame)
        self._grey_size = width, height = _fit_grey(frame, pixel_aspect)
        self._colour_size = min(
            _fit(frame.width * pixel_aspect, frame.height, COLOUR_AREA_PX), (2 * width, 2 * height)
        )
        self.sizes = self._grey_size, self._colour_size  # Before turning.
        luma, *others = frame.format.components
        planar = luma.is_luma and not frame.format.has_palette and all(other.plane for other in others)
        # Other formats, such as RGB, are rare enough to be converted.
        self._luma_bits = luma.bits if planar and luma.bits >= 8 and not frame.format.is_big_endian else None
        if frame.format.name.startswith(("p0", "p2", "p4")):  # These keep their bits at the top.
            self._luma_bits = 16
        # Broadcasts flag only the frames that move, and to follow the flag would make the picture bob.
        self._interlaced = False
        # Each keeps its tables for as long as it is asked for the same thing.
        self._to_luma, self._to_grey, self._to_size, self._to_bgr = (VideoReformatter() for _ in range(4))

    def fits(self, frame: VideoFrame, pixel_aspect: float) -> bool:
        return self._kind == (frame.width, frame.height, frame.format.name, pixel_aspect)

    def grey(self, frame: VideoFrame) -> Array:
        self._interlaced = self._interlaced or (frame.interlaced_frame and frame.height > 1)
        luma: Any = self._luma(frame)
        if self._interlaced:
            luma = luma[::2]  # One field is one moment, and has no combs.
        width, height = self._grey_size
        while luma.shape[0] >= 2 * height and luma.shape[1] >= 2 * width:
            rows, columns = luma.shape[0] // 2, luma.shape[1] // 2
            luma = cv2.resize(luma[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        if luma.shape != (height, width):
            # At any other ratio, FFmpeg averages areas three to five times as fast as OpenCV.
            whole = VideoFrame.from_numpy_buffer(luma, "gray" if luma.itemsize == 1 else "gray16le")
            # So slight a reduction cannot alias.
            slight = whole.width < 1.3 * width and whole.height < 1.3 * height
            how = Interpolation.FAST_BILINEAR if slight else Interpolation.AREA
            luma = self._to_grey.reformat(whole, width, height, interpolation=how, threads=1).to_ndarray()
        elif luma.base is not None:
            luma = luma.copy()  # Lets go of the decoder's buffer.
        if self._luma_bits and self._luma_bits > 8:
            luma = cv2.convertScaleAbs(luma, alpha=2.0 ** (8 - self._luma_bits))
        return self._turn.apply(luma)

    def colour(self, frame: VideoFrame) -> Array:
        """BGR. Call it after `grey` has seen the frame."""
        width, height = self._colour_size
        if self._interlaced:
            height = frame.height
        if (width, height) != (frame.width, frame.height):
            # Scaling and converting apart lets FFmpeg take its fast path for each.
            scaled = "yuv420p" if self._luma_bits else None
            frame = self._to_size.reformat(
                frame, width, height, scaled, interpolation=Interpolation.AREA, threads=1
            )
        picture = self._to_bgr.reformat(frame, format="bgr24", threads=1).to_ndarray()
        if self._interlaced:
            picture = cv2.resize(picture[::2], self._colour_size)
        return self._turn.apply(picture)

    def _luma(self, frame: VideoFrame) -> Array:
        if self._luma_bits is None:
            frame = self._to_luma.reformat(frame, format="gray", threads=1)
        plane: Any = frame.planes[0]
        size = 2 if (self._luma_bits or 8) > 8 else 1
        if plane.line_size < 0:  # Stored from the bottom up, as in raw AVI.
            return np.ascontiguousarray(frame.to_ndarray(format="gray"))
        rows = np.frombuffer(plane, f"<u{size}").reshape(plane.height, -1)
        return rows[:, : plane.width]
