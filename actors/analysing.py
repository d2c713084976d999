"""Drives an engine through the spans of videos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..protocol.analysis import Analysis, VideoInfo
from ..protocol.errors import InputError, OnscreenError
from ..protocol.messages import Failure, Progress, SpanAnalysis, SpanJob
from ..store.checkpoints import Bounds, Checkpoints
from .assembly import join_spans
from .engines.engine import Engine, error_of
from .frame_source import plan_spans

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
