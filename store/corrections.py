"""A result's copy of the decisions that shaped it. With it, they follow a result that is moved elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..protocol.errors import InputError
from ..protocol.records.decisions import Decision
from .record_file import DamagedFileError, read_record, write_record

CORRECTIONS = "corrections.onscreen"
_FORMAT = 2


class _Stored(Struct):
    corrections: list[Decision]


def _with_scopes(stored: _Stored) -> _Stored:
    """In format 1 this was the only copy, and all but a rename `everywhere` was about this video."""
    return _Stored([each if each.everywhere else replace(each, video="this") for each in stored.corrections])


def read_corrections(folder: Path) -> list[Decision]:
    path = folder / CORRECTIONS
    if not path.exists():
        return []
    try:
        return read_record(path, _Stored, _FORMAT, {1: (_Stored, _with_scopes)}).corrections
    except DamagedFileError as error:
        raise InputError(path, f"{error.cause}: restore it, or delete it to go on without it") from error


def write_corrections(folder: Path, decisions: Sequence[Decision]) -> None:
    write_record(folder / CORRECTIONS, _Stored(list(decisions)), _FORMAT)
