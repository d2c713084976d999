"""The search index: what an archive's results say, in one SQLite file that can always be made again.

It has a row for each person in each video, with their appearances packed into it, and a row for each line.
"""

import json
import os
import re
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..protocol.errors import InputError
from ..protocol.names import folded
from .database import Database

_ROW_BITS = 22  # The row of a line or a descriptor is its video's number, and then its place in that video.
# These scripts put no space between words, so each sign is indexed as a word.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")


class IndexedVideo(NamedTuple):
    folder: str  # Below the archive's root.
    stamp: str  # Of its names,
    analysis_stamp: str  # and of its analysis.
    key: str
    path: str  # Where the video was when it was named,
    relative_path: str  # and from the result's folder.
    duration_s: float
    unnamed: int
    timebase: str
    basis: bytes


class IndexedPerson(NamedTuple):
    """One person in one video."""

    person: int | None  # None for a speaker who has no number.
    name: str | None
    screen_time_s: float
    speaking_time_s: float
    confidence: float
    is_extra: bool
    appearances: Sequence[tuple[float, float, float]]  # Start, end and confidence.
    speech: Sequence[tuple[float, float]]


class IndexedLine(NamedTuple):
    start_s: float
    end_s: float
    person: int | None
    name: str | None
    confidence: float
    text: str


class IndexedFaces(NamedTuple):
    """The faces of one video, by which a photo finds its people."""

    maker: str
    descriptors: Mapping[int, bytes]  # By person.
    sketches: bytes  # In the same order.


class PersonTotal(NamedTuple):
    person: int | None
    name: str | None
    videos: int
    screen_time_s: float
    video: int  # Where they are seen longest.


