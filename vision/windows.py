"""Sliding windows over a pyramid of HOG features, scored by linear filters (Dalal and Triggs 2005)."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ..protocol.records import Array
from .face_views import BOX_WIDTH
from .resampling import halved, resized

CELL_PX = 4
WINDOW_CELLS = 9
WINDOW_FACE_PX = 34  # The height of the face box in a window.
CHANNELS = 18

_DIRECTIONS = 12
_LEVELS_PER_OCTAVE = 4
_MARGIN_CELLS = 2  # Lets a window overhang the picture, as a close-up does.
_GAMMA = np.round(255 * (np.arange(256) / 255) ** 0.6).astype(np.uint8)
# Angles are whole numbers, 240 to a turn. Each direction shares a gradient with its neighbours.
_TURNS = np.abs((np.arange(256) / 20 - np.arange(_DIRECTIONS)[:, None] + 6) % _DIRECTIONS - 6)
_SHARES = np.round(255 * (1 - _TURNS).clip(0)).astype(np.uint8)
_MIRRORED_CHANNELS = [*(6 - np.arange(12)) % 12, *12 + -np.arange(6) % 6]


@dataclass(frozen=True)
class Level:
    features: Array  # (channels, rows, columns), with the margin
    cell_px: Array  # A cell's width and height in the picture.

    def boxes(self, rows: Array, columns: Array) -> Array:
        """The face boxes of windows, in the picture's pixels."""
        centres = (np.column_stack([columns, rows]) + WINDOW_CELLS / 2 - _MARGIN_CELLS) * self.cell_px
        size = self.cell_px * (BOX_WIDTH, 1) * WINDOW_FACE_PX / CELL_PX
        return np.column_stack([centres - size / 2, np.broadcast_to(size, centres.shape)])

    def scores(self, filters: Array) -> Array:
        """(filters, rows, columns) for (filters, channels, cells, cells) weights and every whole window."""
        _, height, width = self.features.shape
        rows, columns = height - WINDOW_CELLS + 1, width - WINDOW_CELLS + 1
        # One matrix product scores every row of every filter. The rows are then shifted and added.
        shifted = np.stack(
            [self.features[:, :, step : step + columns] for step in range(WINDOW_CELLS)], axis=1
        )
        by_row = filters.transpose(2, 0, 1, 3).reshape(-1, CHANNELS * WINDOW_CELLS)
        parts = (by_row @ shifted.reshape(by_row.shape[1], -1)).reshape(WINDOW_CELLS, -1, height, columns)
        return np.sum([part[:, step : step + rows] for step, part in enumerate(parts)], axis=0)


def pyramid(grey: Array) -> Iterator[Level]:
    """From faces of `WINDOW_FACE_PX` up to one that overfills the picture."""
    size = np.array(grey.shape[::-1])
    octave = grey
    for index in range(64):
        cells = np.round(size / CELL_PX / 2 ** (index / _LEVELS_PER_OCTAVE)).astype(int)
        if cells.min() < WINDOW_CELLS - _MARGIN_CELLS:
            return
        level = resized(octave, *(cells * CELL_PX).tolist())
        if index % _LEVELS_PER_OCTAVE == 0:
            octave = level
        margins = (0, 0), (_MARGIN_CELLS,) * 2, (_MARGIN_CELLS,) * 2
        yield Level(np.pad(dense_hog(level), margins), size / cells)


def dense_hog(grey: Array) -> Array:
    """(channels, rows, columns): 12 signed and 6 unsigned directions, normalised by each cell's surroundings.

    As in Felzenszwalb et al. 2010. Planes of bytes are faster on a whole picture than `hog.py`'s counting.
    """
    grey = cv2.LUT(grey, _GAMMA)
    strength, angle = cv2.cartToPolar(
        cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    )
    strength, angle = cv2.convertScaleAbs(strength, alpha=3), cv2.convertScaleAbs(angle, alpha=120 / np.pi)
    cells = np.empty((CHANNELS, grey.shape[0] // CELL_PX, grey.shape[1] // CELL_PX), np.float32)
    for plane, shares in zip(cells, _SHARES, strict=False):
        votes = halved(cv2.multiply(cv2.LUT(angle, shares), strength, scale=1 / 255))
        plane[:] = halved(cv2.GaussianBlur(votes, (3, 3), 0))
    unsigned = np.add(cells[:6], cells[6:_DIRECTIONS], out=cells[_DIRECTIONS:])
    cells /= np.sqrt(cv2.blur(np.einsum("kij,kij->ij", unsigned, unsigned), (3, 3)) + 9)
    return np.sqrt(np.minimum(cells, 0.8, out=cells), out=cells)


def mirrored(windows: Array) -> Array:
    """The (..., channels, cells, cells) features of the mirrored picture. It mirrors a filter as well."""
    return windows[..., _MIRRORED_CHANNELS, :, ::-1]


def peaks(scores: Array, least: float) -> tuple[Array, Array]:
    """Rows and columns of the scores that reach `least` and are beaten by no neighbour."""
    high = (scores >= least) & (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8)))
    return np.divmod(np.flatnonzero(high), scores.shape[1])
