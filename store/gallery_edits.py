"""What a user does to a gallery: lists, enrols, renames, merges, describes and forgets people.

A person is given by name, in any case, or by number. All but enrolling are decisions in the log.
"""

import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from ..protocol.errors import InputError
from ..protocol.live_messages import ON_AIR_PREFIX, evidence_against
from ..protocol.names import folded, suggestion
from ..protocol.records.decisions import Decision, Ledger, name_digest
from ..protocol.records.identities import DistanceStatistics, Prototype, Sight
from .decision_log import FIRST_STEP
from .gallery import PHOTO_PREFIX, GalleryFile
from .gallery_records import Makers, pack

LONGEST_NAME = 200
_LONGEST_VALUE = 2000


@dataclass(frozen=True)
class Member:
    person: int
    name: str | None
    given: bool  # A user chose the name.
    videos: int
    photos: int
    screen_time_s: float
    thumbnail: bytes = field(repr=False)  # A square JPEG, or empty.
    record: dict[str, str] = field(default_factory=dict)
    role: str = ""  # From lower thirds.


def members(gallery: GalleryFile) -> list[Member]:
    """The named first, by falling screen time."""
    ledger, names = gallery.log.ledger, gallery.names()
    shown: dict[int, list[tuple[str, float]]] = defaultdict(list)
    for number, source, seconds in gallery.rows("SELECT person, source, seconds FROM prototypes"):
        shown[ledger.heir(number) or number].append((source, seconds))
    pictures = gallery.rows("SELECT id, thumbnail FROM people WHERE length(thumbnail) ORDER BY quality")
    thumbnails = {ledger.heir(number): thumbnail for number, thumbnail in pictures}
    found = []
    for number, sources in shown.items():
        seen = [(source, seconds) for source, seconds in sources if not source.startswith(PHOTO_PREFIX)]
        name, given = names.get(number, (None, False))
        videos = {source.rpartition("#")[0] for source, _ in seen if not source.startswith(ON_AIR_PREFIX)}
        counts = len(videos), len(sources) - len(seen)
        seconds, record = float(sum(seconds for _, seconds in seen)), ledger.records.get(number, {})
        role, thumbnail = gallery.role(number) if name else "", thumbnails.get(number, b"")
        found.append(Member(number, name, given, *counts, seconds, thumbnail, record, role))
    return sorted(found, key=lambda each: (each.name is None, -each.screen_time_s, each.person))


def enrol(
    gallery: GalleryFile,
    name: str,
    photos: Mapping[str, tuple[Prototype, Sight]],
    models: Mapping[str, str],
) -> int:
    """Adds photos, by their keys, to whoever has this name or to someone new. Returns the person's number."""
    makers, name = Makers(models), tidy_name(name)
    with gallery.writing():
        gallery.log.allow(name)
        name = name if gallery.numbers_named(name) else gallery.log.ledger.shown(name)
        number = find_one(gallery, name) if gallery.numbers_named(name) else gallery.add_person()
        held, touched = gallery.prototypes(number), {number}
        for key, (prototype, sight) in photos.items():
            source = f"{PHOTO_PREFIX}{key}#0"
            # A photo shows one person.
            touched.update(*gallery.rows("DELETE FROM prototypes WHERE source = ? RETURNING person", source))
            prototype = makers.keeping_others(makers.marked(prototype), held.get(source))
            gallery.put_prototype(number, source, prototype)
            gallery.rows("INSERT OR IGNORE INTO sources VALUES (?, ?)", source, pack(DistanceStatistics()))
            gallery.show(number, sight)
        stored = gallery.log.ledger.stored(_name_of(gallery, number) or name)
        gallery.rows("UPDATE people SET given = ? WHERE id = ?", stored, number)
        for each in touched:
            gallery.sum_up(each)
    return number


def rename(gallery: GalleryFile, who: str | int, name: str) -> int:
    """Scripts that use the old name will mean the new one. Returns the person's number."""
    name = tidy_name(name)
    with gallery.writing():
        number = find_one(gallery, who)
        if others := [other for other in gallery.numbers_named(name) if other != number]:
            cause = f"person {others[0]} is already called {name}: merge them if they are one person"
            raise InputError(gallery.path, cause)
        if (old := _name_of(gallery, number)) != name or number not in gallery.given_names():
            # A name that someone else still bears goes on meaning them.
            if old and old != name and gallery.numbers_named(old) == [number]:
                gallery.log.add([Decision(kind="rename", old_name=old, name=name)])
            else:
                gallery.log.add([Decision(kind="call", person=number, name=name)])
    return number


