"""Reads calibration points from a table."""

import csv
import io
import logging
import math
from pathlib import Path

import numpy as np

from ...dialogue.files import decode
from ...protocol.errors import InputError
from ...protocol.wire import Array

log = logging.getLogger(__name__)

_COLUMNS = ["x", "y", "z", "u", "v"]
_LARGEST_BYTES = 2**24


def read_points(path: Path, size: tuple[int, int]) -> list[tuple[Array, Array]]:
    """The points and pixels of each `view`. With no header, the columns are x, y, z, u, v."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    if len(content) > _LARGEST_BYTES:
        raise InputError(path, "is over 16 MB, which is too large for a table of points")
    text = decode(path, content).replace("\t", ";") if content else ""
    first = text.strip().partition("\n")[0]
    delimiter = next((mark for mark in ";," if mark in first), " ")
    try:
        table = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(path, f"is not a table ({error})") from error
    rows = [(line, row) for line, row in enumerate(table, 1) if "".join(row).strip()]
    names = _COLUMNS
    if rows and any(cell.strip()[:1].isalpha() for cell in rows[0][1]):
        names = [name.strip().lower() for name in rows.pop(0)[1]]
    if not rows or not set(_COLUMNS) <= set(names):
        raise InputError(path, "needs rows with the columns x, y, z, u, v")
    views: dict[str, list[list[float]]] = {}
    for line, row in rows:
        cells = dict(zip(names, row, strict=False))
        try:
            numbers = [float(cells[name].replace(",", ".")) for name in _COLUMNS]
        except (KeyError, ValueError):
            numbers = [math.nan]
        if not all(abs(number) < 1e9 for number in numbers):
            raise InputError(path, f"line {line} does not hold five numbers")
        views.setdefault(cells.get("view", ""), []).append(numbers)
    tables = [np.array(view) for view in views.values()]
    pixels = np.vstack(tables)[:, 3:]
    if ((pixels < -1) | (pixels > size)).any(axis=1).mean() > 0.3:
        log.warning("%s has many points outside a picture of %dx%d: check `--size`.", path, *size)
    return [(view[:, :3], view[:, 3:]) for view in tables]
