"""The classifier: gathers each span's tracks, and names the tracks of a whole video."""

from collections import defaultdict
from collections.abc import Iterator

from ..naming.live_gallery import LiveGallery
from ..naming.namer import name_programmes
from ..protocol.live_messages import (
    GalleryEdit,
    GalleryLoaded,
    LiveFindings,
    LiveMessage,
    LoadGallery,
    SourceStatus,
)
from ..protocol.messages import Failure, Findings, Message, Named, NamingJob, Progress, Settings
from ..protocol.records.identities import Gallery
from ..vision.timeline import SpanAssembly
from .live_window import WIDE_WINDOW, WINDOW, Watch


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


class LiveClassifier:
    def __init__(self, settings: Settings) -> None:
        self._knowledge = LiveGallery(LoadGallery(memory=Gallery()))
        self._window = WINDOW if settings.embedder_path else WIDE_WINDOW
        self._watches: dict[str | None, Watch] = {}

    def feed(self, message: LiveMessage) -> Iterator[LiveMessage]:
        match message:
            case LiveFindings(info=info):
                if info.opening:
                    self._watches[info.span] = Watch(info.span, info.opening, self._knowledge, self._window)
                if watch := self._watches.get(info.span):  # Runs still come after a stop.
                    yield from watch.see(message)
                    if info.ends_span:
                        yield from self._finish(info.span)
            case LoadGallery():
                self._knowledge = LiveGallery(message)
                yield GalleryLoaded()
            case GalleryEdit():
                self._knowledge.amend(message)
                for watch in self._watches.values():
                    watch.heed_edit()
            case SourceStatus(span=span, state="stopped"):
                yield from self._finish(span)
            case SourceStatus(span=span) if span in self._watches:
                yield from self._watches[span].wait()
                yield message
            case Failure(span=span) if span in self._watches:
                yield self._watches.pop(span).finish()
                yield message
            case _:
                yield message
        if lesson := self._knowledge.take_lesson():
            yield lesson

    def _finish(self, span: str) -> Iterator[LiveMessage]:
        if watch := self._watches.pop(span, None):
            yield watch.finish()
        if lesson := self._knowledge.take_lesson():
            yield lesson
        yield SourceStatus(span=span, state="ended")
