"""Formats for programs and spreadsheets. All but MOT can hold several videos."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, TextIO

import numpy as np

from ...protocol.csv_text import safe_cell
from ..results.cast import Interval, Person
from ..results.indexing import appearances_of, lines_of
from ..results.result import Result
from ..terminal import distinct, plain
from . import record_columns
from .timecodes import Timebase

_JSON_FORMAT = 1
_SHARED_COLUMNS = ("start_s", "end_s", "person", "name", "confidence", "timecode_in", "timecode_out")


class _Row(NamedTuple):
    start_s: float
    end_s: float
    person: int | None
    name: str | None
    confidence: float
    before: Sequence[object] = ()  # The cells that only one table has.
    after: Sequence[object] = ()


def write_json(results: Iterable[tuple[str, Result]], file: TextIO) -> None:
    videos = [_described(key, result) for key, result in results]
    file.write(json.dumps({"format": _JSON_FORMAT, "videos": videos}, ensure_ascii=False) + "\n")


def write_csv(results: Iterable[tuple[str, Result]], file: TextIO, timecode: str | None = None) -> None:
    """A row for each track."""

    def rows(result: Result) -> Iterator[_Row]:
        for track in result.tracks:
            yield _Row(
                track.start_s, track.end_s, track.person, track.name, track.confidence, before=[track.id]
            )

    _write_table(results, rows, file, timecode, before=["track"])


def write_appearances(
    results: Iterable[tuple[str, Result]], file: TextIO, timecode: str | None = None
) -> None:
    """A row for each unbroken stretch in which one person is seen."""

    def rows(result: Result) -> list[_Row]:
        people = [*result.cast, *result.unnamed]
        found = [
            _Row(a, b, each.person, each.name, sure) for each in people for a, b, sure in appearances_of(each)
        ]
        return sorted(found, key=lambda row: (row.start_s, row.person))

    _write_table(results, rows, file, timecode)


def write_lines(results: Iterable[tuple[str, Result]], file: TextIO, timecode: str | None = None) -> None:
    """A row for each speaker's part of a cue."""

    def rows(result: Result) -> Iterator[_Row]:
        return (_Row(*line[:5], after=[safe_cell(line.text)]) for line in lines_of(result))

    _write_table(results, rows, file, timecode, after=["text"])


def _write_table(
    results: Iterable[tuple[str, Result]],
    rows: Callable[[Result], Iterable[_Row]],
    file: TextIO,
    timecode: str | None,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> None:
    """People's records add columns, which are known only once every result has been read."""
    columns = ["video", *before, *_SHARED_COLUMNS, *after]
    keys: set[str] = set()
    with SpooledTemporaryFile(2**24, "w+", encoding="ascii") as spool:
        for video, result in results:
            timebase = Timebase.of(result, timecode)
            keys.update(*result.records.values())
            for row in rows(result):
                cells = [safe_cell(video), *row.before, f"{row.start_s:.3f}", f"{row.end_s:.3f}", row.person]
                cells += safe_cell(row.name or ""), f"{row.confidence:.4f}"
                cells += *map(timebase.timecode, timebase.frames(row[:2])), *row.after
                spool.write(json.dumps([cells, result.records.get(row.person or 0, {})]) + "\n")
        spool.seek(0)
        writer, ordered = csv.writer(file), sorted(keys)
        writer.writerow(columns + record_columns(ordered, columns))
        for cells, record in map(json.loads, spool):
            writer.writerow([*cells, *(safe_cell(record.get(key, "")) for key in ordered)])


def write_rttm(results: Iterable[tuple[str, Result]], file: TextIO) -> None:
    """Who speaks when. A field cannot hold a space, and readers take a quote to open a longer one."""

    def field(text: str) -> str:
        return re.sub(r'[\s"]', "_", plain(text)) or "_"

    for key, result in results:
        people = result.everyone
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
        "cast": [_person(person, result) for person in result.cast],
        "unnamed": [_person(person, result) for person in result.unnamed],
        "unseen": [_person(person, result) for person in result.unseen],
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


def _person(person: Person, result: Result) -> dict[str, Any]:
    fields = ("name", "person", "screen_time_s", "speaking_time_s", "confidence")
    return _rounded({name: getattr(person, name) for name in fields}) | {
        "record": result.records.get(person.person or 0, {}),
        "tracks": [track.id for track in person.tracks],
        "appearances": _intervals(person.appearances),
        "speech": _intervals(person.speech),
    }


def _intervals(intervals: Iterable[Interval]) -> list[dict[str, Any]]:
    return [_rounded(interval._asdict()) for interval in intervals]


def _rounded(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in fields.items()}
