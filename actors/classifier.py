"""The last stage for files. It gathers each span's timeline."""

from collections import defaultdict
from collections.abc import Iterator

from ..protocol.messages import Failure, Findings, Message, Progress, Settings, SpanAnalysis
from ..vision.timeline import Timeline


class Classifier:
    """A file is named only when all its spans are joined, which is the caller's job."""

    def __init__(self, settings: Settings) -> None:
        self._timelines: defaultdict[str | None, Timeline] = defaultdict(Timeline)
        self._reached_s: dict[str | None, float] = {}

    def feed(self, message: Message) -> Iterator[Message]:
        if isinstance(message, Findings):
            span, times_s = message.info.span, message.info.times_s.tolist() or [0.0]
            self._timelines[span].add(message.stretch())
            for track in message.false:
                self._timelines[span].drop(track)
            yield Progress(span=span, seconds=times_s[-1] - self._reached_s.get(span, times_s[0]))
            self._reached_s[span] = times_s[-1]
            if message.info.ends_span:
                yield SpanAnalysis(span=span, stretch=self._forget(span).stretch())
        else:
            if isinstance(message, Failure):
                self._forget(message.span)
            yield message

    def _forget(self, span: str | None) -> Timeline:
        self._reached_s.pop(span, None)
        return self._timelines.pop(span, Timeline())
