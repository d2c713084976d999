"""The view-sphere database: subjects, their best view of each cell, and sequences of free movement.

with SphereDatabase("lab.db", create=True) as database:
    filled = database.qualities("Ines")  # To resume: {(yaw, tilt): quality}
    database.save_view("Ines", view)  # On the disk when this returns.

Views and sequences that belong to a sitting are derived from its frames (see `sittings`). Each sitting has
its own view of a cell, so that none is lost when another's moves away. Readers get the best.
"""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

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
_GIVEN = 0  # The sitting of a view that was imported, enrolled, or captured in format 1.
_VIEWS_TABLE = f"""CREATE TABLE views (
    subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
    cell_yaw INTEGER NOT NULL, cell_tilt INTEGER NOT NULL, sitting INTEGER NOT NULL, {_VIEW_COLUMNS},
    PRIMARY KEY (subject, cell_tilt, cell_yaw, sitting))"""
_SITTING_TABLES = (
    """CREATE TABLE sittings (id INTEGER PRIMARY KEY AUTOINCREMENT,
        subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
        calibration BLOB NOT NULL, zero INTEGER)""",
    """CREATE TABLE zeros (id INTEGER PRIMARY KEY,
        sitting INTEGER NOT NULL REFERENCES sittings ON DELETE CASCADE,
        replaces INTEGER, record BLOB NOT NULL)""",
    """CREATE TABLE kept_frames (id INTEGER PRIMARY KEY,
        sitting INTEGER NOT NULL REFERENCES sittings ON DELETE CASCADE, sequence INTEGER,
        for_zero INTEGER NOT NULL, time_s REAL NOT NULL, sensor BLOB NOT NULL, picture BLOB NOT NULL)""",
    "CREATE INDEX kept_frames_by_sitting ON kept_frames (sitting)",
    "ALTER TABLE sequences ADD COLUMN sitting INTEGER",
)
# A sitting's sequence is hidden while none of its frames gives a view.
_SHOWN = "(sitting IS NULL OR EXISTS (SELECT 1 FROM frames WHERE sequence = sequences.id))"


def _add_sittings(database: "SphereDatabase") -> None:
    """From format 1, which kept crops alone. They stay as they are."""
    for statement in (
        "ALTER TABLE views RENAME TO old_views",
        _VIEWS_TABLE,
        f"INSERT INTO views SELECT subject, cell_yaw, cell_tilt, {_GIVEN}, {_VIEW} FROM old_views",
        "DROP TABLE old_views",
        *_SITTING_TABLES,
    ):
        database.rows(statement)


