"""Reads subtitle files into cues. Markup stays in the text, for `markup` to read."""

import re
import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from ..protocol.errors import InputError, PictureSubtitlesError
from ..protocol.records.dialogue import Subtitle, VideoTiming
from . import broadcast
from .files import PDF_MAGIC, ZIP_MAGIC, decode, mended, parsing, read_bytes, tidy
from .records import LAST_CUE_S, Cue, SuppliedCue, as_supplied
from .words import letters

_STAMP = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?"
_TIMING = re.compile(rf"\s*(?:\d+\s+)?{_STAMP}\s*[-–—]{{1,3}} ?>\s*{_STAMP}")
_SBV_TIMING = re.compile(r"^(\d+:\d\d:\d\d\.\d{3}),(\d+:\d\d:\d\d\.\d{3})$", re.M)
_BITMAP_MAGIC = (b"PG\x00", b"\x00\x00\x01\xba", b"# VobSub index")
_LONGEST_PROGRAMME_S = 6 * 3600.0


def read_cues(path: Path, timing: VideoTiming | None = None) -> tuple[list[list[Cue]], list[str]]:
    """The cues of each language in the file (only SAMI has several), and notes for the user."""
    timing = timing or VideoTiming()
    frame_rate = timing.frame_rate
    if frame_rate is not None and not 1 <= frame_rate <= 1000:
        raise InputError("frame rate", f"{frame_rate} is not between 1 and 1000")
    notes: list[str] = []
    data = read_bytes(path)
    if data.startswith(_BITMAP_MAGIC):
        raise PictureSubtitlesError(
            path, "these subtitles are pictures, not text: convert them to SRT with OCR first"
        )
    if data[3:6] == b"STL":
        tracks, from_tape = [broadcast.read_ebu_stl(path, data, notes)], True
    elif data.startswith((PDF_MAGIC, ZIP_MAGIC)):
        tracks, from_tape = [broadcast.read_timed_table(path, data, frame_rate, notes)], True
    else:
        tracks, from_tape = _read_text(path, data, frame_rate, notes)
    tracks = [kept for track in tracks if (kept := [cue for cue in track if cue.text.strip()])]
    if not tracks:
        raise InputError(path, "holds no subtitles (expected timed text, such as SRT or WebVTT)")
    if origin_s := _origin_s(tracks[0], timing, from_tape):
        clock = time.strftime("%H:%M:%S", time.gmtime(origin_s))
        notes.append(f"The subtitles' clock starts at {clock}, which was taken as the start of the video.")
        tracks = [[_earlier(cue, origin_s) for cue in track if cue.end_s > origin_s] for track in tracks]
    first_s = min(cue.start_s for track in tracks for cue in track)
    if timing.duration_s is not None and first_s >= timing.duration_s:
        cause = f"its first subtitle is at {first_s:.0f} s, but the video ends at {timing.duration_s:.0f} s"
        raise InputError(path, cause)
    return tracks, notes


def _earlier(cue: Cue, by_s: float) -> Cue:
    moved = replace(as_supplied(cue), start_s=max(0.0, cue.start_s - by_s), end_s=cue.end_s - by_s)
    return SuppliedCue.of(moved, cue.text)


def _origin_s(cues: list[Cue], timing: VideoTiming, from_tape: bool) -> float:
    """Where the video starts on the subtitles' clock. Broadcasters' formats often keep the tape's."""

    def inside(origin_s: float) -> int:
        end_s = origin_s + (timing.duration_s or _LONGEST_PROGRAMME_S)
        return sum(origin_s < cue.end_s and cue.start_s < end_s for cue in cues)

    if inside(timing.timecode_s) > inside(0.0):
        return timing.timecode_s
    # A tape's clock starts on the hour, often 01:00 or 10:00, and its ident comes just before.
    first_s = min(cue.start_s for cue in cues)
    hour_s = (first_s + 120) // 3600 * 3600
    return hour_s if first_s - hour_s <= 1200 and (from_tape or not inside(0.0)) and inside(hour_s) else 0.0


