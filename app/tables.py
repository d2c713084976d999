"""A result as CSV tables."""

import csv
import io
from typing import TextIO

import numpy as np

from ..protocol.analysis import Track
from ..protocol.csv_text import safe_cell
from ..protocol.wire import Array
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
