"""The classifier: gathers each span's tracks, and names the tracks of a whole video."""

from collections import defaultdict
from collections.abc import Iterator

from ..naming.methods import name_programmes
from ..protocol.messages import Failure, Findings, Message, Named, NamingJob, Progress, Settings
from .assembly import SpanAssembly


class Classifier:
    def __init__(self, settings: Settings) -> None:
        self._spans: defaultdict[str | None, SpanAssembly] = defaultdict(SpanAssembly)

    def feed(self, message: Message) -> Iterator[Message]:
        if isinstance(message, Findings):
            info = message.info
            yield Progress(span=info.span, seconds=self._spans[info.span].feed(message))
            if info.ends_span:
                yield self._spans.pop(info.span).finish(info.span)
        elif isinstance(message, NamingJob):
            labels, memory = name_programmes(message.programmes, message.method, message.memory)
            yield Named(labels=labels, memory=memory)
        else:
            if isinstance(message, Failure):
                self._spans.pop(message.span, None)
            yield message
