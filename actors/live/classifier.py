"""The live classifier: labels every source's tracks as they come, and learns from all of them."""

from collections.abc import Iterator

from ...naming.live.knowledge import Knowledge
from ...protocol.live import Amend, Bulletin, LiveFindings, Message, Recall, Recalled
from ...protocol.messages import Failure, Settings
from ...protocol.people import Memory
from .watch import WIDE_WINDOW, WINDOW, Watch


class LiveClassifier:
    def __init__(self, settings: Settings) -> None:
        self._knowledge = Knowledge(Recall(memory=Memory()))
        self._window = WINDOW if settings.embedder_path else WIDE_WINDOW
        self._watches: dict[str | None, Watch] = {}

    def feed(self, message: Message) -> Iterator[Message]:
        match message:
            case LiveFindings(info=info):
                if info.opening:
                    self._watches[info.span] = Watch(info.span, info.opening, self._knowledge, self._window)
                if watch := self._watches.get(info.span):  # Runs still come after a stop.
                    yield from watch.see(message)
                    if info.ends_span:
                        yield from self._finish(info.span)
            case Recall():
                self._knowledge = Knowledge(message)
                yield Recalled()
            case Amend():
                self._knowledge.amend(message)
                for watch in self._watches.values():
                    watch.heed_edit()
            case Bulletin(span=span, state="stopped"):
                yield from self._finish(span)
            case Bulletin(span=span) if span in self._watches:
                yield from self._watches[span].wait()
                yield message
            case Failure(span=span) if span in self._watches:
                yield self._watches.pop(span).finish()
                yield message
            case _:
                yield message
        if lesson := self._knowledge.take_lesson():
            yield lesson

    def _finish(self, span: str) -> Iterator[Message]:
        if watch := self._watches.pop(span, None):
            yield watch.finish()
        if lesson := self._knowledge.take_lesson():
            yield lesson
        yield Bulletin(span=span, state="ended")
