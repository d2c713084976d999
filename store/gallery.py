"""The gallery: the people that naming has learnt, in one SQLite file that several programs may share.

    with GalleryFile(path, create=True) as file:
        before = file.load(models)
        named = Namer().name([programme.respelt(speller(file.spellings()))], before)
        numbers = file.save(before, named.gallery, models, sights_of(programme.tracks, named.taught[0]))

`save` writes only the sources that differ, so it keeps what others saved meanwhile.
"""

import logging
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from msgspec.structs import asdict

from ..protocol.errors import InputError, ProtocolError
from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Identity,
    Prototype,
    Sight,
)
from .database import Database
from .gallery_changes import by_source, carried_over, differ, successors, undoubted_name
from .gallery_records import Makers, joined, pack, unpack

log = logging.getLogger(__name__)

T = TypeVar("T")

PHOTO_PREFIX = "photo:"  # Starts the source of an enrolled photo.


def _keep_evidence_by_term(gallery: "GalleryFile") -> None:
    """From format 1, which had the sum of all evidence, and an editor's name as exactly 200 of it."""
    gallery.rows("ALTER TABLE portraits RENAME TO prototypes")
    gallery.rows("DROP INDEX portraits_by_source")
    gallery.rows("CREATE INDEX prototypes_by_source ON prototypes (source)")
    for (row,) in gallery.rows("SELECT rowid FROM prototypes"):
        [(blob,)] = gallery.rows("SELECT record FROM prototypes WHERE rowid = ?", row)
        fields = asdict(gallery.unpacked(blob, _Prototype1))
        total = fields.pop("evidence")
        name = next(iter(total)) if [*total.values()] == [200.0] else None
        prototype = Prototype(
            **fields | {"name": name, "evidence": {"text": total} if total and not name else {}}
        )
        gallery.rows("UPDATE prototypes SET record = ? WHERE rowid = ?", pack(prototype), row)


class _Prototype1(Prototype, kw_only=True):
    evidence: dict[str, float]  # pyright: ignore


