"""Drives the spans of video files through a pipeline, and joins each video's spans into its analysis."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from msgspec.structs import replace

from ..protocol.errors import InputError, OnscreenError
from ..protocol.messages import Failure, Progress, Settings, SpanAnalysis, SpanJob
from ..protocol.records.analysis import Analysis, VideoInfo
from ..protocol.records.identities import Programme
from ..store.checkpoints import Bounds, Checkpoints
from ..vision.timeline import as_analysis, join_spans
from .engines.jobs import Jobs, error_of
from .engines.pipeline import Chain, Link, Pipeline, analysis_chain
from .frame_source import plan_spans

if TYPE_CHECKING:
    from ..naming.namer import Named

SpanReport: TypeAlias = Progress | SpanAnalysis | Failure

_WAIT_S = 1.0
# Raised whenever the stages would give another analysis, so that a stored one is not taken for current.
STAGES_VERSION = 4


def file_chain(settings: Settings) -> Chain:
    source = Link("onscreen.actors.frame_source:FrameSource", several=True)
    return analysis_chain(settings, source, Link("onscreen.actors.classifier:Classifier"))


class Engine:
    def __init__(self, pipeline: Pipeline) -> None:
        self._jobs: Jobs[str] = Jobs(pipeline)

    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[SpanReport]:
        """Ends each job with one `SpanAnalysis` or one `Failure`, in any order.

        A job is drawn only when a source is free. No two under way may share a span name.
        """
        waiting, more = iter(jobs), True
        # Every attempt makes the same `Progress` reports, so counting them is enough to pass each on once.
        seen, reported = Counter[str](), dict[str, int]()

        def attempt(job: SpanJob) -> SpanJob:
            seen[job.span] = 0
            return job

        try:
            while True:
                while more and self._jobs.has_room():
                    if more := (job := next(waiting, None)) is not None:
                        if job.span in reported:  # One of the two would never be reported.
                            raise ValueError(
                                f"each span under way needs its own name, and {job.span!r} is taken"
                            )
                        reported[job.span] = 0
                        self._jobs.submit(job.span, partial(attempt, job))
                if not more and not reported:
                    return
                span, report = self._jobs.receive(_WAIT_S)
                if span is None or span not in reported:
                    continue
                if isinstance(report, Progress):
                    seen[span] += 1
                    if seen[span] <= reported[span]:
                        continue
                    reported[span] = seen[span]
                else:
                    del reported[span], seen[span]
                    self._jobs.finish(span)
                yield replace(report, span=span)
        finally:
            for span in reported:
                self._jobs.cancel(span)

    def name(self, programmes: Sequence[Programme]) -> "Named":
        """Naming needs no actor, and runs in this process."""
        from ..naming.namer import Namer

        return Namer().name(programmes)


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
        whole = join_spans(self.done[bounds].stretch for bounds in self.spans)
        if len(whole.frame_times_s) == 0:
            raise InputError(self.video.path, "none of its pictures can be decoded")
        return as_analysis(whole, self.video, models)[0]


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


def fingerprint(video: VideoInfo, key: str, models: dict[str, str], settings: Settings) -> str:
    """Changes with the video, the models or the stages. `key` is a mere sample, so the date counts too."""
    # The speaker detector is in every analysis. Review reads the key back as the second word.
    stages = [
        kind.stage for kind in settings.evidence if kind.stage and not kind.stage.endswith(":SpeakerDetector")
    ]
    return " ".join(
        [f"{STAGES_VERSION} {key} {Path(video.path).stat().st_mtime_ns} {sorted(models.items())}", *stages]
    )
