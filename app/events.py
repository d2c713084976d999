"""Repeats work, such as saving, on a thread of its own, so that a slow or full disk holds up no label."""

import heapq
import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..protocol.errors import OnscreenError
from ..protocol.events import Event, Face, Faces, Label, Shot, Speech, Status
from ..protocol.live_messages import LiveReport, SourceStatus, Stamp
from ..protocol.transport.publisher import Publisher
from .results.result import Result


@contextmanager
def repeating(
    work: Callable[[], object], every_s: float, complain: Callable[[str], object]
) -> Iterator[None]:
    """Does the work now and then, until the block ends. Each new cause of failure is complained of once."""
    stopping = threading.Event()

    def repeat() -> None:
        complaint = ""
        while not stopping.wait(every_s):
            try:
                work()
                complaint = ""
            except Exception as error:  # Any: nothing else would tell of this thread's death.
                cause = str(error) if isinstance(error, OnscreenError | OSError) else repr(error)
                if cause != complaint:
                    complain(complaint := cause)

    thread = threading.Thread(target=repeat, name="repeating", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


log = logging.getLogger(__name__)

BEAT_S = 0.5
OVER = ("ended", "failed")
_LASTING = ("stalled", "reconnecting", "restarting", *OVER)  # Other states are told once.
_SILENT_S = 10.0
_LOG_EVERY_S = 10.0


@dataclass
class Vitals:
    stamp: Stamp  # Of the last frame.
    state: str = "starting"
    detail: str = ""
    delay_s: float = 0.0  # From a frame's arrival to its events: the worst in the last beat.
    frames: int = 0
    frames_shed: int = 0
    caption_lag_s: float = 0.0
    notices: Counter[str] = field(default_factory=Counter)
    worst_delay_s: float | None = None  # Since the last beat.
    seen_steady_s: float = 0.0
    logged_steady_s: dict[str, float] = field(default_factory=dict)


class Health:
    def __init__(self, publisher: Publisher, sources: Iterable[str]) -> None:
        self.sources = {name: Vitals(Stamp(name, 0.0, 0.0, 0.0)) for name in sources}
        self._publisher = publisher
        self._rejected = 0

    @property
    def is_well(self) -> bool:
        """Every source that has not come to its end gives pictures."""
        return all(vitals.state in ("running", "ended") for vitals in self.sources.values())

    def saw(self, source: str, seen: LiveReport) -> None:
        vitals = self.sources[source]
        if seen.faces:
            first, last = seen.faces[0], seen.faces[-1]
            vitals.stamp = Stamp(source, last.time_s, last.pts_s or 0.0, last.wall_s)
            vitals.frames += len(seen.faces)
            vitals.worst_delay_s = max(vitals.worst_delay_s or 0.0, time.time() - first.wall_s)
            vitals.seen_steady_s = time.monotonic()
            if vitals.state != "running":
                vitals.state, vitals.detail = "running", ""
                self._publish(vitals, "running", "")
        if seen.lag_s is not None and abs(seen.lag_s - vitals.caption_lag_s) >= 0.5:
            vitals.caption_lag_s = seen.lag_s
            self.tell("retimed", f"The captions trail the speech by {seen.lag_s:.1f} s.", source)

    def heard(self, source: str, bulletin: SourceStatus) -> None:
        vitals = self.sources[source]
        vitals.frames_shed = bulletin.frames_shed
        if bulletin.state in _LASTING:
            vitals.state, vitals.detail = bulletin.state, bulletin.detail
        if bulletin.state:
            self.tell(bulletin.state, bulletin.detail, source)

    def tell(self, state: str, detail: str, source: str | None = None) -> None:
        """Something that has happened to one source, or to all."""
        for vitals in [self.sources[source]] if source else self.sources.values():
            vitals.notices[state] += 1
            self._publish(vitals, state, detail)
        first, now_s = self.sources[source or next(iter(self.sources))], time.monotonic()
        # A lone source's failure is the command's, and is printed as that.
        is_error = state == "failed" and len(self.sources) == 1
        if not is_error and now_s >= first.logged_steady_s.get(state, -_LOG_EVERY_S) + _LOG_EVERY_S:
            first.logged_steady_s[state] = now_s
            log.info("%s", ": ".join(filter(None, (source, state, detail))))

    def beat(self) -> None:
        if (rejected := self._publisher.rejected) != self._rejected:
            self._rejected = rejected
            self.tell("rejected", f"The publisher refused a peer: {self._publisher.last_rejection}")
        for vitals in self.sources.values():
            if (worst_s := vitals.worst_delay_s) is not None:
                vitals.delay_s, vitals.worst_delay_s = worst_s, None
            if vitals.state == "running" and time.monotonic() - vitals.seen_steady_s > _SILENT_S:
                vitals.state, vitals.detail = "stalled", "No picture has come through."
            self._publish(vitals, vitals.state, vitals.detail)

    def _publish(self, vitals: Vitals, state: str, detail: str) -> None:
        source, time_s, pts_s, _ = vitals.stamp
        self._publisher.publish(
            Status(
                source=source,
                time_s=time_s,
                pts_s=pts_s if vitals.frames else None,
                state=state,
                detail=detail,
                delay_s=round(vitals.delay_s, 4),
                frames_shed=vitals.frames_shed,
            )
        )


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
