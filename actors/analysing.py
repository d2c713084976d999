"""Drives an engine through the spans of one video."""

from collections.abc import Callable
from pathlib import Path

from ..protocol.analysis import Analysis, VideoInfo
from ..protocol.errors import InputError, OnscreenError
from ..protocol.messages import Progress, SpanAnalysis, SpanJob
from .assembly import join_spans
from .engines.engine import Engine
from .frame_source import plan_spans

# Raised whenever the stages would give another analysis, so that a stored one is not taken for current.
STAGES_VERSION = 1


def analyse_video(
    engine: Engine, video: VideoInfo, models: dict[str, str], advance: Callable[[float], object]
) -> Analysis:
    """`advance` is told of each further stretch of video done, in seconds."""
    jobs = [
        SpanJob(span=str(index), video=video, start_s=start_s, end_s=end_s)
        for index, (start_s, end_s) in enumerate(plan_spans(video))
    ]
    spans: dict[str, SpanAnalysis] = {}
    for report in engine.analyse(jobs):
        if isinstance(report, Progress):
            advance(report.seconds)
        elif isinstance(report, SpanAnalysis):
            spans[report.span] = report
        elif report.subject:
            raise InputError(report.subject, report.cause)
        else:
            raise OnscreenError(f"{video.path}: {report.cause}")
    analysis = join_spans(video, [spans[job.span] for job in jobs], models)
    if len(analysis.frame_times_s) == 0:
        raise InputError(video.path, "none of its pictures can be decoded")
    return analysis


def fingerprint(video: VideoInfo, models: dict[str, str]) -> str:
    """Changes with the video, the models or the stages."""
    status = Path(video.path).stat()
    return f"{STAGES_VERSION} {status.st_size} {status.st_mtime_ns} {sorted(models.items())} {video.path!a}"
