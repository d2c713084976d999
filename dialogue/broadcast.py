"""Broadcasters' timed text: TTML, SCC and EBU-STL through ttconv, and as-broadcast tables with timecodes."""

import html
import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..protocol.errors import InputError, PictureSubtitlesError
from ..protocol.records.dialogue import Subtitle
from .files import parse_xml, parsing
from .records import LAST_CUE_S, Cue, SuppliedCue
from .scripts import text_and_table
from .tables import read_table

# ttconv remarks on details of layout and fonts, which we do not use.
logging.getLogger("ttconv").addHandler(logging.NullHandler())

_TTML = "http://www.w3.org/ns/ttml"
_AGENT = f"{{{_TTML}#metadata}}agent"
_XML = "{http://www.w3.org/XML/1998/namespace}"
# Private-use characters carry a speaker's name through ttconv, which drops agents.
_OPEN, _CLOSE = "\ue000", "\ue001"
_CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d)(?:([:;.,])(\d{1,6}))?")


def read_ttml(path: Path, text: str) -> list[Cue]:
    from xml.etree import ElementTree

    from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
    from ttconv.imsc.reader import to_model

    root = parse_xml(path, re.sub(r"http://www.w3.org/2006/\d\d/ttaf1", _TTML, text), "TTML")
    agents = {}
    for agent in root.iter(_AGENT):
        names = {name.get("type"): name.text for name in agent.iterfind("{*}name") if name.text}
        key = agent.get(f"{_XML}id")
        agents[key] = names.get("alias") or names.get("full") or next(iter(names.values()), key)
    for element in root.iter("{*}p", "{*}span"):
        for name in ("begin", "end"):
            if re.fullmatch(r"\d+(?:\.\d+)?", element.get(name, "")):  # Early DFXP gave bare seconds.
                element.set(name, f"{element.get(name)}s")
        speaker = next(filter(None, (at.get(_AGENT) for at in (element, *element.iterancestors()))), "")
        if speaker and (element.get(_AGENT) or element.tag.endswith("}p")):
            name = " and ".join(agents.get(key.lstrip("#"), key) for key in speaker.split())
            element.text = f"{_OPEN}{name}{_CLOSE}{element.text or ''}"
    for element in root.iter():
        if element.get(f"{_XML}space") is None and not element.xpath("ancestor::*[@xml:space='preserve']"):
            element.text = element.text and re.sub(r"\s+", " ", element.text)
            element.tail = element.tail and re.sub(r"\s+", " ", element.tail)
    with parsing(path, "TTML"):
        cues = _cues(to_model(ElementTree.ElementTree(ElementTree.fromstring(etree.tostring(root)))))
    if not cues and "image" in text.lower():
        raise PictureSubtitlesError(
            path, "these subtitles are pictures, not text: convert them to SRT with OCR first"
        )
    return cues


def read_scc(path: Path, text: str) -> list[Cue]:
    from ttconv.scc.reader import to_model

    with parsing(path, "SCC"):
        # The decoder wants a tab after the timecode, which editors turn into spaces.
        return _cues(to_model(re.sub(r"^ *([\d:;.]{11})[ \t]+", r"\1\t", text, flags=re.M)))


def read_ebu_stl(path: Path, data: bytes, notes: list[str]) -> list[Cue]:
    from ttconv.stl.config import STLReaderConfiguration
    from ttconv.stl.reader import to_model

    if spare := (len(data) - 1024) % 128:
        data = data[:-spare]
        notes.append(f"{path.name} is cut short, so its last subtitle was skipped.")
    with parsing(path, "EBU-STL"):
        cues = _cues(to_model(io.BytesIO(data), STLReaderConfiguration(program_start_tc="TCP")))
        # Some files state a start of 10:00:00:00 and yet count from zero.
        return cues or _cues(to_model(io.BytesIO(data)))


