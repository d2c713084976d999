"""The gallery's tables, row by row: its people, with their numbers, names, thumbnails and prototypes.

The tables hold what was learnt, and `log` what people decided. Names are read with the decisions applied.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from ..protocol.errors import InputError, ProtocolError
from ..protocol.names import folded
from ..protocol.records.identities import (
    Prototype,
    Sight,
)
from . import gallery_formats
from .archive import HOME
from .database import Database
from .decision_log import DecisionLog
from .gallery_changes import name_evidence, undoubted_name
from .gallery_records import pack, unpack

T = TypeVar("T")

_AVERAGED = 4  # Prototypes, in the embedding by which a person is shortlisted.
_ASKED_ROLE = 8  # Prototypes. Reading them all would make a large gallery slow to list.
_NOTED = "FROM people INDEXED BY people_of_note WHERE coalesce(given, called) IS NOT NULL OR doubts"


class PersonName(NamedTuple):
    name: str
    given: bool  # A user chose it.


class GalleryTables(Database):
    KIND = "gallery"
    APPLICATION_ID = b"OSGL"
    VERSION = 3
    MIGRATIONS: ClassVar = {
        1: gallery_formats.keep_evidence_by_term,
        2: gallery_formats.keep_decisions_in_a_log,
    }
    TABLES = gallery_formats.TABLES

    @cached_property
    def log(self) -> DecisionLog:
        return DecisionLog(self)

    def names(self, *, in_review: bool = True) -> dict[int, PersonName]:
        """Everyone who has a name. Without `in_review`, one that was given to faces counts as the text's."""
        ledger, names = self.log.ledger, {}
        denied = {(ledger.heir(d.person), folded(ledger.since(d.name, d.step))) for d in self.log.denials}
        for number, given, called, said in self.rows(f"SELECT id, given, called, said {_NOTED}"):
            if (stored := given or called) and number not in ledger.heirs:
                name = ledger.shown(stored)
                if given or said or not denied or denied.isdisjoint([(number, ""), (number, folded(name))]):
                    names[number] = PersonName(name, bool(given or (in_review if said else name != stored)))
        return names | {number: PersonName(name, True) for number, name in ledger.calls.items()}

    def numbers_named(self, name: str) -> list[int]:
        wanted = folded(name)
        found = [number for number, each in self.names().items() if folded(each.name) == wanted]
        return sorted(number for number in found if self.holds(number))

    def holds(self, number: int) -> bool:
        return any(self.rows("SELECT 1 FROM people WHERE id = ?", each) for each in self.merged_in(number))

    def merged_in(self, number: int) -> list[int]:
        """The person's own number, and those that were merged into it."""
        return [number, *(old for old, heir in self.log.ledger.heirs.items() if heir == number)]

    def standings(self) -> dict[int, str]:
        """What was learnt of each person, where that bears on naming their other videos. Most have none."""
        rows = self.rows(f"SELECT id, coalesce(given, called), doubts {_NOTED}")
        return {number: name or f"?{doubts}" for number, name, doubts in rows}

    def spellings(self) -> dict[str, str]:
        """The gallery's names, by each case-folded name that a script may use for them."""
        ledger = self.log.ledger
        names = sorted(self.names().items(), key=lambda each: (each[1].given, -each[0]))
        spellings = {each.name.casefold(): each.name for _, each in names}
        return spellings | {each.old_name.casefold(): ledger.shown(each.old_name) for each in ledger.renames}

    @property
    def edition(self) -> object:
        """Changes when another program writes to the file, and at any decision."""
        return self.rows("PRAGMA data_version"), self.log.clock

    def given_names(self, *, in_review: bool = True) -> dict[int, str]:
        return {number: each.name for number, each in self.names(in_review=in_review).items() if each.given}

    def heirs(self) -> dict[int, int | None]:
        """Whom each retired number now means. None for someone forgotten."""
        return self.log.ledger.heirs

    def folders(self) -> list[Path]:
        """The output folders that have used it. A folder's own gallery knows that one by where it lies."""
        home = self.path.resolve().parent
        rows = self.rows("SELECT path FROM folders ORDER BY path")
        return [home.parent] * (home.name == HOME) + [Path(os.fsdecode(path)) for (path,) in rows]

    def add_folder(self, folder: Path) -> None:
        if folder.resolve() not in self.folders():
            self.rows("INSERT OR IGNORE INTO folders VALUES (?)", os.fsencode(folder.resolve()))

    def sources_of(self, key: str) -> list[str]:
        """Those of one video."""
        query = "SELECT source FROM sources WHERE source > ?1 || '#' AND source < ?1 || '$'"
        return [source for (source,) in self.rows(query, key)]

    def people_in(self, key: str) -> set[int]:
        query = "SELECT person FROM prototypes WHERE source > ?1 || '#' AND source < ?1 || '$'"
        return {number for (number,) in self.rows(query, key)}

    def rows_of(self, key: str) -> list[int]:
        """For `load`: what one video showed, and nothing else."""
        query = "SELECT rowid FROM prototypes WHERE source > ?1 || '#' AND source < ?1 || '$'"
        return [row for (row,) in self.rows(query, key)]

    def show(self, number: int, sight: Sight) -> None:
        name = sight.name and self._stored(sight.name)
        self.rows("UPDATE people SET called = coalesce(?, called) WHERE id = ? AND NOT said", name, number)
        query = (
            "UPDATE people SET thumbnail = ?, quality = ?2, pictured_in = NULL WHERE id = ? AND quality < ?2"
        )
        if sight.thumbnail:
            self.rows(query, sight.thumbnail, sight.quality, number)

    def settle_namesakes(self, shown: Iterable[str]) -> None:
        """A live source may give a name on slight evidence, and find its owner in someone else later.

        Such a claim to one of these names gives way to any that is better.
        """
        names, query = self.names(), "SELECT 1 FROM prototypes WHERE person = ? AND claim IS NOT NULL LIMIT 1"
        for name in set(shown):
            if len(bearers := [number for number, each in names.items() if each.name == name]) < 2:
                continue
            slight: dict[int, float] = {}
            for number in bearers:
                if not names[number].given and not self.rows(query, number):
                    prototypes = self.prototypes(number)
                    if not undoubted_name(prototypes):
                        slight[number] = name_evidence(prototypes).get(name, 0)
            for number in sorted(slight, key=slight.__getitem__)[: len(bearers) - 1]:
                self.rows("UPDATE people SET called = NULL WHERE id = ?", number)

    def picture(self, key: str, sights: Mapping[int, Sight], before: Iterable[int]) -> None:
        """Offers one video's thumbnails, in place of those that it gave to the people it had `before`."""
        query = "UPDATE people SET thumbnail = x'', quality = -1 WHERE id = ? AND pictured_in = ?"
        for number in before:
            self.rows(query, number, key)
        query = "UPDATE people SET thumbnail = ?, quality = ?2, pictured_in = ? WHERE id = ? AND quality < ?2"
        for number, sight in sights.items():
            if sight.thumbnail:
                self.rows(query, sight.thumbnail, sight.quality, key, number)

    def role(self, number: int) -> str:
        """What lower thirds say of the person, in the longest of the videos that bear out their name."""
        query = """SELECT record FROM prototypes WHERE person = ? AND (claim IS NULL OR claim > '')
            ORDER BY seconds DESC LIMIT ?"""
        blobs = (blob for each in self.merged_in(number) for (blob,) in self.rows(query, each, _ASKED_ROLE))
        return next(filter(None, (self.unpacked(blob, Prototype).role for blob in blobs)), "")

    def thumbnail(self, number: int) -> bytes:
        return b"".join(jpeg for (jpeg,) in self.rows("SELECT thumbnail FROM people WHERE id = ?", number))

    def owner(self, name: str, but: str) -> int | None:
        """Who has this name on other grounds than the video `but`."""
        query = """SELECT 1 FROM prototypes WHERE person = ?1 AND (claim IS NULL OR claim > '')
            AND NOT (source > ?2 || '#' AND source < ?2 || '$') LIMIT 1"""
        for number in self.numbers_named(name):
            if number in self.log.ledger.calls or self.rows(query, number, but):
                return number
        return None

    def seen_elsewhere(self, number: int, keys: Collection[str]) -> bool:
        sources = self.rows(
            "SELECT source FROM prototypes WHERE person = ? LIMIT ?", number, 64 * len(keys) + 1
        )
        return any(source.rpartition("#")[0] not in keys for (source,) in sources)

    def enrolled(self) -> set[int]:
        """Those whose name rests on nothing but their faces here."""
        return {number for number, given in self.rows(f"SELECT id, given {_NOTED}") if given}

    def doubt(self, numbers: Iterable[int]) -> None:
        """Has the other videos of these strangers named again."""
        for number in numbers:
            self.rows("UPDATE people SET doubts = doubts + 1 WHERE id = ?", number)

    def sum_up(self, number: int) -> None:
        """Brings the person's name and face in line with their prototypes. Someone with none is removed."""
        query = "SELECT rowid, seconds, claim, said FROM prototypes WHERE person = ? ORDER BY seconds DESC"
        if not (rows := self.rows(query, number)):
            self.rows("DELETE FROM people WHERE id = ?", number)
            return
        claimed_s: dict[tuple[int, str], float] = defaultdict(float)
        for _, seconds, claim, said in rows:
            if claim:
                claimed_s[said, claim] += seconds
        if claimed_s or all(claim is not None for _, _, claim, _ in rows):
            said, name = max(claimed_s, key=lambda each: (each[0], claimed_s[each]), default=(0, None))
            self.rows("UPDATE people SET called = ?, said = ? WHERE id = ?", name, said, number)
        elif self.rows("SELECT 1 FROM people WHERE id = ? AND said", number):  # That word was undone.
            name = undoubted_name(self.prototypes(number))
            self.rows("UPDATE people SET called = ?, said = 0 WHERE id = ?", name, number)
        embeddings = defaultdict(list)
        for row, *_ in rows[:_AVERAGED]:
            [(blob,)] = self.rows("SELECT record FROM prototypes WHERE rowid = ?", row)
            for mark, mean in self.unpacked(blob, Prototype).descriptors.items():
                if mark.startswith("embedding@"):
                    embeddings[mark.partition("@")[2]].append(mean)
        maker, means = next(iter(embeddings.items()), ("", [[]]))
        face = np.mean(means, axis=0, dtype=np.float32).astype("<f2").tobytes()
        seconds = sum(row[1] for row in rows)
        self.rows("INSERT OR REPLACE INTO faces VALUES (?, ?, ?, ?)", number, seconds, maker, face)

    def add_person(self) -> int:
        return self.rows("INSERT INTO people DEFAULT VALUES RETURNING id")[0][0]

    def spare_number(self) -> int:
        return self.reserve_numbers(1)[0]

    def reserve_numbers(self, count: int) -> range:
        """Numbers that the gallery has given to nobody, and will not. `save` can make people under them."""
        with self.writing():
            first = self.last_number + 1
            self.reserve_up_to(first + count - 1)
        return range(first, first + count)

    def release_numbers(self, unused: range) -> None:
        """Hands back the end of what was reserved, unless later numbers have been given out since."""
        query = "UPDATE sqlite_sequence SET seq = ? WHERE name = 'people' AND seq = ?"
        self.rows(query, unused.start - 1, unused.stop - 1)

    @property
    def last_number(self) -> int:
        return self.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'people'")[0][0]

    def reserve_up_to(self, number: int) -> None:
        if number > self.last_number:
            self.rows("INSERT INTO people (id) VALUES (?)", number)
            self.rows("DELETE FROM people WHERE id = ?", number)

    def put_prototype(self, number: int, source: str, prototype: Prototype) -> None:
        """`prototype` is marked with its makers, and has stored names."""
        self.rows("INSERT OR IGNORE INTO people (id) VALUES (?)", number)
        self.rows(
            """INSERT INTO prototypes (person, source, seconds, record) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET seconds = excluded.seconds, record = excluded.record""",
            *(number, source, float(prototype.seconds), pack(prototype)),
        )

    def prototypes(self, number: int) -> dict[str, Prototype]:
        """By source, and marked with their makers."""
        rows = self.rows("SELECT source, record FROM prototypes WHERE person = ?", number)
        return {source: self.unpacked(blob, Prototype) for source, blob in rows}

    def unpacked(self, blob: bytes, kind: type[T]) -> T:
        try:
            return unpack(blob, kind)
        except ProtocolError as error:
            raise InputError(self.path, f"is damaged ({error})") from error

    def _stored(self, heard: str) -> str | None:
        """None for a name that is forgotten."""
        ledger = self.log.ledger
        return None if ledger.is_forgotten(stored := ledger.stored(heard, heard=True)) else stored

    def claim(self, number: int, source: str, prototype: Prototype | None, heard: str | None) -> None:
        if prototype:
            claim = prototype.name or (heard and self._stored(heard)) or ""
            query = "UPDATE prototypes SET claim = ?, said = ? WHERE person = ? AND source = ?"
            self.rows(query, claim, bool(prototype.name), number, source)
