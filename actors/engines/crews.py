"""The caller's side of a crew: its doors, and the spans that it has under way."""

from msgspec import Struct

from ...protocol.channel import Sender
from ...protocol.sealing import Identity
from .plan import Ready

_TOLD_WINDOW = 8


class Crew:
    def __init__(self, node: str, identity: Identity | None) -> None:
        self.node = node
        self.ready = False
        self.written_off = False  # Its node seems to be lost.
        self.sources: list[Sender] = []
        self.last = Sender([], _TOLD_WINDOW, identity=identity)
        self.last_endpoint = ""
        self.spans: dict[str, int] = {}  # Each with its source's place.
        self._identity = identity
        self._free: list[int] = []
        self._alone: str | None = None

    @property
    def senders(self) -> list[Sender]:
        return [*self.sources, self.last]

    def open(self, news: Ready) -> None:
        self.ready, self.written_off = True, False
        self.last_endpoint = news.last
        self.sources = self.sources or [Sender([], 1, identity=self._identity) for _ in news.sources]
        for sender, endpoint in zip(self.senders, [*news.sources, news.last], strict=True):
            sender.redirect([endpoint])
        self.look()

    def look(self) -> None:
        """Takes in acknowledgements. A source gives one when it has yielded all of a job."""
        self._free = [place for place, source in enumerate(self.sources) if source.credit()]
        self.last.credit()

    def takes(self, *, alone: bool = False) -> bool:
        busy = self._alone in self.spans or (alone and self.spans)
        return self.ready and bool(self._free) and not busy

    def give(self, job: Struct, span: str, *, alone: bool) -> None:
        place = self.spans[span] = self._free.pop(0)
        self._alone = span if alone else None
        self.sources[place].send(job)

    def lose(self, source: int | None) -> list[str]:
        """The spans of that source, or all."""
        self.ready = False
        lost = [span for span, place in self.spans.items() if source in (None, place)]
        for span in lost:
            del self.spans[span]
        return lost

    def close(self) -> None:
        for sender in self.senders:
            sender.close()
