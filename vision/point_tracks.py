"""KLT points seeded on a face and followed through frames (Sivic et al. 2009, section 2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..protocol.records import Array
from .geometry import points_inside
from .resampling import halved

JOIN_SCORE = 0.5

_POINTS = 16
_MIN_POINTS = 3
_MIN_FACE_PX = 36  # A face is followed in the smallest picture where it is at least this high.
_MAX_PATCH_ERROR = 22  # Mean change in grey levels past which a point has lost its feature.
_KLT: dict[str, Any] = {
    "winSize": (8, 8),
    "maxLevel": 2,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
}


class Pyramids:
    """Grey frames, each halved as often as some face needs."""

    def __init__(self, frames: Sequence[Array]) -> None:
        self._levels = [[frame] for frame in frames]
        self.size_px = np.array(frames[0].shape[::-1], np.float32)

    def at(self, frame: int, level: int) -> Array:
        levels = self._levels[frame]
        while len(levels) <= level:
            levels.append(halved(levels[-1]))
        return levels[level]


def level_for(face_height_px: float) -> int:
    return max(0, int(face_height_px / _MIN_FACE_PX).bit_length() - 1)


@dataclass(frozen=True)
class Trail:
    """Where a face's points went. It stops early if too few of them are left."""

    points_px: Array  # (frames, k, 2), NaN from the frame where a point was lost
    shifts_px: Array  # (frames, 2), the face's movement since the first frame

    def __len__(self) -> int:
        return len(self.shifts_px)


def seed_points(pyramids: Pyramids, frame: int, box_px: Array) -> Array:
    """Corners inside the face, away from the box's edge, where they would hold on to the background."""
    level = level_for(box_px[3])
    x, y, width, height = (box_px / 2**level).tolist()
    left, top = max(0, round(x + 0.12 * width)), max(0, round(y + 0.15 * height))
    right, bottom = max(0, round(x + 0.88 * width)), max(0, round(y + 0.9 * height))
    patch = pyramids.at(frame, level)[top:bottom, left:right]
    corners = cv2.goodFeaturesToTrack(patch, _POINTS, 0.005, height / 12) if patch.size else None
    if corners is None:
        return np.empty((0, 2), np.float32)
    return (corners.reshape(-1, 2) + np.array([left + 0.5, top + 0.5], np.float32)) * 2**level


def follow_points(pyramids: Pyramids, frames: range, points_px: Array, box_px: Array) -> Trail:
    """Follows points, which lie on the box at the first of `frames`, forward or backward."""
    level = level_for(box_px[3])
    x, y, width, height = (box_px / 2**level).tolist()
    margin = 0.3 * height + 8
    points = (points_px / 2**level - 0.5).astype(np.float32)
    trail = np.full((len(frames), len(points), 2), np.nan, np.float32)
    trail[0] = points
    alive = np.arange(len(points))
    shifts = [(0.0, 0.0)]
    for step in range(1, len(frames)):
        # KLT spends most of its time on the picture's pyramid, so it gets only a window.
        dx, dy = shifts[-1]
        left, top = max(0, int(x + dx - margin)), max(0, int(y + dy - margin))
        window = np.s_[
            top : max(0, int(y + dy + height + margin)), left : max(0, int(x + dx + width + margin))
        ]
        before, after = pyramids.at(frames[step - 1], level)[window], pyramids.at(frames[step], level)[window]
        if len(alive) < _MIN_POINTS or before.size == 0:
            break
        start = points - np.array((left, top), np.float32)
        end, found, errors = cv2.calcOpticalFlowPyrLK(before, after, start, start.copy(), **_KLT)
        moves = end - start
        kept = (errors.ravel() < _MAX_PATCH_ERROR) & found.ravel().view(bool)
        if not kept.all():
            alive, points, moves = alive[kept], points[kept], moves[kept]
            if len(alive) < _MIN_POINTS:
                break
        points = points + moves
        trail[step, alive] = points
        moves.sort(axis=0)
        median_x, median_y = moves[len(moves) // 2].tolist()
        shifts.append((dx + median_x, dy + median_y))
    return Trail((trail[: len(shifts)] + 0.5) * 2**level, np.array(shifts, np.float32) * 2**level)


def overlap_score(*sides: tuple[Array, Array]) -> float:
    """Point tracks through both faces, over those through only one.

    Each side holds the points that were seeded on one face, where they meet the other face's box.
    """
    both = sum(int(points_inside(points, box).sum()) for points, box in sides)
    return both / max(sum(len(points) for points, _ in sides) - both, 0.5)


def best_joins(scores: Array) -> list[tuple[int, int]]:
    """Joins rows to columns, best first. Faces in one frame never join, so each is used once."""
    joins: dict[int, int] = {}
    for index in np.argsort(-scores, axis=None, kind="stable").tolist():
        row, column = divmod(index, scores.shape[1])
        if scores[row, column] <= JOIN_SCORE:
            break
        if row not in joins and column not in joins.values():
            joins[row] = column
    return list(joins.items())
