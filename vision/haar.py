"""Boosted classifiers on Haar-like features (Viola and Jones 2001), run at every place of a window."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..protocol.records import Array

# A feature lies at most this far from the place that it judges.
REACH_PX = 10


def _bars(signs: list[int], length_px: int) -> Array:
    bars = np.repeat(np.array(signs, np.float32), length_px)
    return bars / np.abs(bars).sum()


_FLAT, _EDGE, _LINE = [1], [-1, 1], [-1, 2, -1]
# Each kind of feature as its rectangles across and down: blobs, edges, lines and checks, fine and coarse.
_KINDS = [
    (_bars(across, width_px), _bars(down, height_px))
    for across, width_px, down, height_px in [
        (_FLAT, 2, _FLAT, 2),
        (_FLAT, 5, _FLAT, 5),
        (_EDGE, 2, _FLAT, 3),
        (_FLAT, 3, _EDGE, 2),
        (_EDGE, 4, _FLAT, 6),
        (_FLAT, 6, _EDGE, 4),
        (_LINE, 3, _FLAT, 4),
        (_FLAT, 5, _LINE, 2),
        (_FLAT, 8, _LINE, 4),
        (_EDGE, 3, _EDGE, 3),
    ]
]
KIND_COUNT = len(_KINDS)


def haar_responses(grey: Array) -> Array:
    """(kinds, h, w) uint8: each kind of feature at every pixel, in units of the local contrast."""
    picture = grey.astype(np.float32)
    picture -= cv2.blur(picture, (17, 17))
    picture *= 64 / (cv2.blur(np.abs(picture), (17, 17)) + 2)
    responses = np.empty((KIND_COUNT, *grey.shape), np.float32)
    for kind, (across, down) in enumerate(_KINDS):
        cv2.sepFilter2D(picture, -1, across, down, responses[kind], delta=128)
    return responses.clip(0, 255, out=responses).astype(np.uint8)


@dataclass(frozen=True)
class BoostedTrees:
    """One classifier per point. Each is a sum of trees with three tests: a root and its two branches."""

    features: Array  # (points, 3, trees, 3): each test's kind, and its offsets down and across
    thresholds: Array  # (points, 3, trees) uint8. A test passes above its threshold.
    leaves: Array  # (points, 4, trees) float32 log odds: fail-fail, fail-pass, pass-fail, pass-pass

    def log_odds(self, responses: Array, corners_px: Array, side_px: int) -> Array:
        """(points, side, side) scores in each point's window, given the windows' (points, 2) corners."""
        kinds, down, across = np.moveaxis(self.features, -1, 0)
        left, top = corners_px.T[:, :, None, None]
        windows = sliding_window_view(responses, (side_px, side_px), axis=(1, 2))
        values = windows[kinds, top + down, left + across].reshape(*kinds.shape, -1)
        passed = values > self.thresholds[..., None]
        # A tree's value is linear in: the root passed; it failed and its branch passed; both passed.
        passed[:, 1] &= ~passed[:, 0]
        passed[:, 2] &= passed[:, 0]
        weights = self.leaves[:, [2, 1, 3]] - self.leaves[:, [0, 0, 2]]
        count = len(weights)
        sums = weights.reshape(count, 1, -1) @ passed.reshape(count, -1, side_px**2).astype(np.float32)
        return sums.reshape(count, side_px, side_px) + self.leaves[:, 0].sum(axis=1)[:, None, None]
