"""The first stage: decodes a span of a file into runs of reduced frames."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from ..drivers.frame_skipping import MAX_STEP_S
from ..drivers.video import can_seek
from ..drivers.video_spans import SOUND_LAG_S, SpanReader
from ..protocol.messages import Message, Settings, SpanJob
from ..protocol.records.analysis import VideoInfo
from .runs import Runs

SPAN_S = 60.0
_LEAST_HALF_S = 12.0


def plan_spans(video: VideoInfo, span_s: float = SPAN_S) -> list[tuple[float | None, float | None]]:
    """Nominal bounds. None is the video's own start or end."""
    # Rounding up a little splits a video from 42 s on.
    count = 2 * round(video.duration_s / (2 * span_s) + 0.15)
    if count < 2 or not can_seek(video):
        return [(None, None)]
    lengths_s = [video.duration_s / count] * count
    # Short spans come last, or the other cores would idle through a long one.
    while (half_s := lengths_s[-1] / 2) >= _LEAST_HALF_S:
        lengths_s[-2:] = [half_s] * 4
    return list(pairwise([None, *accumulate(lengths_s[:-1]), None]))


class FrameSource:
    def __init__(self, settings: Settings) -> None:
        self._samples = settings.needs("sound")

    def feed(self, message: Message) -> Iterator[Message]:
        if not isinstance(message, SpanJob):
            yield message
            return
        video = message.video
        reader = SpanReader(video, message.start_s, message.end_s, skipping=True)
        wait_s = SOUND_LAG_S if video.has_sound else 0.0
        runs = Runs(message.span, step_s=MAX_STEP_S, sound_wait_s=wait_s, samples=self._samples)
        for decoded in reader:
            yield from runs.feed(decoded)
        runs.notes += reader.notes
        yield from runs.flush()
