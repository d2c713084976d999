"""Scripts that put the name on a line of its own: screenplays, Fountain and Final Draft."""

import re
from collections import Counter
from pathlib import Path

from .files import parse_xml, parsing
from .labels import is_capitalised, is_heading, is_opener, read_label
from .records import Turn
from .words import letters, without_brackets

# Page numbers, revision marks, and the (MORE) and (CONTINUED) of page breaks.
_FURNITURE = re.compile(
    r"[A-Z]?\d+[A-Z]?\.?|\(?more\)?|(?:\d+\w?\s+)?\(?continued\)?:?(?:\s+\(\d+\))?(?:\s+\d+\w?\.?)?"
    r"|page \d+.*|.*\b(?:rev\.?|revised|revisions?|draft)\s.*\d+/\d+.*|\S.{0,60}\s{6}\d+[A-Z]?\.",
    re.I,
)
_CELL = re.compile(r"\S+(?: {1,2}\S+)*")
TITLE_PAGE_ROWS = 20
_TOLERANCE = 2  # Columns by which rows of one role may differ.


def cells(row: str) -> list[tuple[int, str]]:
    """The pieces of a row that wide gaps set apart, each with its column."""
    return [(found.start(), found[0]) for found in _CELL.finditer(row)]


def _name(text: str) -> str:
    """The name in a row that could be a character's cue, else nothing."""
    read = read_label(text.strip())
    if read is None or is_opener(read.name) or without_brackets(text).rstrip().endswith((",", "-")):
        return ""
    ends_sentence = re.search(r"\w{3}\.$", read.name) and not read.name.isupper()
    return "" if ends_sentence else read.name


def _rows(text: str) -> list[str]:
    rows = [row.expandtabs().replace("\f", "").rstrip(" *") for row in text.split("\n")]
    return [row for row in rows if len(row) > 300 or not _FURNITURE.fullmatch(row.strip())]


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _unfold_dual(rows: list[str]) -> tuple[list[str], set[int]]:
    """Rewrites speeches set side by side as one after the other. Also returns the rows of their names."""
    alone = {letters(_name(row)) for row in rows if len(cells(row)) == 1}
    unfolded: list[str] = []
    names: set[int] = set()
    at = 0
    while at < len(rows):
        pair = cells(rows[at])
        at += 1
        if len(pair) != 2 or not all(
            (name := _name(text)) and (name.isupper() or letters(name) in alone) for _, text in pair
        ):
            unfolded.append(rows[at - 1])
            continue
        middle = (pair[0][0] + pair[1][0]) / 2
        columns: tuple[list[str], list[str]] = ([], [])
        while at < len(rows) and rows[at] and not (rows[at].isupper() and letters(rows[at]) in alone - {""}):
            row = cells(rows[at])
            for rank, (column, text) in enumerate(row):
                columns[rank > 0 or (len(row) == 1 and column > middle)].append(text)
            at += 1
        for (_, name), speech in zip(pair, columns, strict=True):
            names.add(len(unfolded))
            unfolded += [name, " ".join(speech), ""]
    return unfolded, names


def read_screenplay(text: str) -> list[Turn]:
    rows, dual = _unfold_dual(_rows(text))
    filled = [k for k, row in enumerate(rows) if row]
    names = {k: name for k in filled[:-1] if (name := _name(rows[k]))}
    speech_after: dict[int, int] = {}  # For each row, the next that is no parenthetical.
    following = len(rows) - 1
    for k in reversed(filled):
        speech_after[k] = following
        following = following if rows[k].lstrip().startswith("(") else k
    counts = Counter(map(letters, names.values()))
    # A title page centres its lines as a cue is centred.
    opening = next((k for k in filled[:TITLE_PAGE_ROWS] if is_heading(rows[k])), 0)
    names = {k: name for k, name in names.items() if k >= opening or counts[letters(name)] > 1}
    all_capitals, all_small = text.isupper(), text.islower()
    capitals = [k for k in names if names[k].isupper() and not all_capitals]
    likely = [k for k in capitals or names if counts[letters(names[k])] > 1] or capitals or list(names)
    likely = [k for k in likely if k not in dual]
    set_in = [k for k in likely if _indent(rows[k]) > _indent(rows[speech_after[k]]) + _TOLERANCE]
    if len(set_in) > len(likely) / 2:
        column = Counter(_indent(rows[speech_after[k]]) for k in set_in).most_common(1)[0][0]
        return _by_indent(rows, {k for k in names if _indent(rows[k]) > column + _TOLERANCE}, dual, column)
    if 2 * len(capitals) < sum(counts[letters(name)] > 1 for name in names.values()):
        capitals = []
    cues = set(capitals) or {
        k for k in names if counts[letters(names[k])] > 1 and (is_capitalised(names[k]) or all_small)
    }
    turns = _by_order(rows, cues | dual)
    return turns if len(cues | dual) >= 0.05 * len(filled) else []


