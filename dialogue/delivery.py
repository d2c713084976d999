"""Puts speakers into subtitles as they were supplied, and writes those as SubRip or WebVTT.

A cue that stays in its own format changes only by its labels. Between formats, its italics, bold,
underlining, colours and place are carried over as far as the other format can say them.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from ..protocol.records.dialogue import Subtitle
from .markup import ASS_FIELDS
from .words import BRACKET, letters

Syntax: TypeAlias = Literal["srt", "vtt"]

_TAG = re.compile(r"</?[A-Za-z][^<>\n]{0,200}>|<[\d:.]+>|\{\\[^{}]{0,2000}\}")
_VOICE = re.compile(r"<v(\.[^\s<>]*)?\s[^<>]*>|</v>", re.I)
_ENTITY = re.compile(r"&#?\w{1,10};")
_ROW_OPENING = re.compile(r"(?:\{\\an?\d+\}|[-‐‑–—−](?![-‐‑–—−])|>>+|(?:&gt;){2,}|[ \t])*")
# SubRip has no escapes. An invisible word joiner keeps players from obeying tags, overrides and arrows.
_MARKUP = re.compile(r"<(?=\s*/?\s*[A-Za-z])|\{(?=\\|\w:)|\\(?=[Nnh])|--(?=>)")
_COLOURS = {  # WebVTT's own classes.
    "white": "ffffff",
    "lime": "00ff00",
    "cyan": "00ffff",
    "red": "ff0000",
    "yellow": "ffff00",
    "magenta": "ff00ff",
    "blue": "0000ff",
    "black": "000000",
}
_CLASS_COLOUR = re.compile(r"::cue\(\w*\.([\w-]+)\)\s*\{[^{}]*?(?<![\w-])color:\s*(#?\w+)")


class CuePart(NamedTuple):
    """One speaker's part of a cue."""

    cue: int
    text: str
    speaker: str | None
    off_screen: bool = False


def as_text(text: str, syntax: Syntax) -> str:
    """Plain words, in a form that no player takes for markup."""
    return html.escape(text, quote=False) if syntax == "vtt" else _MARKUP.sub("\\g<0>\u2060", text)


