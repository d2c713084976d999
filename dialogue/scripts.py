"""Reads a script in any format and layout. The content says which; the file's name is only a hint."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..protocol.errors import InputError
from . import documents, screenplays, tables, transcripts
from .cast import Cast
from .files import PDF_MAGIC, ZIP_MAGIC, decode, parsing, read_bytes, tidy
from .labels import read_label, says_off_screen
from .records import Script, ScriptSpeech, Turn
from .words import BRACKET, letters, without_brackets

_OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"
_HTML = re.compile(r"<(?:html|body|p|br|div|pre|table|[biu]|font|span|em|strong)(?:\s[^<>]*)?/?>", re.I)
_FOUNTAIN = re.compile(r"\Atitle:|^@\w|^![A-Z]|\[\[|^/\*|\w \^$", re.I | re.M)


def read_script(path: Path, aliases: Mapping[str, str] | None = None) -> Script:
    script = _build_script(_read_turns(path, read_bytes(path)), aliases or {})
    if not any(speech.speakers for speech in script.speeches):
        raise InputError(
            path, "the script names no speakers (expected `NAME: line`, a screenplay or a table)"
        )
    script.source = path.name
    return script


def text_and_table(path: Path, data: bytes) -> tuple[str, tables.Grid]:
    """A document as plain text, and the cells of its tables."""
    if data.startswith((_OLD_OFFICE_MAGIC, b"{\\rtf")):
        raise InputError(path, "an RTF, old or password-protected Office file: save it as DOCX, XLSX or text")
    if data.startswith(ZIP_MAGIC):
        text, grid = documents.read_office(path, data)
        return tidy(text), [[tidy(cell) for cell in row] for row in grid]
    text = documents.read_pdf(path, data) if data.startswith(PDF_MAGIC) else tidy(decode(path, data))
    if "<FinalDraft" in text[:2000]:
        return text, []
    grid: tables.Grid = []
    is_csv = path.suffix.lower() in (".csv", ".tsv")
    if _HTML.search(text):
        text, grid = documents.read_html(path, text)
    with parsing(path, "CSV"):
        return text, grid or tables.delimited(text, surely=is_csv)


def _read_turns(path: Path, data: bytes) -> list[Turn]:
    text, grid = text_and_table(path, data)
    if "<FinalDraft" in text[:2000]:
        turns = screenplays.read_final_draft(path, text)
        # Final Draft shows names in capitals, however they were typed.
        return [Turn(label and tidy(label).upper(), said) for label, said, _ in turns]
    table = [row.turn for row in tables.read_table(grid)]
    if tables.has_header(grid) and _plausibility(table) > 0.02 * text.count("\n"):
        return table
    readings = [table]
    if path.suffix.lower() in (".fountain", ".spmd") or _FOUNTAIN.search(text):
        readings.insert(0, screenplays.read_fountain(path, text))
    readings += [*transcripts.readings(text), screenplays.read_screenplay(text)]
    scores = [_plausibility(turns) for turns in readings]
    # The readings come surest first, so a later one has to be clearly better.
    best = next(turns for turns, score in zip(readings, scores, strict=True) if score >= 0.8 * max(scores))
    # A few stray colons do not make a dump of subtitles a transcript.
    rows = sum(bool(row.strip()) for row in text.split("\n"))
    screenplay = best is readings[-1] and any(turn.label is None for turn in best)
    return best if screenplay or max(scores) >= 0.015 * rows else []


def _plausibility(turns: list[Turn]) -> float:
    """The number of speeches, where one by a name that never returns counts for little."""
    labels = (read_label(turn.label) for turn in turns if turn.label and turn.text and not turn.doubtful)
    counts = Counter(letters(label.name) for label in labels if label)
    return sum(count if count > 1 else 0.3 for count in counts.values())


def _build_script(turns: list[Turn], aliases: Mapping[str, str]) -> Script:
    labels = [turn.label for turn in turns if turn.label is not None and not turn.doubtful]
    cast = Cast(labels, " ".join(turn.text for turn in turns), aliases)
    speeches: list[ScriptSpeech] = []
    casts: list[dict[str, None]] = []
    new_scene = True
    for label, text, doubtful in turns:
        if label is None:
            new_scene = True
            continue
        said = " ".join(without_brackets(text).split())
        if not letters(said):
            continue
        if new_scene:
            casts.append({})
            new_scene = False
        speakers, read = cast.speakers(label), read_label(label)
        casts[-1].update(dict.fromkeys(speakers))
        opening = BRACKET.match(text.lstrip())
        off_screen = bool(read and read.off_screen) or bool(opening and says_off_screen(opening[0]))
        speeches.append(ScriptSpeech(speakers, said, len(casts) - 1, off_screen, doubtful))
    return Script(speeches, [list(names) for names in casts], cast.notes)
