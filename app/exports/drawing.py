"""Draws boxes and names straight into YUV pictures. Going by way of RGB would cost more than encoding."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from av import VideoCodecContext, VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ...drivers.picture import Size, Turn
from ...protocol.errors import InputError
from ...protocol.wire import Array
from ..result import Result, Sighting
from ..showing import HUES_DEG, colours, title_of

_FONT_SIGNATURES = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf")
_FONT_WEIGHT = 600
_LONGEST_TITLE = 60
_UNNAMED_BGR = (130, 120, 115)
# By the numbers of ITU-T H.273, which a frame's `colorspace` uses.
_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 6: Colorspace.ITU601}
_UNSTATED = 2


class Painter:
    """Gives each picture upright, at its displayed size, as 4:2:0, with its faces marked."""

    def __init__(self, result: Result, source: VideoCodecContext, size_px: Size, font: Path | None) -> None:
        # OpenCV takes any file for a font, and then draws with its own.
        if font and not (font.is_file() and font.read_bytes().startswith(_FONT_SIGNATURES)):
            raise InputError(font, "is not a TrueType font")
        self._result, self._colours, self._font = result, colours(result), cv2.FontFace(str(font or "sans"))
        self.size_px = _even(size_px[0]), _even(size_px[1])
        self.matrix = _matrix_of(source) or Colorspace.ITU709
        self._text_px = max(min(size_px) // 32, 11)
        self._reformatter = VideoReformatter()
        self._turn: Turn | None = None  # That of the first picture, as `size_px` is.
        self._label = lru_cache(256)(self._make_label)

    def paint(self, frame: VideoFrame, time_s: float) -> VideoFrame:
        turn = self._turn = self._turn or Turn.of(frame)
        width, height = self.size_px[::-1] if turn.transpose else self.size_px
        pixels = self._as_yuv(frame, width, height, self._reformatter)
        if turn != Turn():
            turned = [turn.apply(plane).ravel() for plane in _planes(pixels)]
            pixels = np.concatenate(turned).reshape(-1, self.size_px[0])
        for face in self._result.on_screen(time_s):
            self._mark(_planes(pixels), face)
        return VideoFrame.from_numpy_buffer(pixels, "yuv420p")

    def _mark(self, planes: Sequence[Array], face: Sighting) -> None:
        """It works in pixels of the colour planes, each of which is two by two of the picture's."""
        height, width = planes[1].shape
        x, y, w, h = np.rint(np.multiply(face.box, (width, height) * 2)).astype(int).tolist()
        label = self._label(title_of(face)[:_LONGEST_TITLE], self._colours.get(face.name))
        label_height, label_width = label[1].shape
        left, top = max(min(x, width - label_width), 0), max(y - label_height, 0)
        line = max(self._text_px // 11, 1)
        edges = [(x, y, w, line), (x, y + h - line, w, line), (x, y, line, h), (x + w - line, y, line, h)]
        for plane, patch, scale in zip(planes, label, (2, 1, 1), strict=True):
            for edge in edges:
                cv2.rectangle(plane, [scale * each for each in edge], int(patch[0, 0]), cv2.FILLED)
            place = plane[scale * top :, scale * left :][: patch.shape[0], : patch.shape[1]]
            place[:] = patch[: place.shape[0], : place.shape[1]]

    def _make_label(self, title: str, colour: int | None) -> list[Array]:
        bgr = _UNNAMED_BGR
        if colour is not None:
            bgr = [255 * part for part in colorsys.hls_to_rgb(HUES_DEG[colour] / 360, 0.42, 0.68)[::-1]]
        size, margin = self._text_px, self._text_px // 3
        text_width = cv2.getTextSize((0, 0), title, (0, 0), self._font, size, _FONT_WEIGHT)[2]
        width, height = _even(text_width + 2 * margin), _even(size * 3 // 2)
        pixels = np.full((height, width, 3), bgr, np.uint8)
        cv2.putText(pixels, title, (margin, size * 9 // 8), (255, 255, 255), self._font, size, _FONT_WEIGHT)
        label = VideoFrame.from_ndarray(pixels, "bgr24")
        return _planes(self._as_yuv(label, width, height, VideoReformatter()))

    def _as_yuv(self, frame: VideoFrame, width: int, height: int, reformatter: VideoReformatter) -> Array:
        """A copy, as the decoder goes on predicting from its own. Most video needs nothing else."""
        matrix = _matrix_of(frame)
        kind = frame.width, frame.height, frame.format.name, matrix
        if kind != (width, height, "yuv420p", self.matrix) or frame.color_range == ColorRange.JPEG:
            frame = reformatter.reformat(
                frame,
                width,
                height,
                "yuv420p",
                src_colorspace=matrix,
                dst_colorspace=self.matrix,
                dst_color_range=ColorRange.MPEG,
            )
        return frame.to_ndarray()


def _matrix_of(picture: VideoFrame | VideoCodecContext) -> Colorspace | None:
    """How its YUV stands for colours, if in one of the two usual ways."""
    if picture.colorspace == _UNSTATED:  # Players then go by the size.
        return Colorspace.ITU709 if picture.width >= 1280 or picture.height > 576 else Colorspace.ITU601
    return _MATRICES.get(picture.colorspace)


def _planes(pixels: Array) -> list[Array]:
    """Views of Y, U and V in PyAV's array of a 4:2:0 picture."""
    height, width = len(pixels) * 2 // 3, pixels.shape[1]
    return [pixels[:height], *pixels[height:].reshape(2, height // 2, width // 2)]


def _even(length_px: int) -> int:
    return length_px + length_px % 2
