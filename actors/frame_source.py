"""The first stage: decodes a span of a file into runs of reduced frames."""

from collections.abc import Iterator
from itertools import pairwise

from ..drivers.video_spans import read_span
from ..protocol.analysis import VideoInfo
from ..protocol.messages import Message, Settings, SpanJob
from .runs import SOUND_WAIT_S, Runs

SPAN_S = 60.0


def plan_spans(video: VideoInfo, span_s: float = SPAN_S) -> list[tuple[float | None, float | None]]:
    """Nominal bounds of equal spans. None is the video's own start or end."""
    count = max(1, round(video.duration_s / span_s))
    return list(pairwise([None, *(video.duration_s * index / count for index in range(1, count)), None]))


class FrameSource:
    def __init__(self, settings: Settings) -> None:
        pass

    def feed(self, message: Message) -> Iterator[Message]:
        if not isinstance(message, SpanJob):
            yield message
            return
        video = message.video
        size_px = video.width_px, video.height_px
        runs = Runs(message.span, size_px, sound_wait_s=SOUND_WAIT_S if video.has_sound else 0.0)
        for time_s, frame in read_span(video, message.start_s, message.end_s):
            yield from runs.feed(time_s, frame)
        yield from runs.flush()
