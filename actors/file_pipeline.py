"""Analyses spans and names tracks on a pipeline. It does again whatever a dead actor or node has lost."""

import itertools
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from ..protocol.errors import InputError, OnscreenError
from ..protocol.messages import Failure, Named, NamingJob, Progress, SpanAnalysis, SpanJob
from ..protocol.records.analysis import Analysis, VideoInfo
from ..store.checkpoints import Bounds, Checkpoints
from ..vision.timeline import join_spans
from .engines.pipeline import NODE, Pipeline, Restart
from .frame_source import plan_spans

log = logging.getLogger(__name__)

Report: TypeAlias = Progress | SpanAnalysis | Failure

# Any span under way may have caused a crash. After some losses a span runs alone, and only then is blamed.
_LOSSES_IN_COMPANY = 2
_DEATHS = 3  # Of the same stage.
_WAIT_S = 1.0


@dataclass
class _Span:
    job: SpanJob
    losses: int = 0
    deaths: Counter[str] = field(default_factory=Counter)
    # Every attempt makes the same `Progress` reports, so counting them is enough to pass each on once.
    reported: int = 0
    seen: int = 0

    @property
    def alone(self) -> bool:
        return self.losses >= _LOSSES_IN_COMPANY


class Engine:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._numbers = itertools.count()
        self._attempts: dict[str | None, _Span] = {}
        self._reports: deque[Report] = deque()  # Those that come during `name` wait here too.

    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[Report]:
        """Ends each job with one `SpanAnalysis` or one `Failure`, in any order.

        A job is drawn only when a source is free. No two under way may share a span name.
        """
        waiting = iter(jobs)
        more = True
        under_way: set[str | None] = set()
        try:
            while True:
                while more and self._pipeline.has_room():
                    job = next(waiting, None)
                    if more := job is not None:
                        if job.span in under_way:  # One of the two would never be reported.
                            raise ValueError(
                                f"each span under way needs its own name, and {job.span!r} is taken"
                            )
                        under_way.add(job.span)
                        self._attempt(_Span(job))
                if not more and not under_way:
                    return
                if not self._reports:
                    self._receive()
                elif (report := self._reports.popleft()).span in under_way:
                    if not isinstance(report, Progress):
                        under_way.remove(report.span)
                    yield report
        finally:
            for attempt, span in list(self._attempts.items()):
                if attempt and span.job.span in under_way:
                    del self._attempts[attempt]
                    self._pipeline.cancel(attempt)
            self._reports.clear()

    def name(self, job: NamingJob) -> Named:
        """Raises the `error_of` the classifier's failure, if it has one."""
        deaths = 0
        self._pipeline.tell(job)
        while not isinstance(message := self._receive(), Named):
            if isinstance(message, Failure) and message.span is None:
                raise error_of(message)
            if isinstance(message, Restart) and message.last:
                if (deaths := deaths + 1) == _DEATHS:
                    raise OnscreenError(f"naming failed: {_killed(message.stage)}")
                self._pipeline.tell(job)
        return message

    def _attempt(self, span: _Span) -> None:
        attempt = f"{span.job.span} #{next(self._numbers)}"
        self._attempts[attempt] = span
        span.seen = 0
        self._pipeline.submit(replace(span.job, span=attempt), alone=span.alone)

    def _receive(self) -> Any:
        message = self._pipeline.receive(_WAIT_S)
        if isinstance(message, Restart):
            self._retry(message)
        elif isinstance(message, Report) and message.span and (span := self._attempts.get(message.span)):
            if isinstance(message, Progress):
                span.seen += 1
                if span.seen <= span.reported:
                    return None
                span.reported = span.seen
            else:
                del self._attempts[message.span]
                self._pipeline.finish(message.span)
            self._reports.append(replace(message, span=span.job.span))
        return message

    def _retry(self, restart: Restart) -> None:
        who = f"{restart.stage} on {restart.node}" if restart.node else restart.stage
        what = f"Node {restart.node} was lost" if restart.stage == NODE else f"{who} died and is replaced"
        why = f" ({restart.cause})" if restart.cause else ""
        log.warning("%s%s. Spans to do again: %d.", what, why, len(restart.lost))
        for span in map(self._attempts.pop, restart.lost):
            span.deaths[restart.stage] += span.alone
            span.losses += 1
            if span.deaths[restart.stage] < _DEATHS:
                self._attempt(span)
            else:
                self._reports.append(Failure(span=span.job.span, subject=None, cause=_killed(restart.stage)))


def error_of(failure: Failure) -> OnscreenError:
    if failure.subject is None:
        return OnscreenError(failure.cause)
    return InputError(failure.subject, failure.cause)


def _killed(stage: str) -> str:
    return f"its {stage} died at every attempt: it crashed or was killed, perhaps for want of memory"


# Raised whenever the stages would give another analysis, so that a stored one is not taken for current.
STAGES_VERSION = 2


@dataclass(eq=False)
class Work:
    """One video's spans. Those that are finished wait in `done`: on disk, if that is a `Checkpoints`."""

    video: VideoInfo
    done: Checkpoints | dict[Bounds, SpanAnalysis]
    error: OnscreenError | None = None

    def __post_init__(self) -> None:
        self.spans = plan_spans(self.video)
        self.missing = [bounds for bounds in self.spans if bounds not in self.done]

    @property
    def missing_s(self) -> float:
        return self.video.duration_s * len(self.missing) / len(self.spans)

    def analysis(self, models: dict[str, str]) -> Analysis:
        if self.error:
            raise self.error
        analysis = join_spans(self.video, [self.done[bounds] for bounds in self.spans], models)
        if len(analysis.frame_times_s) == 0:
            raise InputError(self.video.path, "none of its pictures can be decoded")
        return analysis


def analyse_videos(engine: Engine, works: Sequence[Work], advance: Callable[[float], object]) -> None:
    """Does every missing span. A video that fails gets its `error`, and the rest go on.

    `advance` is told of each further stretch of video done, in seconds.
    """
    under_way: dict[str | None, tuple[Work, Bounds]] = {}

    def jobs() -> Iterator[SpanJob]:
        for number, work in enumerate(works):
            for index, bounds in enumerate(work.missing):
                if not work.error:
                    under_way[span := f"{number}.{index}"] = work, bounds
                    yield SpanJob(span=span, video=work.video, start_s=bounds[0], end_s=bounds[1])

    for report in engine.analyse(jobs()):
        if isinstance(report, Progress):
            advance(report.seconds)
            continue
        work, bounds = under_way.pop(report.span)
        if not isinstance(report, Failure):
            work.done[bounds] = report
        elif not work.error:
            work.error = error_of(report)


def analyse_video(
    engine: Engine, video: VideoInfo, models: dict[str, str], advance: Callable[[float], object]
) -> Analysis:
    work = Work(video, {})
    analyse_videos(engine, [work], advance)
    return work.analysis(models)


def fingerprint(video: VideoInfo, key: str, models: dict[str, str]) -> str:
    """Changes with the video, the models or the stages. `key` is a mere sample, so the date counts too."""
    # Review reads the key back as the second word.
    return f"{STAGES_VERSION} {key} {Path(video.path).stat().st_mtime_ns} {sorted(models.items())}"
