"""What a user does to a gallery: lists, enrols, renames, merges and forgets people.

A person is given by name, in any case, or by number.
"""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..protocol.errors import InputError
from ..protocol.records.identities import DistanceStatistics, Prototype, Sight, summed
from .gallery import PHOTO_PREFIX, GalleryFile
from .gallery_records import Makers, joined, pack


@dataclass(frozen=True)
class Member:
    person: int
    name: str | None
    given: bool  # A user chose the name.
    videos: int
    photos: int
    screen_time_s: float
    thumbnail: bytes = field(repr=False)  # A square JPEG, or empty.


def members(gallery: GalleryFile) -> list[Member]:
    """The named first, by falling screen time."""
    rows = gallery.rows(
        """SELECT id, coalesce(given, called), given IS NOT NULL,
            count(DISTINCT rtrim(source, '0123456789')) FILTER (WHERE NOT photo), sum(photo),
            total(seconds) FILTER (WHERE NOT photo) AS seen, thumbnail
        FROM people JOIN (SELECT person, source, seconds, instr(source, ?) = 1 AS photo FROM prototypes)
        ON person = id GROUP BY id ORDER BY coalesce(given, called) IS NULL, seen DESC, id""",
        PHOTO_PREFIX,
    )
    return [Member(number, name, bool(given), *rest) for number, name, given, *rest in rows]


def enrol(
    gallery: GalleryFile,
    name: str,
    photos: Mapping[str, tuple[Prototype, Sight]],
    models: Mapping[str, str],
) -> int:
    """Adds photos, by their keys, to whoever has this name or to someone new. Returns the person's number."""
    makers, name = Makers(models), _tidied(name)
    with gallery.writing():
        name = gallery.spellings().get(name.casefold(), name)
        number = _find_one(gallery, name) if _named(gallery, name) else gallery.add_person()
        held = gallery.prototypes(number)
        for key, (prototype, sight) in photos.items():
            source = f"{PHOTO_PREFIX}{key}#0"
            gallery.rows("DELETE FROM prototypes WHERE source = ?", source)  # A photo shows one person.
            prototype = makers.keeping_others(makers.marked(prototype), held.get(source))
            gallery.put_prototype(number, source, prototype)
            gallery.rows("INSERT OR IGNORE INTO sources VALUES (?, ?)", source, pack(DistanceStatistics()))
            gallery.show(number, sight)
        gallery.rows("UPDATE people SET given = ? WHERE id = ?", name, number)
        gallery.rows("DELETE FROM people WHERE id NOT IN (SELECT person FROM prototypes)")
    return number


def rename(gallery: GalleryFile, who: str | int, name: str) -> int:
    """Scripts that use the old name will mean the new one. Returns the person's number."""
    name = _tidied(name)
    with gallery.writing():
        number = _find_one(gallery, who)
        if others := [other for other in _named(gallery, name) if other != number]:
            cause = f"person {others[0]} is already called {name}: merge them if they are one person"
            raise InputError(gallery.path, cause)
        _give_name(gallery, number, name)
    return number


def merge(gallery: GalleryFile, who: str | int, into: str | int) -> int:
    """Makes two people one, with the second's number, and name if there is one. Returns that number."""
    with gallery.writing():
        number, heir = _find_one(gallery, who), _find_one(gallery, into)
        if number == heir:
            raise InputError(gallery.path, f"{who} and {into} are already one person")
        name = _name_of(gallery, heir) or _name_of(gallery, number)
        kept = gallery.prototypes(heir)
        for source, prototype in gallery.prototypes(number).items():
            gallery.put_prototype(heir, source, joined(kept.get(source), prototype))
        [(thumbnail, quality)] = gallery.rows("SELECT thumbnail, quality FROM people WHERE id = ?", number)
        gallery.show(heir, Sight(None, thumbnail, quality))
        if name:
            _give_name(gallery, number, name)
        _retire(gallery, number, heir)
        if name:
            _give_name(gallery, heir, name)
    return heir


