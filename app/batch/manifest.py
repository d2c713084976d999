"""A manifest: a table with the columns video, subtitles and script, as CSV or XLSX."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from ...dialogue.documents import read_office
from ...dialogue.files import ZIP_MAGIC, decode, read_bytes
from ...protocol.csv_text import cell_text, safe_cell
from ...protocol.errors import InputError
from ...store.claims import place_of
from ..sheets import read_rows
from .file_names import Role, words_of
from .pairing import Episode

_TEXTS: tuple[Role, Role] = ("subtitles", "script")
_OTHER_HEADINGS = {
    "subtitle": "subtitles",
    "subs": "subtitles",
    "captions": "subtitles",
    "transcript": "script",
}
_NONE = "-"


def read_manifest(path: Path) -> list[Episode]:
    """Paths count from the manifest's folder. An empty cell leaves the file to be found; "-" means none."""
    lines = _lines(path)
    # A title may stand above the header. Blanking it keeps the numbers of the lines.
    for at, line in enumerate(lines):
        if any(cell.strip('"\n ').casefold() == "video" for cell in re.split("[,;\t]", line)):
            lines[:at] = ["\n"] * at
            break
    episodes: dict[Path, Episode] = {}
    for line, cells in read_rows(path, lines, ("video",), _TEXTS, _OTHER_HEADINGS):
        video, *texts = (cell_text(cell.strip()) for cell in cells)
        if not words_of(video):
            raise InputError(path, f"line {line} names no video")
        episode = Episode(_located(path.parent, video))
        for role, cell in zip(_TEXTS, texts, strict=True):
            if cell:
                episode.given[role] = None if cell == _NONE else _located(path.parent, cell)
        if episodes.setdefault(place_of(episode.video), episode).given != episode.given:
            raise InputError(path, f"line {line} lists {video} again, with other text")
    if not episodes:
        raise InputError(path, "lists no videos")
    return list(episodes.values())


def write_manifest(rows: Iterable[tuple[Path, Path | None, Path | None]], file: TextIO) -> None:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["video", *_TEXTS])
    table.writerows([safe_cell(str(path.absolute())) if path else "" for path in row] for row in rows)


def _lines(path: Path) -> list[str]:
    data = read_bytes(path)
    if data.startswith(ZIP_MAGIC):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(read_office(path, data)[1])
        return list(io.StringIO(text.getvalue()))
    return list(io.StringIO(decode(path, data)))


def _located(folder: Path, cell: str) -> Path:
    """A table made on Windows has backslashes, which elsewhere may be part of a name."""
    path = folder / os.path.expanduser(cell)  # noqa: PTH111 (never raises)
    return path if os.path.lexists(path) else folder / cell.replace("\\", "/")
