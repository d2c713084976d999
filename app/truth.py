"""Labelled faces, to score a result against."""

import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ..dialogue.files import decode, read_bytes, tidy
from ..protocol.csv_text import cell_text
from ..protocol.errors import InputError
from .sheets import number, read_rows

_NUMBERS = ("time_s", "x", "y", "w", "h")
_EXTRA = re.compile(r"person ?\d+")


@dataclass(frozen=True)
class LabelledFace:
    time_s: float
    person: str  # As `comparable` gives it.
    view: str
    box: tuple[float, float, float, float]

    @property
    def extra(self) -> bool:
        """Whether the programme gives no way to know this person's name."""
        return bool(_EXTRA.fullmatch(self.person))


def comparable(cell: str) -> str:
    """A name without its case, spacing and encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", cell_text(cell)).casefold().split())


def read_truth(path: Path) -> list[LabelledFace]:
    """The faces that count: all but those whose view is `other`."""
    faces = []
    lines = io.StringIO(tidy(decode(path, read_bytes(path))))
    for line, (person, *cells, view) in read_rows(path, lines, ("person", *_NUMBERS), ("view",)):
        view = comparable(view) or "unspecified"
        if view == "other" or not "".join([person, *cells[1:]]).strip():  # A time alone marks an empty frame.
            continue
        time_s, x, y, w, h = (number(path, line, *pair) for pair in zip(_NUMBERS, cells, strict=True))
        if not person.strip():
            raise InputError(path, f"line {line}: person is empty (call extras person1, person2 and so on)")
        if not (0 < w <= 2 and 0 < h <= 2 and -w < x < 1 and -h < y < 1):
            raise InputError(path, f"line {line}: x, y, w, h should be a box in fractions of the picture")
        faces.append(LabelledFace(time_s, comparable(person), view, (x, y, w, h)))
    if not faces:
        raise InputError(path, "has no labelled faces to score")
    return faces
