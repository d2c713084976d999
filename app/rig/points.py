"""Reads calibration points from a table."""

import logging
from pathlib import Path

import numpy as np

from ...dialogue.files import decode, read_bytes, tidy
from ...protocol.errors import InputError
from ...protocol.wire import Array
from ..sheets import number, read_rows

log = logging.getLogger(__name__)

_COLUMNS = ("x", "y", "z", "u", "v")
_LARGEST = 1e9


def read_points(path: Path, size: tuple[int, int]) -> list[tuple[Array, Array]]:
    """The points and pixels of each `view`."""
    lines = tidy(decode(path, read_bytes(path))).split("\n")
    first = next(line for line in lines if line.strip())
    # Calibration programs write numbers between spaces, with no header.
    delimiter = next((mark for mark in "\t;," if mark in first), None)
    if delimiter is None:
        lines = ["\t".join(line.split()) for line in lines]
    header = [] if any(map(str.isalpha, first.lower().replace("e", ""))) else [_COLUMNS]
    lines = [*map((delimiter or "\t").join, header), *lines]
    views: dict[str, list[list[float]]] = {}
    for row, (*cells, view) in read_rows(path, lines, _COLUMNS, ["view"]):
        line = row - len(header)
        numbers = [number(path, line, column, cell) for column, cell in zip(_COLUMNS, cells, strict=True)]
        if max(map(abs, numbers)) >= _LARGEST:
            raise InputError(path, f"line {line} has a number that is too large")
        views.setdefault(view.strip(), []).append(numbers)
    if not views:
        raise InputError(path, "lists no points")
    tables = [np.array(view) for view in views.values()]
    pixels = np.vstack(tables)[:, 3:]
    if ((pixels < -1) | (pixels > size)).any(axis=1).mean() > 0.3:
        log.warning("%s has many points outside a picture of %dx%d: check `--size`.", path, *size)
    return [(view[:, :3], view[:, 3:]) for view in tables]