class SphereDatabase(Database):
    """Saving anything for a name makes that subject. Reading an unknown name gives nothing."""

    KIND = "view-sphere database"
    APPLICATION_ID = b"OSvs"
    VERSION = 2
    MIGRATIONS: ClassVar = {1: _add_sittings}
    TABLES = (
        "CREATE TABLE subjects (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, head_model BLOB)",
        _VIEWS_TABLE,
        """CREATE TABLE sequences (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE)""",
        f"""CREATE TABLE frames (
            sequence INTEGER NOT NULL REFERENCES sequences ON DELETE CASCADE, {_VIEW_COLUMNS})""",
        "CREATE INDEX frames_in_order ON frames (sequence, time_s)",
        *_SITTING_TABLES,
    )

    def subjects(self) -> list[Subject]:
        rows = self.rows(
            f"""SELECT name,
            (SELECT count(DISTINCT cell_yaw || ',' || cell_tilt) FROM views WHERE subject = subjects.id),
            (SELECT count(*) FROM sequences WHERE subject = subjects.id AND {_SHOWN})
            FROM subjects ORDER BY name"""
        )
        return [Subject(name=name, views=views, sequences=sequences) for name, views, sequences in rows]

    @staticmethod
    def check_name(name: str) -> None:
        if not name.strip() or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
            raise InputError(
                repr(name[:40]), f"a subject's name is 1 to {_MAX_NAME_LENGTH} printable characters"
            )

    def spelt(self, name: str) -> str:
        """A name as typed, in the database's own spelling. Case and stray spaces make no second subject."""
        present = [each for (each,) in self.rows("SELECT name FROM subjects ORDER BY id")]
        if name in present:
            return name
        same = (each for each in present if _tidied(each).casefold() == _tidied(name).casefold())
        return next(same, _tidied(name))

    def delete_subject(self, name: str) -> None:
        """Leaves nothing of the subject in the file's bytes."""
        with self.writing():
            if not self.rows("DELETE FROM subjects WHERE name = ? RETURNING id", self.spelt(name)):
                raise InputError(self.path, f"has no subject named {name!r}")
        self.scrub()

    def head_model(self, name: str) -> HeadModel | None:
        """Where the head lay from the sensor at the last sitting."""
        rows = self.rows("SELECT head_model FROM subjects WHERE name = ? AND head_model NOT NULL", name)
        try:
            return msgspec.json.decode(rows[0][0], type=HeadModel) if rows else None
        except msgspec.DecodeError as error:
            raise InputError(self.path, f"is damaged: the head model of {name!r} cannot be read") from error

    def save_head_model(self, sitting: int, head: HeadModel) -> None:
        """It is the subject's only if this is their last sitting."""
        query = "UPDATE subjects SET head_model = ? WHERE ? = (SELECT max(id) FROM sittings"
        self.rows(f"{query} WHERE subject = subjects.id)", msgspec.json.encode(head), sitting)

    def clear_derived(self, sitting: int) -> None:
        """Call it while `writing`, and derive the sitting's views again before the commit."""
        self.rows("DELETE FROM views WHERE sitting = ?", sitting)
        self.rows(
            "DELETE FROM frames WHERE sequence IN (SELECT id FROM sequences WHERE sitting = ?)", sitting
        )

    def qualities(self, name: str) -> dict[Cell, float]:
        """The cells that hold a measured view, without their pictures."""
        query = f"SELECT cell_yaw, cell_tilt, max(quality) FROM views WHERE measured AND {_NAMED}"
        return {(yaw, tilt): quality for yaw, tilt, quality in self.rows(f"{query} GROUP BY 1, 2", name)}

    def save_view(self, name: str, view: View, sitting: int = _GIVEN) -> bool:
        """Whether it is now the best of its cell. Any measured view beats any other."""
        if view.cell is None:
            raise ValueError(f"yaw {view.yaw_deg} and tilt {view.tilt_deg} are off the sphere")
        row = _row(view)
        with self.writing():
            place = self.subject_id(name), *view.cell
            query = f"SELECT sitting FROM views WHERE {_PLACED} AND (measured, quality) > (?, ?)"
            better = self.rows(query, *place, view.measured, float(view.quality))
            if (sitting,) not in better:
                query = f"INSERT OR REPLACE INTO views VALUES (?, ?, ?, ?, {_VIEW_PLACES})"
                self.rows(query, *place, sitting, *row)
        return not better

    def views(self, name: str) -> list[View]:
        """The best of each cell, in the order of `CELLS`."""
        query = f"SELECT cell_yaw, cell_tilt, {_VIEW} FROM views WHERE {_NAMED}"
        rows = self.rows(f"{query} ORDER BY cell_tilt, cell_yaw, measured, quality, sitting", name)
        return [self._view(row) for row in {row[:2]: row[2:] for row in rows}.values()]

    def start_sequence(self, name: str, sitting: int | None = None) -> int:
        with self.writing():
            query = "INSERT INTO sequences (subject, sitting) VALUES (?, ?) RETURNING id"
            return self.rows(query, self.subject_id(name), sitting)[0][0]

    def save_frames(self, sequence: int, frames: Iterable[View]) -> None:
        """Adds to a sequence, in one commit. These poses may lie off the sphere."""
        rows = [(sequence, *_row(frame)) for frame in frames]
        with self.writing() as connection:
            if not self.rows("SELECT 1 FROM sequences WHERE id = ?", sequence):
                raise InputError(self.path, "no longer has the subject of this sequence")
            connection.executemany(f"INSERT INTO frames VALUES (?, {_VIEW_PLACES})", rows)

    def sequences(self, name: str) -> list[int]:
        query = f"SELECT id FROM sequences WHERE {_NAMED} AND {_SHOWN} ORDER BY id"
        return [number for (number,) in self.rows(query, name)]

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
        names = [self.spelt(name) for name in names or ()]
        if missing := [name for name in names if name not in present]:
            raise InputError(self.path, f"has no subject named {missing[0]!r}")
        return list(dict.fromkeys(names or present))

    def subject_id(self, name: str) -> int:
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


def _tidied(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _row(view: View) -> tuple[Any, ...]:
    pose = view.yaw_deg, view.tilt_deg, view.roll_deg
    numbers = [float(n) for n in (*pose, view.quality, view.measured, view.time_s, *view.box)]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"a view's numbers must be finite, not {numbers}")
    return *numbers, cv2.imencode(".png", view.crop)[1].tobytes()