def forget(gallery: GalleryFile, who: str | int) -> list[int]:
    """Leaves no descriptor, thumbnail or name in the file's bytes. Returns the numbers of those forgotten."""
    with gallery.writing():
        numbers = _find(gallery, who)
        names = {name for number in numbers if (name := _name_of(gallery, number))}
        for number in numbers:
            _retire(gallery, number, None)
        for name in names:
            if not _named(gallery, name):
                old = gallery.rows("DELETE FROM old_names WHERE name = ? RETURNING folded", name)
                _respell_evidence(gallery, {name.casefold(), *(folded for (folded,) in old)}, None)
        gallery.rows(
            "DELETE FROM sources WHERE instr(source, ?) = 1 "
            "AND source NOT IN (SELECT source FROM prototypes)",
            PHOTO_PREFIX,
        )
    gallery.scrub()
    return numbers


def _tidied(name: str) -> str:
    # macOS gives a folder's name with its accents as letters of their own. Scripts are read without.
    tidy = " ".join(unicodedata.normalize("NFC", name.encode(errors="replace").decode()).split())
    if not tidy:
        raise InputError(repr(name), "a name cannot be empty")
    return tidy


def _named(gallery: GalleryFile, name: str) -> list[int]:
    rows = gallery.rows("SELECT id, coalesce(given, called, '') FROM people ORDER BY id")
    return [number for number, found in rows if found and found.casefold() == name.casefold()]


def _name_of(gallery: GalleryFile, number: int) -> str | None:
    return gallery.rows("SELECT coalesce(given, called) FROM people WHERE id = ?", number)[0][0]


def _find(gallery: GalleryFile, who: str | int) -> list[int]:
    text = _tidied(str(who))
    found = []
    if isinstance(who, str):
        found = _named(gallery, text) or _named(gallery, gallery.spellings().get(text.casefold(), text))
    found = found or [n for (n,) in gallery.rows("SELECT id FROM people") if text in (str(n), f"#{n}")]
    if not found:
        raise InputError(gallery.path, f"has nobody called or numbered {text}: see `onscreen gallery list`")
    return found


def _find_one(gallery: GalleryFile, who: str | int) -> int:
    found = _find(gallery, who)
    if len(found) > 1:
        numbers = ", ".join(map(str, found))
        raise InputError(gallery.path, f"has several people called {who}: choose a number from {numbers}")
    return found[0]


def _give_name(gallery: GalleryFile, number: int, name: str) -> None:
    old = _name_of(gallery, number)
    gallery.rows("UPDATE people SET given = ?, called = NULL WHERE id = ?", name, number)
    # A name that someone else still bears goes on meaning them.
    if old and old != name and not set(_named(gallery, old)) - {number}:
        gallery.rows("UPDATE old_names SET name = ? WHERE name = ?", name, old)
        gallery.rows("INSERT OR IGNORE INTO old_names VALUES (?, ?)", old.casefold(), name)
        _respell_evidence(gallery, {old.casefold()}, name)


def _retire(gallery: GalleryFile, number: int, heir: int | None) -> None:
    gallery.rows("DELETE FROM people WHERE id = ?", number)
    gallery.rows("UPDATE old_numbers SET heir = ? WHERE heir = ?", heir, number)
    gallery.rows("INSERT INTO old_numbers VALUES (?, ?)", number, heir)


def _respell_evidence(gallery: GalleryFile, folded: Collection[str], name: str | None) -> None:
    """Everyone has evidence for or against each name that was heard with them. None drops it."""

    def spelt(old: str) -> str | None:
        return name if old.casefold() in folded else old

    for (number,) in gallery.rows("SELECT id FROM people"):
        for source, prototype in gallery.prototypes(number).items():
            evidence = {
                term: summed({new: ratio} for old, ratio in ratios.items() if (new := spelt(old)))
                for term, ratios in prototype.evidence.items()
            }
            given = prototype.name and spelt(prototype.name)
            if (evidence, given) != (prototype.evidence, prototype.name):
                gallery.put_prototype(number, source, replace(prototype, evidence=evidence, name=given))
