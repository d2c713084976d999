"""Keeps sources on air through a live pipeline, and takes each up again after a death or a failure."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from ..protocol.errors import OnscreenError
from ..protocol.live_messages import (
    GalleryDelta,
    GalleryEdit,
    GalleryEdited,
    GalleryLoaded,
    LeastConfidences,
    LiveReport,
    LoadGallery,
    SourceStatus,
    StreamJob,
    TrackAnswer,
    TrackQuestion,
)
from ..protocol.lower_thirds import ALPHABET_NOTE
from ..protocol.messages import Failure, Settings
from .engines.jobs import Interruption, Jobs, error_of
from .engines.pipeline import Layout, Link, Pipeline, analysis_chain

_ATTEMPTS = 3  # For what cannot come back by itself: a file, a pipe, or a source that never worked.
_SOURCES_FOR_A_SHARD = 12
_LEAST_PROBES = 4  # Enough to reach every shard.
_HEALED_S = 60.0  # A span that lasts this long clears its source's count of failures.
_LONGEST_PAUSE_S = 5.0
_GIVEN_UP_S = 30.0  # Until a patient pipeline tries a stream again.
_SPARE_S = 5.0  # An idle source is kept this long, since a new actor costs a second or two of CPU.
_STREAMS = ("network", "camera")


def live_layout(sources: int, settings: Settings) -> Layout:
    # One shard detects once on the frame that two runs share. Several would each detect on it.
    one_shard = sources <= _SOURCES_FOR_A_SHARD and settings.detector == "yunet"
    first = Link("onscreen.actors.stream_source:LiveSource", several=True)
    chain = analysis_chain(
        settings, first, Link("onscreen.actors.live_classifier:LiveClassifier"), one_shard=one_shard
    )
    return Layout(
        chain=chain, messages="onscreen.protocol.live_messages:LiveMessage", sources=max(sources, 1)
    )


class SourceNews(NamedTuple):
    source: str
    news: LiveReport | SourceStatus  # `frames_shed` counts over all of the source's spans.


class Began(NamedTuple):
    """A source starts again with other settings. All news from before has come."""

    job: StreamJob


LiveNews: TypeAlias = SourceNews | Began | GalleryDelta | GalleryEdited | TrackAnswer


@dataclass
class _Channel:
    """One source, over all its spans."""

    job: StreamJob  # Its resume point follows the source, ready for the next span.
    ended: bool = False
    error: OnscreenError | None = None  # Why it was given up.
    stopping: str = ""  # The state that it is to have once it has stopped.
    successor: StreamJob | None = None  # What it plays after `restarting`.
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
    """`load` gives all that is known by now, for the first classifier and for any that replaces it.

    With `patient`, a stream that is given up is tried again now and then.
    """

    def __init__(
        self, pipeline: Pipeline, sources: int, load: Callable[[], LoadGallery], *, patient: bool = False
    ) -> None:
        self._pipeline, self._load, self._patient = pipeline, load, patient
        self._jobs: Jobs[str | int] = Jobs(pipeline, endless=True)
        self._channels: dict[str, _Channel] = {}
        self._numbering: dict[str, tuple[int, int]] = {}  # The next track and shot of each that was removed.
        self._least_confidences = LeastConfidences(by_source={})
        self._sources, self._all_needed_s = sources, time.monotonic()
        # A message that has passed through every stage shows that all have loaded their models.
        self._probes = set(range(max(sources, _LEAST_PROBES)))
        for probe in self._probes:
            self._jobs.submit(probe, lambda: SourceStatus(span=""))
        self._teach()

    @property
    def ended(self) -> bool:
        return all(channel.ended for channel in self._channels.values())

    @property
    def errors(self) -> list[OnscreenError]:
        """Of the sources that are given up."""
        return [channel.error for channel in self._channels.values() if channel.error]

    def has_failed(self, source: str) -> bool:
        return source in self._channels and self._channels[source].error is not None

    def play(self, job: StreamJob) -> bool:
        """Returns whether the source is new. If not, it ends its labels first, and `Began` follows."""
        source = job.resume_point.source
        if channel := self._channels.get(source):
            channel.successor = job
            self._stop(channel, "restarting")
        else:
            self._begin(job, *self._numbering.pop(source, (0, 0)))
        return channel is None

    def remove(self, source: str) -> None:
        self._stop(self._channels[source], "removed")

    def stop(self) -> None:
        """Has every source end, with its last labels and its last delta."""
        self._patient = False
        for channel in self._channels.values():
            if not channel.ended:
                self._stop(channel, "ended")

    def set_least_confidences(self, by_source: dict[str, float]) -> None:
        self._least_confidences = LeastConfidences(by_source=by_source)
        self._pipeline.tell(self._least_confidences)

    def tell(self, message: GalleryEdit | TrackQuestion) -> None:
        self._pipeline.tell(message)

    def turn(self, timeout_s: float) -> Iterator[LiveNews]:
        """Waits for one message at most."""
        for source, channel in list(self._channels.items()):
            if self._jobs.span(source):
                continue
            if channel.stopping:
                yield from self._conclude(channel)
            elif source not in self._jobs and not self._probes and time.monotonic() >= channel.due_s:
                if channel.error and self._patient and channel.job.kind in _STREAMS:
                    channel.ended, channel.error, channel.failures = False, None, 0
                if not channel.ended:
                    self._jobs.submit(source, channel.next_job)
        self._fit_sources()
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
        elif isinstance(message, GalleryDelta | GalleryEdited | TrackAnswer):
            if not self._jobs.paused:  # Or it is from a dead classifier, and the new one will not know of it.
                yield message
        elif isinstance(key, str):
            yield from self._hear(self._channels[key], message)
        elif isinstance(message, Failure):
            raise error_of(message)
        elif key is not None:
            self._probes.remove(key)
            self._jobs.finish(key)

    def _teach(self) -> None:
        """No source starts until the classifier has the gallery."""
        self._jobs.paused = True
        self._pipeline.tell(self._load())
        self._pipeline.tell(self._least_confidences)

    def _begin(self, job: StreamJob, first_track: int, first_shot: int) -> _Channel:
        source, key = job.resume_point.source, job.resume_point.key
        others = (each.job.resume_point for name, each in self._channels.items() if name != source)
        is_copy = any(other.key == key and not other.is_copy for other in others)
        start = replace(job.resume_point, first_track=first_track, first_shot=first_shot, is_copy=is_copy)
        self._channels[source] = _Channel(replace(job, resume_point=start))
        return self._channels[source]

    def _stop(self, channel: _Channel, then: str) -> None:
        if not channel.stopping and (span := self._jobs.span(channel.source)):
            self._pipeline.tell(SourceStatus(span=span, state="stopped"))
        channel.stopping = then

    def _conclude(self, old: _Channel) -> Iterator[LiveNews]:
        """What follows when a source has stopped."""
        self._jobs.cancel(old.source)
        state, place, old.stopping = old.stopping, old.job.resume_point, ""
        if state == "restarting" and old.successor:
            new = self._begin(old.successor, place.first_track, place.first_shot)
            new.frames_shed = old.frames_shed
            if new.job.resume_point.key == place.key and not old.ended:  # The same content: time runs on.
                new.job.resume_point.start_s, new.seen_s = place.start_s, old.seen_s
            yield _report(old, state, "Its settings have changed.")
            yield Began(new.job)
            return
        if state == "removed":
            del self._channels[old.source]
            self._numbering[old.source] = place.first_track, place.first_shot
        old.ended = True
        yield _report(old, state)

    def _fit_sources(self) -> None:
        needed, now_s = sum(not channel.ended for channel in self._channels.values()), time.monotonic()
        if needed >= self._sources:
            self._all_needed_s = now_s
        if needed > self._sources or now_s > self._all_needed_s + _SPARE_S:
            self._pipeline.resize(needed)
            self._sources, self._all_needed_s = needed, now_s

    def _hear(self, channel: _Channel, message: LiveReport | SourceStatus | Failure) -> Iterator[LiveNews]:
        if isinstance(message, Failure):
            yield from self._conclude(channel) if channel.stopping else [self._fail(channel, message)]
        elif isinstance(message, LiveReport):
            channel.follow(message)
            yield SourceNews(channel.source, message)
            if message.info and ALPHABET_NOTE in message.info.notes:
                yield _report(channel, "damaged", ALPHABET_NOTE)
        elif message.state == "ended" and channel.stopping:
            yield from self._conclude(channel)
        else:
            channel.frames_shed = max(channel.frames_shed, channel.shed_before + message.frames_shed)
            if message.state == "ended":
                self._jobs.finish(channel.source)
                channel.ended = True
            yield _report(channel, message.state, message.detail)

    def _fail(self, channel: _Channel, failure: Failure) -> SourceNews:
        error, now_s, has_worked = error_of(failure), time.monotonic(), channel.seen_s is not None
        channel.failures = 1 if now_s - channel.began_s > _HEALED_S else channel.failures + 1
        channel.due_s = now_s + min(0.25 * channel.failures**2, _LONGEST_PAUSE_S)
        may_return = has_worked and channel.job.kind in _STREAMS
        if may_return or (failure.subject is None and channel.failures < _ATTEMPTS):
            return _report(channel, "restarting", str(error))
        channel.ended, channel.error, channel.due_s = True, error, now_s + _GIVEN_UP_S
        return _report(channel, "failed", str(error))


def _report(channel: _Channel, state: str, detail: str = "") -> SourceNews:
    news = SourceStatus(span="", state=state, detail=detail, frames_shed=channel.frames_shed)
    return SourceNews(channel.source, news)
