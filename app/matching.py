"""Finds, for each labelled face, the row of a result's faces.csv that shows it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..protocol.errors import InputError
from ..protocol.wire import Array
from ..store.results import FACES, is_result, read_stored
from ..vision.geometry import box_overlaps
from .result import ROUNDING_S
from .sheets import number, read_rows
from .truth import LabelledFace, comparable

LEAST_OVERLAP = 0.3

_NUMBERS = ("confidence", "x", "y", "w", "h")


@dataclass(frozen=True)
class FoundFace:
    track: str
    name: str  # As `comparable` gives it. Empty when unnamed.
    confidence: float
    box: list[float]


def match_faces(folder: Path, truth: Sequence[LabelledFace]) -> list[FoundFace | None]:
    moments: dict[float, list[int]] = defaultdict(list)
    for index, face in enumerate(truth):
        moments[face.time_s].append(index)

    # Two passes, so that only the rows of labelled frames are ever held.
    path = folder / FACES
    listed_s = np.unique(np.fromiter((time_s for _, time_s, _ in _rows(path)), float))
    # The table lacks the frames without faces, and a label on one of those must match nothing.
    frames_s = read_stored(folder)[0].frame_times_s if is_result(folder) else None
    nearest_s = {time_s: _frame_at(time_s, listed_s, frames_s) for time_s in moments}
    shown: dict[float | None, list[FoundFace]] = {frame_s: [] for frame_s in nearest_s.values()}
    for line, time_s, (_, track, name, *cells) in _rows(path):
        if time_s in shown:
            cells[0] = cells[0] or "0"
            confidence, *box = (number(path, line, *pair) for pair in zip(_NUMBERS, cells, strict=True))
            shown[time_s].append(FoundFace(track, comparable(name), confidence, box))

    matches: list[FoundFace | None] = [None] * len(truth)
    for time_s, indices in moments.items():
        if found := shown[nearest_s[time_s]]:
            labelled = np.array([truth[index].box for index in indices])
            for row, column in _pairs(box_overlaps(labelled, np.array([face.box for face in found]))):
                matches[indices[row]] = found[column]
    return matches


def _pairs(overlaps: Array) -> list[tuple[int, int]]:
    """One to one: as many pairs as can be made, and of those the best overlapping."""
    allowed = overlaps >= LEAST_OVERLAP
    rows, columns = linear_sum_assignment(allowed * (len(overlaps) + overlaps), maximize=True)
    return [(row, column) for row, column in zip(rows, columns, strict=True) if allowed[row, column]]


def _frame_at(time_s: float, listed_s: Array, frames_s: Array | None) -> float | None:
    """The table's time for the frame nearest `time_s`, if that frame has any rows."""
    if not len(listed_s):
        return None
    if frames_s is None:
        reach_s = _step_s(listed_s) / 2
    else:
        outside_s = max(frames_s[0] - time_s, time_s - frames_s[-1])
        if outside_s > 0 and outside_s > _step_s(frames_s):
            return None
        reach_s = abs(_nearest(frames_s, time_s) - time_s)
    nearest_s = _nearest(listed_s, time_s)
    return nearest_s if abs(nearest_s - time_s) <= reach_s + ROUNDING_S else None


def _nearest(times_s: Array, time_s: float) -> float:
    after = int(np.searchsorted(times_s, time_s))
    return min(times_s[max(after - 1, 0) : after + 1].tolist(), key=lambda other_s: abs(other_s - time_s))


def _step_s(times_s: Array) -> float:
    return float(np.median(np.diff(times_s[:1000]))) if len(times_s) > 1 else 0.04


def _rows(path: Path) -> Iterator[tuple[int, float, list[str]]]:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            for line, cells in read_rows(path, file, ("time_s", "track", "name", *_NUMBERS)):
                yield line, number(path, line, "time_s", cells[0]), cells
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(
            path, "is no longer UTF-8 text: save it as CSV UTF-8, or name the video again"
        ) from error