def _read_text(
    path: Path, data: bytes, frame_rate: float | None, notes: list[str]
) -> tuple[list[list[Cue]], bool]:
    """The tracks, and whether the format is one of broadcasters'."""
    text = tidy(written := decode(path, data))
    head = text[:5000].lower()
    if "scenarist_scc" in head:
        return [broadcast.read_scc(path, text)], True
    if re.search(r"<(?:\w+:)?tt[\s>]", head) and head.lstrip().startswith("<"):
        return [broadcast.read_ttml(path, text)], True
    if "<sami" in head or "<sync" in head:
        return _read_sami(text), False
    if re.search(r"^\[(?:script info|events)\]", head, re.M):
        return [_read_ass(path, text)], False
    if re.search(r"^ *\{\d+\}\{\d*\}", head, re.M):
        return [_read_microdvd(path, text, frame_rate)], False
    if re.search(r"^[\d:]{11}\s*,\s*[\d:]{11}\s*,", head, re.M) and path.suffix.lower() == ".stl":
        raise InputError(path, "a Spruce subtitle file, not EBU-STL: export it as SRT or EBU-STL")
    cues = _read_blocks(_SBV_TIMING.sub(r"\1 --> \2", text), written, notes)
    return [cues or broadcast.read_timed_table(path, data, frame_rate, notes)], not cues


def seconds(hours: str | None, minutes: str, whole: str, fraction: str | None) -> float:
    return round(int(hours or 0) * 3600 + int(minutes) * 60 + int(whole) + float(f"0.{fraction or 0}"), 3)


def _read_blocks(text: str, written: str, notes: list[str]) -> list[Cue]:
    """SRT and WebVTT. pysubs2 would take WebVTT's notes and cue names for text, and word times for cues.

    `written` is the text before it was tidied.
    """
    is_vtt = re.search(r"^\s{0,9}WEBVTT", text[:1000], re.I | re.M) is not None
    rows, as_written = text.split("\n"), mended(written).split("\n")
    as_written = as_written if len(as_written) == len(rows) else rows
    arrows = [
        k for k, row in enumerate(rows) if _TIMING.match(row) or re.match(r"\s*-?\d[^ ]*:.*-->", row[:80])
    ]
    cues, damaged, read = [], [], 0
    for at, end in zip(arrows, [*arrows[1:], len(rows)], strict=False):
        timing = _TIMING.match(rows[at])
        if timing is None:
            damaged.append(at + 1)
            continue
        body = rows[at + 1 : end]
        while body and not body[-1].strip():
            body.pop()
        # The next cue's number, unless it is all that this cue says and a blank line follows it.
        if end < len(rows) and body and body[-1].strip().isdecimal():
            alone = sum(bool(row.strip()) for row in body) == 1 and body[0].strip()
            if not alone or rows[end - 1].strip():
                body.pop()
        said = "\n".join(body).strip("\n")
        if is_vtt:
            said = "" if len(body) > 1 and not body[0] and rows[end - 1] else said.partition("\n\n")[0]
        times = timing.groups()
        first = at + 1 + next((k for k, row in enumerate(body) if row), 0)
        stop = first + said.count("\n") + 1 if said else at + 1
        supplied = Subtitle(
            start_s=seconds(*times[:4]),
            end_s=seconds(*times[4:]),
            text="\n".join(as_written[first:stop]),
            settings=rows[at][timing.end() :].strip(),
        )
        if is_vtt:
            before = "\n".join(as_written[read:at])
            if at > 1 and not rows[at - 2].strip():
                before, _, supplied.identifier = before.rpartition("\n")
            supplied.syntax, supplied.preamble, read = "vtt", before.strip(), stop
        cues.append(SuppliedCue.of(supplied, said))
    if damaged:
        notes.append(
            f"Skipped {len(damaged)} subtitles with unreadable times, the first on line {damaged[0]}."
        )
    return cues


