"""Reads folders of labelled pictures. docs/training.md describes their layouts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import cv2
import numpy as np

from ...protocol.errors import InputError
from ...protocol.records import Array
from ...protocol.records.analysis import PROFILE_YAW_DEG
from ..face_views import FRONTAL, PROFILE, FaceView
from ..locator import Facing, facing_of, view_of

T = TypeVar("T")
# Reads these columns of a CSV file, as each line's number and cells. A missing column's cells are empty.
TableReader: TypeAlias = Callable[[Path, Sequence[str]], Iterable[tuple[int, list[str]]]]

_BOX_COLUMNS = ["box_x", "box_y", "box_w", "box_h"]
# Our points as means of the 30 of Celebrities in Frontal-Profile, which marks one half of a frontal face.
_NUMBERED = {
    FRONTAL: {
        "left_eye_outer": [13],
        "left_eye": [14, 15, 17, 18],
        "left_eye_inner": [16],
        "between_eyes": [19],
        "left_nostril": [25],
        "nose_tip": [22],
        "mouth_left": [26],
        "mouth_centre": [28, 30],
    },
    PROFILE: {
        "eye_outer": [13],
        "eye_inner": [16],
        "nose_tip": [22],
        "nose_base": [23],
        "mouth_corner": [26],
    },
}
_COLUMNS = [
    *("path", "subject", "yaw", *_BOX_COLUMNS),
    *dict.fromkeys(f"{name}_{axis}" for name in FRONTAL.point_names + PROFILE.point_names for axis in "xy"),
    *(f"{axis}{number}" for number in range(1, 31) for axis in "xy"),
]
_MIDLINE = np.array(FRONTAL.mirrored_order) == np.arange(len(FRONTAL.template))


@dataclass(frozen=True)
class Example:
    """One face in a picture."""

    path: Path
    subject: str
    yaw_deg: float
    box_px: Array
    points_px: Array | None  # In the order of its view. Those that are not marked are guesses.
    marked: Array | None  # (n,) bool

    @property
    def facing(self) -> Facing:
        return facing_of(self.yaw_deg)

    @property
    def view(self) -> FaceView:
        return view_of(self.facing)


def read_examples(folder: Path, table: TableReader) -> list[Example]:
    """The faces that `folder/labels.csv` lists."""
    labels = folder / "labels.csv" if folder.is_dir() else folder
    if examples := _parsed(labels, table, lambda row: _example(labels.parent, row)):
        return examples
    raise InputError(labels, "lists no faces")


def read_boxes(labels: Path, table: TableReader) -> dict[Path, list[Array]]:
    """The face boxes in each picture."""
    boxes: dict[Path, list[Array]] = {}
    for path, box in _parsed(
        labels, table, lambda row: (labels.parent / row["path"], _numbers(row, _BOX_COLUMNS))
    ):
        boxes.setdefault(path, []).append(box)
    return boxes


def _parsed(labels: Path, table: TableReader, parse: Callable[[dict[str, str]], T]) -> list[T]:
    values = []
    for line, cells in table(labels, _COLUMNS):
        row = {column: cell.strip() for column, cell in zip(_COLUMNS, cells, strict=True) if cell.strip()}
        try:
            values.append(parse(row))
        except KeyError as error:
            raise InputError(labels, f"line {line} has no {error.args[0]}") from error
        except ValueError as error:
            raise InputError(labels, f"line {line}: {error}") from error
    return values


def read_grey(path: Path) -> Array:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(path, f"cannot read the picture: {error.strerror}") from error
    picture = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE) if len(content) else None
    if picture is None:
        raise InputError(path, "not a picture that can be read")
    return picture


def split_by_subject(examples: list[Example], every: int) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those of every n-th person in order of name. 0 leaves nobody out."""
    left_out = set(sorted({example.subject for example in examples})[every - 1 :: every]) if every else set()
    return (
        [example for example in examples if example.subject not in left_out],
        [example for example in examples if example.subject in left_out],
    )


def _example(folder: Path, row: dict[str, str]) -> Example:
    path, (yaw_deg,) = folder / row["path"], _numbers(row, ["yaw"])
    view = FRONTAL if abs(yaw_deg) < PROFILE_YAW_DEG else PROFILE
    points = np.array([_point(row, view, name) for name in view.point_names])
    marked = ~np.isnan(points[:, 0])
    if marked.any():
        points = _completed(points, marked, view)
        box = view.box(points, mirrored=facing_of(yaw_deg) == "right")
    else:
        box, points, marked = _numbers(row, _BOX_COLUMNS), None, None
    if box[2:].min() < 8:
        raise ValueError("the face is under 8 pixels across; boxes and points are in pixels")
    return Example(path, row.get("subject", row["path"]), float(yaw_deg), box, points, marked)


def _numbers(row: dict[str, str], columns: list[str]) -> Array:
    numbers = np.array([float(row[column].replace(",", ".")) for column in columns])
    if not (np.abs(numbers) < 1e6).all():
        raise ValueError(f"{', '.join(columns)} is out of range")
    return numbers


def _point(row: dict[str, str], view: FaceView, name: str) -> Array:
    if f"{name}_x" in row:
        return _numbers(row, [f"{name}_x", f"{name}_y"])
    if "x30" in row and name in _NUMBERED[view]:
        return np.mean([_numbers(row, [f"x{n}", f"y{n}"]) for n in _NUMBERED[view][name]], axis=0)
    return np.full(2, np.nan)


def _completed(points: Array, marked: Array, view: FaceView) -> Array:
    """Guesses the unmarked half of a frontal face, by reflection in the line from the eyes to the mouth."""
    known = marked | marked[view.mirrored_order]
    if not known.all():
        raise KeyError(f"{view.point_names[int(known.argmin())]}_x")
    if marked.all():
        return points
    places = points @ (1, 1j)
    top, _, bottom = places[_MIDLINE]
    axis = np.exp(1j * np.angle(bottom - top))
    reflected = (top + axis**2 * np.conj(places - top))[view.mirrored_order]
    return np.where(marked[:, None], points, np.column_stack([reflected.real, reflected.imag]))
