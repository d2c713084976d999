"""Finds, for a fraction of a millisecond, the strips of a picture that may hold steady text.

Letters are made of strokes: a sharp step up in brightness close to a sharp step down. Text is many strokes
side by side, over several rows, that have not moved since a moment ago. That leaves out tickers and people,
and assumes nothing of colours or places. Blinds and fences have strokes too, but no edges across them.
"""

from typing import TypeAlias

import cv2
import numpy as np

from ..protocol.messages import TextBand
from ..protocol.records import Array

# All sizes are in the grey picture, which is about 640 by 360.
_STEP = 44  # Of brightness, over two pixels.
_STROKE_PX = 7
_WINDOW_PX, _LEAST_SHARE = 28, 0.2  # Of a row's pixels that are on the edges of strokes.
_LEAST_WIDTH_PX, _LEAST_HEIGHT_PX, _MOST_HEIGHT_PX = 36, 5, 120
_GAP_PX = 24  # Between words.
_LEAST_ACROSS = 0.2  # Edges across the strokes, for each edge along them.
_LEAST_STEADY = 0.45
_CELL_PX = 4
_CHANGED_SHARE, _CHANGED_IN_ALL = 0.55, 0.6
_MARGIN_PX = 48  # Of a band, for rows too faint or too short to be strips themselves.
_FRAME_WIDTH_PX = 480

Rectangle: TypeAlias = tuple[int, int, int, int]  # Left, top, right and bottom.


def cut_band(time_s: float, grey: Array, earlier: Array, colour: Array, below: float) -> TextBand | None:
    """The text that was the same in an `earlier` grey picture, `below` this fraction of the height."""
    height, width = grey.shape
    first = max(round(below * height), 0)
    if height - first < _LEAST_HEIGHT_PX or width < _LEAST_WIDTH_PX:
        return None
    edges = _steady_edges(grey[first:], earlier[first:])
    strips = [
        strip
        for strip in find_strips(edges)
        if _is_lettered(within(grey[first:], strip), within(edges, strip))
    ]
    if not strips:
        return None
    top = max(min(strip[1] for strip in strips) - _MARGIN_PX, 0)
    bottom = min(max(strip[3] for strip in strips) + _MARGIN_PX, len(edges))
    rows = (first + top) / height, (first + bottom) / height
    small = min(_FRAME_WIDTH_PX / colour.shape[1], 1)
    return TextBand(
        time_s=time_s,
        strips=[(x0, y0 - top, x1, y1 - top) for x0, y0, x1, y1 in strips],
        edges=edges[top:bottom],
        picture=colour[round(rows[0] * len(colour)) : round(rows[1] * len(colour))],
        rows=rows,
        frame=cv2.resize(colour, None, fx=small, fy=small),
    )


def find_strips(edges: Array) -> list[Rectangle]:
    """Where strokes stand close together over several rows."""
    strokes = (edges != 0).view(np.uint8) * np.uint8(255)
    cells = cv2.resize(strokes, (edges.shape[1] // _CELL_PX, len(edges)), interpolation=cv2.INTER_AREA)
    dense = (cv2.blur(cells, (_WINDOW_PX // _CELL_PX, 3)) > 255 * _LEAST_SHARE).view(np.uint8)
    dense = cv2.morphologyEx(dense, cv2.MORPH_OPEN, np.ones((_LEAST_HEIGHT_PX, 3), np.uint8))
    if not dense.any():
        return []
    dense = cv2.morphologyEx(dense, cv2.MORPH_CLOSE, np.ones((1, _GAP_PX // _CELL_PX + 1), np.uint8))
    return [
        (x * _CELL_PX, y, (x + w) * _CELL_PX, y + h)
        for x, y, w, h in map(
            cv2.boundingRect, cv2.findContours(dense, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        )
        if w * _CELL_PX >= max(_LEAST_WIDTH_PX, 1.5 * h) and h <= _MOST_HEIGHT_PX
    ]


def keeps_still(grey: Array, edges: Array) -> bool:
    """Whether enough of a place's strokes are in its steady `edges`. A few of a ticker's are."""
    return bool(np.count_nonzero(edges) >= _LEAST_STEADY * np.count_nonzero(_steady_edges(grey, grey)))


def say_the_same(one: Array, other: Array) -> bool:
    """Whether no few letters differ in the edges of one place. Compression and what is behind change less."""
    if one.shape != other.shape:
        return False
    differing, inked = one != other, (one | other) != 0
    if np.count_nonzero(differing) >= _CHANGED_IN_ALL * np.count_nonzero(inked):
        return False
    differing, inked = (np.convolve(each.sum(axis=0), np.ones(_WINDOW_PX)) for each in (differing, inked))
    return bool(differing.max() < _CHANGED_SHARE * inked.max())


def within(picture: Array, place: Rectangle) -> Array:
    left, top, right, bottom = place
    return picture[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]


def _steady_edges(grey: Array, earlier: Array) -> Array:
    now, before = (cv2.Sobel(each, cv2.CV_16S, 1, 0, ksize=1) for each in (grey, earlier))
    up = cv2.inRange(cv2.min(now, before), np.array(_STEP), np.array(255))
    down = cv2.inRange(cv2.max(now, before), np.array(-255), np.array(-_STEP))
    near = np.ones((1, 2 * _STROKE_PX + 1), np.uint8)
    begins, ends = cv2.bitwise_and(up, cv2.dilate(down, near)), cv2.bitwise_and(down, cv2.dilate(up, near))
    return ends.view(np.int8) - begins.view(np.int8)  # A mask's 255 is -1.


def _is_lettered(grey: Array, edges: Array) -> bool:
    across = np.abs(cv2.Sobel(grey, cv2.CV_16S, 0, 1, ksize=1)) >= _STEP
    return bool(np.count_nonzero(across) >= _LEAST_ACROSS * np.count_nonzero(edges)) and keeps_still(
        grey, edges
    )
