"""The view-sphere database: subjects, their best view of each cell, and sequences of free movement.

with SphereDatabase("lab.db", create=True) as database:
    filled = database.qualities("Ines")  # To resume: {(yaw, tilt): quality}
    database.save_view("Ines", view)  # On the disk when this returns.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import msgspec
import numpy as np

from ..protocol.errors import InputError
from ..protocol.records.spheres import Cell, Subject, View
from ..protocol.rig import HeadModel
from .database import Database

_MAX_NAME_LENGTH = 200
_VIEW = "yaw_deg, tilt_deg, roll_deg, quality, measured, time_s, x, y, w, h, png"
_VIEW_COLUMNS = ", ".join(
    f"{name} {'BLOB' if name == 'png' else 'REAL'} NOT NULL" for name in _VIEW.split(", ")
)
_VIEW_PLACES = ", ".join("?" for _ in _VIEW.split(", "))
_NAMED = "subject = (SELECT id FROM subjects WHERE name = ?)"
_PLACED = "(subject, cell_yaw, cell_tilt) = (?, ?, ?)"


class SphereDatabase(Database):
    """Saving anything for a name makes that subject. Reading an unknown name gives nothing."""

    KIND = "view-sphere database"
    APPLICATION_ID = b"OSvs"
    VERSION = 1
    TABLES = (
        "CREATE TABLE subjects (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, head_model BLOB)",
        f"""CREATE TABLE views (
            subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
            cell_yaw INTEGER NOT NULL, cell_tilt INTEGER NOT NULL, {_VIEW_COLUMNS},
            PRIMARY KEY (subject, cell_tilt, cell_yaw))""",
        """CREATE TABLE sequences (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE)""",
        f"""CREATE TABLE frames (
            sequence INTEGER NOT NULL REFERENCES sequences ON DELETE CASCADE, {_VIEW_COLUMNS})""",
        "CREATE INDEX frames_in_order ON frames (sequence, time_s)",
    )

    def subjects(self) -> list[Subject]:
        rows = self.rows(
            """SELECT name, (SELECT count(*) FROM views WHERE subject = subjects.id),
            (SELECT count(*) FROM sequences WHERE subject = subjects.id) FROM subjects ORDER BY name"""
        )
        return [Subject(name=name, views=views, sequences=sequences) for name, views, sequences in rows]

    @staticmethod
    def check_name(name: str) -> None:
        if not name.strip() or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
            raise InputError(
                repr(name[:40]), f"a subject's name is 1 to {_MAX_NAME_LENGTH} printable characters"
            )

    def delete_subject(self, name: str) -> None:
        """Leaves nothing of the subject in the file's bytes."""
        with self.writing():
            if not self.rows("DELETE FROM subjects WHERE name = ? RETURNING id", name):
                raise InputError(self.path, f"has no subject named {name!r}")
        self.scrub()

    def head_model(self, name: str) -> HeadModel | None:
        """Where the head lay from the sensor at the last sitting."""
        rows = self.rows("SELECT head_model FROM subjects WHERE name = ? AND head_model NOT NULL", name)
        try:
            return msgspec.json.decode(rows[0][0], type=HeadModel) if rows else None
        except msgspec.DecodeError as error:
            raise InputError(self.path, f"is damaged: the head model of {name!r} cannot be read") from error

    def change_head(self, name: str, head: HeadModel, stale: list[Cell], views: list[View]) -> None:
        """Saves a head model, and in the same commit swaps the views cut under the old one for new ones."""
        with self.writing() as connection:
            subject = self._subject(name)
            self.rows("UPDATE subjects SET head_model = ? WHERE id = ?", msgspec.json.encode(head), subject)
            connection.executemany(f"DELETE FROM views WHERE {_PLACED}", [(subject, *cell) for cell in stale])
            for view in views:
                self.save_view(name, view)

    def qualities(self, name: str) -> dict[Cell, float]:
        """The cells that hold a measured view, without their pictures."""
        rows = self.rows(f"SELECT cell_yaw, cell_tilt, quality FROM views WHERE measured AND {_NAMED}", name)
        return {(yaw, tilt): quality for yaw, tilt, quality in rows}

    def save_view(self, name: str, view: View) -> bool:
        """Keeps the view unless its cell holds a better one. Any measured view beats any other."""
        if view.cell is None:
            raise ValueError(f"yaw {view.yaw_deg} and tilt {view.tilt_deg} are off the sphere")
        row = _row(view)
        with self.writing():
            place = self._subject(name), *view.cell
            better = f"SELECT 1 FROM views WHERE {_PLACED} AND (measured, quality) > (?, ?)"
            if self.rows(better, *place, view.measured, float(view.quality)):
                return False
            self.rows(f"INSERT OR REPLACE INTO views VALUES (?, ?, ?, {_VIEW_PLACES})", *place, *row)
        return True

    def views(self, name: str) -> list[View]:
        """In the order of `CELLS`."""
        rows = self.rows(f"SELECT {_VIEW} FROM views WHERE {_NAMED} ORDER BY cell_tilt, cell_yaw", name)
        return [self._view(row) for row in rows]

    def start_sequence(self, name: str) -> int:
        with self.writing():
            subject = self._subject(name)
            return self.rows("INSERT INTO sequences (subject) VALUES (?) RETURNING id", subject)[0][0]

    def save_frames(self, sequence: int, frames: Iterable[View]) -> None:
        """Adds to a sequence, in one commit. These poses may lie off the sphere."""
        rows = [(sequence, *_row(frame)) for frame in frames]
        with self.writing() as connection:
            if not self.rows("SELECT 1 FROM sequences WHERE id = ?", sequence):
                raise InputError(self.path, "no longer has the subject of this sequence")
            connection.executemany(f"INSERT INTO frames VALUES (?, {_VIEW_PLACES})", rows)

    def sequences(self, name: str) -> list[int]:
        return [
            number for (number,) in self.rows(f"SELECT id FROM sequences WHERE {_NAMED} ORDER BY id", name)
        ]

    def frames(self, sequence: int) -> Iterator[View]:
        """In the order of time, one picture in memory at a time."""
        for (frame,) in self.rows(
            "SELECT rowid FROM frames WHERE sequence = ? ORDER BY time_s, rowid", sequence
        ):
            yield from map(self._view, self.rows(f"SELECT {_VIEW} FROM frames WHERE rowid = ?", frame))

    def every_view(self, name: str) -> Iterator[tuple[int | None, View]]:
        """The views of the cells, then the frames, each with the number of its sequence."""
        yield from ((None, view) for view in self.views(name))
        for sequence in self.sequences(name):
            yield from ((sequence, frame) for frame in self.frames(sequence))

    def chosen(self, names: Sequence[str] | None) -> list[str]:
        """These subjects, who must be there, or else all."""
        present = [subject.name for subject in self.subjects()]
        if missing := [name for name in names or () if name not in present]:
            raise InputError(self.path, f"has no subject named {missing[0]!r}")
        return list(dict.fromkeys(names or present))

    def _subject(self, name: str) -> int:
        """The subject's id. It is made if need be, so call this while `writing`."""
        self.check_name(name)
        self.rows("INSERT OR IGNORE INTO subjects (name) VALUES (?)", name)
        return self.rows("SELECT id FROM subjects WHERE name = ?", name)[0][0]

    def _view(self, row: tuple[Any, ...]) -> View:
        yaw_deg, tilt_deg, roll_deg, quality, measured, time_s, x, y, w, h, png = row
        crop = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_ANYCOLOR) if png else None
        if crop is None:
            raise InputError(
                self.path, f"is damaged: its picture at {yaw_deg:g}, {tilt_deg:g} cannot be read"
            )
        pose = {"yaw_deg": yaw_deg, "tilt_deg": tilt_deg, "roll_deg": roll_deg}
        return View(
            crop=crop, **pose, quality=quality, measured=bool(measured), time_s=time_s, box=(x, y, w, h)
        )


def _row(view: View) -> tuple[Any, ...]:
    pose = view.yaw_deg, view.tilt_deg, view.roll_deg
    numbers = [float(n) for n in (*pose, view.quality, view.measured, view.time_s, *view.box)]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"a view's numbers must be finite, not {numbers}")
    return *numbers, cv2.imencode(".png", view.crop)[1].tobytes()
