"""Histograms of oriented gradients (Dalal and Triggs 2005)."""

import cv2
import numpy as np

from ..protocol.records import Array


def cell_histograms(grey: Array, cell_px: int, orientations: int, signed: bool = False) -> Array:
    """(rows, columns, orientations) sums of gradient strength, shared between neighbouring orientations."""
    rows, columns = grey.shape[0] // cell_px, grey.shape[1] // cell_px
    grey = grey[: rows * cell_px, : columns * cell_px]
    strength, angle = cv2.cartToPolar(
        cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    )
    place = angle * np.float32(orientations / (2 * np.pi if signed else np.pi))
    lower = place.astype(np.intp)
    upper_share = strength * (place - lower)
    cells = np.arange(rows).repeat(cell_px)[:, None] * columns + np.arange(columns).repeat(cell_px)
    bins = (cells * orientations + lower % orientations).ravel()
    shape = rows, columns, orientations
    whole, passed_up = (
        np.bincount(bins, weights.ravel(), rows * columns * orientations).reshape(shape)
        for weights in (strength, upper_share)
    )
    return (whole - passed_up + np.roll(passed_up, 1, axis=2)).astype(np.float32)


def normalised_blocks(cells: Array, floor: float = 1.0) -> Array:
    """Overlapping blocks of 2x2 cells, each of unit length unless weaker than `floor`."""
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], axis=2)
    return blocks / np.sqrt(np.einsum("ijk,ijk->ij", blocks, blocks) + floor**2)[..., None]
