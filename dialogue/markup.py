"""Strips a cue's markup, keeping what it says about who speaks, and counts roll-up rows once."""

import html
import math
import re
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from .files import tidy
from .records import LAST_CUE_S, Cue
from .words import SENTENCE_END, letters

# Marks left in the plain text. A voice is written VOICE name VOICE.
VOICE, COLOUR_CHANGE = "\x01", "\x02"
MAX_CUE_CHARACTERS = 20_000

# How FFmpeg's decoders open a cue: order, layer, style, name, margins, effect.
ASS_FIELDS = re.compile(r"(?:\d+,-?\d+|Dialogue: ?[^,]*,[\d:.]+,[\d:.]+),([^,]*),([^,]*),\d*,\d*,\d*,[^,]*,")
_TAG = re.compile(r"(</?[^\W_][^<>\n]{0,200}>|\{[^{}]{0,2000}\})")
_WORD_TIME = re.compile(r"<(?:(\d{1,4}):)?(\d{1,4}):(\d\d\.\d{1,3})>")
_COLOUR = re.compile(r"color\s*=\s*[\"']?#?(\w+)|^<c\.([\w.]+)|\\1?c(?:&h(\w+)|(?=[\\}]))", re.I)


class MarkedCue(Struct):
    """A cue as plain rows."""

    start_s: float
    end_s: float
    rows: list[str]
    italic: str = ""  # The letters that were in italics.
    word_times: list[tuple[int, float]] = []  # How many letters remain at each stated time.
    actor: str = ""  # The Name and Style fields of ASS, which may or may not be a speaker.
    style: str = ""
    source: int = 0  # Its place among the cues that were given.


def read_captions(cues: Iterable[Cue]) -> list[MarkedCue]:
    """Plain captions in order of time, each row once."""
    captions = [_caption(cue, source) for source, cue in enumerate(cues) if math.isfinite(cue.start_s)]
    # The layers of an outlined or shadowed subtitle repeat it.
    distinct = {(c.start_s, c.end_s, c.actor, *c.rows): c for c in captions if c.rows}
    return _unroll(sorted(distinct.values(), key=lambda caption: caption.start_s))


def _caption(cue: Cue, source: int) -> MarkedCue:
    text = re.sub(r"[\x00-\x08\x0b-\x1f]", "", cue.text[:MAX_CUE_CHARACTERS])
    ends = math.isfinite(cue.end_s) and cue.end_s >= cue.start_s
    caption = MarkedCue(cue.start_s, cue.end_s if ends else cue.start_s + LAST_CUE_S, [], source=source)
    if fields := ASS_FIELDS.match(text):
        caption.style, caption.actor, text = fields[1].strip(), fields[2].strip(), text[fields.end() :]
    text = re.sub(r"\\[Nn]|<br\s*/?>", "\n", text.replace("\\h", " "), flags=re.I)
    plain, count, times = "", 0, []
    italic = hidden = False
    colour = shown_colour = ""
    for k, piece in enumerate(_TAG.split(text)):
        tag = piece.lower()
        if k % 2 == 0:
            piece = "" if hidden else tidy(html.unescape(piece))
            if found := letters(piece):
                # A highlighted word is no new speaker.
                at_break = SENTENCE_END.search(plain[-20:]) or "\n" in plain[-2:] + piece[:1]
                plain += COLOUR_CHANGE if count and colour != shown_colour and at_break else ""
                shown_colour, count = colour, count + len(found)
                caption.italic += found if italic else ""
            plain += piece
        elif voice := re.fullmatch(r"<v(?:\.[^\s]*)?\s+(.*)>", piece, re.I):
            plain += VOICE + tidy(html.unescape(voice[1])).strip() + VOICE
        elif stamp := _WORD_TIME.fullmatch(tag):
            times.append((count, int(stamp[1] or 0) * 3600 + int(stamp[2]) * 60 + float(stamp[3])))
        else:
            if slant := re.findall(r"\\i([01])", tag):
                italic = slant[-1] == "1"
            elif tag in ("<i>", "</i>"):
                italic = tag == "<i>"
            # Drawings and ruby readings are not words.
            if drawing := re.findall(r"\\p(\d)", tag):
                hidden = drawing[-1] != "0"
            elif tag in ("<rt>", "</rt>", "</ruby>"):
                hidden = tag == "<rt>"
            if paint := _COLOUR.search(tag):
                colour = paint[1] or paint[2] or paint[3] or ""
            elif tag in ("</font>", "</c>", "{\\r}"):
                colour = ""
    caption.rows = [row for row in (" ".join(row.split()) for row in plain.split("\n")) if row]
    caption.word_times = [
        (count - before, at_s) for before, at_s in times if cue.start_s <= at_s <= caption.end_s
    ]
    return caption


def _repeated(old: MarkedCue, new: MarkedCue) -> tuple[int, bool]:
    """How many of the new caption's first rows were already showing, and whether the last of them grew."""
    if new.start_s - old.end_s < 1.0:
        for count in range(min(len(old.rows), len(new.rows), 15), 0, -1):
            if old.rows[-count:-1] == new.rows[: count - 1] and new.rows[count - 1].startswith(old.rows[-1]):
                return count, new.rows[count - 1] != old.rows[-1]
    return 0, False


def _unroll(captions: list[MarkedCue]) -> list[MarkedCue]:
    repeats = [(0, False)] + [_repeated(old, new) for old, new in pairwise(captions)]
    # People do say the same thing twice. It is roll-up only if rows keep moving up or growing.
    moving = sum(
        count > 0
        and (count < max(len(old.rows), len(new.rows)) or (grew and not SENTENCE_END.search(old.rows[-1])))
        for (count, grew), (old, new) in zip(repeats[1:], pairwise(captions), strict=True)
    )
    if moving < max(1, 0.25 * (len(captions) - 1)):
        return captions
    kept: list[MarkedCue] = []
    for caption, (count, grew) in zip(captions, repeats, strict=False):
        if grew:
            kept[-1].rows = [*kept[-1].rows[:-1], caption.rows[count - 1]]
        if count < len(caption.rows):
            caption.rows = caption.rows[count:]
            kept.append(caption)
        elif grew:
            kept[-1].end_s = caption.end_s
    return kept
