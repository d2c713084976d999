"""The track linker: puts runs back in order and gives each tracklet its track."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..protocol.messages import Failure, Findings, Message, Settings
from ..vision.linking import Linker


@dataclass
class _Span:
    linker: Linker
    next_index: int = 0
    early: dict[int, Findings] = field(default_factory=dict)


class TrackLinker:
    def __init__(self, settings: Settings) -> None:
        self._max_gap_s = settings.max_gap_s
        self._spans: dict[str, _Span] = {}
        self._failed: set[str | None] = set()  # A slower shard may still send their runs.

    def feed(self, message: Message) -> Iterator[Message]:
        if isinstance(message, Failure):
            self._failed.add(message.span)
            self._spans.pop(message.span or "", None)
        if not isinstance(message, Findings):
            yield message
        elif message.info.span not in self._failed:
            span = self._spans.setdefault(message.info.span, _Span(Linker(self._max_gap_s)))
            span.early[message.info.index] = message
            while findings := span.early.pop(span.next_index, None):
                span.next_index += 1
                if findings.info.ends_span:
                    del self._spans[findings.info.span]
                span.linker.link(findings)
                yield findings
