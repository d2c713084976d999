"""The last stage for live sources. It names the tracks as they come."""

from collections.abc import Iterator

import msgspec

from ..naming.live_gallery import LiveGallery
from ..naming.namer import Namer
from ..naming.parameters import Parameters
from ..protocol.live_messages import (
    GalleryEdit,
    GalleryEdited,
    GalleryLoaded,
    LeastConfidences,
    LiveFindings,
    LiveMessage,
    LiveReport,
    LoadGallery,
    SourceStatus,
    TrackAnswer,
    TrackQuestion,
)
from ..protocol.messages import Failure, Settings
from ..protocol.records.identities import Gallery
from .live_window import WIDE_WINDOW, WINDOW, LiveWindow


class LiveClassifier:
    """It has a window for each source, and all of them learn into one gallery."""

    def __init__(self, settings: Settings) -> None:
        self._evidence = settings.evidence
        self._gallery = LiveGallery(LoadGallery(gallery=Gallery()), Namer(evidence=self._evidence))
        self._limits = WINDOW if settings.embedder_path else WIDE_WINDOW
        self._windows: dict[str | None, LiveWindow] = {}
        self._least_confidences: dict[str, float] = {}

    def feed(self, message: LiveMessage) -> Iterator[LiveMessage]:
        for made in self._feed(message):
            if isinstance(made, LiveReport):
                made.next_person = self._gallery.next_person
            yield made

    def _feed(self, message: LiveMessage) -> Iterator[LiveMessage]:
        match message:
            case LiveFindings(info=info):
                if info.resume_point:
                    self._windows[info.span] = LiveWindow(
                        info.span, info.resume_point, self._gallery, self._limits
                    )
                    self._set_least_confidences()
                if window := self._windows.get(info.span):  # Runs still come after a stop.
                    yield from window.see(message)
                    if info.ends_span:
                        yield from self._finish(info.span)
            case LoadGallery():
                parameters = (
                    msgspec.json.decode(message.parameters, type=Parameters) if message.parameters else None
                )
                self._gallery = LiveGallery(message, Namer(parameters, self._evidence))
                yield GalleryLoaded()
            case GalleryEdit():
                yield from self._amend(message)
            case TrackQuestion():
                names = self._names_on_air()
                answers = (window.answer(message, names) for window in self._windows.values())
                yield next(filter(None, answers), TrackAnswer(number=message.number))
            case LeastConfidences():
                self._least_confidences = message.by_source
                self._set_least_confidences()
            case SourceStatus(span=span, state="stopped"):
                yield from self._finish(span)
            case SourceStatus(span=span) if span in self._windows:
                yield from self._windows[span].wait()
                yield message
            case Failure(span=span) if span in self._windows:
                yield self._windows.pop(span).finish()
                yield message
            case _:
                yield message
        if delta := self._gallery.take_delta():
            yield delta

    def _amend(self, edit: GalleryEdit) -> Iterator[LiveMessage]:
        before = self._gallery.names() | self._names_on_air()
        standings = {window: window.standing() for window in self._windows.values()}
        self._gallery.amend(edit)
        for window in sorted(self._windows.values(), key=LiveWindow.is_pinned, reverse=True):
            yield from window.heed_edit(standings[window])
        after = self._gallery.names() | self._names_on_air()
        known = {number: after.get(self._gallery.rulings.heir(number)) for number in before}
        yield GalleryEdited(renamed={n: (before[n], name) for n, name in known.items() if name != before[n]})

    def _names_on_air(self) -> dict[int, str]:
        return {number: name for window in self._windows.values() for number, name in window.names().items()}

    def _set_least_confidences(self) -> None:
        for window in self._windows.values():
            window.set_least_confidence(self._least_confidences.get(window.source, 0.0))

    def _finish(self, span: str) -> Iterator[LiveMessage]:
        if window := self._windows.pop(span, None):
            yield window.finish()
        if delta := self._gallery.take_delta():
            yield delta
        yield SourceStatus(span=span, state="ended")
