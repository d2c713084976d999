"""report.html: one page that needs no network, and no other file but the video if it is to play."""

import base64
import hashlib
import os
from functools import cache
from html import escape
from math import isqrt
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

import jinja2

from ..terminal import clock, counted, length, plain
from .cast import Interval, Person, merged
from .overlay import best_thumbnails, colours, overlay
from .result import Result, relative_path

_PAGES = Path(__file__).parents[1] / "pages"
# Timelines are drawn on this many steps. Finer detail would only make the page slow.
_STEPS = 2000
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)

_SIDE = 80  # Of a rectified face, in its pixels.
_STRIDE = 86
# Sketches of the rectified faces, with their features where the descriptors put them.
_VIEWS = {
    "hog_frontal": (
        "frontal",
        "M13 34C11 -2 69 -2 67 34C66 60 54 75 40 75C26 75 14 60 13 34M23 33q5-4 10 0q-5 3-10 0"
        "M47 33q5-4 10 0q-5 3-10 0M35 46q5 4 10 0M30 58q10 5 20 0",
    ),
    "hog_profile": (
        "profile",
        "M78 16C60-4 24 0 20 26L21 33L14 46L21 50L20 56L23 58L21 61L22 70Q27 78 44 70L58 56"
        "M25 33q4-3 8 0q-4 2-8 0M23 58h7M60 36c8-6 10 10 0 14",
    ),
}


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
        jpeg=_as_address,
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
    return list(map(_as_address, best_thumbnails(result, person.tracks, count)))


def _as_address(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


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


def kernel_maps(result: Result) -> dict[str, str]:
    """Inline SVG by name, in the page's text colour. It is empty unless the method was `mkl`."""
    return {name: _picture(name, weights) for name, weights in result.labels.kernel_weights.items()}


def _picture(name: str, weights: dict[str, list[float]]) -> str:
    views = [kind for kind in _VIEWS if kind in weights]
    largest = max((weight for kind in views for weight in weights[kind]), default=0) or 1
    parts = [
        f'<g transform="translate({index * _STRIDE})">{_face(kind, weights[kind], largest)}</g>'
        for index, kind in enumerate(views)
    ]
    width = len(views) * _STRIDE
    others = {kind: sum(own) for kind, own in weights.items() if kind not in _VIEWS}
    for row, (kind, share) in enumerate(others.items()):
        parts.append(
            f'<text x="{width}" y="{9 + 22 * row}">{escape(kind)} {share:.0%}</text>'
            f'<path d="M{width} {15 + 22 * row}h{_SIDE}" stroke="#8883" stroke-width="5"/>'
            f'<path d="M{width} {15 + 22 * row}h{_SIDE * share:.1f}" stroke="#e8590c" stroke-width="5"/>'
        )
    width += _STRIDE if others else 0
    return (
        f'<svg viewBox="0 0 {width} 94" width="{width}" height="94" role="img" fill="currentColor" '
        f'font-size="10"><title>Kernel weights for {escape(name)}</title>{"".join(parts)}</svg>'
    )


def _face(kind: str, weights: list[float], largest: float) -> str:
    """Blocks overlap by half, so each is drawn as the square round its centre."""
    title, sketch = _VIEWS[kind]
    side = isqrt(len(weights))
    step = _SIDE / (side + 1)
    blocks = "".join(
        f'<rect x="{(index % side + 0.5) * step:g}" y="{(index // side + 0.5) * step:g}" width="{step:g}" '
        f'height="{step:g}" opacity="{(weight / largest) ** 0.5:.2f}"/>'
        for index, weight in enumerate(weights)
        if weight > 0
    )
    return (
        f'<rect width="{_SIDE}" height="{_SIDE}" rx="4" opacity=".06"/><g fill="#e8590c">{blocks}</g>'
        f'<path d="{sketch}" fill="none" stroke="currentColor" opacity=".55"/>'
        f'<text x="{_SIDE // 2}" y="92" text-anchor="middle">{title} {sum(weights):.0%}</text>'
    )