def merge(gallery: GalleryFile, who: str | int, into: str | int) -> int:
    """Makes two people one, with the second's number, and name if there is one. Returns that number."""
    with gallery.writing():
        number, heir = find_one(gallery, who), find_one(gallery, into)
        if number == heir:
            raise InputError(gallery.path, f"{who} and {into} are already one person")
        old = _name_of(gallery, number)
        name = _name_of(gallery, heir) or old
        decisions = [Decision(kind="merge", person=number, into=heir)]
        if old and name and old != name and gallery.numbers_named(old) == [number]:
            decisions.append(Decision(kind="rename", old_name=old, name=name, merges=True))
        elif name:
            decisions.append(Decision(kind="call", person=heir, name=name))
        gallery.log.add(decisions)
    return heir


def set_record(gallery: GalleryFile, who: str | int, fields: Mapping[str, str]) -> int:
    """An empty value removes its key. Returns the person's number."""
    tidy = {_tidied(key): _tidied(value) for key, value in fields.items()}
    for key, value in tidy.items():
        if not 0 < len(key) <= LONGEST_NAME or len(value) > _LONGEST_VALUE:
            cause = f"a key has from 1 to {LONGEST_NAME} characters, and a value up to {_LONGEST_VALUE}"
            raise InputError(repr(key[:40]), cause)
    with gallery.writing():
        number = find_one(gallery, who)
        gallery.log.add([Decision(kind="record", person=number, fields=tidy)])
    return number


def correct_on_air(gallery: GalleryFile, decision: Decision, sight: Sight) -> int:
    """Logs what was said of a live face. The gallery learns it as `decision.person`. Returns the step."""
    with gallery.writing():
        step, number = gallery.log.add([decision]), decision.person
        if decision.prototype and number:
            source = f"{ON_AIR_PREFIX}{step}#0"
            stored = gallery.log.ledger.stored(decision.name)
            prototype = replace(
                Makers(decision.models).marked(decision.prototype),
                evidence=evidence_against([stored] if decision.kind == "refuse" else []),
                name=stored if decision.kind == "name" else None,
            )
            gallery.put_prototype(number, source, prototype)
            gallery.rows("INSERT INTO sources VALUES (?, ?)", source, pack(DistanceStatistics()))
            gallery.claim(number, source, prototype, None)
            gallery.show(number, sight._replace(name=None))
            gallery.sum_up(number)
    return step


def undo(gallery: GalleryFile, step: int) -> list[Decision]:
    """Removes a step from the log, and the face that it taught on air, if any. Returns what it held."""
    with gallery.writing():
        gallery.withdraw(f"{ON_AIR_PREFIX}{step}")
        return gallery.log.undo(step)


def forget(gallery: GalleryFile, who: str | int) -> list[int]:
    """Leaves no descriptor, thumbnail or name in the file's bytes. Returns the numbers of those forgotten."""
    with gallery.writing():
        numbers = find(gallery, who)
        name = _name_of(gallery, numbers[0])
        erase(gallery, numbers, name if name and gallery.numbers_named(name) == numbers else None)
    gallery.scrub()
    return numbers


def erase(gallery: GalleryFile, people: Iterable[int], name: str | None) -> None:
    """Removes these people, and this name with its former ones. The file must be scrubbed afterwards."""
    with gallery.writing():
        ledger, salt = gallery.log.ledger, secrets.token_bytes(16)
        numbers = {each for person in people for each in gallery.merged_in(person)}

        def is_theirs(then: str, step: int = -1) -> bool:
            return bool(name and then) and folded(ledger.since(then, step)) == folded(name or "")

        def kept(stored: str) -> str | None:
            return None if is_theirs(ledger.shown(stored), gallery.log.clock) else stored

        for number in numbers:
            gallery.rows("DELETE FROM people WHERE id = ?", number)
        query = "DELETE FROM sources WHERE source GLOB ? AND source NOT IN (SELECT source FROM prototypes)"
        gallery.rows(query, f"{PHOTO_PREFIX}*")
        spellings = {name or "", *(old for each in ledger.renames for old in (each.old_name, each.name))}
        digests = sorted({name_digest(each, salt) for each in spellings if is_theirs(each)})
        added = [Decision(kind="forget", salt=salt, digests=digests)] if digests else []
        if name:
            _drop_name(gallery, cache(kept), Ledger(added).redacted)
        added += [Decision(kind="forget", person=number) for number in sorted(numbers)]
        for each in gallery.log.read():
            if each.kind != "forget" and (
                numbers & {each.person, each.into} or is_theirs(each.name, each.step)
            ):
                gallery.log.rewrite(each, _without_them(each, salt))
            elif each.video and is_theirs(each.old_name, each.step):  # They go by another name there.
                gallery.log.rewrite(each, None)
        gallery.log.add(added)


