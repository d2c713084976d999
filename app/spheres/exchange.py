"""View spheres to and from folders of pictures with a CSV file of labels."""

import csv
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ...dialogue.files import decode, read_bytes, tidy
from ...drivers.picture_files import read_picture, write_png
from ...protocol.csv_text import cell_text, safe_cell
from ...protocol.errors import InputError
from ...protocol.records.spheres import Cell, View
from ...store.spheres import SphereDatabase
from ...viewsphere.faces import cut_view
from ..sheets import number, read_rows

_NEEDED = ("path", "subject", "yaw", "tilt")
_BOX = ("box_x", "box_y", "box_w", "box_h")
_SHORT_BOX = ("x", "y", "w", "h")
_MORE = ("roll", "quality", "measured", "sequence", "time_s")

Row = tuple[str, str, View]  # The subject, the name of a sequence or "", and the view.


def read_labels(path: Path) -> Iterator[Row]:
    optional = (*_BOX, *_SHORT_BOX, *_MORE)
    lines = decode(path, read_bytes(path)).splitlines(keepends=True)
    for line, row in read_rows(path, lines, _NEEDED, optional):
        cells: dict[str, str] = dict(
            zip((*_NEEDED, *optional), (cell_text(cell.strip()) for cell in row), strict=True)
        )
        try:
            yield tidy(cells["subject"]), tidy(cells["sequence"]), _view(path, line, cells)
        except InputError as error:
            raise error if error.subject == str(path) else InputError(path, f"line {line}: {error}") from None


def _view(path: Path, line: int, cells: dict[str, str]) -> View:
    if not cells["subject"]:
        raise InputError(path, f"line {line} has no subject")
    yaw_deg, tilt_deg = (number(path, line, column, cells[column]) for column in ("yaw", "tilt"))
    if abs(yaw_deg) > 180 or abs(tilt_deg) > 90:
        raise InputError(path, f"line {line}: yaw is within 180 degrees of the front, and tilt within 90")
    picture = read_picture(path.parent / cells["path"].replace("\\", "/"))
    view = View(crop=picture, yaw_deg=yaw_deg, tilt_deg=tilt_deg)
    if columns := next((columns for columns in (_BOX, _SHORT_BOX) if any(map(cells.get, columns))), None):
        box = np.array([number(path, line, column, cells[column]) for column in columns])
        size = np.array(picture.shape[1::-1])
        box_px = box * np.tile(size, 2) if box[2:].max() <= 2 else box
        if box_px[2:].min() < 4 or (box_px[:2] >= size).any() or (box_px[:2] + box_px[2:] <= 0).any():
            raise InputError(path, f"line {line}: the box is empty, or lies outside the picture")
        if cells["measured"]:  # Our own export, which is cut already.
            view = replace(view, box=tuple((box_px / np.tile(size, 2)).round(6).tolist()))
        else:
            view = cut_view(picture, box_px, yaw_deg, tilt_deg)
    roll_deg, quality, time_s = (
        number(path, line, c, cells[c] or "0") for c in ("roll", "quality", "time_s")
    )
    return replace(view, roll_deg=roll_deg, quality=quality, time_s=time_s, measured=cells["measured"] != "0")


def add_views(database: SphereDatabase, rows: Iterable[Row]) -> tuple[int, int]:
    """Adds all the rows or none, and replaces nothing. Counts those added and those that were there.

    A picture whose cell is taken, or that is off the sphere, joins a sequence of spare views.
    """
    cells: dict[str, dict[Cell | None, object]] = {}  # For each subject, the fingerprint of each cell's view,
    frames: dict[str, set[object]] = {}  # and those of their sequences' frames.
    sequences: dict[tuple[str, str], int] = {}
    added = repeated = 0
    with database.writing():
        for subject, sequence, view in rows:
            subject = database.spelt(subject)
            if subject not in cells:
                cells[subject] = {old.cell: _fingerprint(old) for old in database.views(subject)}
                frames[subject] = {
                    _fingerprint(old) for film in database.sequences(subject) for old in database.frames(film)
                }
            fingerprint, held = _fingerprint(view), cells[subject].get(view.cell)
            # The rig may keep one picture twice: as a cell's view, and as a frame of a sequence.
            if not sequence and view.cell and held is None:
                cells[subject][view.cell] = fingerprint
                database.save_view(subject, view)
            elif fingerprint in frames[subject] or (not sequence and fingerprint == held):
                repeated += 1
                continue
            else:
                frames[subject].add(fingerprint)
                if (subject, sequence) not in sequences:
                    sequences[subject, sequence] = database.start_sequence(subject)
                database.save_frames(sequences[subject, sequence], [view])
            added += 1
    return added, repeated


def _fingerprint(view: View) -> tuple[object, ...]:
    numbers = (round(value, 3) for value in (view.yaw_deg, view.tilt_deg, view.time_s))
    return *numbers, hashlib.blake2b(view.crop.tobytes(), digest_size=16).digest()


def export_views(database: SphereDatabase, subjects: Sequence[str], folder: Path) -> int:
    """Writes what `read_labels` reads. The labels come last, so they never name a missing picture."""
    labels = folder / "labels.csv"
    if labels.exists():
        raise InputError(labels, "exists already: delete that export, or choose another folder with --out")
    rows: list[Sequence[object]] = [(*_NEEDED, *_MORE, *_BOX)]
    for place, subject in enumerate(subjects, 1):
        frames = count()
        for sequence, view in database.every_view(subject):
            stem = (
                f"sequence{sequence}/{next(frames):06}"
                if sequence
                else "yaw{:+03}_tilt{:+03}".format(*view.cell or ())
            )
            path = f"{file_name(place, subject)}/{stem}.png"
            write_png(folder / path, view.crop)
            box_px = view.box_px.round(4).tolist()
            more = view.roll_deg, view.quality, int(view.measured), sequence, view.time_s
            rows.append((path, safe_cell(subject), view.yaw_deg, view.tilt_deg, *more, *box_px))
    folder.mkdir(parents=True, exist_ok=True)
    with labels.open("x", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return len(rows) - 1


def file_name(number: int, subject: str) -> str:
    """Safe on any system. The number keeps apart names that differ only in case or in punctuation."""
    return f"{number:03}-" + "".join(letter if letter.isalnum() else "_" for letter in subject[:40])
