"""The one ordered log of decisions. It lies in the gallery's file, which every command and folder shares.

step = gallery.log.add([Decision(kind="call", person=12, name="Wystan")])
gallery.log.undo(step)
"""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..protocol.errors import InputError, ProtocolError
from ..protocol.records.decisions import Decision, Ledger, name_digest
from .database import Database
from .gallery_records import pack, unpack

# `at` is the clock when the row was written. It differs from `step` for a decision made under another log.
LOG_TABLES = (
    """CREATE TABLE decisions (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, at INTEGER NOT NULL,
        video TEXT NOT NULL, kind TEXT NOT NULL, record BLOB NOT NULL)""",
    "CREATE INDEX decisions_by_video ON decisions (video, step, at, kind)",
    # Only that something was undone, and when: results that were named in between must be named again.
    "CREATE TABLE undone (step INTEGER NOT NULL, at INTEGER NOT NULL, video TEXT NOT NULL)",
    "CREATE TABLE log (id TEXT NOT NULL, clock INTEGER NOT NULL)",
    "INSERT INTO log VALUES (lower(hex(randomblob(16))), 0)",
)
FIRST_STEP = 10**9  # Earlier steps hold what a gallery of 0.1 knew, which is not for undoing.


class Undone(NamedTuple):
    step: int
    at: int
    video: str


class DecisionLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ledger: tuple[int, Ledger] | None = None
        self._denials: tuple[int, list[Decision]] | None = None

    @property
    def id(self) -> str:
        """Tells this log from any other. A copy of the file has the same."""
        return self._database.rows("SELECT id FROM log")[0][0]

    @property
    def clock(self) -> int:
        """It rises at every change, and is never behind a step."""
        return self._database.rows("SELECT clock FROM log")[0][0]

    @property
    def ledger(self) -> Ledger:
        """Of the decisions that hold in every video."""
        clock, cached = self.clock, self._ledger
        if cached is None or cached[0] != clock:
            cached = self._ledger = clock, Ledger(self.read(""))
        return cached[1]

    @property
    def denials(self) -> list[Decision]:
        """The words on air that took a name off a person."""
        clock, cached = self.clock, self._denials
        if cached is None or cached[0] != clock:
            found = self._where("kind IN ('refuse', 'stranger')")
            cached = self._denials = clock, [each for each in found if each.track is not None]
        return cached[1]

    def read(self, video: str | None = None) -> list[Decision]:
        """In order: those of one video or live source, those for every video (""), or all (None)."""
        return self._where("true") if video is None else self._where("video = ?", video)

    def step(self, step: int) -> list[Decision]:
        return self._where("step = ?", step)

    def steps(self) -> list[tuple[int, str]]:
        """Each step that can be undone, with its scope, the latest first."""
        query = """SELECT DISTINCT step, video FROM decisions
            WHERE step >= ? AND kind NOT IN ('forget', 'erased') ORDER BY step DESC"""
        return self._database.rows(query, FIRST_STEP)

    def written_at(self) -> dict[int, int]:
        """The clock at which each step entered this log."""
        return dict(self._database.rows("SELECT step, max(at) FROM decisions WHERE video = '' GROUP BY step"))

    def changed_at(self, video: str | None = None) -> dict[str, int]:
        """For this video or for each, the clock at which its own decisions last changed."""
        where, values = ("", ()) if video is None else ("WHERE video = ?1", (video,))
        rows = f"SELECT video, at FROM decisions {where} UNION ALL SELECT video, at FROM undone {where}"
        return dict(self._database.rows(f"SELECT video, max(at) FROM ({rows}) GROUP BY video", *values))

    def undone(self) -> list[Undone]:
        return [Undone(*row) for row in self._database.rows("SELECT step, at, video FROM undone")]

    def add(self, decisions: Sequence[Decision]) -> int:
        """Appends them as one step, which it returns. They are on the disk by then."""
        with self._database.writing():
            step = self._tick()
            for each in decisions:
                if each.kind in ("name", "call", "rename"):
                    self.allow(each.name)
                self.put(replace(each, step=step), step)
        return step

    def adopt(self, decisions: Iterable[Decision]) -> list[Decision]:
        """Takes in decisions from another log, in their old places. Returns those that were new here."""
        with self._database.writing():
            query = "SELECT step, video FROM decisions UNION SELECT step, video FROM undone"
            known = set(self._database.rows(query))
            new = [each for each in decisions if (each.step, each.video) not in known]
            at = self._tick(max(each.step for each in new)) if new else 0
            for each in new:
                self.put(each, at)
        return new

    def undo(self, step: int) -> list[Decision]:
        """Removes a step, and returns what it held. Forgetting cannot be undone."""
        with self._database.writing():
            gone = [each for each in self.step(step) if each.kind not in ("forget", "erased")]
            self._database.rows(
                "DELETE FROM decisions WHERE step = ? AND kind NOT IN ('forget', 'erased')", step
            )
            at = self._tick()
            for video in {each.video for each in gone}:
                self._database.rows("INSERT INTO undone VALUES (?, ?, ?)", step, at, video)
        return gone

    def rewrite(self, old: Decision, new: Decision | None) -> None:
        """For erasure, which alone changes what was said."""
        with self._database.writing():
            at, rows = self._tick(), self._database.rows
            for row, blob in rows(
                "SELECT id, record FROM decisions WHERE video = ? AND step = ?", old.video, old.step
            ):
                if pack(unpack(blob, Decision)) == pack(old):
                    rows("DELETE FROM decisions WHERE id = ?", row)
                    if new:
                        self.put(new, at, row)

    def allow(self, name: str) -> None:
        """A user who gives a forgotten name to someone means it, so it may be kept again."""
        for each in self.ledger.forgettings:
            if (digest := name_digest(name, each.salt)) in each.digests:
                self.rewrite(
                    each, replace(each, digests=[other for other in each.digests if other != digest])
                )

    def put(self, decision: Decision, at: int, row: int | None = None) -> None:
        values = row, decision.step, at, decision.video, decision.kind, pack(decision)
        self._database.rows("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)", *values)
        self._ledger = None

    def _tick(self, least: int = 0) -> int:
        """A time, so that the steps of two logs fall in order when one adopts the other's."""
        query = "UPDATE log SET clock = max(clock + 1, ?, ?) RETURNING clock"
        return self._database.rows(query, time.time_ns(), least)[0][0]

    def _where(self, condition: str, *values: object) -> list[Decision]:
        rows = self._database.rows(
            f"SELECT record FROM decisions WHERE {condition} ORDER BY step, id", *values
        )
        try:
            return [unpack(blob, Decision) for (blob,) in rows]
        except ProtocolError as error:
            raise InputError(self._database.path, f"is damaged ({error})") from error
