"""report.html: one page that needs no other file and no network."""

import base64
from functools import cache
from pathlib import Path
from typing import TextIO

import jinja2

from .cast import Interval, Person, merged
from .result import Result
from .wording import clock, counted, length, plain

# Timelines are drawn on this many steps. Finer detail would only make the page slow.
_STEPS = 2000
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)


def write_report(result: Result, file: TextIO) -> None:
    duration_s = result.duration_s or 1.0
    page = _template().generate(
        result=result,
        title=Path(result.analysis.video.path).name,
        duration_s=duration_s,
        steps=_STEPS,
        ticks_s=_ticks_s(duration_s),
        bars=lambda intervals: _bars(intervals, duration_s),
        thumbnails=lambda person, count: _thumbnails(result, person, count),
    )
    file.writelines(page)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("pages")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, counted=counted, duration=length, plain=plain)
    return environment.get_template("report.html")


def _thumbnails(result: Result, person: Person, count: int) -> list[str]:
    """The person's best faces as data addresses, from different tracks where there are enough."""
    candidates = []
    for track in person.tracks:
        faces = [face for face in result.analysis.tracks[track.id].faces if face.thumbnail]
        # A portrait should be sharp, face the camera, and surely be this person.
        merits = [face.quality * (1 - abs(face.yaw_deg) / 180) * (0.1 + track.confidence) for face in faces]
        ranked = sorted(zip(merits, (face.thumbnail for face in faces), strict=True), reverse=True)
        candidates += [(rank, -merit, jpeg) for rank, (merit, jpeg) in enumerate(ranked)]
    return [
        f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for *_, jpeg in sorted(candidates)[:count]
    ]


def _bars(intervals: list[Interval], duration_s: float) -> str:
    """An SVG path, one unit high, with a bar at least one step wide for each interval."""
    path = []
    for start_s, end_s in merged(intervals, gap_s=duration_s / _STEPS):
        if start_s < duration_s and end_s > 0:  # Subtitles may outrun the video.
            left, right = (round(min(max(t / duration_s, 0), 1) * _STEPS) for t in (start_s, end_s))
            path.append(f"M{left} 0h{max(right - left, 1)}v1H{left}z")
    return "".join(path)


def _ticks_s(duration_s: float) -> range:
    """Round times for the axis, leaving room for the last one's label."""
    step_s = next((step_s for step_s in _TICKS_S if duration_s / step_s <= 8), int(duration_s))
    return range(0, int(duration_s * 0.95) + 1, step_s)