def _cues(document: Any) -> list[Cue]:
    from ttconv import model
    from ttconv.style_properties import FontStyleType, StyleProperties

    def shown(element: Any, start_s: float, end_s: float | None, colour: Any, italic: bool) -> Iterator[Any]:
        """The paragraph, times and marked-up text of each piece. A child's times count from its parent's."""
        if isinstance(element, model.Br):
            yield start_s, end_s, "\n"
            return
        if isinstance(element, model.Text):
            text = html.escape(element.get_text(), quote=False).replace(_OPEN, "<v ").replace(_CLOSE, ">")
            if text.strip():
                text = f"<i>{text}</i>" if italic else text
                text = f'<font color="{bytes(colour.components).hex()}">{text}</font>' if colour else text
            yield start_s, end_s, text
            return
        if element.get_end() is not None:
            end_s = start_s + float(element.get_end())
        start_s += float(element.get_begin() or 0)
        colour = element.get_style(StyleProperties.Color) or colour
        if (style := element.get_style(StyleProperties.FontStyle)) is not None:
            italic = style is FontStyleType.italic
        for child in element:
            yield from shown(child, start_s, end_s, colour, italic)
        if isinstance(element, model.P):
            yield element

    cues: list[Cue] = []
    pieces: list[tuple[float, float | None, str]] = []
    body = document.get_body() if document else None
    for piece in shown(body, 0.0, None, None, False) if body is not None else ():
        if isinstance(piece, tuple):
            pieces.append(piece)
            continue
        if worded := [piece for piece in pieces if piece[2].strip()]:
            start_s = min(start_s for start_s, _, _ in worded)
            end_s = max(end_s or start_s + LAST_CUE_S for start_s, end_s, _ in worded)
            # Pieces that appear later keep their time, as in WebVTT.
            text = "".join(
                f"<{at_s // 60:02.0f}:{at_s % 60:06.3f}>{text}" if at_s > start_s else text
                for at_s, _, text in pieces
            )
            supplied = Subtitle(start_s=start_s, end_s=end_s, text=text, syntax="vtt", settings=_place(piece))
            cues.append(SuppliedCue.of(supplied, text))
        pieces = []
    return cues


def _place(paragraph: Any) -> str:
    """Where it shows, as WebVTT's cue settings."""
    from ttconv.style_properties import LengthType, StyleProperties

    family = [paragraph]
    while family[-1].parent() is not None:
        family.append(family[-1].parent())
    region = next(filter(lambda each: each is not None, (each.get_region() for each in family)), None)

    def style(name: Any) -> Any:
        found = (each.get_style(name) for each in (*family, region) if each is not None)
        return next((value for value in found if value is not None), None)

    origin, extent = style(StyleProperties.Origin), style(StyleProperties.Extent)
    align = getattr(style(StyleProperties.TextAlign), "value", "center")
    settings = [f"align:{align}"] * (align != "center")
    cells = paragraph.get_doc().get_cell_resolution()
    pixels = paragraph.get_doc().get_px_resolution()
    units = LengthType.Units
    wholes = {units.c: (cells.columns, cells.rows), units.px: (pixels.width, pixels.height)}

    def percent(length: Any, axis: int) -> float:
        return 100 * length.value / wholes.get(length.units, (100, 100))[axis]

    if origin and extent:
        down = getattr(style(StyleProperties.DisplayAlign), "value", "before")
        share, edge = {"before": (0, ""), "center": (0.5, ",center"), "after": (1, ",end")}[down]
        across = {"start": 0, "left": 0, "center": 0.5}.get(align, 1)
        line = percent(origin.y, 1) + share * percent(extent.height, 1)
        position = percent(origin.x, 0) + across * percent(extent.width, 0)
        settings += [
            f"line:{min(max(line, 0), 100):.0f}%{edge}",
            f"position:{min(max(position, 0), 100):.0f}%",
        ]
    return " ".join(settings)


def read_timed_table(path: Path, data: bytes, frame_rate: float | None, notes: list[str]) -> list[Cue]:
    """An as-broadcast table has both times and names, so it can stand in for subtitles and script."""
    rows = [row for row in read_table(text_and_table(path, data)[1]) if row.turn.label]
    clocks = [_CLOCK.fullmatch(row.start) for row in rows]
    frames = [int(clock[5]) for clock in clocks if clock and clock[4] in (":", ";")]
    if frames and frame_rate is None:
        frame_rate = next((rate for rate in (25, 30, 50) if max(frames) < rate), 60)
        notes.append(f"Read the timecodes at {frame_rate} frames a second.")

    def time_s(cell: str) -> float | None:
        if re.fullmatch(r"\d{1,6}(?:[.,]\d+)?", cell):
            return float(cell.replace(",", "."))
        if not (clock := _CLOCK.fullmatch(cell)):
            return None
        hours, minutes, whole, mark, rest = clock.groups("0")
        fraction = int(rest) / (frame_rate or 25) if mark in ":;" else float(f"0.{rest}")
        return int(hours) * 3600 + int(minutes) * 60 + int(whole) + fraction

    timed: list[tuple[float, float | None, str]] = []
    for row in rows:
        text = f"<v {html.escape(row.turn.label or '')}>{html.escape(row.turn.text)}"
        if (start_s := time_s(row.start)) is not None:
            timed.append((start_s, time_s(row.end), text))
        elif row.start and timed:
            raise InputError(path, f"cannot read the time {row.start!r}")
        elif timed:
            timed[-1] = (timed[-1][0], timed[-1][1], f"{timed[-1][2]}\n{text}")
    cues = []
    for k, (start_s, end_s, text) in enumerate(timed):
        if end_s is None:
            end_s = start_s + 1 + 0.4 * len(text.split())  # At an unhurried pace.
            end_s = min(end_s, timed[k + 1][0]) if k + 1 < len(timed) and timed[k + 1][0] > start_s else end_s
        cues.append(Cue(start_s, end_s, text))
    return cues
