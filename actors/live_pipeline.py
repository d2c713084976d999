"""Keeps sources on air through a live pipeline, and takes each up again after a death or a failure."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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
from ..protocol.messages import Failure, Settings
from .engines.jobs import Interruption, Jobs, error_of
from .engines.pipeline import Layout, Link, Pipeline, analysis_chain

_ATTEMPTS = 3  # For what cannot come back by itself: a file, a pipe, or a source that never worked.
_SOURCES_FOR_A_SHARD = 6
_LEAST_PROBES = 4  # Enough to reach every shard.
_HEALED_S = 60.0  # A span that lasts this long clears its source's count of failures.
_LONGEST_PAUSE_S = 5.0


def live_layout(sources: int, settings: Settings) -> Layout:
    # One shard detects once on the frame that two runs share. Several would each detect on it.
    one_shard = sources <= _SOURCES_FOR_A_SHARD and settings.detector == "yunet"
    first = Link("onscreen.actors.stream_source:LiveSource", several=True)
    chain = analysis_chain(
        settings, first, Link("onscreen.actors.classifier:LiveClassifier"), one_shard=one_shard
    )
    return Layout(chain=chain, messages="onscreen.protocol.live_messages:LiveMessage", sources=sources)


class SourceNews(NamedTuple):
    source: str
    news: LiveReport | SourceStatus  # `frames_shed` counts over all of the source's spans.


LiveNews: TypeAlias = SourceNews | GalleryDelta


@dataclass
class _Channel:
    """One source, over all its spans."""

    job: StreamJob  # Its resume point follows the source, ready for the next span.
    ended: bool = False
    due_s: float = 0.0  # These three are on the steady clock.
    began_s: float = 0.0
    seen_s: float | None = None
    failures: int = 0
    frames_shed: int = 0
    shed_before: int = 0  # In earlier spans.

    @property
    def source(self) -> str:
        return self.job.resume_point.source

    def next_job(self) -> StreamJob:
        start, now_s = self.job.resume_point, time.monotonic()
        if self.seen_s and not start.is_file and start.paced:
            start.start_s += now_s - self.seen_s  # Time runs on while a stream is away.
            self.seen_s = now_s
        self.began_s, self.shed_before = now_s, self.frames_shed
        return replace(self.job, resume_point=replace(start))

    def follow(self, seen: LiveReport) -> None:
        resume_point = self.job.resume_point
        if seen.faces:
            resume_point.start_s, self.seen_s = seen.faces[-1].time_s + 0.001, time.monotonic()
        resume_point.first_track = max(
            [resume_point.first_track, *(label.track + 1 for label in seen.labels)]
        )
        resume_point.first_shot = max([resume_point.first_shot, *(shot.shot + 1 for shot in seen.shots)])


class LivePipeline:
    """`load` gives all that is known by now, for the first classifier and for any that replaces it."""

    def __init__(
        self, pipeline: Pipeline, jobs: Sequence[StreamJob], load: Callable[[], LoadGallery]
    ) -> None:
        self.errors: list[OnscreenError] = []  # Of the sources that were given up.
        self._pipeline, self._load = pipeline, load
        self._jobs: Jobs[str | int] = Jobs(pipeline, endless=True)
        self._channels = {
            job.resume_point.source: _Channel(replace(job, resume_point=replace(job.resume_point)))
            for job in jobs
        }
        self._first_person = 1
        self._stopping = False
        # A message that has passed through every stage shows that all have loaded their models.
        self._probes = set(range(max(len(jobs), _LEAST_PROBES)))
        for probe in self._probes:
            self._jobs.submit(probe, lambda: SourceStatus(span=""))
        self._teach()

    @property
    def ended(self) -> bool:
        return all(channel.ended for channel in self._channels.values())

    def amend(self, change: GalleryEdit) -> None:
        self._pipeline.tell(change)

    def stop(self) -> None:
        """Has every source end, with its last labels and its last delta."""
        if not self._stopping:
            self._stopping = True
            for span in filter(None, map(self._jobs.span, self._channels)):
                self._pipeline.tell(SourceStatus(span=span, state="stopped"))

    def turn(self, timeout_s: float) -> Iterator[LiveNews]:
        """Waits for one message at most."""
        for source, channel in self._channels.items():
            if channel.ended or self._jobs.span(source):
                continue
            if self._stopping:
                self._jobs.cancel(source)
                channel.ended = True
                yield _report(channel, "ended")
            elif source not in self._jobs and not self._probes and time.monotonic() >= channel.due_s:
                self._jobs.submit(source, channel.next_job)
        key, message = self._jobs.receive(timeout_s)
        if isinstance(message, Interruption):
            for channel in (self._channels[each] for each in message.keys if each in self._channels):
                yield _report(
                    channel, "restarting", f"The actor {message.restart.stage} died, and is being replaced."
                )
            if message.restart.last:
                self._teach()
        elif isinstance(message, GalleryLoaded):
            self._jobs.paused = False
        elif isinstance(message, GalleryDelta):
            if (
                not self._jobs.paused
            ):  # Or else it is from a dead classifier, and the new one will not know of it.
                yield message
        elif isinstance(key, str):
            yield self._hear(self._channels[key], message)
        elif isinstance(message, Failure):
            raise error_of(message)
        elif key is not None:
            self._probes.remove(key)
            self._jobs.finish(key)

    def _teach(self) -> None:
        """No source starts until the classifier has the gallery."""
        self._jobs.paused = True
        self._pipeline.tell(replace(self._load(), first_person=self._first_person))

    def _hear(self, channel: _Channel, message: LiveReport | SourceStatus | Failure) -> SourceNews:
        if isinstance(message, Failure):
            return self._fail(channel, message)
        if isinstance(message, LiveReport):
            channel.follow(message)
            self._first_person = max([self._first_person, *(label.person + 1 for label in message.labels)])
            return SourceNews(channel.source, message)
        channel.frames_shed = max(channel.frames_shed, channel.shed_before + message.frames_shed)
        if message.state == "ended":
            (self._jobs.cancel if self._stopping else self._jobs.finish)(channel.source)
            channel.ended = True
        return _report(channel, message.state, message.detail)

    def _fail(self, channel: _Channel, failure: Failure) -> SourceNews:
        error, now_s, has_worked = error_of(failure), time.monotonic(), channel.seen_s is not None
        channel.failures = 1 if now_s - channel.began_s > _HEALED_S else channel.failures + 1
        channel.due_s = now_s + min(0.25 * channel.failures**2, _LONGEST_PAUSE_S)
        may_return = has_worked and channel.job.kind in ("network", "camera")
        if may_return or (failure.subject is None and channel.failures < _ATTEMPTS):
            return _report(channel, "restarting", str(error))
        channel.ended = True
        self.errors.append(error)
        return _report(channel, "failed", str(error))


def _report(channel: _Channel, state: str, detail: str = "") -> SourceNews:
    news = SourceStatus(span="", state=state, detail=detail, frames_shed=channel.frames_shed)
    return SourceNews(channel.source, news)
