"""An editor's corrections to one result, in the order in which they were made.

They name faces by time and place, never by track number, so they outlive the analysis they were made on.
"""

from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from ..protocol.wire import Array
from .record_file import read_record, write_record

CORRECTIONS = "corrections.onscreen"
_FORMAT = 1

Kind: TypeAlias = Literal["name", "refuse", "stranger", "not_a_face", "together", "split", "rename"]


class Anchor(Struct):
    """Where one track was, at a few of its times."""

    times_s: Array  # (n,) float64
    boxes: Array  # (n, 4) float32


class Correction(Struct, kw_only=True):
    step: int  # Corrections made at one stroke share this, in every folder, and are undone together.
    kind: Kind
    duration_s: float  # Of the video, to tell when another has taken its place.
    faces: list[Anchor] = []
    others: list[Anchor] = []  # For "split": whom the faces were parted from.
    name: str = ""
    old_name: str = ""  # For "rename".


class _Stored(Struct):
    corrections: list[Correction]


def read_corrections(folder: Path) -> list[Correction]:
    path = folder / CORRECTIONS
    return read_record(path, _Stored, _FORMAT).corrections if path.exists() else []


def write_corrections(folder: Path, corrections: list[Correction]) -> None:
    """They are on the disk when this returns."""
    write_record(folder / CORRECTIONS, _Stored(corrections), _FORMAT)