class SearchIndex(Database):
    KIND = "search index"
    APPLICATION_ID = b"OSIX"
    VERSION = 2
    MODE = 0o666  # Whoever may read the results may search them.
    TABLES = (
        """CREATE TABLE videos (id INTEGER PRIMARY KEY, folder BLOB NOT NULL UNIQUE, stamp, analysis_stamp,
            key, path, relative_path, duration_s, unnamed, timebase, basis)""",
        "CREATE INDEX videos_by_stamp ON videos (folder, stamp)",
        "CREATE INDEX videos_by_key ON videos (key)",
        """CREATE TABLE people (video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE, folded, best,
            person, name, screen_time_s, speaking_time_s, confidence, is_extra, appearances, speech)""",
        "CREATE INDEX people_by_video ON people (video, folded)",
        """CREATE INDEX people_by_name ON people (folded, best DESC, video, person, name, screen_time_s,
            speaking_time_s, confidence) WHERE folded IS NOT NULL""",
        "CREATE INDEX people_by_number ON people (person, folded, is_extra, screen_time_s, video)",
        "CREATE TABLE lines (id INTEGER PRIMARY KEY, start_s, end_s, person, name, confidence, text)",
        """CREATE VIRTUAL TABLE words USING
            fts5(text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')""",
        """CREATE TABLE faces (video INTEGER PRIMARY KEY REFERENCES videos ON DELETE CASCADE,
            maker, sketches)""",
        "CREATE INDEX faces_by_maker ON faces (maker)",
        "CREATE TABLE descriptors (id INTEGER PRIMARY KEY, person, descriptor)",
        "CREATE TABLE records (video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE, person, fields)",
        "CREATE INDEX records_by_video ON records (video)",
        "CREATE INDEX records_by_person ON records (person)",
        "CREATE TABLE settled (clock)",  # The log's, when every result last agreed with it.
        "INSERT INTO settled VALUES (0)",
        "CREATE TABLE failures (video BLOB PRIMARY KEY, cause BLOB)",
    )

    @classmethod
    def opened(cls, path: Path) -> Self:
        """One that is damaged, or of another version, starts again empty."""
        try:
            index = cls(path, create=True)
        except InputError:
            path.unlink(missing_ok=True)
            index = cls(path, create=True)
        index.rows("PRAGMA synchronous = NORMAL")
        return index

    @classmethod
    def if_whole(cls, path: Path) -> Self | None:
        with suppress(InputError):
            return cls(path)
        return None

    @classmethod
    def private_copy(cls, path: Path) -> Self:
        """For a reader who may not write to the archive. It goes when it is closed."""
        index = cls(None, create=True)
        with suppress(InputError, sqlite3.Error), cls(path) as stored:
            stored._connection.backup(index._connection)
        return index

    @property
    def settled_at(self) -> int:
        return self.rows("SELECT clock FROM settled")[0][0]

    @settled_at.setter
    def settled_at(self, clock: int) -> None:
        if clock != self.settled_at:
            self.rows("UPDATE settled SET clock = ?", clock)

    def number_of(self, folder: str) -> int:
        """0 if it has no such result."""
        return sum(n for (n,) in self.rows("SELECT id FROM videos WHERE folder = ?", os.fsencode(folder)))

    def records(self, people: Iterable[int]) -> dict[int, dict[str, str]]:
        query = "SELECT value, (SELECT fields FROM records WHERE person = value) FROM json_each(?)"
        return {n: json.loads(fields) for n, fields in self.rows(query, json.dumps([*people])) if fields}

    def stamps(self) -> dict[str, str]:
        rows = self.rows("SELECT folder, stamp FROM videos INDEXED BY videos_by_stamp")
        return {os.fsdecode(folder): stamp for folder, stamp in rows}

    def videos(self, numbers: Iterable[int] | None = None, *, basis: bool = True) -> dict[int, IndexedVideo]:
        """All or some, by their numbers here."""
        rest = "basis FROM videos" if basis else "x'' FROM videos"
        if numbers is None:
            return self._videos(rest)
        return self._videos(f"{rest} WHERE id IN (SELECT value FROM json_each(?))", json.dumps([*numbers]))

    def video(self, folder: str) -> IndexedVideo | None:
        return next(
            iter(self._videos("basis FROM videos WHERE folder = ?", os.fsencode(folder)).values()), None
        )

    def copies(self, key: str) -> list[IndexedVideo]:
        return list(self._videos("x'' FROM videos WHERE key = ?", key).values())

    def is_season(self) -> bool:
        query = (
            "SELECT (SELECT count(*) FROM (SELECT 1 FROM videos LIMIT 2)), (SELECT count(*) FROM failures)"
        )
        [(videos, failures)] = self.rows(query)
        return videos + bool(videos and failures) > 1

    def put(
        self,
        video: IndexedVideo,
        people: Iterable[IndexedPerson],
        lines: Sequence[IndexedLine],
        faces: IndexedFaces | None,
        records: Mapping[int, Mapping[str, str]],
    ) -> None:
        paths = {name: os.fsencode(getattr(video, name)) for name in ("folder", "path", "relative_path")}
        with self.writing() as connection:
            self.remove(video.folder)
            query = "INSERT INTO videos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
            [(number,)] = self.rows(query, *video._replace(**paths))
            connection.executemany(
                "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        *(number, each.name and folded(each.name)),
                        max((sure for _, _, sure in each.appearances), default=0.0),
                        *each._replace(appearances=_packed(each.appearances), speech=_packed(each.speech)),  # pyright: ignore[reportArgumentType]
                    )
                    for each in people
                ),
            )
            rows = [(row, *line) for row, line in enumerate(lines[: 1 << _ROW_BITS], number << _ROW_BITS)]
            connection.executemany("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            spaced = ((row[0], _spaced(str(row[-1]))) for row in rows)
            connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", spaced)
            for person, fields in records.items():
                self.rows("INSERT INTO records VALUES (?, ?, ?)", number, person, json.dumps(fields))
            if faces:
                self.rows("INSERT INTO faces VALUES (?, ?, ?)", number, faces.maker, faces.sketches)
                own = (
                    (row, *each) for row, each in enumerate(faces.descriptors.items(), number << _ROW_BITS)
                )
                connection.executemany("INSERT INTO descriptors VALUES (?, ?, ?)", own)

    def remove(self, folder: str) -> None:
        with self.writing() as connection:
            for (number,) in self.rows(
                "DELETE FROM videos WHERE folder = ? RETURNING id", os.fsencode(folder)
            ):
                own = number << _ROW_BITS, (number + 1) << _ROW_BITS
                self.rows("DELETE FROM descriptors WHERE id >= ? AND id < ?", *own)
                gone = self.rows("DELETE FROM lines WHERE id >= ? AND id < ? RETURNING id, text", *own)
                query = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
                connection.executemany(query, ((row, _spaced(text)) for row, text in sorted(gone)))

    def scrub(self) -> None:
        # Until then, a deleted word is only marked.
        self.rows("INSERT INTO words (words) VALUES ('optimize')")
        super().scrub()

    def names(self) -> list[str]:
        return [
            name for (name,) in self.rows("SELECT name FROM people WHERE folded NOT NULL GROUP BY folded")
        ]

    def spelling(self, name: str) -> str | None:
        rows = self.rows("SELECT name FROM people WHERE folded = ? LIMIT 1", folded(name))
        return rows[0][0] if rows else None

    def numbers_named(self, name: str) -> set[int]:
        query = "SELECT DISTINCT person FROM people WHERE folded = ? AND person NOT NULL"
        return {number for (number,) in self.rows(query, folded(name))}

    def person(self, who: str | int, video: int | None = None) -> Iterator[tuple[int, IndexedPerson]]:
        """In each of their videos, or in one: first that with their surest appearance."""
        column, value = ("folded", folded(who)) if isinstance(who, str) else ("person", who)
        where = f"WHERE {column} = ?"
        where = where if video is None else f"INDEXED BY people_by_video {where} AND video = {video:d}"
        for (row,) in self.rows(f"SELECT rowid FROM people {where} ORDER BY best DESC", value):
            for number, _, _, *fields, appearances, speech in self.rows(
                "SELECT * FROM people WHERE rowid = ?", row
            ):
                yield number, IndexedPerson._make([*fields, _unpacked(appearances, 3), _unpacked(speech, 2)])

    def lines(self, phrase: str, speaker: str | int | None, most: int = -1) -> list[tuple[int, IndexedLine]]:
        """Those that have these words in this order, whatever their case, accents and punctuation."""
        # In quotes it is text, and never search syntax.
        quoted = _spaced(phrase).replace('"', " ").replace("\0", " ")
        values: list[Any] = [f'"{quoted}"']
        where = ""
        if speaker is not None:
            where = "AND name = ?" if isinstance(speaker, str) else "AND person = ?"
            values.append(speaker)
        query = (
            f"SELECT lines.* FROM words JOIN lines ON id = words.rowid WHERE words MATCH ? {where} LIMIT ?"
        )
        return [(row >> _ROW_BITS, IndexedLine(*line)) for row, *line in self.rows(query, *values, most)]

    def makers(self) -> list[str]:
        return [maker for (maker,) in self.rows("SELECT DISTINCT maker FROM faces")]

    def sketches(self, maker: str, batch: int = 50) -> Iterator[list[tuple[int, bytes]]]:
        """Each video's first row in `descriptors` and its sketches, some videos at a time."""
        query = "SELECT video, sketches FROM faces WHERE maker = ? AND video > ? ORDER BY 1 LIMIT ?"
        last = 0
        while rows := self.rows(query, maker, last, batch):
            yield [(video << _ROW_BITS, sketches) for video, sketches in rows]
            last = rows[-1][0]

    def descriptors(self, rows: Sequence[int]) -> list[tuple[int, int, bytes]]:
        """The video, the person and the descriptor of each, in this order."""
        query = f"""SELECT descriptors.id >> {_ROW_BITS}, person, descriptor
            FROM json_each(?) CROSS JOIN descriptors ON descriptors.id = value"""
        return self.rows(query, json.dumps(rows))

    def parts(self) -> list[tuple[int, int | None, str, float, float, float]]:
        """Of everyone named: the video, person, name, screen time, speaking time and confidence."""
        columns = "video, person, name, screen_time_s, speaking_time_s, confidence"
        return self.rows(f"SELECT {columns} FROM people INDEXED BY people_by_name WHERE folded IS NOT NULL")

    def totals(self, *, named: bool, most: int = -1, first: int = 0, having: str = "") -> list[PersonTotal]:
        """People by the number of their videos, and then by screen time. Extras are left out."""
        name, group = ("name", "folded") if named else ("NULL", "person")
        where = (
            "folded IS NOT NULL AND instr(folded, ?)"
            if named
            else "folded IS NULL AND NOT is_extra AND ? = ''"
        )
        rows = self.rows(
            f"""SELECT person, name, videos, seconds, video FROM (
                SELECT person, {name} AS name, count(*) AS videos, sum(screen_time_s) AS seconds, video,
                    max(screen_time_s)
                FROM people INDEXED BY people_by_{"name" if named else "number"} WHERE {where}
                GROUP BY {group} ORDER BY videos DESC, seconds DESC, {group} LIMIT ? OFFSET ?)""",
            *(folded(having), most, first),
        )
        return list(map(PersonTotal._make, rows))

    def longest_strangers_s(self) -> dict[str, float]:
        """For each result, the screen time of whoever is seen longest without a name."""
        query = """SELECT folder, seconds FROM videos JOIN
            (SELECT video, max(screen_time_s) AS seconds FROM people
            INDEXED BY people_by_number WHERE folded IS NULL AND NOT is_extra GROUP BY video) ON id = video"""
        return {os.fsdecode(folder): seconds for folder, seconds in self.rows(query)}

    def failures(self) -> dict[Path, str]:
        """The videos that `name` last failed on, and why."""
        rows = self.rows("SELECT video, cause FROM failures ORDER BY video")
        return {Path(os.fsdecode(video)): os.fsdecode(cause) for video, cause in rows}

    def set_failures(self, failures: Mapping[Path, str]) -> None:
        if failures != self.failures():
            with self.writing() as connection:
                self.rows("DELETE FROM failures")
                rows = ((os.fsencode(video), os.fsencode(cause)) for video, cause in failures.items())
                connection.executemany("INSERT INTO failures VALUES (?, ?)", rows)

    def _videos(self, rest: str, *values: object) -> dict[int, IndexedVideo]:
        rows = self.rows(f"SELECT id, {', '.join(IndexedVideo._fields[:-1])}, {rest}", *values)
        text = os.fsdecode
        return {
            number: IndexedVideo(text(folder), stamp, other, key, text(path), text(relative), *more)
            for number, folder, stamp, other, key, path, relative, *more in rows
        }


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text.encode(errors="replace").decode())


def _packed(rows: Iterable[Sequence[float]]) -> bytes:
    return array("d", [value for row in rows for value in row]).tobytes()


def _unpacked(blob: bytes, width: int) -> list[Any]:
    return list(zip(*[iter(array("d", blob))] * width, strict=True))
