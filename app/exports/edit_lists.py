"""For editing systems: OpenTimelineIO and CMX 3600, with a marker for each appearance of a named person."""

import json
from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple, TextIO

from ..results.cast import Person
from ..results.result import Result
from ..terminal import plain
from .timecodes import Timebase

_COLOURS = ("BLUE", "RED", "GREEN", "MAGENTA", "CYAN", "YELLOW", "WHITE")  # Those that both formats know.


class _Marker(NamedTuple):
    first: int
    stop: int
    colour: str
    person: Person


def write_otio(result: Result, file: TextIO, timecode: str | None = None) -> None:
    timebase = Timebase.of(result, timecode)

    def time(frame: int) -> dict[str, Any]:
        return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(timebase.rate), "value": float(frame)}

    def span(first: int, stop: int) -> dict[str, Any]:
        return {"OTIO_SCHEMA": "TimeRange.1", "start_time": time(first), "duration": time(stop - first)}

    def item(schema: str, name: str, **fields: Any) -> dict[str, Any]:
        return {"OTIO_SCHEMA": schema, "name": plain(name), "metadata": {}, **fields}

    markers = [
        item(
            "Marker.2",
            person.title,
            color=colour,
            marked_range=span(first, stop),
            metadata={"onscreen": {"person": person.person, "confidence": round(person.confidence, 3)}},
        )
        for first, stop, colour, person in _markers(result, timebase)
    ]
    whole = span(timebase.first, timebase.frame(result.duration_s))
    media = item("MissingReference.1", result.title, available_range=whole)
    if result.video_file:
        media |= {"OTIO_SCHEMA": "ExternalReference.1", "target_url": result.video_file.as_uri()}
    bare = {"effects": [], "markers": [], "source_range": None}
    clip = bare | item("Clip.1", result.title, source_range=whole, media_reference=media, markers=markers)
    track = bare | item("Track.1", "V1", kind="Video", children=[clip])
    stack = bare | item("Stack.1", "tracks", children=[track])
    timeline = item("Timeline.1", result.title, global_start_time=time(timebase.first), tracks=stack)
    file.write(json.dumps(timeline, ensure_ascii=False) + "\n")


def write_edl(result: Result, file: TextIO, timecode: str | None = None) -> None:
    """An event for each shot. A locator is a point, so its comment says where the appearance ends."""
    timebase, title = Timebase.of(result, timecode), plain(result.title)
    code = timebase.timecode
    cuts = {timebase.first, timebase.frame(result.duration_s)}
    cuts = sorted(cuts.union(timebase.frame(shot.start_s) for shot in result.shots))
    locators = defaultdict(list)
    for first, stop, colour, person in _markers(result, timebase):
        locator = f"* LOC: {code(first)} {colour:<7} {plain(person.title)} (until {code(stop)})\r\n"
        locators[min(bisect_right(cuts, first), len(cuts) - 1)].append(locator)
    file.write(f"TITLE: {title[:70]}\r\nFCM: {'' if timebase.drops else 'NON-'}DROP FRAME\r\n")
    for number, (first, stop) in enumerate(pairwise(cuts), 1):
        times = f"{code(first)} {code(stop)}"
        file.write(f"\r\n{number:03}  AX       V     C        {times} {times}\r\n")
        file.writelines([f"* FROM CLIP NAME: {title}\r\n", *locators[number]])


def _markers(result: Result, timebase: Timebase) -> list[_Marker]:
    markers = [
        _Marker(*timebase.frames(interval), _COLOURS[index % len(_COLOURS)], person)
        for index, person in enumerate(result.cast)
        for interval in person.appearances
    ]
    return sorted(markers, key=lambda marker: marker.first)
