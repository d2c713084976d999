"""Tells subscribers of each result, as the events that a live run would have sent."""

import heapq
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...protocol.events import Event, Face, Faces, Label, Shot, Speech, Status
from ...protocol.publisher import Publisher
from ..result import Result

# The publisher waits for no one. At this pace its history covers a subscriber that stalls for 13 s.
_EVENTS_PER_S = 5000
_BURST = 250
_CONNECTING_S = 0.7  # For subscribers that were waiting for the port to open.
_STATUS_EVERY_S = 0.8


class Announcer:
    """With no publisher, it does nothing."""

    def __init__(self, publisher: Publisher | None) -> None:
        self._publisher = publisher
        self._sources: dict[Path, str] = {}
        self._current: Status | None = None
        self._lock = threading.Lock()
        self._ready_s = time.monotonic() + _CONNECTING_S

    def status(self, folder: Path, state: str, detail: str = "", time_s: float = 0.0) -> None:
        """`folder` is the video's result folder, which names its source."""
        if self._publisher:
            time.sleep(max(self._ready_s - time.monotonic(), 0))
            with self._lock:
                status = Status(source=self._source(folder), time_s=time_s, state=state, detail=detail)
                self._publisher.publish(status)
                self._current = None if state in ("ended", "failed") else status

    def result(self, result: Result) -> None:
        if not self._publisher:
            return
        self.status(result.folder, "running")
        for count, event in enumerate(events_of(result, self._source(result.folder)), 1):
            self._publisher.publish(event)
            if count % _BURST == 0:
                time.sleep(_BURST / _EVENTS_PER_S)
        self.status(result.folder, "ended", time_s=result.duration_s)

    def beat(self) -> None:
        with self._lock:
            if self._publisher and (last := self._current):
                self._publisher.publish(Status(source=last.source, time_s=last.time_s, state=last.state))

    def _source(self, folder: Path) -> str:
        if folder not in self._sources:
            name = base = re.sub(r"[^\w-]+", "-", folder.name)[-58:].strip("-") or "video"
            taken, number = set(self._sources.values()), 1
            while name in taken:
                name = f"{base}-{(number := number + 1)}"
            self._sources[folder] = name
        return self._sources[folder]


@contextmanager
def announcing(endpoint: str | None, keys: Path | None) -> Iterator[Announcer]:
    if endpoint is None:
        yield Announcer(None)
        return
    with Publisher(endpoint, keys=keys) as publisher:
        announcer, ended = Announcer(publisher), threading.Event()

        def beat() -> None:
            while not ended.wait(_STATUS_EVERY_S):
                announcer.beat()

        thread = threading.Thread(target=beat, name="status", daemon=True)
        thread.start()
        try:
            yield announcer
        finally:
            ended.set()
            thread.join()


def events_of(result: Result, source: str) -> Iterator[Event]:
    """In order of time. Within a frame: its shot, new labels, its faces, and the labels that end there."""
    analysis = result.analysis

    def at(time_s: float) -> dict[str, Any]:
        return {"source": source, "time_s": time_s, "pts_s": analysis.video.start_pts_s + time_s}

    def shots() -> Iterator[Event]:
        for number, shot in enumerate(result.shots):
            yield Shot(**at(shot.start_s), shot=number)

    def labels(index: int, state: Any) -> Iterator[Event]:
        for named in sorted(result.tracks, key=lambda named: analysis.tracks[named.id].times_s[index]):
            track = analysis.tracks[named.id]
            yield Label(
                **at(float(track.times_s[index])),
                track=named.id,
                person=named.person,
                state=state,
                name=named.name,
                confidence=named.confidence,
                box=tuple(track.boxes[index].tolist()),
            )

    def faces() -> Iterator[Event]:
        frames: dict[float, list[Face]] = {time_s: [] for time_s in analysis.frame_times_s.tolist()}
        for named in result.tracks:
            track = analysis.tracks[named.id]
            for time_s, box in zip(track.times_s.tolist(), track.boxes.tolist(), strict=True):
                frames[time_s].append(Face(named.id, tuple(box)))
        for time_s, shown in frames.items():
            yield Faces(**at(time_s), faces=shown)

    def speech() -> Iterator[Event]:
        for line, track in zip(result.dialogue.lines, result.labels.line_tracks, strict=True):
            if line.spoken and line.start_s < result.duration_s:
                times: dict[str, Any] = {"start_s": line.start_s, "end_s": line.end_s} | at(line.start_s)
                yield Speech(**times, speaker=line.speaker, text=line.text, track=track)

    streams = shots(), labels(0, "new"), faces(), speech(), labels(-1, "end")
    return heapq.merge(*streams, key=lambda event: event.time_s)
