"""The gallery: the people that naming has learnt, in one SQLite file that several programs may share.

    with GalleryFile(path, create=True) as file:
        before = file.load(models)
        named = Namer().name([programme.respelt(speller(file.spellings()))], before)
        numbers = file.save(before, named.gallery, models)

`save` writes only the sources that differ, so it keeps what others saved meanwhile. Whatever is loaded has
the decisions applied. `gallery_tables.py` has the rest of its methods.
"""

import json
import logging
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Identity,
    Prototype,
    Sight,
)
from .gallery_changes import by_source, carried_over, differ, successors, undoubted_name
from .gallery_records import Makers, joined, pack
from .gallery_tables import GalleryTables

log = logging.getLogger(__name__)

PHOTO_PREFIX = "photo:"  # Starts the source of an enrolled photo.


class GalleryFile(GalleryTables):
    def load(self, models: Mapping[str, str], only: Collection[int] | None = None) -> Gallery:
        """Everyone, with the descriptors that these models (`Models.identities`) can be compared with.

        `only` has rows of prototypes, from `gallery_shortlist.shortlist`.
        """
        makers, people, unused = Makers(models), {}, set()
        chosen = () if only is None else (json.dumps(list(only)),)
        where = "WHERE rowid IN (SELECT value FROM json_each(?))" if chosen else ""
        with self._reading():
            ledger, given = self.log.ledger, self.given_names(in_review=False)
            prototypes = self.rows(
                f"SELECT person, source, record FROM prototypes {where} ORDER BY 1, 2", *chosen
            )
            where = where and f"WHERE source IN (SELECT source FROM prototypes {where})"
            sources = self.rows(f"SELECT source, scales FROM sources {where} ORDER BY source", *chosen)
        for own, source, blob in prototypes:
            number, stored = ledger.heir(own) or own, self.unpacked(blob, Prototype)
            usable = makers.usable(stored).respelt(ledger.shown)
            person = people.setdefault(number, Identity(id=number, prototypes={}, name=given.get(number)))
            person.prototypes[source] = joined(person.prototypes.get(source), usable)
            unused.update(mark for mark in stored.weights if mark.partition("@")[0] not in usable.weights)
        for kind, _, maker in sorted(mark.partition("@") for mark in unused - self._warned):
            log.warning(
                "%s: its %s descriptors by %s are kept but not used, as this run has %s. "
                "People are recognised by their other descriptors, less surely.",
                *(self.path, kind, maker, models.get(kind, "no such model")),
            )
        self._warned.update(unused)
        scales = {source: makers.usable(self.unpacked(blob, DistanceStatistics)) for source, blob in sources}
        return Gallery(people=[people[number] for number in sorted(people)], scales=scales)

    def photos(self, models: Mapping[str, str], but: Container[str]) -> Iterator[tuple[int, str, Prototype]]:
        """The person, source and prototype of each enrolled photo, apart from these sources."""
        query = "SELECT person, source, record FROM prototypes WHERE source GLOB ?"
        for number, source, record in self.rows(query, f"{PHOTO_PREFIX}*"):
            if source not in but:
                usable = Makers(models).usable(self.unpacked(record, Prototype))
                yield self.heirs().get(number) or number, source, usable

    def withdraw(self, key: str) -> None:
        """Takes back all that one video showed."""
        with self.writing():
            people = self.people_in(key)
            for source in self.sources_of(key):
                self._replace_source(source, {}, None, {}, Makers({}))
            self.picture(key, {}, people)
            for number in people:
                self.sum_up(number)

    def save(
        self,
        before: Gallery,
        after: Gallery,
        models: Mapping[str, str],
        sights: Mapping[int, Sight] | None = None,
        numbers: Mapping[int, int] | None = None,
        claims: Mapping[tuple[int, str], str] | None = None,
        newer_than: int = 0,
    ) -> dict[int, int]:
        """Saves what changed since `before`, which `load` gave. Returns the gallery's number for each person.

        The namer numbers its new people without regard to other programs, hence the mapping. A program that
        saves as it goes, and keeps its own numbers, passes its last `after` and `numbers` back in.
        With `claims`, by person and source, names follow from those and not from `sights`. A program that
        loaded only a shortlist passes the `last_number` of that time as `newer_than`.
        """
        makers, old, new, sights = Makers(models), by_source(before), by_source(after), sights or {}
        changed = [
            source
            for source in dict.fromkeys([*old, *new])
            if differ(old.get(source), new.get(source))
            or before.scales.get(source) != after.scales.get(source)
        ]
        with self.writing():
            ledger = self.log.ledger
            held = {source: self._prototypes_of(source) for source in changed}
            found = carried_over(before, after) | dict(numbers or {})
            found = {person.id: found[person.id] for person in after.people if person.id in found}
            forgotten = {own for own, number in found.items() if ledger.heir(number) is None}
            forgotten |= {own for own, sight in sights.items() if sight.name and not self._stored(sight.name)}
            self._number_the_rest(found, before, after, held, makers, newer_than)
            for source in changed:
                if source.startswith(PHOTO_PREFIX) and held[source]:
                    continue  # Only a user says whom a photo shows.
                prototypes: dict[int, Prototype] = {}
                for own, prototype in new.get(source, {}).items():
                    if own not in forgotten:
                        stored = makers.marked(prototype).respelt(self._stored, ledger.stored)
                        stored.role = ledger.redacted(stored.role)
                        prototypes[found[own]] = joined(prototypes.get(found[own]), stored)
                scales = after.scales.get(source, DistanceStatistics()) if source in new else None
                self._replace_source(source, prototypes, scales, held[source], makers)
                for own in new.get(source, {}) if claims is not None else ():
                    self.claim(
                        found[own], source, prototypes.get(found[own]), (claims or {}).get((own, source))
                    )
            for own, sight in sights.items():
                if own in found and own not in forgotten:
                    self.show(
                        found[own], sight if claims is None else sight._replace(thumbnail=b"", name=None)
                    )
            self._keep_given_names(held, before, after, found)
            touched = {found[own] for source in changed for own in new.get(source, {})}
            for number in touched.union(*held.values()):
                self.sum_up(number)
            if claims is None:
                self.settle_namesakes(sight.name for sight in sights.values() if sight.name)
        return found

    @cached_property
    def _warned(self) -> set[str]:
        return set()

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
        newer_than: int,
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
        ledger = self.log.ledger
        newcomers = {
            ledger.shown(given or undoubted_name(self.prototypes(number)) or ""): number
            for number, given in self.rows("SELECT id, given FROM people WHERE id > ?", newer_than)
            if number not in loaded and number not in ledger.heirs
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
                name = self.log.ledger.stored(person.name)
                if found[person.id] not in self.given_names() and not self.log.ledger.is_forgotten(name):
                    self.rows("UPDATE people SET given = ? WHERE id = ?", name, found[person.id])
        # A user's name is never left without a face.
        query = """SELECT 1 FROM people WHERE id = ?1 AND given IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM prototypes WHERE person = ?1)"""
        for source, prototypes in held.items():
            for number, prototype in prototypes.items():
                if self.rows(query, number):
                    self.put_prototype(number, source, prototype)
