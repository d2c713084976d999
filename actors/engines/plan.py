"""What the caller and Ray's driver tell each other: the plan as a file, and the rest over channels.

A crew is one whole chain of actors on one node.
"""

import pkgutil
from pathlib import Path
from typing import TypeAlias, TypeVar

from msgspec import Struct

from ...protocol import wire
from ...protocol.messages import Tagged
from .chain import Layout

T = TypeVar("T", bound=Struct)


class Packed(Struct):
    """A record of a type that its carriers need not import."""

    kind: str
    frames: list[bytes]

    @classmethod
    def of(cls, record: Struct) -> "Packed":
        kind = type(record)
        return cls(f"{kind.__module__}:{kind.__qualname__}", [bytes(frame) for frame in wire.encode(record)])

    def unpack(self) -> Struct:
        return wire.decode(self.frames, pkgutil.resolve_name(self.kind))


class Plan(Struct, kw_only=True):
    layout: Layout
    settings: Packed
    working_folder: str  # The caller's, where relative paths start.
    reports: str  # The endpoint where the caller listens to the last stages,
    news: str  # and to the driver.


class Hello(Tagged, kw_only=True):
    orders: str  # The endpoint where the driver listens.


class Ready(Tagged, kw_only=True):
    """A crew is wired, for the first time or again. These endpoints take jobs."""

    crew: int
    node: str
    sources: list[str]
    last: str


class Down(Tagged, kw_only=True):
    """An actor has died. It is replaced only after `Mend`, so the new one never sees half a span."""

    crew: int
    stage: str
    source: int | None  # Its place among the sources, if it is one.
    last: bool


class Mend(Tagged, kw_only=True):
    crew: int
    lost: list[str]


class Forget(Tagged, kw_only=True):
    crew: int
    spans: list[str]


News: TypeAlias = Hello | Ready | Down
Order: TypeAlias = Mend | Forget


def post(folder: Path, record: Struct) -> None:
    draft = folder / f"{type(record).__name__}.draft"
    draft.write_bytes(wire.encode(record)[0])
    draft.replace(draft.with_suffix(""))


def collect(folder: Path, kind: type[T]) -> T:
    """Raises `FileNotFoundError` until the record is posted."""
    return wire.decode([(folder / kind.__name__).read_bytes()], kind)
