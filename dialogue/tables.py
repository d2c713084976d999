"""As-broadcast scripts and continuity lists: a row per speech, from a spreadsheet, a document or a page."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .labels import is_heading, read_label
from .records import Turn
from .screenplays import cells
from .words import letters

Grid = list[list[str]]

HEADER_WITHIN_ROWS = 200
# For each column, headings from the surest to the vaguest, as `letters` gives them.
_HEADINGS = {
    "speaker": (
        r"(?:character|char|speaker)s?(?:name|id|label)?",
        r"personnage|personaje|personaggio|personagem|sprecher|rolle|figur|locuteur|персонаж|角色|人物|話者|役名",
        r"name|who|role|source|person|voice|talent|actor",
    ),
    "text": (
        r"(?:english|original|spoken)?(?:dialog(?:ue)?s?|speech|utterance|transcript(?:ion)?)(?:text|audio)?",
        r"di[aá]logo|texte|texto|testo|réplique|реплика|текст|台词|台詞|セリフ|text|subtitles?|spokentext|linetext",
        r"audio|words|content|sentence|script|lines?",
    ),
    "start": (
        r"(?:tc|timecode|time)?(?:in|start)(?:s|time|tc|timecode)?",
        r"tc|timecode|time|timestamp|begin",
    ),
    "end": (r"(?:tc|timecode|time)?(?:out|end)(?:s|time|tc|timecode)?",),
    "scene": (r"(?:scene|sc)(?:no|number|id)?",),
}
_UNSPOKEN = re.compile(
    r"(?:e?[wmlc]s|[emb]?cu|mls|pov|ots|[23]-?shot)\s*[-–:/]|(?:main |end )?titles?(?: card)?\s*:"
    r"|(?:music|sfx|fx|gfx|graphics?|super|caption"
    r"|lower third|on-?screen text|text on screen)(?: in| out)?\s*[-–:]",
    re.I,
)


class Row(NamedTuple):
    turn: Turn
    start: str = ""
    end: str = ""


def _header(row: list[str]) -> dict[str, int]:
    keys = [letters(re.sub(r"\([^()]*\)", "", cell[:60])) for cell in row]
    columns: dict[str, int] = {}
    for role, patterns in _HEADINGS.items():
        fitting = (k for pattern in patterns for k, key in enumerate(keys) if re.fullmatch(pattern, key))
        if (column := next(fitting, None)) is not None:
            columns[role] = column
    return columns if "text" in columns and ("speaker" in columns or "start" in columns) else {}


def has_header(grid: Grid) -> bool:
    return any(len(row) > 1 and _header(row) for row in grid[:HEADER_WITHIN_ROWS])


def delimited(text: str, *, surely: bool) -> Grid:
    """The cells of CSV or column-aligned text. Empty without a header, unless it is `surely` a table."""

    def rows(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)

    heads: dict[str, Grid] = {}
    for delimiter in "\t;,|":
        try:
            heads[delimiter] = list(islice(rows(delimiter), HEADER_WITHIN_ROWS))
        except csv.Error:
            continue
        if has_header(heads[delimiter]):
            return list(rows(delimiter))
    if surely and heads:

        def regular_rows(delimiter: str) -> int:
            return max(Counter(len(row) for row in heads[delimiter] if len(row) > 1).values(), default=0)

        return list(rows(max(heads, key=regular_rows)))
    return _aligned(text)


def _aligned(text: str) -> Grid:
    """A table that exists only as positions, as in a PDF. A cell may wrap over several rows."""
    rows = [cells(row) for row in text.expandtabs().split("\n")]
    for at, head in enumerate(rows[:HEADER_WITHIN_ROWS]):
        if len(head) > 1 and _header([title for _, title in head]):
            body = rows[at:]
            break
    else:
        return []
    # Headings may be centred over their columns, so full rows say better where each column starts.
    full = [row for row in body if len(row) == len(head)]
    starts = [Counter(row[k][0] for row in full[::-1]).most_common(1)[0][0] for k in range(len(head))]
    grid = []
    for row in body:
        grid.append([""] * len(head))
        for column, cell in row:
            k = max(0, sum(start <= column + 2 for start in starts) - 1)
            grid[-1][k] = f"{grid[-1][k]} {cell}".strip()
    return grid


def _guess_columns(grid: Grid) -> dict[str, int]:
    """Without a header that we know, the wordiest column is the speech, and recurring names the speaker."""
    width = min(50, max(map(len, grid), default=0))
    columns = [[row[k].strip() for row in grid[:1000] if len(row) > max(k, 1)] for k in range(width)]
    if width < 2:
        return {}
    text = max(range(width), key=lambda k: sum(sum(map(str.isalpha, cell)) for cell in set(columns[k])))
    names = {k: [cell for cell in columns[k] if read_label(cell)] for k in range(width) if k != text}
    fitting = [k for k in names if 1 < len(set(names[k])) < len(names[k]) >= 0.4 * len(columns[text])]
    return {"speaker": fitting[0], "text": text} if len(fitting) == 1 else {}


def read_table(grid: Grid) -> list[Row]:
    headed = has_header(grid)
    columns = {} if headed else _guess_columns(grid)
    found: list[Row] = []
    label, scene = None, ""
    for row in grid:
        if headed and len(row) > 1 and (header := _header(row)):
            columns = header  # Each page or sheet may repeat it.
            continue
        cell = {role: row[k].strip() if k < len(row) else "" for role, k in columns.items()}
        if not cell:
            continue
        speaker, text = " ".join(cell.get("speaker", "").split()), cell["text"]
        if cell.get("scene", "") not in ("", scene) or any(
            map(is_heading, set(row) - {row[columns["text"]]} if text else row)
        ):
            scene = cell.get("scene") or scene
            found.append(Row(Turn(None, scene)))
        if "speaker" not in columns:
            # Continuity lists keep the name in the speech's cell, before a colon or on a line of its own.
            named = re.match(r"([^:\n]{1,60})[:\n]\s*(\S.*)", text, re.S)
            if named and named[1].isupper() and not _UNSPOKEN.match(text):
                speaker, text = named[1], named[2]
        if speaker == text:  # Empty, or one merged cell across the row.
            continue
        if speaker:
            label = speaker if read_label(speaker) and not _UNSPOKEN.match(f"{speaker}:") else None
        elif _UNSPOKEN.match(text):
            continue
        new = Row(Turn(label, text), cell.get("start", ""), cell.get("end", ""))
        # A cell merged down several rows repeats its text in each.
        if label is not None and text and (not found or found[-1].turn != new.turn):
            found.append(new)
    return found
