"""Hosts the head tracker in this process or as a Ray actor. A frame goes in when the last is answered."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from ..protocol.errors import OnscreenError
from ..protocol.events import Label
from ..protocol.messages import Failure
from ..protocol.rig import Begin, Tracked, TrackerFrame, TrackerSetup
from .engines.opening import open_pipeline
from .engines.pipeline import Layout, Link, Pipeline
from .file_pipeline import error_of

log = logging.getLogger(__name__)

_LAYOUT = Layout(
    chain=(Link("onscreen.actors.head_tracker:HeadTracker"),),
    messages="onscreen.protocol.rig:TrackerMessage",
    sources=1,
)
_MOST_RESTARTS = 3  # In a row.


class HostedTracker:
    """Every track that it has begun also ends, even if the actor dies."""

    def __init__(self, ask: Callable[[Begin | TrackerFrame], Any]) -> None:
        self._ask = ask
        self._open: dict[int, Label] = {}
        self._last_number = 0
        self._stamp: dict[str, Any] = {}
        self.people = self._begin().people

    def track(self, frame: TrackerFrame) -> Tracked:
        self._stamp = {"time_s": frame.time_s, "pts_s": frame.pts_s, "wall_s": frame.wall_s}
        tracked = self._answer(frame)
        if tracked is None:
            log.warning("The tracker's actor died. A new one is taking over, with new tracks.")
            self._begin()
            return Tracked(labels=self.finish())
        for label in tracked.labels:
            self._open.pop(label.track, None)
            self._last_number = max(self._last_number, label.track, label.person)
        self._open.update(
            {seen.label.track: replace(seen.label, box=seen.pose.box) for seen in tracked.heads}
        )
        return tracked

    def is_open(self, track: int | None) -> bool:
        return track in self._open

    def finish(self) -> list[Label]:
        labels, self._open = self._open.values(), {}
        return [replace(label, state="end", **self._stamp) for label in labels]

    def _begin(self) -> Tracked:
        for _ in range(_MOST_RESTARTS):
            if (tracked := self._answer(Begin(first_number=self._last_number + 1))) is not None:
                return tracked
        raise OnscreenError("the tracker's actor keeps dying, perhaps for want of memory")

    def _answer(self, message: Begin | TrackerFrame) -> Tracked | None:
        answer = self._ask(message)
        if isinstance(answer, Failure):
            raise error_of(answer)
        return answer if isinstance(answer, Tracked) else None


@contextmanager
def open_tracker(setup: TrackerSetup, engine: str = "inline") -> Iterator[HostedTracker]:
    """Any engine but "ray" means this process."""
    if engine == "ray":
        with open_pipeline("ray", _LAYOUT, setup) as pipeline:
            yield HostedTracker(lambda message: _exchange(pipeline, message))
    else:
        from .head_tracker import HeadTracker

        tracker = HeadTracker(setup)
        yield HostedTracker(lambda message: next(tracker.feed(message)))


def _exchange(pipeline: Pipeline, message: Begin | TrackerFrame) -> Any:
    pipeline.tell(message)
    while (answer := pipeline.receive(1.0)) is None:
        pass
    return answer
