"""report.html: one page that needs no network, and no other file but the video if it is to play."""

import base64
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

import jinja2

from .cast import Interval, Person, merged
from .kernel_maps import kernel_maps
from .result import Result, relative_path
from .showing import best_thumbnails, colours, overlay
from .wording import clock, counted, length, plain

_PAGES = Path(__file__).with_name("pages")
# Timelines are drawn on this many steps. Finer detail would only make the page slow.
_STEPS = 2000
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)


def write_report(result: Result, file: TextIO) -> None:
    duration_s = result.duration_s or 1.0
    script, digest = _script()
    page = template("report.html").generate(
        result=result,
        duration_s=duration_s,
        steps=_STEPS,
        ticks_s=_ticks_s(duration_s),
        colours=colours(result),
        bars=lambda intervals: _bars(intervals, duration_s),
        thumbnails=lambda person, count: _thumbnails(result, person, count),
        kernel_maps=kernel_maps(result),
        playing={"sources": _sources(result), **overlay(result)},
        script=script,
        script_digest=digest,
    )
    file.writelines(page)


@cache
def template(name: str) -> jinja2.Template:
    """This report's, or a season's."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(clock=clock, counted=counted, duration=length, plain=plain, longest=_longest_s)
    return environment.get_template(name)


@cache
def _script() -> tuple[str, str]:
    """The page's only script, and the digest by which its security policy allows it."""
    script = "".join((_PAGES / name).read_text(encoding="utf-8") for name in ("player.js", "report.js"))
    return script, base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _sources(result: Result) -> list[str]:
    """Where the page may find the video: as it lies from the report, in case both move, then in full."""
    if not (video := result.video_file):
        return []
    relative = relative_path(video, result.folder)
    return [f"./{quote(os.fsencode(relative))}", video.as_uri()] if relative else [video.as_uri()]


def _thumbnails(result: Result, person: Person, count: int) -> list[str]:
    jpegs = best_thumbnails(result, person.tracks, count)
    return [f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs]


def _longest_s(intervals: list[Interval]) -> str:
    """When the longest of them starts."""
    return f"{max(intervals, key=lambda each: each.end_s - each.start_s, default=(0,))[0]:.3f}"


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