def _by_indent(rows: list[str], cues: set[int], dual: set[int], speech_column: int) -> list[Turn]:
    """Indent gives the role. Pages drift, so speech is whatever lies nearer its column than the action's."""
    margins = Counter(_indent(row) for row in rows if row and _indent(row) < speech_column - _TOLERANCE)
    edge = (margins.most_common(1)[0][0] + speech_column) / 2 if margins else speech_column - _TOLERANCE - 1
    blocks: list[tuple[str | None, list[str]]] = []
    speaking = False
    open_bracket = False
    for k, row in enumerate(rows):
        if not row:
            # Without a margin of its own, action is set off only by the blank line.
            speaking = speaking and (bool(margins) or not blocks[-1][1])
        elif k in dual or (k in cues and not (open_bracket and _closes_bracket(rows[k : k + 8]))):
            open_bracket = False
            # A page break repeats the name in the middle of a speech.
            before = blocks[-1][0] if speaking else None
            if not (before and "cont" in row.lower() and read_label(before) == read_label(row.strip())):
                blocks.append((row.strip(), []))
            speaking = True
        elif k - 1 in dual:
            blocks[-1][1].append(row)
            speaking = False
        elif speaking and _indent(row) > edge and (rows[k - 1] or not is_heading(row)):
            blocks[-1][1].append(row.strip())
            open_bracket = ")" not in row and (open_bracket or "(" in row)
        else:
            speaking = False
            if is_heading(row):
                blocks.append((None, [row]))
    return [Turn(label, " ".join(text)) for label, text in blocks]


def _closes_bracket(rows: list[str]) -> bool:
    return ")" in "".join(rows).partition("(")[0]


def _by_order(rows: list[str], cues: set[int]) -> list[Turn]:
    """With no indents, a speech ends at a blank line. With none of those either, only its start is sure."""
    spaced = sum(k > 0 and not rows[k - 1] for k in cues) > len(cues) / 2
    tight = sum(bool(rows[k + 1]) for k in cues) > len(cues) / 2
    blocks: list[tuple[str | None, list[str], bool]] = []
    label, said, sure = None, False, False
    for k, row in enumerate(row.strip() for row in rows):
        if not row:
            sure = sure and not said
            label = None if spaced and tight else label
        elif k in cues and not (spaced and tight and (not rows[k + 1] or (label and not said))):
            label, said, sure = row, False, True
            blocks.append((label, [], False))
        elif is_heading(row) and not (label and not said):
            label = None
            blocks.append((None, [row], False))
        elif label and sure:
            blocks[-1][1].append(row)
            said = said or bool(letters(without_brackets(row)))
            sure = (spaced and tight) or not said or row.endswith(")") or row[-1].isalpha() or row[-1] == ","
        elif label:
            blocks.append((label, [row], True))
    return [Turn(label, " ".join(text), doubtful) for label, text, doubtful in blocks]


def read_fountain(path: Path, text: str) -> list[Turn]:
    from screenplay_tools.fountain.parser import Parser

    # Cut text and notes go first, since they may hold anything. The parser knows only ASCII capitals.
    for opening, closing in (("/*", "*/"), ("[[", "]]")):
        first, *pieces = text.split(opening)
        text = first + "".join(piece.split(closing, 1)[-1] for piece in pieces)
    rows = ["", *text.strip().split("\n"), ""]
    for k in range(1, len(rows) - 1):
        name = _name(rows[k])
        if name.isupper() and rows[k][0].isalpha() and not rows[k - 1].strip() and rows[k + 1].strip():
            rows[k] = f"@{rows[k]}"
    parser = Parser()
    with parsing(path, "Fountain"):
        parser.add_lines(rows[1:])
    paragraphs = []
    for element in parser.script.elements:
        kind = element.type.value.lower()
        if kind == "character":
            paragraphs.append((kind, f"{element.name} ({element.extension or ''})"))
        else:
            said = element.text_raw
            paragraphs.append((kind, f"({said})" if kind == "parenthetical" else said))
    return _typed_turns(paragraphs)


def read_final_draft(path: Path, text: str) -> list[Turn]:
    root = parse_xml(path, text, "Final Draft")
    found = root.xpath(
        "Content/Paragraph | Content/DualDialogue/Paragraph | Content/*/DualDialogue/Paragraph"
    )
    return _typed_turns([(p.get("Type", "").lower(), "".join(p.xpath("Text/text()"))) for p in found])


def _typed_turns(paragraphs: list[tuple[str, str]]) -> list[Turn]:
    """Turns from paragraphs that each state their role."""
    blocks: list[tuple[str | None, list[str]]] = []
    speaking = False
    for kind, text in paragraphs:
        if kind == "character":
            blocks.append((text, []))
            speaking = True
        elif kind.endswith("heading"):
            blocks.append((None, [text]))
            speaking = False
        elif speaking and kind in ("dialogue", "parenthetical", "lyric", "lyrics", "singing"):
            blocks[-1][1].append(text)
        elif kind == "action" and blocks and blocks[-1][1]:
            blocks.append((blocks[-1][0], []))  # A lyric or speech after action needs no new cue.
    return [Turn(label, " ".join(text)) for label, text in blocks if text]