def timestamp(time_s: float, mark: str = ".") -> str:
    seconds, milliseconds = divmod(round(max(time_s, 0) * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{milliseconds:03}"


def deliver(cues: Sequence[Subtitle], said: Sequence[CuePart], syntax: Syntax, note: str = "") -> str:
    """The whole file. `said` has every spoken part, in order. WebVTT opens with the `note`."""
    parts, previous = defaultdict(list), None
    for part in said:
        parts[part.cue].append((part, part[2:] != previous))
        previous = part[2:]
    colours = _COLOURS | dict(_CLASS_COLOUR.findall(" ".join(cue.preamble for cue in cues)))
    blocks, classes = [], {}
    for cue in cues:
        text, settings = _converted(cue, syntax, colours, classes)
        text = _labelled(text, parts.get(cue.cue, []), syntax)
        # A blank row would end the cue.
        if text := "\n".join(row for row in text.split("\n") if row.strip()):
            times = " --> ".join(
                timestamp(t, "," if syntax == "srt" else ".") for t in (cue.start_s, cue.end_s)
            )
            title = len(blocks) + 1 if syntax == "srt" else cue.identifier
            block = f"{title}\n{times} {settings}".strip() + f"\n{text}\n\n"
            blocks.append(f"{cue.preamble}\n\n{block}" if cue.preamble and syntax == "vtt" else block)
    if syntax == "srt":
        return "".join(blocks)
    header, _, rest = "".join(blocks).partition("\n\n")
    if not header.startswith("WEBVTT"):
        header, rest = "WEBVTT", "".join(blocks)
    styles = "".join(f"::cue(.{name}) {{ color: {colour} }}\n" for name, colour in classes.items())
    return f"{header}\n\n" + f"NOTE {note}\n\n" * bool(note) + f"STYLE\n{styles}\n" * bool(styles) + rest


def _labelled(text: str, parts: Sequence[tuple[CuePart, bool]], syntax: Syntax) -> str:
    """Each part comes with whether its speaker is another than the last."""
    if syntax == "srt" or any(part.speaker for part, _ in parts):
        voice_classes = [found[1] or "" for found in _VOICE.finditer(text) if found[0].lower() != "</v>"]
        text = _VOICE.sub("", text)
    else:
        return text
    starts = list(_starts(text, [part.text for part, _ in parts]))
    pieces = [text[: starts[0][0]] if starts else text]
    for k, ((part, changes), (start, is_tagged)) in enumerate(zip(parts, starts, strict=True)):
        piece = text[start : starts[k + 1][0] if k + 1 < len(starts) else None]
        if part.speaker and syntax == "vtt":
            own = voice_classes[k].replace(".off-screen", "") if len(voice_classes) == len(parts) else ""
            words = re.sub(rf"\n{_ROW_OPENING.pattern}$|\s+$", "", piece)
            opening = f"<v{own}{'.off-screen' * part.off_screen} {as_text(part.speaker, syntax)}>"
            piece = f"{opening}{words}</v>{piece[len(words) :]}"
        elif part.speaker and changes and not is_tagged:
            piece = f"{as_text(part.speaker, syntax)}{' (off screen)' * part.off_screen}: {piece}"
        pieces.append(piece)
    return "".join(pieces)


def _starts(text: str, parts: Sequence[str]) -> Iterator[tuple[int, bool]]:
    """Where in the cue each part starts, and whether the subtitler has put a name before it."""

    def blanked(pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda found: re.sub(".", "\0", found[0]), text)

    shown = blanked(_ENTITY, blanked(_TAG, text))
    bare = blanked(BRACKET, shown)
    places = [at for at, char in enumerate(bare) for _ in letters(char)]
    stream, read, end = "".join(map(letters, bare)), 0, 0
    for part in parts:
        wanted = letters(part)
        found = stream.find(wanted, read) if len(parts) > 1 else stream.rfind(wanted)
        found = found if found >= 0 else max(stream.find(wanted[:4], read), read)
        first = places[found] if found < len(places) else end
        row = text.rfind("\n", 0, first) + 1
        if row >= end:
            opening = _ROW_OPENING.match(text, row)
            start = opening.end() if opening else row
        else:
            start = max(shown.rfind(" ", 0, first) + 1, end)
        yield start, bool(re.search(r"\w[^\n]*[:：][\s\0]*\W*$", shown[end:first]))
        read = min(found + len(wanted), len(places))
        end = max(places[read - 1] + 1 if read else 0, start)


def _converted(
    cue: Subtitle, syntax: Syntax, colours: dict[str, str], classes: dict[str, str]
) -> tuple[str, str]:
    """Its text and settings. `classes` gains the colours that WebVTT's header must define."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f]", "", cue.text)
    if cue.syntax == "srt":
        text = _from_overrides(text[fields.end() :] if (fields := ASS_FIELDS.match(text)) else text)
    text = re.sub(r"<br\s*/?>", "\n", text, flags=re.I)
    opened: list[str] = []

    def to_vtt(tag: str) -> str:
        if font := re.fullmatch(r"<font\b.*?(?:color\s*=\s*[\"']?#?(\w+).*)?>", tag, re.I):
            colour = (font[1] or "").lower()
            is_hex = re.fullmatch(r"[\da-f]{6}(?:[\da-f]{2})?", colour)
            name = next((k for k, v in _COLOURS.items() if colour in (k, v, f"{v}ff")), None)
            if colour and not name:
                classes[name := f"colour-{colour}"] = f"#{colour}" if is_hex else colour
            return f"<c.{name}>" if name else "<c>"
        if cue.syntax == "vtt" or _VOICE.fullmatch(tag):
            return "</c>" if tag == "</font>" else tag
        known = {"</font>": "</c>"} | {each: each for each in ("<i>", "</i>", "<b>", "</b>", "<u>", "</u>")}
        return "" if tag[0] == "{" else known.get(tag.lower(), as_text(tag, "vtt"))

    def to_srt(tag: str) -> str:
        if re.fullmatch(r"<c(?:\..*)?>", tag):
            colour = next((colours[name] for name in tag[2:-1].split(".") if name in colours), "")
            opened.append("</font>" * bool(colour))
            return f'<font color="{"#" * (colour in _COLOURS.values())}{colour}">' if colour else ""
        if tag == "</c>":
            return opened.pop() if opened else ""
        if font := re.fullmatch(r'<font color="(\w{6})\w\w">', tag):
            return f'<font color="#{font[1]}">'
        kept = re.fullmatch(r"(</?(?:[ibu]|font))(?:\.[^>]*)?>", tag)
        return f"{kept[1]}>" if kept else tag if _VOICE.fullmatch(tag) else ""

    def words(piece: str) -> str:
        if cue.syntax == syntax:
            return piece.replace("-->", as_text("-->", syntax))
        return as_text(html.unescape(piece), syntax)

    pieces = re.split(f"({_TAG.pattern})", text)
    tag = to_vtt if syntax == "vtt" else to_srt if cue.syntax == "vtt" else str
    shown = "".join(tag(piece) if k % 2 else words(piece) for k, piece in enumerate(pieces))
    if cue.syntax == syntax:
        return shown, cue.settings
    return (shown, _settings(text)) if syntax == "vtt" else (_alignment(cue.settings) + shown, "")


def _from_overrides(text: str) -> str:
    """ASS's styles as SubRip's tags. Its other overrides stay, since players read or skip them."""
    opened: list[str] = []

    def closed(names: Sequence[str]) -> str:
        ended = [name for name in reversed(opened) if name in names]
        opened[:] = [name for name in opened if name not in names]
        return "".join(f"</{name}>" for name in ended)

    def block(found: re.Match[str]) -> str:
        tags, kept = "", ""
        for override in found[1].split("\\"):
            if style := re.fullmatch(r"([ibu])([01])|1?c(?:&H([\dA-F]{1,8})&?)?", override, re.I):
                name, bgr = (style[1] or "font").lower(), (style[3] or "").zfill(6)[-6:].lower()
                tags += closed([name])
                if style[2] == "1" or style[3]:
                    opened.append(name)
                    tags += f"<{name}>" if style[1] else f'<font color="#{bgr[4:]}{bgr[2:4]}{bgr[:2]}">'
            elif override == "r":
                tags += closed(opened.copy())
            else:
                kept += f"\\{override}"
        return f"{{{kept}}}" * bool(kept) + tags

    text = re.sub(r"\{\\([^{}]{0,2000})\}", block, text)
    return re.sub(r"\\[Nn]", "\n", text.replace("\\h", "\u00a0")) + closed(opened.copy())


def _settings(text: str) -> str:
    """WebVTT's, from an alignment that is numbered as on a keypad."""
    row, column = divmod(int(found[-1]) - 1, 3) if (found := re.findall(r"\\an([1-9])", text)) else (0, 1)
    return f"{('', 'line:50%,center', 'line:0')[row]} {('align:left', '', 'align:right')[column]}".strip()


def _alignment(settings: str) -> str:
    """The reverse."""
    row = 0
    if line := re.search(r"line:(-?\d+(?:\.\d+)?)(%?)", settings):
        down = float(line[1]) if line[2] else float(line[1]) * 6 % 100  # A picture holds about 16 rows.
        row = 2 if down < 33 else 1 if down < 66 else 0
    column = (
        0
        if re.search("align:(?:left|start)", settings)
        else 2
        if re.search("align:(?:right|end)", settings)
        else 1
    )
    return f"{{\\an{3 * row + column + 1}}}" * ((row, column) != (0, 1))
