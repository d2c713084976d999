"""Formats for programs and spreadsheets. All but MOT can hold several videos."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import numpy as np

from ...protocol.csv_text import safe_cell
from ..results.cast import Interval, Person
from ..results.result import Result
from ..terminal import distinct, plain
from .timecodes import Timebase

_JSON_FORMAT = 1


def write_json(results: Iterable[tuple[str, Result]], file: TextIO) -> None:
    videos = [_described(key, result) for key, result in results]
    file.write(json.dumps({"format": _JSON_FORMAT, "videos": videos}, ensure_ascii=False) + "\n")


def write_csv(results: Iterable[tuple[str, Result]], file: TextIO, timecode: str | None = None) -> None:
    writer = csv.writer(file)
    for index, (key, result) in enumerate(results):
        timebase = Timebase.of(result, timecode)
        if not index:
            file.write("video,track,start_s,end_s,person,name,confidence,timecode_in,timecode_out\r\n")
        for track in result.tracks:
            timecodes = map(timebase.timecode, timebase.frames(Interval(track.start_s, track.end_s)))
            times = f"{track.start_s:.3f}", f"{track.end_s:.3f}"
            who = track.person, safe_cell(track.name or ""), f"{track.confidence:.4f}"
            writer.writerow([safe_cell(key), track.id, *times, *who, *timecodes])


def write_rttm(results: Iterable[tuple[str, Result]], file: TextIO) -> None:
    """Who speaks when. A field cannot hold a space, and readers take a quote to open a longer one."""

    def field(text: str) -> str:
        return re.sub(r'[\s"]', "_", plain(text)) or "_"

    for key, result in results:
        people = [*result.cast, *result.unnamed, *result.unseen]
        names = distinct((field(person.title) for person in people), "{}_{}")
        turns = sorted((*turn, name) for p, name in zip(people, names, strict=True) for turn in p.speech)
        for start_s, end_s, name in turns:
            if end_s > 0:
                start_s, end_s = round(max(start_s, 0), 3), round(end_s, 3)
                times = f"{start_s:.3f} {end_s - start_s:.3f}"
                file.write(f"SPEAKER {field(key)} 1 {times} <NA> <NA> {name} <NA> <NA>\n")


def write_mot(result: Result, file: TextIO) -> None:
    """MOTChallenge counts frames, identities and pixels from 1. An identity is a track."""
    video, tables = result.analysis.video, [np.empty((0, 6))]
    for named in result.tracks:
        track = result.analysis.tracks[named.id]
        frames = result.analysis.frame_times_s.searchsorted(track.times_s - 1e-6)
        boxes = track.boxes * ([video.width_px, video.height_px] * 2) + (1, 1, 0, 0)
        tables.append(np.column_stack([frames + 1, np.full(len(frames), track.id + 1), boxes]))
    table = np.concatenate(tables)
    rows = zip(*table[np.argsort(table[:, 0], kind="stable")].T.tolist(), strict=True)
    file.writelines(map("%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1\n".__mod__, rows))


def _described(key: str, result: Result) -> dict[str, Any]:
    video, lines = result.analysis.video, result.labels.attributed(result.dialogue.lines)
    people = {index: label.person or None for index, label in result.labels.line_speakers().items()}
    return {
        "video": key,
        "path": result.video_file and str(result.video_file),
        "duration_s": round(result.duration_s, 3),
        "width_px": video.width_px,
        "height_px": video.height_px,
        "frame_rate": video.frame_rate,
        "cast": [_person(person) for person in result.cast],
        "unnamed": [_person(person) for person in result.unnamed],
        "unseen": [_person(person) for person in result.unseen],
        "tracks": [_rounded(vars(track)) for track in result.tracks],
        "shots": _intervals(result.shots),
        "lines": [
            _rounded({name: getattr(line, name) for name in ("start_s", "end_s", "speaker", "text")})
            | {"track": track, "person": people.get(index), "off_screen": line.off_screen}
            for index, (line, track) in enumerate(zip(lines, result.labels.line_tracks, strict=True))
        ],
        "recognised": result.dialogue.recognised,
        "notes": result.notes,
    }


def _person(person: Person) -> dict[str, Any]:
    fields = ("name", "person", "screen_time_s", "speaking_time_s", "confidence")
    return _rounded({name: getattr(person, name) for name in fields}) | {
        "tracks": [track.id for track in person.tracks],
        "appearances": _intervals(person.appearances),
        "speech": _intervals(person.speech),
    }


def _intervals(intervals: Iterable[Interval]) -> list[dict[str, Any]]:
    return [_rounded(interval._asdict()) for interval in intervals]


def _rounded(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in fields.items()}
