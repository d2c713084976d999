"""What the caller and its local Ray tell each other, as files in their private folder."""

from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from ...protocol import wire
from ...protocol.messages import Settings
from .chain import Chain

T = TypeVar("T", bound=Struct)


class Plan(Struct, kw_only=True):
    chain: Chain
    settings: Settings
    copies: int  # Of each stage that may have several.
    working_folder: str  # The caller's, where relative paths start.
    reports: str  # The endpoint where the caller listens.


class Entrances(Struct, kw_only=True):
    """The endpoints of the actors that take jobs."""

    sources: list[str]
    classifier: str


def post(folder: Path, record: Struct) -> None:
    draft = folder / f"{type(record).__name__}.draft"
    draft.write_bytes(wire.encode(record)[0])
    draft.replace(draft.with_suffix(""))


def collect(folder: Path, kind: type[T]) -> T:
    """Raises `FileNotFoundError` until the record is posted."""
    return wire.decode([(folder / kind.__name__).read_bytes()], kind)
