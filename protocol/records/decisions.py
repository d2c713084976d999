"""Decisions: what people said, in the order in which they said it, and what all of it comes to.

A name is *stored* as it was before any rename, and *shown* as the renames have left it. So a rename
rewrites nothing, and to undo one is only to remove it.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct, field

from ..names import folded
from . import Array
from .identities import Prototype

DecisionKind: TypeAlias = Literal[
    "name",  # These faces are `name`,
    "refuse",  # or are not,
    "stranger",  # or are nobody with a name,
    "not_a_face",
    "together",  # or are one person,
    "split",  # or are not the person in `others`,
    "erased",  # or are someone forgotten.
    "rename",  # Whoever is `old_name` is now `name`, on faces and on lines.
    "call",  # `person` is `name`.
    "merge",  # `person` is the person `into`.
    "record",  # `person` has these `fields`. An empty value removes one.
    "forget",  # `person`, and the names with these `digests`, are never to be kept again.
    "likeness",  # Only in the files of 0.1, where it did the work that the gallery now does.
]

_FREED = "\x1f"  # Parts a stored name from the step of the rename that freed it for someone else.
_WORD = re.compile(r"\w+")
_MOST_WORDS = 6  # Of a name that is looked for in a text.
REDACTED = "[…]"


class Anchor(Struct):
    """Where one track was, at a few of its times. Unlike its number, this outlives the analysis."""

    times_s: Array  # (n,) float64
    boxes: Array  # (n, 4) float32


class Decision(Struct, kw_only=True, omit_defaults=True):
    step: int = 0  # The log gives it. Decisions made at one stroke share it, and are undone together.
    kind: DecisionKind
    video: str = ""  # Its scope: a video's key, a live source's, or empty for every video.
    duration_s: float = 0  # Of the video, to tell when a live log has grown.
    faces: list[Anchor] = []
    others: list[Anchor] = []
    name: str = ""
    old_name: str = ""
    merges: bool = False  # A rename to a name that was in use.
    person: int = 0
    into: int = 0
    fields: dict[str, str] = {}
    salt: bytes = b""
    digests: list[str] = []
    # A live face has no stored track to anchor to, so it is known by its look, as these models gave it.
    prototype: Prototype | None = field(default=None, name="portrait")
    models: dict[str, str] = {}
    track: int | None = None  # Its number on air.
    everywhere: bool = False  # How 0.1 gave a rename's scope.


def freed(name: str, step: int) -> str:
    """How a name is stored that was given out again, after the rename at `step` had taken it from someone."""
    return f"{name}{_FREED}{step}"


def bare(stored: str) -> str:
    return stored.partition(_FREED)[0]


def name_digest(name: str, salt: bytes) -> str:
    words = " ".join(_WORD.findall(folded(name))) or folded(name)
    return hashlib.blake2b(words.encode(errors="replace"), key=salt, digest_size=16).hexdigest()


class Ledger:
    """What some decisions come to, for names and for people's numbers."""

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self.decisions = list(decisions)
        self.renames = [each for each in self.decisions if each.kind == "rename" and not each.video]
        self.forgettings = [each for each in self.decisions if each.kind == "forget"]
        self.heirs: dict[int, int | None] = {}  # Whom a retired number now means. None for someone forgotten.
        self.calls: dict[int, str] = {}  # The names that users gave to numbers, as shown.
        self.records: dict[int, dict[str, str]] = {}
        self._folded = [(folded(each.old_name), folded(each.name), each) for each in self.renames]
        self._renamed = {name for old, new, _ in self._folded for name in (old, new)}
        for each in self.decisions:
            if (person := self.heir(each.person)) and not each.video:
                self._take(each, person)

    def heir(self, person: int) -> int | None:
        return self.heirs.get(person, person)

    def since(self, name: str, step: int) -> str:
        """What someone who had this name at `step` is called now."""
        now = folded(name)
        for old, new, each in self._folded if now in self._renamed else ():
            if each.step > step and old == now:
                name, now = each.name, new
        return name

    def shown(self, stored: str) -> str:
        """Also what a script's name means now."""
        name, _, step = stored.partition(_FREED)
        return self.since(name, int(step or -1))

    def stored(self, shown: str, *, heard: bool = False) -> str:
        """The inverse of `shown`. A name that was `heard` in a text means whoever bore it first."""
        name, now = shown, folded(shown)
        for old, new, each in reversed(self._folded) if now in self._renamed else ():
            if new == now and not each.merges:
                name, now = each.old_name, old
            elif old == now != new and not heard:
                return freed(name, each.step)
        return name

    def is_forgotten(self, stored: str) -> bool:
        named = (each for each in self.forgettings if each.digests)
        return any(name_digest(bare(stored), each.salt) in each.digests for each in named)

    def redacted(self, text: str) -> str:
        """Without the forgotten names. One in lower case is taken for an ordinary word, as "will" is."""
        words = list(_WORD.finditer(text)) if self.forgettings else []
        kept, at = [], 0
        for index, first in enumerate(words):
            if first.start() >= at and not first[0].islower():
                for last in reversed(words[index : index + _MOST_WORDS]):
                    if self.is_forgotten(text[first.start() : last.end()]):
                        kept += text[at : first.start()], REDACTED
                        at = last.end()
                        break
        return "".join([*kept, text[at:]])

    def _take(self, decision: Decision, person: int) -> None:
        if decision.kind == "call":
            self.calls[person] = self.since(decision.name, decision.step)
        elif decision.kind == "record":
            fields = self.records.get(person, {}) | decision.fields
            self.records[person] = {key: value for key, value in fields.items() if value}
        elif decision.kind in ("merge", "forget"):
            heir = self.heir(decision.into) if decision.kind == "merge" else None
            if heir != person:
                self.heirs |= {old: heir for old, now in self.heirs.items() if now == person} | {person: heir}
                self.calls.pop(person, None)
                if (fields := self.records.pop(person, None)) and heir:
                    self.records[heir] = fields | self.records.get(heir, {})
