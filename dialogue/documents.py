"""Gets text and tables out of web pages, PDF, Word and Excel files, keeping the indents that give roles."""

import io
import re
import statistics
import unicodedata
import warnings
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from ..protocol.errors import InputError
from .files import MAX_TEXT_BYTES, MB, archive_members, parsing, tidy
from .tables import Grid

MAX_PAGES = 2_000
MAX_TABLE_ROWS = 200_000
MAX_TABLE_COLUMNS = 100
# Narrower than any letter in practice, so that a row's text never overruns the next column's position.
POINTS_PER_COLUMN = 3.6

_BLOCKS = {"p", "div", "li", "dt", "dd", "blockquote", "center", "hr", "pre", "table", "section", "article"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_HIDDEN = {"script", "style", "title", "nav", "footer", "aside", "select", "button", "noscript", "template"}


class _Page(HTMLParser):
    """Streams the page, so the unclosed tags of old transcripts cannot nest too deep."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.grid: Grid = []
        self._cell_from: int | None = None
        self._hidden: str | None = None
        self._pre = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN and self._hidden is None:
            self._hidden = tag
        self._break(tag, opens=True)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden:
            self._hidden = None
        if tag != "br":
            self._break(tag, opens=False)

    def _break(self, tag: str, *, opens: bool) -> None:
        if tag in ("td", "th", "tr", "table"):
            if self._cell_from is not None and self.grid:
                self.grid[-1].append("".join(self.pieces[self._cell_from :]).strip())
            self._cell_from = len(self.pieces) if opens and tag in ("td", "th") else None
        if tag == "pre":
            self._pre = opens
        if tag == "tr" and opens:
            self.grid.append([])
        if tag in _BLOCKS:
            self.pieces.append("\n\n")
        elif opens and tag in ("br", "tr"):
            self.pieces.append("\n")
        elif not opens and tag in ("td", "th"):
            self.pieces.append("\t")

    def handle_data(self, data: str) -> None:
        if self._hidden is None and not self._pre:
            data = re.sub(r"[ \t\n]+", " ", data)
            data = data.lstrip(" ") if not self.pieces or self.pieces[-1][-1] in " \t\n" else data
        if self._hidden is None and data:
            self.pieces.append(data)


def read_html(path: Path, text: str) -> tuple[str, Grid]:
    page = _Page()
    # Plain text with a stray <i> or <u> still breaks at its own line ends.
    if not re.search(r"<(?:p|br|div|tr|li|pre|dd)\b", text, re.I):
        page.feed("<pre>")
    # The parser takes quadratic time over comments and tags that never close.
    first, *commented = text.split("<!--")
    text = first + "".join(piece.split("-->", 1)[-1] for piece in commented)
    with parsing(path, "HTML"):
        page.feed(re.sub(r"<(?![^<>]*>)", "&lt;", text))
        page.close()
    return tidy("".join(page.pieces)), [[tidy(cell) for cell in row] for row in page.grid]


def read_pdf(path: Path, data: bytes) -> str:
    import pypdfium2

    rows: list[str] = []
    with parsing(path, "PDF"), pypdfium2.PdfDocument(data) as document:
        if len(document) > MAX_PAGES:
            raise InputError(path, f"has more than the limit of {MAX_PAGES:,} pages")
        characters = 0
        for page in document:
            layer = page.get_textpage()
            characters += layer.count_chars()
            _check_size(path, characters)
            rows += _page_rows(layer)
            page.close()
    text = "\n".join(rows)
    marks = "".join(text.split())
    if not marks:
        raise InputError(path, "the PDF has no text, so it is probably a scan: run OCR on it first")
    if sum(unicodedata.category(mark)[0] == "C" or mark == "\ufffd" for mark in marks) > 0.05 * len(marks):
        raise InputError(path, "the PDF's fonts do not map to letters: export it again, or run OCR on it")
    return tidy(text)


def _page_rows(layer: Any) -> list[str]:
    from pypdfium2.raw import FPDFText_GetUnicode

    glyphs = []
    spaced = False
    for index in range(layer.count_chars()):
        code = FPDFText_GetUnicode(layer.raw, index)
        # PDFium reports a hyphen at a line's end as 2.
        char = "-" if code in (2, 0xFFFE) else "\ufffd" if 0xD800 <= code < 0xE000 else chr(code)
        if not char.isspace():
            left, bottom, right, top = layer.get_charbox(index, loose=True)
            glyphs.append((-bottom, left, right, top - bottom, " " * spaced + char))
        spaced = char.isspace()
    if not glyphs:
        return []
    height = statistics.median(glyph[3] for glyph in glyphs)
    widths = sorted(glyph[2] - glyph[1] for glyph in glyphs)
    typewritten = widths[len(widths) // 10] > 0.9 * widths[len(widths) * 9 // 10]
    cell_gap = 2.5 * widths[len(widths) // 2] if typewritten else 0.6 * height
    lines: list[list[tuple[float, float, float, float, str]]] = []
    for glyph in sorted(glyphs, key=lambda glyph: glyph[0]):
        if not lines or glyph[0] - lines[-1][0][0] > 0.4 * height:
            lines.append([])
        lines[-1].append(glyph)
    rows = []
    for k, line in enumerate(lines):
        if k and line[0][0] - lines[k - 1][0][0] > 1.7 * height:
            rows.append("")
        row, edge = "", -1e9
        for _, left, right, _, char in sorted(line, key=lambda glyph: glyph[1]):
            if left - edge > cell_gap:
                column = round(min(left, 2000) / POINTS_PER_COLUMN)
                row, char = row.ljust(max(column, len(row) + 3 * bool(row))), char[-1]
            row, edge = row + char, right
        rows.append(row)
    return rows


def read_office(path: Path, data: bytes) -> tuple[str, Grid]:
    members = archive_members(path, data)
    with warnings.catch_warnings(action="ignore"):  # About features of the file that we do not need.
        if "xl/workbook.xml" in members:
            with parsing(path, "XLSX"):
                grid = _workbook(path, data)
            text = "\n".join("\t".join(row).strip() for row in grid)
        elif any(name.startswith("word/") for name in members):
            with parsing(path, "DOCX"):
                text, grid = _word(data)
        else:
            raise InputError(path, "an archive that is neither DOCX nor XLSX: unpack it, or save it as one")
    _check_size(path, len(text))
    return text, grid


def _check_size(path: Path, characters: int) -> None:
    if characters > MAX_TEXT_BYTES:
        raise InputError(path, f"holds more than the limit of {MAX_TEXT_BYTES // MB} MB of text")


def _workbook(path: Path, data: bytes) -> Grid:
    import openpyxl

    grid: Grid = []
    rows = characters = 0
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        for row in sheet.iter_rows(max_col=MAX_TABLE_COLUMNS, values_only=True):
            values = ["" if value is None else str(value) for value in row]
            while values and not values[-1]:
                values.pop()
            if values:
                grid.append(values)
                rows, characters = rows + 1, characters + sum(map(len, values))
                _check_size(path, characters)
            if rows > MAX_TABLE_ROWS:
                raise InputError(path, f"has more than the limit of {MAX_TABLE_ROWS:,} rows")
    return grid


def _word(data: bytes) -> tuple[str, Grid]:
    import docx
    from docx.table import Table

    rows: list[str] = []
    grid: Grid = []
    styles: dict[str | None, Any] = {}  # Looking a style up is slow.
    for block in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(block, Table):
            table = [[cell.text for cell in row.cells[:MAX_TABLE_COLUMNS]] for row in block.rows]
            grid += table
            rows += ["\t".join(dict.fromkeys(row)).strip() for row in table]
            continue
        if block._p.style not in styles:
            styles[block._p.style] = block.style
        rows += [" " * _word_indent(block, styles[block._p.style]) + row for row in block.text.split("\n")]
    return "\n".join(rows), grid


def _word_indent(paragraph: Any, style: Any) -> int:
    role = re.search(r"character|parenthetical|dialog", (style.name or "").lower()) if style else None
    if role:
        return {"character": 44, "parenthetical": 32, "dialog": 20}[role[0]]
    formats = [paragraph.paragraph_format] + ([style.paragraph_format] if style else [])
    left, first, alignment = (
        next((value for form in formats if (value := getattr(form, name)) is not None), None)
        for name in ("left_indent", "first_line_indent", "alignment")
    )
    if alignment == 1:  # Centred.
        return 60
    return min(200, round(sum(length.pt for length in (left, first) if length) / POINTS_PER_COLUMN))
