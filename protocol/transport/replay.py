"""The publisher's recent events, and how subscribers ask for them on the port above its own."""

import heapq
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from ..events import SCHEMA, Event, Label, Sensor

HISTORY_EVENTS = 2**16
_HISTORY_BYTES = 2**25
_PAGE_EVENTS = 1000
_PAGE_BYTES = 2**18
_CURRENT_PER_TOPIC = 1024  # Bounds the state even if tracks are never ended.

REQUEST_BYTES = 2**17


class Kept(NamedTuple):
    order: int  # Over all topics.
    seq: int
    topic: bytes
    payload: bytes


class CatchUp(NamedTuple):
    """What a follower is given first."""

    events: list[Kept]
    resumed: bool  # They are all that it missed. Otherwise they are the state.
    order: int  # Of the last event published by then.


@dataclass
class _Topic:
    name: bytes
    latest: int = 0
    recent: deque[Kept] = field(default_factory=deque)
    current: dict[int | None, Kept] = field(default_factory=dict)  # Oldest first.

    def after(self, seq: int) -> Iterable[Kept]:
        """An event that is still current outlives the history, so a gap never hides the present."""
        if seq >= self.latest:
            return ()
        forgotten = self.latest - len(self.recent)
        outliving = [kept for kept in self.current.values() if seq < kept.seq <= forgotten]
        start = max(seq - forgotten, 0)
        return [*outliving, *islice(self.recent, start, start + _PAGE_EVENTS + 1)]


class History:
    """Not thread-safe: the publisher locks it."""

    def __init__(self, events: int = HISTORY_EVENTS) -> None:
        self.published = 0
        self._limit = events
        self._bytes = 0
        self._topics: dict[str, _Topic] = {}
        self._arrivals: deque[_Topic] = deque()

    def next_seq(self, topic: str) -> int:
        return self._topics[topic].latest + 1 if topic in self._topics else 1

    def add(self, name: str, event: Event, payload: bytes) -> Kept:
        topic = self._topics.get(name) or self._topics.setdefault(name, _Topic(name.encode()))
        self.published += 1
        topic.latest = event.seq
        kept = Kept(self.published, event.seq, topic.name, payload)
        topic.recent.append(kept)
        self._arrivals.append(topic)
        self._bytes += len(payload)
        while len(self._arrivals) > self._limit or self._bytes > _HISTORY_BYTES:
            self._bytes -= len(self._arrivals.popleft().recent.popleft().payload)
        _update_current(topic.current, event, kept)
        return kept

    def latest(self, prefixes: Iterable[str]) -> dict[str, int]:
        wanted = tuple(prefixes)
        return {name: topic.latest for name, topic in self._topics.items() if name.startswith(wanted)}

    def state(self, prefixes: Iterable[str]) -> list[Kept]:
        return sorted(kept for name in self.latest(prefixes) for kept in self._topics[name].current.values())

    def later(self, prefixes: Iterable[str], order: int) -> list[Kept] | None:
        """All that came after this place, topic by topic, or None if some of it may be forgotten."""
        if not self.published - len(self._arrivals) <= order <= self.published:
            return None
        recent = (reversed(self._topics[name].recent) for name in self.latest(prefixes))
        return [kept for each in recent for kept in takewhile(lambda kept: kept.order > order, each)]

    def since(self, prefixes: Iterable[str], after: dict[str, int]) -> tuple[list[Kept], bool]:
        """One page of events, in the order of their publishing, and whether more follow."""
        page: list[Kept] = []
        size = 0
        topics = (self._topics[name].after(after.get(name, 0)) for name in self.latest(prefixes))
        for kept in heapq.merge(*topics):
            if len(page) == _PAGE_EVENTS or size > _PAGE_BYTES:
                return page, True
            page.append(kept)
            size += len(kept.payload)
        return page, False


def _update_current(current: dict[int | None, Kept], event: Event, kept: Kept) -> None:
    if isinstance(event, Label):
        # An update may correct a track that has ended, which does not bring it back on screen.
        was_open = current.pop(event.track, None) is not None
        if event.state == "new" or (was_open and event.state == "update"):
            current[event.track] = kept
    else:
        key = event.station if isinstance(event, Sensor) else None
        current.pop(key, None)
        current[key] = kept
    if len(current) > _CURRENT_PER_TOPIC:
        del current[next(iter(current))]


class Request(Struct, kw_only=True):
    request: Literal["state", "since"]
    # Prefixes.
    topics: Annotated[list[str], Meta(max_length=256)] = msgspec.field(default_factory=lambda: [""])
    epoch: int | None = None  # The epoch that `after` counts in.
    after: dict[str, Annotated[int, Meta(ge=0)]] = {}  # The last `seq` seen in each topic.
    follow: bool = False  # Asks to be sent the rest, unasked, when the publisher ends.


class Reply(Struct, kw_only=True):
    """The first frame of an answer. A topic frame and a map follow for each event."""

    schema: int = SCHEMA
    epoch: int
    request: Literal["state", "since"] | None = None
    latest: dict[str, int] = {}  # The last `seq` published in each topic that was asked for.
    more: bool = False  # The answer was cut short: ask again.
    ended: bool = False  # Nothing more will be published in this epoch.
    error: str | None = None
