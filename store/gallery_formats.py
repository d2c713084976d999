"""The gallery's tables, and how those of earlier formats become them."""

from typing import TYPE_CHECKING

from msgspec.structs import asdict

from ..protocol.names import folded
from ..protocol.records.decisions import Decision
from ..protocol.records.identities import Prototype
from .decision_log import LOG_TABLES
from .gallery_records import pack

if TYPE_CHECKING:
    from .gallery_tables import GalleryTables

# Every name in these tables is in its stored form (protocol/records/decisions.py).
_FORMAT_2 = (
    # `given` came with photos, and `called` is what the person's videos say.
    """CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, given TEXT, called TEXT,
        thumbnail BLOB NOT NULL DEFAULT x'', quality REAL NOT NULL DEFAULT -1)""",
    "CREATE TABLE sources (source TEXT PRIMARY KEY, scales BLOB NOT NULL)",
    """CREATE TABLE prototypes (person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        source TEXT NOT NULL, seconds REAL NOT NULL, record BLOB NOT NULL, UNIQUE (person, source))""",
    "CREATE INDEX prototypes_by_source ON prototypes (source)",
)
_FORMAT_3 = (
    *LOG_TABLES,
    # The name that this source's own evidence gives the person, or an editor gave them there (`said`).
    # It is empty for none, and null from a live source, which sets `called` itself.
    "ALTER TABLE prototypes ADD COLUMN claim TEXT",
    "ALTER TABLE prototypes ADD COLUMN said INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX prototypes_by_person ON prototypes (person, seconds, claim, said, source)",
    "ALTER TABLE people ADD COLUMN said INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE people ADD COLUMN pictured_in TEXT",  # The video that the thumbnail is from.
    # How often an editor has found that someone taken for this stranger was somebody else.
    "ALTER TABLE people ADD COLUMN doubts INTEGER NOT NULL DEFAULT 0",
    """CREATE INDEX people_of_note ON people (id, given, called, said, doubts)
        WHERE coalesce(given, called) IS NOT NULL OR doubts""",
    # Enough of each person to choose whom to load, from an archive that is too large to load whole.
    """CREATE TABLE faces (person INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE,
        seconds REAL NOT NULL, maker TEXT NOT NULL, embedding BLOB NOT NULL)""",
    "CREATE TABLE folders (path BLOB PRIMARY KEY)",  # The output folders that use this gallery.
)
TABLES = _FORMAT_2 + _FORMAT_3


class _Prototype1(Prototype, kw_only=True):
    evidence: dict[str, float]  # pyright: ignore


def keep_evidence_by_term(gallery: "GalleryTables") -> None:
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


def keep_decisions_in_a_log(gallery: "GalleryTables") -> None:
    """From format 2, which had tables of former names and of retired numbers."""
    for statement in _FORMAT_3:
        gallery.rows(statement)
    borne = {folded(name) for (name,) in gallery.rows("SELECT coalesce(given, called, '') FROM people")}
    decisions = [
        Decision(kind="rename", old_name=old, name=name, merges=True)
        for old, name in gallery.rows("SELECT folded, name FROM old_names")
        if old not in borne  # Such a row, left by an undo or a swap, gave one person's lines to another.
    ]
    decisions += [
        Decision(kind="merge", person=number, into=heir) if heir else Decision(kind="forget", person=number)
        for number, heir in gallery.rows("SELECT id, heir FROM old_numbers")
    ]
    for step, decision in enumerate(decisions, 1):
        decision.step = step
    gallery.log.adopt(decisions)
    gallery.rows("DROP TABLE old_names")
    gallery.rows("DROP TABLE old_numbers")
    for (number,) in gallery.rows("SELECT id FROM people"):
        gallery.sum_up(number)
    query = (
        "SELECT person, source, called, record FROM prototypes JOIN people ON id = person WHERE person = ?"
    )
    for (number,) in gallery.rows("SELECT id FROM people"):
        for person, source, called, blob in gallery.rows(query, number):
            if source.rpartition("#")[2].isdecimal():  # Not a live source's.
                prototype = gallery.unpacked(blob, Prototype)
                gallery.claim(
                    person,
                    source,
                    prototype,
                    called if prototype.total_evidence({}).get(called, 0) > 0 else "",
                )
