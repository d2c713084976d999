"""Keeps sources on air through a live pipeline, and takes each up again after a death or a failure."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from ..protocol.errors import OnscreenError
from ..protocol.live_messages import (
    GalleryDelta,
    GalleryEdit,
    GalleryLoaded,
    LiveReport,
    LoadGallery,
    SourceStatus,
    StreamJob,
)
from ..protocol.messages import Failure
from .engines.pipeline import CHAIN, Layout, Link, Pipeline, Restart
from .file_pipeline import error_of

_ATTEMPTS = 3  # For what cannot come back by itself: a file, a pipe, or a source that never worked.
_SOURCES_FOR_A_SHARD = 6
_LEAST_PROBES = 4  # Enough to reach every shard.
_HEALED_S = 60.0  # A span that lasts this long clears its source's count of failures.
_LONGEST_PAUSE_S = 5.0


def live_layout(sources: int, detector: str) -> Layout:
    # One shard detects once on the frame that two runs share. Several would each detect on it.
    shard = CHAIN[1]._replace(several=sources > _SOURCES_FOR_A_SHARD or detector != "yunet")
    first = Link("onscreen.actors.stream_source:LiveSource", several=True)
    last = Link("onscreen.actors.classifier:LiveClassifier")
    return Layout(
        chain=(first, shard, *CHAIN[2:-1], last),
        messages="onscreen.protocol.live_messages:Message",
        sources=sources,
    )


class Report(NamedTuple):
    source: str
    news: LiveReport | SourceStatus  # `frames_shed` counts over all of the source's spans.


News: TypeAlias = Report | GalleryDelta


@dataclass
class _Channel:
    """One source, over all its spans."""

    job: StreamJob  # Its opening follows the source, ready for the next span.
    span: str | None = None
    ended: bool = False
    due_s: float = 0.0  # These three are on the steady clock.
    began_s: float = 0.0
    seen_s: float | None = None
    failures: int = 0
    frames_shed: int = 0
    shed_before: int = 0  # In earlier spans.

    @property
    def source(self) -> str:
        return self.job.opening.source

    def follow(self, seen: LiveReport) -> None:
        opening = self.job.opening
        if seen.faces:
            opening.start_s, self.seen_s = seen.faces[-1].time_s + 0.001, time.monotonic()
        opening.first_track = max([opening.first_track, *(label.track + 1 for label in seen.labels)])
        opening.first_shot = max([opening.first_shot, *(shot.shot + 1 for shot in seen.shots)])


class Wiring:
    """`recall` gives all that is known by now, for the first classifier and for any that replaces it."""

    def __init__(
        self, pipeline: Pipeline, jobs: Sequence[StreamJob], recall: Callable[[], LoadGallery]
    ) -> None:
        self.errors: list[OnscreenError] = []  # Of the sources that were given up.
        self._pipeline, self._recall = pipeline, recall
        self._channels = [_Channel(replace(job, opening=replace(job.opening))) for job in jobs]
        self._attempts = count()
        self._first_person = 1
        self._stopping = False
        self._teach()
        # A message that has passed through every stage shows that all have loaded their models.
        self._probes = {f"probe {number}" for number in range(max(len(jobs), _LEAST_PROBES))}
        for span in self._probes:
            pipeline.submit(SourceStatus(span=span))

    @property
    def ended(self) -> bool:
        return all(channel.ended for channel in self._channels)

    def amend(self, change: GalleryEdit) -> None:
        self._pipeline.tell(change)

    def stop(self) -> None:
        """Has every source end, with its last labels and its last lesson."""
        if not self._stopping:
            self._stopping = True
            for channel in self._channels:
                if channel.span:
                    self._pipeline.tell(SourceStatus(span=channel.span, state="stopped"))

    def turn(self, timeout_s: float) -> Iterator[News]:
        """Waits for one message at most."""
        for channel in self._channels:
            if channel.span is None and not channel.ended:
                if self._stopping:
                    channel.ended = True
                    yield _report(channel, "ended")
                elif self._taught and not self._probes and time.monotonic() >= channel.due_s:
                    self._submit(channel)
        message = self._pipeline.receive(timeout_s)
        if isinstance(message, Restart):
            yield from self._restart(message)
        elif isinstance(message, GalleryLoaded):
            self._taught = True
        elif isinstance(message, GalleryDelta):
            if self._taught:  # Or else it is from a dead classifier, and the new one will not know of it.
                yield message
        elif isinstance(message, Failure) and (message.span is None or message.span in self._probes):
            raise error_of(message)
        elif message and message.span in self._probes:
            self._probes.remove(message.span)
            self._pipeline.finish(message.span)
        elif message and (found := [each for each in self._channels if each.span == message.span]):
            yield self._hear(found[0], message)

    def _teach(self) -> None:
        self._taught = False
        self._pipeline.tell(replace(self._recall(), first_person=self._first_person))

    def _submit(self, channel: _Channel) -> None:
        opening, now_s = channel.job.opening, time.monotonic()
        if channel.seen_s and not opening.is_file and opening.paced:
            opening.start_s += now_s - channel.seen_s  # Time runs on while a stream is away.
            channel.seen_s = now_s
        channel.span, channel.began_s = f"{channel.source}.{next(self._attempts)}", now_s
        channel.shed_before = channel.frames_shed
        self._pipeline.submit(replace(channel.job, span=channel.span, opening=replace(opening)))

    def _hear(self, channel: _Channel, message: LiveReport | SourceStatus | Failure) -> Report:
        if isinstance(message, Failure):
            return self._fail(channel, message)
        if isinstance(message, LiveReport):
            channel.follow(message)
            self._first_person = max([self._first_person, *(label.person + 1 for label in message.labels)])
            return Report(channel.source, message)
        channel.frames_shed = max(channel.frames_shed, channel.shed_before + message.frames_shed)
        if message.state == "ended":
            (self._pipeline.cancel if self._stopping else self._pipeline.finish)(message.span)
            channel.span, channel.ended = None, True
        return _report(channel, message.state, message.detail)

    def _fail(self, channel: _Channel, failure: Failure) -> Report:
        error, now_s, has_worked = error_of(failure), time.monotonic(), channel.seen_s is not None
        channel.failures = 1 if now_s - channel.began_s > _HEALED_S else channel.failures + 1
        channel.span, channel.due_s = None, now_s + min(0.25 * channel.failures**2, _LONGEST_PAUSE_S)
        may_return = has_worked and channel.job.kind in ("network", "camera")
        if may_return or (failure.subject is None and channel.failures < _ATTEMPTS):
            return _report(channel, "restarting", str(error))
        channel.ended = True
        self.errors.append(error)
        return _report(channel, "failed", str(error))

    def _restart(self, restart: Restart) -> Iterator[Report]:
        self._probes.difference_update(restart.lost)
        for channel in self._channels:
            if channel.span in restart.lost:
                channel.span = None
                yield _report(
                    channel, "restarting", f"The actor {restart.stage} died, and is being replaced."
                )
        if restart.last:
            self._teach()


def _report(channel: _Channel, state: str, detail: str = "") -> Report:
    news = SourceStatus(span=channel.span or "", state=state, detail=detail, frames_shed=channel.frames_shed)
    return Report(channel.source, news)
