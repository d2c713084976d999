"""Publishes for `name`, `live` and `track`: each source's status beat, and a saved result as events."""

import heapq
import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from ..protocol.errors import OnscreenError
from ..protocol.event_builder import Stamp
from ..protocol.events import Event
from ..protocol.transport.publisher import Publisher

if TYPE_CHECKING:
    from .results.result import Result

log = logging.getLogger(__name__)

_BEAT_S = 0.5
# The publisher waits for no one. At this pace its history covers a subscriber that stalls for 13 s.
_EVENTS_PER_S = 5000
_BURST = 250
_CONNECTING_S = 0.7  # For subscribers that were waiting for the port to open.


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


class StatusBeat:
    """Within its `with` block, every source's `status` goes out twice a second, and at each change."""

    def __init__(self, publisher: Publisher, sources: Iterable[str] = ()) -> None:
        self.sources = {name: Vitals(Stamp(name, 0.0, None, 0.0)) for name in sources}
        self.publisher = publisher
        self._lock = threading.RLock()  # Or a beat could repeat an old state after the new one.
        self._beating = ExitStack()

    def __enter__(self) -> Self:
        self._beating.enter_context(repeating(self.beat, _BEAT_S, log.error))
        return self

    def __exit__(self, *_: object) -> None:
        self._beating.close()

    def set(self, source: str, state: str, detail: str = "") -> None:
        """A state that lasts, and so is repeated at each beat."""
        with self._lock:
            self.sources[source].state, self.sources[source].detail = state, detail
            self.tell(state, detail, source)

    def tell(self, state: str, detail: str, source: str | None = None) -> None:
        """Something that has happened to one source, or to all. It is told once."""
        for vitals in [self.sources[source]] if source else self.sources.values():
            vitals.notices[state] += 1
            self._publish(vitals, state, detail)

    def saw(self, frames: Sequence[Stamp]) -> None:
        """These frames of one source have had their events."""
        with self._lock:
            vitals = self.sources[frames[0].source]
            vitals.stamp, vitals.seen_steady_s = frames[-1], time.monotonic()
            vitals.frames += len(frames)
            vitals.worst_delay_s = max(vitals.worst_delay_s or 0.0, time.time() - frames[0].wall_s)
            if vitals.state != "running":
                vitals.state, vitals.detail = "running", ""
                self._publish(vitals, "running", "")

    def beat(self) -> None:
        with self._lock:
            for vitals in self.sources.values():
                if (worst_s := vitals.worst_delay_s) is not None:
                    vitals.delay_s, vitals.worst_delay_s = worst_s, None
                self._publish(vitals, vitals.state, vitals.detail)

    def _publish(self, vitals: Vitals, state: str, detail: str) -> None:
        load = {"delay_s": round(vitals.delay_s, 4), "frames_shed": vitals.frames_shed}
        self.publisher.publish(vitals.stamp.status(state=state, detail=detail, **load))


class ResultAnnouncer(StatusBeat):
    """Tells subscribers of each result, as the events that a live run would have sent."""

    def __init__(self, publisher: Publisher) -> None:
        super().__init__(publisher)
        self._names: dict[Path, str] = {}
        self._ready_s = time.monotonic() + _CONNECTING_S

    def status(self, folder: Path, state: str, detail: str = "", time_s: float = 0.0) -> None:
        """`folder` is the video's result folder, which names its source. Only the latest video beats."""
        time.sleep(max(self._ready_s - time.monotonic(), 0))
        with self._lock:
            source = self._source(folder)
            self.sources = {source: Vitals(Stamp(source, time_s, None, 0.0))}
            self.set(source, state, detail)
            if state in ("ended", "failed"):
                self.sources = {}

    def result(self, result: "Result") -> None:
        self.status(result.folder, "running")
        for count, event in enumerate(events_of(result, self._source(result.folder)), 1):
            self.publisher.publish(event)
            if count % _BURST == 0:
                time.sleep(_BURST / _EVENTS_PER_S)
        self.status(result.folder, "ended", time_s=result.duration_s)

    def _source(self, folder: Path) -> str:
        if folder not in self._names:
            name = base = re.sub(r"[^\w-]+", "-", folder.name)[-58:].strip("-") or "video"
            taken, number = set(self._names.values()), 1
            while name in taken:
                name = f"{base}-{(number := number + 1)}"
            self._names[folder] = name
        return self._names[folder]


def events_of(result: "Result", source: str) -> Iterator[Event]:
    """In order of time. Within a frame: its shot, new labels, its faces, and the labels that end there."""
    analysis = result.analysis
    tracks = [analysis.tracks[named.id] for named in result.tracks]

    def at(time_s: float) -> Stamp:
        return Stamp(source, time_s, analysis.video.start_pts_s + time_s, time.time())

    def labels(index: int, state: Literal["new", "end"]) -> Iterator[Event]:
        for track in sorted(tracks, key=lambda track: track.times_s[index]):
            label = result.labels.tracks[track.id]
            yield at(float(track.times_s[index])).label(state, track.id, label, track.boxes[index])

    frames: dict[float, list[tuple[int, list[float]]]] = {
        time_s: [] for time_s in analysis.frame_times_s.tolist()
    }
    for track in tracks:
        for time_s, box in zip(track.times_s.tolist(), track.boxes.tolist(), strict=True):
            frames[time_s].append((track.id, box))
    shots = (at(shot.start_s).shot(number) for number, shot in enumerate(result.shots))
    faces = (at(time_s).faces(boxes) for time_s, boxes in frames.items())
    speech = (
        at(line.start_s).speech(line, track)
        for line, track in zip(
            result.labels.attributed(result.dialogue.lines), result.labels.line_tracks, strict=True
        )
        if line.spoken and line.start_s < result.duration_s
    )
    return heapq.merge(
        shots, labels(0, "new"), faces, speech, labels(-1, "end"), key=lambda event: event.time_s
    )