class GalleryFile(Database):
    KIND = "gallery"
    APPLICATION_ID = b"OSGL"
    VERSION = 2
    MIGRATIONS: ClassVar = {1: _keep_evidence_by_term}
    TABLES = (
        # `given` is a user's word, and `called` is what naming concluded.
        """CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, given TEXT, called TEXT,
            thumbnail BLOB NOT NULL DEFAULT x'', quality REAL NOT NULL DEFAULT -1)""",
        "CREATE TABLE sources (source TEXT PRIMARY KEY, scales BLOB NOT NULL)",
        """CREATE TABLE prototypes (person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
            source TEXT NOT NULL, seconds REAL NOT NULL, record BLOB NOT NULL, UNIQUE (person, source))""",
        "CREATE INDEX prototypes_by_source ON prototypes (source)",
        "CREATE TABLE old_names (folded TEXT PRIMARY KEY, name TEXT NOT NULL)",
        # Numbers that a running program may still hold. `heir` is null for someone forgotten.
        "CREATE TABLE old_numbers (id INTEGER PRIMARY KEY, heir INTEGER)",
    )

    def load(self, models: Mapping[str, str]) -> Gallery:
        """Everyone, with the descriptors that these models (`Models.identities`) can be compared with."""
        makers = Makers(models)
        with self._reading():
            given = self.rows("SELECT id, given FROM people ORDER BY id")
            prototypes = self.rows("SELECT person, source, record FROM prototypes ORDER BY person, source")
            sources = self.rows("SELECT source, scales FROM sources ORDER BY source")
        people = {number: Identity(id=number, prototypes={}, name=name) for number, name in given}
        unused = set()
        for number, source, blob in prototypes:
            stored = self.unpacked(blob, Prototype)
            usable = people[number].prototypes[source] = makers.usable(stored)
            unused.update(mark for mark in stored.weights if mark.partition("@")[0] not in usable.weights)
        for kind, _, maker in sorted(mark.partition("@") for mark in unused):
            log.warning(
                "%s: its %s descriptors by %s are kept but not used, as this run has %s. "
                "People are recognised by their other descriptors, less surely.",
                *(self.path, kind, maker, models.get(kind, "no such model")),
            )
        scales = {source: makers.usable(self.unpacked(blob, DistanceStatistics)) for source, blob in sources}
        return Gallery(people=list(people.values()), scales=scales)

    def spellings(self) -> dict[str, str]:
        """The gallery's names, by each case-folded name that a script may use for them."""
        names = self.rows("SELECT coalesce(given, called) FROM people ORDER BY given IS NOT NULL, id DESC")
        spellings = {name.casefold(): name for (name,) in names if name}
        return spellings | dict(self.rows("SELECT * FROM old_names"))

    @property
    def edition(self) -> object:
        """Changes when another program writes to the file."""
        return self.rows("PRAGMA data_version")

    def given_names(self) -> dict[int, str]:
        return dict(self.rows("SELECT id, given FROM people WHERE given IS NOT NULL"))

    def heirs(self) -> dict[int, int | None]:
        """Whom each retired number now means. None for someone forgotten."""
        return dict(self.rows("SELECT id, heir FROM old_numbers"))

    def photos(self, models: Mapping[str, str], but: Container[str]) -> Iterator[tuple[int, str, Prototype]]:
        """The person, source and prototype of each enrolled photo, apart from these sources."""
        query = "SELECT person, source, record FROM prototypes WHERE instr(source, ?) = 1"
        for number, source, record in self.rows(query, PHOTO_PREFIX):
            if source not in but:
                yield number, source, Makers(models).usable(self.unpacked(record, Prototype))

    def take_back_name(self, number: int) -> None:
        """The one that naming gave. A user's name stays."""
        self.rows("UPDATE people SET called = NULL WHERE id = ?", number)

    def save(
        self,
        before: Gallery,
        after: Gallery,
        models: Mapping[str, str],
        sights: Mapping[int, Sight] | None = None,
        numbers: Mapping[int, int] | None = None,
    ) -> dict[int, int]:
        """Saves what changed since `before`, which `load` gave. Returns the gallery's number for each person.

        A memory numbers its new people without regard to other programs, hence the mapping. A program that
        saves as it goes, and keeps its own numbers, passes its last `after` and `numbers` back in.
        """
        makers, old, new = Makers(models), by_source(before), by_source(after)
        changed = [
            source
            for source in dict.fromkeys([*old, *new])
            if differ(old.get(source), new.get(source))
            or before.scales.get(source) != after.scales.get(source)
        ]
        with self.writing():
            held = {source: self._prototypes_of(source) for source in changed}
            found = carried_over(before, after) | dict(numbers or {})
            found = {person.id: found[person.id] for person in after.people if person.id in found}
            heirs = self.heirs()
            forgotten = {own for own, number in found.items() if heirs.get(number, number) is None}
            found = {own: heirs.get(number) or number for own, number in found.items()}
            self._number_the_rest(found, before, after, held, makers)
            for source in changed:
                prototypes: dict[int, Prototype] = {}
                for own, prototype in new.get(source, {}).items():
                    if own not in forgotten:
                        prototypes[found[own]] = joined(prototypes.get(found[own]), makers.marked(prototype))
                scales = after.scales.get(source, DistanceStatistics()) if source in new else None
                self._replace_source(source, prototypes, scales, held[source], makers)
            for own, sight in (sights or {}).items():
                if own in found:
                    self.show(found[own], sight)
            self._keep_given_names(held, before, after, found)
            self.rows("DELETE FROM people WHERE id NOT IN (SELECT person FROM prototypes)")
        return found

    def show(self, number: int, sight: Sight) -> None:
        self.rows("UPDATE people SET called = coalesce(?, called) WHERE id = ?", sight.name, number)
        query = "UPDATE people SET thumbnail = ?, quality = ?2 WHERE id = ? AND quality < ?2"
        if sight.thumbnail:
            self.rows(query, sight.thumbnail, sight.quality, number)

    def add_person(self) -> int:
        return self.rows("INSERT INTO people DEFAULT VALUES RETURNING id")[0][0]

    def spare_number(self) -> int:
        """A number that nobody in the gallery has had or will have."""
        return self.rows("DELETE FROM people WHERE id = ? RETURNING id", self.add_person())[0][0]

    def put_prototype(self, number: int, source: str, prototype: Prototype) -> None:
        """`prototype` is marked with its makers."""
        self.rows("INSERT OR IGNORE INTO people (id) VALUES (?)", number)
        values = number, source, float(prototype.seconds), pack(prototype)
        self.rows("INSERT OR REPLACE INTO prototypes VALUES (?, ?, ?, ?)", *values)

    def prototypes(self, number: int) -> dict[str, Prototype]:
        """By source, and marked with their makers."""
        rows = self.rows("SELECT source, record FROM prototypes WHERE person = ?", number)
        return {source: self.unpacked(blob, Prototype) for source, blob in rows}

    def unpacked(self, blob: bytes, kind: type[T]) -> T:
        try:
            return unpack(blob, kind)
        except ProtocolError as error:
            raise InputError(self.path, f"is damaged ({error})") from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The block sees one state of the file."""
        with self._lock:
            self.rows("SAVEPOINT reading")
            try:
                yield
            finally:
                self.rows("RELEASE reading")

    def _prototypes_of(self, source: str) -> dict[int, Prototype]:
        rows = self.rows("SELECT person, record FROM prototypes WHERE source = ?", source)
        return {number: self.unpacked(blob, Prototype) for number, blob in rows}

    def _number_the_rest(
        self,
        found: dict[int, int],
        before: Gallery,
        after: Gallery,
        held: dict[str, dict[int, Prototype]],
        makers: Makers,
    ) -> None:
        # Naming a video again takes its people out and finds them anew. They keep their numbers.
        for source, prototypes in held.items():
            taken = set(found.values())
            again = {
                person.id: makers.marked(person.prototypes[source])
                for person in after.people
                if source in person.prototypes and person.id not in found
            }
            found |= successors({n: old for n, old in prototypes.items() if n not in taken}, again)
        # Another program may have met the same main character meanwhile.
        loaded = {person.id for person in before.people}.union(found.values())
        newcomers = {
            given or undoubted_name(self.prototypes(number)): number
            for number, given in self.rows("SELECT id, given FROM people")
            if number not in loaded
        }
        for person in after.people:
            if person.id not in found:
                name = person.name or undoubted_name(person.prototypes)
                found[person.id] = (name and newcomers.pop(name, None)) or self.add_person()

    def _replace_source(
        self,
        source: str,
        prototypes: dict[int, Prototype],
        scales: DistanceStatistics | None,
        held: dict[int, Prototype],
        makers: Makers,
    ) -> None:
        self.rows("DELETE FROM prototypes WHERE source = ?", source)
        for number, prototype in prototypes.items():
            self.put_prototype(number, source, makers.keeping_others(prototype, held.get(number)))
        stored = self.rows("DELETE FROM sources WHERE source = ? RETURNING scales", source)
        if scales is not None:
            old = self.unpacked(stored[0][0], DistanceStatistics) if stored else None
            blob = pack(makers.keeping_others(makers.marked(scales), old))
            self.rows("INSERT INTO sources VALUES (?, ?)", source, blob)

    def _keep_given_names(
        self, held: dict[str, dict[int, Prototype]], before: Gallery, after: Gallery, found: dict[int, int]
    ) -> None:
        named = {person.id: person.name for person in before.people}
        for person in after.people:
            if person.name and person.name != named.get(person.id):
                self.rows("UPDATE people SET given = ? WHERE id = ?", person.name, found[person.id])
        # A user's name is never left without a face.
        query = "SELECT id FROM people WHERE given IS NOT NULL AND id NOT IN (SELECT person FROM prototypes)"
        for (number,) in self.rows(query):
            for source, prototypes in held.items():
                if number in prototypes:
                    self.put_prototype(number, source, prototypes[number])
