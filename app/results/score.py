"""How well a result names the faces that somebody has labelled."""

import io
import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...dialogue.files import decode, read_bytes, tidy
from ...protocol.csv_text import cell_text
from ...protocol.errors import InputError
from ...protocol.records import Array
from ...store.archive import is_result
from ...store.results import FACES, find_results, read_stored
from ...vision.geometry import box_overlaps
from ..sheets import number, read_rows
from .result import ROUNDING_S

_TRUTH_NUMBERS = ("time_s", "x", "y", "w", "h")
_RESULT_NUMBERS = ("confidence", "x", "y", "w", "h")
_EXTRA = re.compile(r"person ?\d+")
LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class LabelledFace:
    time_s: float
    person: str  # As `comparable` gives it.
    view: str
    box: tuple[float, float, float, float]

    @property
    def extra(self) -> bool:
        """Whether the programme gives no way to know this person's name."""
        return bool(_EXTRA.fullmatch(self.person))


def comparable(cell: str) -> str:
    """A name without its case, spacing and encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", cell_text(cell)).casefold().split())


def read_truth(path: Path) -> list[LabelledFace]:
    """The faces that count: all but those whose view is `other`."""
    faces = []
    lines = io.StringIO(tidy(decode(path, read_bytes(path))))
    for line, (person, *cells, view) in read_rows(path, lines, ("person", *_TRUTH_NUMBERS), ("view",)):
        view = comparable(view) or "unspecified"
        if view == "other" or not "".join([person, *cells[1:]]).strip():  # A time alone marks an empty frame.
            continue
        time_s, x, y, w, h = (number(path, line, *pair) for pair in zip(_TRUTH_NUMBERS, cells, strict=True))
        if not person.strip():
            raise InputError(path, f"line {line}: person is empty (call extras person1, person2 and so on)")
        if not (0 < w <= 2 and 0 < h <= 2 and -w < x < 1 and -h < y < 1):
            raise InputError(path, f"line {line}: x, y, w, h should be a box in fractions of the picture")
        faces.append(LabelledFace(time_s, comparable(person), view, (x, y, w, h)))
    if not faces:
        raise InputError(path, "has no labelled faces to score")
    return faces


@dataclass(frozen=True)
class ResultFace:
    track: str
    name: str  # As `comparable` gives it. Empty when unnamed.
    confidence: float
    box: list[float]


def match_faces(folder: Path, truth: Sequence[LabelledFace]) -> list[ResultFace | None]:
    moments: dict[float, list[int]] = defaultdict(list)
    for index, face in enumerate(truth):
        moments[face.time_s].append(index)

    # Two passes, so that only the rows of labelled frames are ever held.
    path = folder / FACES
    listed_s = np.unique(np.fromiter((time_s for _, time_s, _ in _rows(path)), float))
    # The table lacks the frames without faces, and a label on one of those must match nothing.
    frames_s = read_stored(folder)[0].frame_times_s if is_result(folder) else None
    nearest_s = {time_s: _frame_at(time_s, listed_s, frames_s) for time_s in moments}
    shown: dict[float | None, list[ResultFace]] = {frame_s: [] for frame_s in nearest_s.values()}
    for line, time_s, (_, track, name, *cells) in _rows(path):
        if time_s in shown:
            cells[0] = cells[0] or "0"
            confidence, *box = (
                number(path, line, *pair) for pair in zip(_RESULT_NUMBERS, cells, strict=True)
            )
            shown[time_s].append(ResultFace(track, comparable(name), confidence, box))

    matches: list[ResultFace | None] = [None] * len(truth)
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
            for line, cells in read_rows(path, file, ("time_s", "track", "name", *_RESULT_NUMBERS)):
                yield line, number(path, line, "time_s", cells[0]), cells
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(
            path, "is no longer UTF-8 text: save it as CSV UTF-8, or name the video again"
        ) from error


@dataclass(frozen=True)
class CurvePoint:
    """The outcome of keeping only the names at this confidence or above."""

    confidence: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Score:
    """A share is None when it would be a share of nothing."""

    labelled: int
    found: int
    coverage: float
    coverage_by_view: dict[str, float]
    # Shares of all labelled faces. The rest were missed, or are characters left unnamed.
    named_rightly: float  # With the extras that were found and left unnamed.
    named_wrongly: float  # With the extras that were given a name.
    precision: float | None  # Right names, of the names given to labelled faces.
    recall: float | None  # As in the paper: of the characters' faces that were found, those given a name.
    ap: float | None
    mixed_tracks: int  # Tracks that match the faces of two or more people.
    curve: list[CurvePoint]


def score(folder: str | os.PathLike[str], truth: str | os.PathLike[str]) -> Score:
    """Scores a result's faces.csv against a table with the columns time_s,person,view,x,y,w,h."""
    folder = _result_for(Path(folder), Path(truth))
    faces = read_truth(Path(truth))
    matches = match_faces(folder, faces)

    views: dict[str, list[bool]] = defaultdict(list)
    people: dict[str, set[str]] = defaultdict(set)
    names: list[tuple[float, bool, bool]] = []  # Confidence, whether right, and whether on an extra.
    extras_left_alone = characters = 0
    for face, match in zip(faces, matches, strict=True):
        views[face.view].append(match is not None)
        if match is None:
            continue
        people[match.track].add(face.person)
        characters += not face.extra
        if match.name:
            names.append((match.confidence, match.name == face.person and not face.extra, face.extra))
        elif face.extra:
            extras_left_alone += 1

    found = sum(map(sum, views.values()))
    right = sum(is_right for _, is_right, _ in names)
    nameable = any(not face.extra for face in faces)
    curve = _curve(names, characters)
    return Score(
        labelled=len(faces),
        found=found,
        coverage=found / len(faces),
        coverage_by_view={view: sum(hits) / len(hits) for view, hits in sorted(views.items())},
        named_rightly=(right + extras_left_alone) / len(faces),
        named_wrongly=(len(names) - right) / len(faces),
        precision=right / len(names) if names else None,
        recall=(curve[-1].recall if curve else 0.0) if nameable else None,
        ap=_area(curve) if nameable else None,
        mixed_tracks=sum(len(persons) > 1 for persons in people.values()),
        curve=curve,
    )


def _curve(names: list[tuple[float, bool, bool]], characters: int) -> list[CurvePoint]:
    """The curve of Sivic, Everingham and Zisserman 2009, §6: the least sure names are withheld first.

    Names of equal confidence enter together, so that their order cannot matter.
    """
    curve, given, right, recalled = [], 0, 0, 0
    for confidence, tied in itertools.groupby(sorted(names, reverse=True), key=lambda name: name[0]):
        for _, is_right, is_extra in tied:
            given, right, recalled = given + 1, right + is_right, recalled + (not is_extra)
        curve.append(CurvePoint(confidence, right / given, recalled / max(characters, 1)))
    return curve


def _area(curve: list[CurvePoint]) -> float:
    """Average precision, without interpolation."""
    before = [0.0, *(point.recall for point in curve)]
    return sum(
        (point.precision * (point.recall - recall) for point, recall in zip(curve, before, strict=False)), 0.0
    )


def _result_for(folder: Path, truth: Path) -> Path:
    """Among several results, the labels belong to the one named like their file or its folder."""
    if (folder / FACES).is_file():
        return folder
    found = find_results(folder)
    namesakes = [each for each in found if each.name in (truth.stem, truth.absolute().parent.name)]
    if len(namesakes or found) > 1:
        raise InputError(folder, f"holds {len(found)} results: choose the labelled one, such as {found[0]}")
    return (namesakes or found)[0]
