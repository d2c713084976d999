"""An editor's corrections to one result, in the order in which they were made.

They name faces by time and place, never by track number, so they outlive the analysis they were made on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct, field

from ..protocol.errors import InputError
from ..protocol.records.decisions import Anchor
from ..protocol.records.identities import Prototype
from .record_file import DamagedFileError, read_record, write_record
from .whole_folder import locked

CORRECTIONS = "corrections.onscreen"
_FORMAT = 1

Kind: TypeAlias = Literal[
    "name", "refuse", "stranger", "not_a_face", "together", "split", "rename", "likeness"
]


class Correction(Struct, kw_only=True):
    step: int  # Corrections made at one stroke share this, in every folder, and are undone together.
    kind: Kind
    duration_s: float = 0  # Of the video, to tell when another has taken its place.
    faces: list[Anchor] = []
    others: list[Anchor] = []  # For "split": whom the faces were parted from.
    name: str = ""
    old_name: str = ""  # For "rename",
    everywhere: bool = False  # which may be meant for every video, and so for a gallery too.
    # For "likeness": how `name` looked where the editor named them in another video, and by which models.
    origin: str = ""
    prototype: Prototype | None = field(default=None, name="portrait")  # None takes an earlier one back.
    models: dict[str, str] = {}


class _Stored(Struct):
    corrections: list[Correction]


def read_corrections(folder: Path) -> list[Correction]:
    path = folder / CORRECTIONS
    try:
        return read_record(path, _Stored, _FORMAT).corrections if path.exists() else []
    except DamagedFileError as error:
        raise InputError(path, f"{error.cause}: restore it, or delete it to go on without them") from error


@contextmanager
def changing_corrections(folder: Path) -> Iterator[list[Correction]]:
    """Yields the list to change. It is on the disk when the block ends, and other writers wait till then."""
    with locked(folder.resolve().parent):
        corrections = read_corrections(folder)
        yield corrections
        write_record(folder / CORRECTIONS, _Stored(corrections), _FORMAT)
