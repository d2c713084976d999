"""A result as CSV tables, and its subtitles as WebVTT with a voice span for each known speaker."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from typing import TextIO

import numpy as np

from ...protocol.csv_text import safe_cell
from ...protocol.records import Array
from ...protocol.records.analysis import Track
from ...protocol.records.dialogue import Line
from ..terminal import plain
from .cast import NamedTrack
from .result import Result, views

_ROWS_AT_ONCE = 8192


def write_faces(result: Result, file: TextIO) -> None:
    """Every face in every frame, in order of time and then of track."""
    file.write("time_s,track,person,name,confidence,view,x,y,w,h,yaw_deg,tilt_deg\n")
    tracks = [result.analysis.tracks[track.id] for track in result.tracks]
    if not tracks:
        return
    # Quoting each track's name once, and not on each of its rows, is what keeps this fast.
    identities = np.array([f"{track.id},{_identity(track)}" for track in result.tracks], object)
    owners = np.repeat(np.arange(len(tracks), dtype=np.int32), [len(track.times_s) for track in tracks])
    times_s = np.concatenate([track.times_s for track in tracks])
    yaw_deg = np.concatenate([track.yaw_deg for track in tracks])
    tilt_deg = np.concatenate([_tilts_deg(track) for track in tracks])
    boxes = np.concatenate([track.boxes for track in tracks])
    order = np.argsort(times_s, kind="stable")
    for first in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[first : first + _ROWS_AT_ONCE]
        columns = [times_s[rows], identities[owners[rows]], views(yaw_deg[rows]), *boxes[rows].T]
        columns += [yaw_deg[rows], tilt_deg[rows]]
        cells = zip(*(column.tolist() for column in columns), strict=True)
        text = "".join(map("%.3f,%s,%s,%.4f,%.4f,%.4f,%.4f,%.1f,%.1f\n".__mod__, cells))
        file.write(text.replace(",nan\n", ",\n"))


def write_tracks(result: Result, file: TextIO) -> None:
    file.write("track,start_s,end_s,person,name,confidence\n")
    for track in result.tracks:
        file.write(f"{track.id},{track.start_s:.3f},{track.end_s:.3f},{_identity(track)}\n")


def write_shots(result: Result, file: TextIO) -> None:
    file.write("start_s,end_s\n")
    file.writelines(f"{start_s:.3f},{end_s:.3f}\n" for start_s, end_s in result.shots)


def _tilts_deg(track: Track) -> Array:
    return np.full(len(track.times_s), np.nan) if track.tilt_deg is None else track.tilt_deg


def _identity(track: NamedTrack) -> str:
    """The cells `person,name,confidence`."""
    row = io.StringIO()
    csv.writer(row).writerow([track.person, safe_cell(track.name or ""), f"{track.confidence:.4f}"])
    return row.getvalue().removesuffix("\r\n")


def write_voices(result: Result, file: TextIO) -> None:
    file.write("WEBVTT\n\n")
    for parts in cues_of(result.labels.attributed(result.dialogue.lines, numbered=True)):
        file.write(f"{timestamp(parts[0].start_s)} --> {timestamp(parts[0].end_s)}\n")
        file.writelines(f"{_voiced(part)}\n" for part in parts)
        file.write("\n")


def cues_of(lines: Iterable[Line]) -> list[list[Line]]:
    """The parts of each cue that has something to show, in order of time."""
    cues: dict[int, list[Line]] = defaultdict(list)
    for line in lines:
        if line.text.strip() and line.end_s > 0:
            cues[line.cue].append(line)
    return sorted(cues.values(), key=lambda parts: parts[0].start_s)


def cue_text(line: Line) -> str:
    """A blank line would end the cue."""
    return "\n".join(filter(None, map(plain, line.text.splitlines())))


def timestamp(time_s: float) -> str:
    seconds, milliseconds = divmod(round(max(time_s, 0) * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"


def _voiced(line: Line) -> str:
    text = escape(cue_text(line), quote=False)  # Escaping `>` also disarms an arrow in the text.
    return f"<v {escape(plain(line.speaker), quote=False)}>{text}</v>" if line.speaker else text
