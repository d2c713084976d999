"""Runs the lab's stages on the ordinary pipeline: the rig's driver with its recorder, and the head tracker.

driver -> caller                  with open_rig(setup) as rig:
driver -> recorder <-> caller         for message in rig: ...
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from ..protocol.event_builder import Stamp
from ..protocol.events import Label
from ..protocol.messages import Failure
from ..protocol.rig import (
    CaptureSetup,
    Order,
    RigEnd,
    RigJob,
    RigSettings,
    RigSetup,
    Tracked,
    TrackerFrame,
    TrackerJob,
    TrackerSetup,
)
from .engines.jobs import Interruption, Jobs, error_of
from .engines.opening import Kind, open_pipeline
from .engines.pipeline import Layout, Link, Pipeline

WAKE_S = 0.1
_CLOSING_S = 10.0
_DRIVER = Link("onscreen.actors.rig_driver:RigDriver")
_RECORDER = Link("onscreen.actors.sphere_recorder:SphereRecorder")
_TRACKER = Link("onscreen.actors.head_tracker:HeadTracker")


class Rig:
    """Gives `RigMessage`s, or `CaptureNews` when capturing, and None at least every `WAKE_S`.

    It ends with a replay or a capture, and raises what an actor could not get past.
    """

    def __init__(self, pipeline: Pipeline, capturing: bool) -> None:
        self._pipeline, self._capturing = pipeline, capturing
        self._orders: deque[Order] = deque()
        self._jobs: Jobs[str] = Jobs(pipeline, endless=True)
        self._jobs.submit("rig", RigJob)

    def __iter__(self) -> Iterator[Any]:
        while "rig" in self._jobs:
            while self._orders:
                self._pipeline.tell(self._orders.popleft())
            message = self._jobs.receive(WAKE_S)[1]
            if isinstance(message, RigEnd | Failure):
                self._jobs.cancel("rig")
            if isinstance(message, Failure):
                raise error_of(message)
            if not isinstance(message, RigEnd):
                yield None if isinstance(message, RigJob | Interruption) else message

    def order(self, order: Order) -> bool:
        """Any thread may call it. False if no recorder is listening."""
        if listening := self._capturing and "rig" in self._jobs:
            self._orders.append(order)
        return listening

    def close(self) -> None:
        """Waits for the recorder to save, and for the driver to put its devices and its file in order."""
        deadline_s = time.monotonic() + _CLOSING_S
        if self.order(Order(action="finish")):
            any(time.monotonic() > deadline_s for _ in self)
        self._jobs.cancel("rig")
        while not self._pipeline.has_room() and time.monotonic() < deadline_s:
            self._pipeline.receive(WAKE_S)


@contextmanager
def open_rig(setup: RigSetup, capture: CaptureSetup | None = None, engine: str = "inline") -> Iterator[Rig]:
    """Everything has stopped when the block is left. Any engine but "ray" means this process."""
    chain = (_DRIVER, _RECORDER) if capture else (_DRIVER,)
    layout = Layout(chain=chain, messages="onscreen.protocol.rig:RigStageMessage", sources=1)
    with open_pipeline(_kind(engine), layout, RigSettings(setup=setup, capture=capture)) as pipeline:
        rig = Rig(pipeline, capture is not None)
        try:
            yield rig
        finally:
            rig.close()


class HostedTracker:
    """Each frame is a job, which goes in when the last is answered. Every track that begins also ends."""

    def __init__(self, pipeline: Pipeline, source: str) -> None:
        self._jobs: Jobs[str] = Jobs(pipeline)
        self._open: dict[int, Label] = {}
        self._last_number = 0
        self._stamp = Stamp(source, 0.0, None, 0.0)
        self.people = self._ask(None).people

    def track(self, frame: TrackerFrame) -> Tracked:
        self._stamp = Stamp(self._stamp.source, frame.time_s, frame.pts_s, frame.wall_s)
        tracked = self._ask(frame)
        for label in tracked.labels:
            self._open.pop(label.track, None)
            self._last_number = max(self._last_number, label.track, label.person)
        self._open |= {seen.label.track: replace(seen.label, box=seen.pose.box) for seen in tracked.heads}
        return tracked

    def is_open(self, track: int | None) -> bool:
        return track in self._open

    def finish(self) -> list[Label]:
        labels, self._open = self._open.values(), {}
        return list(map(self._stamp.ending, labels))

    def _ask(self, frame: TrackerFrame | None) -> Tracked:
        ended: list[Label] = []  # The tracks of an actor that has died.
        self._jobs.submit("frame", lambda: TrackerJob(frame=frame, first_number=self._last_number + 1))
        while not isinstance(answer := self._jobs.receive(1.0)[1], Tracked):
            if isinstance(answer, Failure):
                raise error_of(answer)
            if isinstance(answer, Interruption):
                ended += self.finish()
        self._jobs.finish("frame")
        return replace(answer, labels=ended + answer.labels)


@contextmanager
def open_tracker(setup: TrackerSetup, engine: str = "inline") -> Iterator[HostedTracker]:
    layout = Layout(chain=(_TRACKER,), messages="onscreen.protocol.rig:TrackerMessage", sources=1)
    with open_pipeline(_kind(engine), layout, setup) as pipeline:
        yield HostedTracker(pipeline, setup.source)


def _kind(engine: str) -> Kind:
    return "ray" if engine == "ray" else "inline"