def take_back_renames(gallery: GalleryFile, renames: Iterable[Decision]) -> None:
    """0.1 wrote a review's renames into the gallery's tables too. In the log, they must not count twice."""
    for each in sorted(renames, key=lambda each: -each.step):
        for column in ("given", "called"):
            gallery.rows(f"UPDATE people SET {column} = ? WHERE {column} = ?", each.old_name, each.name)
        for old in gallery.log.ledger.renames:
            if old.step < FIRST_STEP and folded(old.old_name) == folded(each.old_name):
                gallery.log.rewrite(old, None)


def tidy_name(name: str) -> str:
    tidy = _tidied(name)
    if not 0 < len(tidy) <= LONGEST_NAME:
        raise InputError("the name", f"must have from 1 to {LONGEST_NAME} characters")
    if (words := folded(tidy).split())[0] == "person" and len(words) == 2 and words[1].isdecimal():
        raise InputError(tidy, "is how an unnamed person is shown, so it cannot be a name")
    return tidy


def find(gallery: GalleryFile, who: str | int) -> list[int]:
    text, ledger = _tidied(str(who)), gallery.log.ledger
    found = []
    if isinstance(who, str):
        found = gallery.numbers_named(text) or gallery.numbers_named(ledger.shown(text))
    digits = text.removeprefix("#")
    if not found and digits.isdecimal() and len(digits) < 18 and int(digits) not in ledger.heirs:
        found = [int(digits)] * gallery.holds(int(digits))
    if not found:
        nearest = "" if digits.isdecimal() else suggestion(text, (n.name for n in gallery.names().values()))
        cause = f"has nobody called or numbered {text}{nearest}: see `onscreen gallery list`"
        raise InputError(gallery.path, cause)
    return found


def find_one(gallery: GalleryFile, who: str | int) -> int:
    found = find(gallery, who)
    if len(found) > 1:
        numbers = ", ".join(map(str, found))
        raise InputError(gallery.path, f"has several people called {who}: choose a number from {numbers}")
    return found[0]


def _tidied(text: str) -> str:
    # macOS gives a folder's name with its accents as letters of their own. Scripts are read without.
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join("".join(" " if unicodedata.category(c) == "Cc" else c for c in text).split())


def _name_of(gallery: GalleryFile, number: int) -> str | None:
    return named.name if (named := gallery.names().get(number)) else None


def _without_them(decision: Decision, salt: bytes) -> Decision | None:
    """What may stay of a decision about someone forgotten."""
    if decision.kind == "name" and decision.faces:
        return replace(decision, kind="stranger", name="", person=0, prototype=None)
    if decision.kind == "split":
        return replace(decision, name="")
    if decision.kind == "rename" and decision.video:  # In that video, its text's name means them.
        digests = [name_digest(decision.old_name, salt)]
        return Decision(step=decision.step, kind="forget", video=decision.video, salt=salt, digests=digests)
    return None


def _drop_name(gallery: GalleryFile, kept: Callable[[str], str | None], redact: Callable[[str], str]) -> None:
    """Everyone has evidence for or against each name that was heard with them. A role may hold one."""
    for row, claim in gallery.rows("SELECT rowid, claim FROM prototypes"):
        [(blob,)] = gallery.rows("SELECT record FROM prototypes WHERE rowid = ?", row)
        old = gallery.unpacked(blob, Prototype)
        new = replace(old.respelt(kept), role=redact(old.role))
        if (new.evidence, new.name, new.role) != (old.evidence, old.name, old.role):
            query = "UPDATE prototypes SET record = ?, claim = ? WHERE rowid = ?"
            gallery.rows(query, pack(new), claim and (kept(claim) or ""), row)
    for column in ("given", "called"):
        for number, name in gallery.rows(f"SELECT id, {column} FROM people WHERE {column} IS NOT NULL"):
            if not kept(name):
                gallery.rows(f"UPDATE people SET {column} = NULL WHERE id = ?", number)