def _read_ass(path: Path, text: str) -> list[Cue]:
    import pysubs2

    with parsing(path, "ASS"):
        events = pysubs2.SSAFile.from_string(text, "ass" if "v4+" in text.lower() else "ssa")
    cues: list[Cue] = []
    for event in (event for event in events if not event.is_comment):
        style = events.styles.get(event.style, pysubs2.SSAStyle())
        colour = f"{style.primarycolor.b:02X}{style.primarycolor.g:02X}{style.primarycolor.r:02X}"
        overrides = rf"\an{style.alignment.value}" * (style.alignment.value != 2) + r"\i1" * style.italic
        overrides += r"\b1" * style.bold + rf"\c&H{colour}&" * (colour != "FFFFFF")
        shown = f"{{{overrides}}}{event.text}" if overrides else event.text
        supplied = Subtitle(start_s=event.start / 1000, end_s=event.end / 1000, text=shown)
        # In the form that FFmpeg's decoders use, which keeps the style and the name.
        cues.append(SuppliedCue.of(supplied, f"0,0,{event.style},{event.name},0,0,0,,{event.text}"))
    return cues


def _read_microdvd(path: Path, text: str, frame_rate: float | None) -> list[Cue]:
    import pysubs2

    # A rate in the file is the one that its frames were counted at.
    if stated := re.search(r"^ *\{[01]\}\{[01]\}([1-9]\d{1,2}(?:[.,]\d+)?) *$", text[:5000], re.M):
        frame_rate, text = float(stated[1].replace(",", ".")), text[stated.end() :]
    if frame_rate is None:
        raise InputError(path, "MicroDVD subtitles count frames: give the frame rate (--frame-rate)")
    with parsing(path, "MicroDVD"):
        events = pysubs2.SSAFile.from_string(text, "microdvd", fps=frame_rate)
    return [Cue(event.start / 1000, event.end / 1000, event.text) for event in events]


def _read_sami(text: str) -> list[list[Cue]]:
    """pysubs2 guesses each cue's end from its length, and mixes the languages."""
    shown: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for sync in re.split(r"<sync\b", text, flags=re.I)[1:]:
        attributes, _, body = sync.partition(">")
        if start := re.search(r"start\s*=\s*[\"']?(\d{1,10})", attributes, re.I):
            paragraphs = re.split(r"<p\b([^<>]*)>", " ".join(body.split()), flags=re.I)
            texts: dict[str, str] = defaultdict(str)
            for marks, said in zip(["", *paragraphs[1::2]], paragraphs[::2], strict=True):
                language = re.search(r"class\s*=\s*[\"']?(\w+)", marks, re.I)
                if re.search(r"id\s*=\s*[\"']?source", marks, re.I):  # SAMI's own way to name the speaker.
                    said = "<v {}>".format(re.sub(r"<[^<>]*>", "", said).strip(" :"))
                if language or said.strip():
                    texts[language[1].lower() if language else ""] += f"{said}\n"
            for language, said in texts.items():
                shown[language].append((int(start[1]) / 1000, said))
    tracks = []
    blanks = [(time_s, "") for time_s, _ in shown.get("", [])]
    for language, syncs in shown.items():
        syncs = sorted(syncs + (blanks if language else []), key=lambda sync: sync[0])
        ends = [time_s for time_s, _ in syncs[1:]] + [syncs[-1][0] + LAST_CUE_S]
        cues = [Cue(start_s, end_s, said) for (start_s, said), end_s in zip(syncs, ends, strict=True)]
        tracks.append(
            [cue for cue in cues if letters(re.sub(r"(?i)<[^<>]*>|&nbsp;?", "", cue.text)) or "♪" in cue.text]
        )
    return tracks
