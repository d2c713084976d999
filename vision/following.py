"""Carries detections from key frames to the frames between, and joins them into paths."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..protocol.records import Array
from .detection import Detections
from .geometry import box_overlaps
from .point_tracks import (
    Pyramids,
    Trail,
    best_joins,
    follow_points,
    overlap_score,
    seed_points,
)

# A face's state in one frame is a row of its box, its five points and its yaw, in pixels and degrees.
BOX, POINTS, YAW = slice(0, 4), slice(4, 14), 14
_MOVES_WITH_FACE = np.array([[1, 0, 0, 0, *[1, 0] * 5, 0], [0, 1, 0, 0, *[0, 1] * 5, 0]], np.float32)

_MAX_MISSED_KEYS = 2
_REACH = 2  # In face heights. Points cannot be followed much further between two keys.
# Boxes this alike on neighbouring keys are one face, even if it had too little texture to follow.
_SAME_PLACE_OVERLAP = 0.7


@dataclass
class Path:
    """One face through consecutive frames."""

    first: int
    states: Array  # (n, 15)
    first_points_px: Array
    last_points_px: Array
    scores: dict[int, float] = field(default_factory=dict)  # By frame, where it was detected.
    missed_keys: int = 0

    @property
    def last(self) -> int:
        return self.first + len(self.states) - 1


def follow_faces(pyramids: Pyramids, looks: dict[int, Detections]) -> list[Path]:
    """`looks` are by frame, in order, from the first frame to the last."""
    paths = _sightings(pyramids, 0, looks[0])
    for start, end in pairwise(looks):
        earlier = [path for path in paths if path.last == start and path.missed_keys < _MAX_MISSED_KEYS]
        paths += _bridge(pyramids, range(start, end + 1), earlier, _sightings(pyramids, end, looks[end]))
    return paths


def _sightings(pyramids: Pyramids, frame: int, found: Detections) -> list[Path]:
    in_pixels = np.column_stack([found.boxes, found.points.reshape(-1, 10)]) * np.tile(pyramids.size_px, 7)
    states = np.column_stack([in_pixels, found.yaw_deg]).astype(np.float32)
    seeds = [seed_points(pyramids, frame, state[BOX]) for state in states]
    return [
        Path(frame, state[None], points, points, {frame: score})
        for state, points, score in zip(states, seeds, found.scores.tolist(), strict=True)
    ]


def _bridge(pyramids: Pyramids, frames: range, earlier: list[Path], later: list[Path]) -> list[Path]:
    """Extends the earlier paths over `frames`, onto the later ones where they meet. Returns the rest."""
    forward = [follow_points(pyramids, frames, path.last_points_px, path.states[-1, BOX]) for path in earlier]
    backward: dict[int, Trail] = {}

    def score(i: int, j: int) -> float:
        before, after = earlier[i].states[-1, BOX], later[j].states[0, BOX]
        (x, y, _, height), (next_x, next_y, _, next_height) = before.tolist(), after.tolist()
        if not 0.5 < next_height / height < 2 or math.hypot(next_x - x, next_y - y) > _REACH * height + 48:
            return 0
        sides = [(_arrivals(forward[i], frames), after)]
        if j in backward:
            sides.append((_arrivals(backward[j], frames), before))
        same_place = box_overlaps(before[None], after[None])[0, 0] > _SAME_PLACE_OVERLAP
        return overlap_score(*sides) + same_place

    def joins() -> dict[int, int]:
        scores = [[score(i, j) for j in range(len(later))] for i in range(len(earlier))]
        return dict(best_joins(np.array(scores).reshape(len(earlier), len(later))))

    # The paper follows every face both ways. Only those that nothing reached need the way back.
    joined = joins()
    for j, path in enumerate(later):
        if j not in joined.values():
            backward[j] = follow_points(pyramids, frames[::-1], path.first_points_px, path.states[0, BOX])
    if backward and len(joined) < len(earlier):
        joined = joins()

    for i, path in enumerate(earlier):
        if i in joined:
            _join(path, later[joined[i]], forward[i], len(frames))
        else:
            _extend_forward(path, forward[i], [other.states[0, BOX] for other in later])
    started = [j for j in backward if j not in joined.values()]
    for j in started:
        _extend_backward(later[j], backward[j], [path.states[-1, BOX] for path in earlier])
    return [later[j] for j in started]


def _arrivals(trail: Trail, frames: range) -> Array:
    return trail.points_px[-1] if len(trail) == len(frames) else np.full_like(trail.points_px[0], np.nan)


def _join(path: Path, sighting: Path, trail: Trail, frame_count: int) -> None:
    """Points give the movement, and what they leave unexplained is spread evenly over the frames."""
    shifts_px = trail.shifts_px[np.minimum(np.arange(frame_count), len(trail) - 1)]
    states = path.states[-1] + shifts_px @ _MOVES_WITH_FACE
    progress = np.arange(frame_count, dtype=np.float32)[:, None] / (frame_count - 1)
    states += progress * (sighting.states[0] - states[-1])
    states[-1] = sighting.states[0]  # Without rounding, so that the next run starts on the very same box.
    path.states = np.concatenate([path.states, states[1:]])
    path.last_points_px = sighting.last_points_px
    path.scores |= sighting.scores
    path.missed_keys = 0


def _carried(state: Array, trail: Trail, others: list[Array]) -> tuple[Array, Array]:
    """States after `state`, while half its points hold and it meets no other face; and the last points."""
    states = state + trail.shifts_px @ _MOVES_WITH_FACE
    alive = ~np.isnan(trail.points_px[..., 0])
    holds = 2 * alive.sum(axis=1) >= alive.shape[1]
    if others:
        holds &= box_overlaps(states[:, BOX], np.array(others)).max(axis=1) < 0.4
    count = int(np.logical_and.accumulate(holds[1:]).sum())
    return states[1 : count + 1], trail.points_px[count, alive[count]]


def _extend_forward(path: Path, trail: Trail, others: list[Array]) -> None:
    states, path.last_points_px = _carried(path.states[-1], trail, others)
    path.states = np.concatenate([path.states, states])
    path.missed_keys += 1


def _extend_backward(path: Path, trail: Trail, others: list[Array]) -> None:
    states, path.first_points_px = _carried(path.states[0], trail, others)
    path.states = np.concatenate([states[::-1], path.states])
    path.first -= len(states)
