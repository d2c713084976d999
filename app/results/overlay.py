"""What the report, the review page and the drawn video all show of a result."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...protocol.records.analysis import DescribedFace
from ..terminal import plain
from .cast import NamedTrack
from .result import Result, Sighting

HUES_DEG = (214, 24, 168, 330, 265, 46, 192, 100)  # Those of `.colour0` and the rest in pages/base.css.
_BOX_STEP_S = 0.2  # The player glides between boxes.


def colours(result: Result) -> dict[str | None, int]:
    """Each name's place in `HUES_DEG`."""
    return {person.name: index % len(HUES_DEG) for index, person in enumerate(result.cast)}


def title_of(track: NamedTrack | Sighting) -> str:
    return plain(track.name or f"Person {track.person}")


def merit(face: DescribedFace) -> float:
    """A portrait should be sharp, and face the camera."""
    return face.quality * (1 - abs(face.yaw_deg) / 180) if face.thumbnail else -1.0


def best_thumbnails(result: Result, tracks: Iterable[NamedTrack], count: int) -> list[bytes]:
    """The best and surest faces as JPEGs, from different tracks where there are enough."""
    candidates = []
    for track in tracks:
        faces = [face for face in result.analysis.tracks[track.id].faces if face.thumbnail]
        ranked = enumerate(sorted(faces, key=merit, reverse=True))
        candidates += [
            (rank, -merit(face) * (0.1 + track.confidence), face.thumbnail) for rank, face in ranked
        ]
    return [jpeg for *_, jpeg in sorted(candidates)[:count]]


def overlay(result: Result, start_s: float = 0, end_s: float = np.inf) -> dict[str, Any]:
    """What pages/player.js draws. A track's `path` is rows of milliseconds and a box in thousandths."""
    video, colour_of, tracks = result.analysis.video, colours(result), []
    for named in result.tracks:
        if named.end_s >= start_s and named.start_s <= end_s:
            track = result.analysis.tracks[named.id]
            rows = np.append(np.unique(track.times_s // _BOX_STEP_S, return_index=True)[1], -1)
            table = np.column_stack([track.times_s[rows] - named.start_s, track.boxes[rows]])
            tracks.append(
                {
                    "id": named.id,
                    "start": round(named.start_s, 3),
                    "end": round(named.end_s, 3),
                    "title": title_of(named),
                    "colour": colour_of.get(named.name),
                    "path": np.rint(1000 * table).astype(int).ravel().tolist(),
                }
            )
    lines = [
        [round(line.start_s, 3), round(line.end_s, 3), plain(line.speaker or ""), plain(line.text)]
        for line in result.dialogue.lines
        if line.end_s >= start_s and line.start_s <= end_s
    ]
    return {"clockStart": video.start_pts_s, "duration": video.duration_s, "tracks": tracks, "lines": lines}
