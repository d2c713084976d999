"""CSV files as spreadsheets save them: any usual delimiter, decimal commas, blank rows, any column order."""

import csv
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..protocol.errors import InputError


def read_rows(
    path: Path,
    lines: Iterable[str],
    columns: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and its cells in the order of `columns` and then `optional`.

    `synonyms` are other headings, each of which stands for a column that the file lacks.
    """
    lines = iter(lines)
    skipped, first = 0, ""
    for line in lines:
        first = line.lstrip("\ufeff")
        if first.strip(',;"\t\r\n ') and not first.startswith("sep="):
            break
        skipped += 1
    reader = csv.reader(itertools.chain([first], lines), delimiter=max(",;\t", key=first.count))
    try:
        header = [cell.strip().casefold() for cell in next(reader)]
        for heading, column in (synonyms or {}).items():
            if heading in header and column not in header:
                header[header.index(heading)] = column
        if missing := [column for column in columns if column not in header]:
            raise InputError(path, f"has no column {', '.join(missing)}: it needs {','.join(columns)}")
        if twice := [column for column in (*columns, *optional) if header.count(column) > 1]:
            raise InputError(path, f"has more than one column {twice[0]}")
        width = len(header)
        places = [header.index(column) if column in header else width for column in (*columns, *optional)]
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                cause = "has more cells than the header (with decimal commas, separate cells by semicolons)"
                raise InputError(path, f"line {skipped + reader.line_num} {cause}")
            if "".join(row).strip():
                row += [""] * (width + 1 - len(row))
                yield skipped + reader.line_num, [row[place] for place in places]
    except csv.Error as error:
        raise InputError(path, f"line {skipped + reader.line_num} is not CSV ({error})") from error


def number(path: Path, line: int, column: str, cell: str) -> float:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(path, f"line {line}: {column} should be a number, not {cell[:40]!r}")
    return value
