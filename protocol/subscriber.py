"""Typed subscribers, blocking and async. They load neither Ray, OpenCV nor NumPy.

with Subscriber("tcp://127.0.0.1:5570", ["label."]) as subscriber:
    for event in subscriber:
        if isinstance(event, Label):
            print(event.name)
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from os import PathLike
from typing import Any, Self

import zmq
import zmq.asyncio

from .events import Event
from .subscriber_core import Following, Gap
from .transport.addresses import DEFAULT_ENDPOINT

__all__ = ["AsyncSubscriber", "Gap", "Subscriber"]


class _Subscription:
    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        topics: str | Sequence[str] = (),
        *,
        keys: str | PathLike[str] | None = None,
        replay: bool = True,
        until_end: bool = False,
    ) -> None:
        """Gives each topic's events in order, once each, and a `Gap` for any that cannot be had.

        `topics` are prefixes. It starts with all that the publisher remembers, or with `replay=False`
        from the current state. The publisher may start later, and may restart; with `until_end`,
        iteration stops when it closes. `keys` is a client's folder from `onscreen keys`.
        """
        self._following = Following(endpoint, [topics] if isinstance(topics, str) else topics, keys, replay)
        self._until_end = until_end

    @property
    def answered(self) -> bool:
        """Whether the publisher has been reached."""
        return self._following.answered

    @property
    def ended(self) -> bool:
        """Whether the publisher has closed, and all its events have been given."""
        return self._following.ended and not self._following.ready

    @property
    def malformed(self) -> int:
        return self._following.malformed

    def is_state(self, event: Event) -> bool:
        """Whether it is of the state that `replay=False` starts from. Such a label is on screen."""
        return event.seq <= self._following.state_seqs.get((event.epoch, event.topic), 0)

    def close(self) -> None:
        self._following.close()

    def _waits(self, timeout_s: float | None) -> Iterator[tuple[Any, int]]:
        """Sockets to poll, and for how many milliseconds, until there is an event or no point."""
        following = self._following
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while not (self._until_end and following.ended):
            following.advance()
            left_s = deadline_s - time.monotonic()
            if following.ready or left_s <= 0 or (self._until_end and following.ended):
                return
            sockets, wait_s = following.waiting_for()
            yield [(socket, zmq.POLLIN) for socket in sockets], math.ceil(min(wait_s, left_s) * 1000)


class Subscriber(_Subscription):
    """Belongs to one thread."""

    def receive(self, timeout_s: float | None = None) -> Event | Gap | None:
        """None when the time is up, or at the end with `until_end`."""
        ready = self._following.ready
        if not ready:
            for sockets, wait_ms in self._waits(timeout_s):
                zmq.zmq_poll(sockets, wait_ms)
        return ready.popleft() if ready else None

    def __iter__(self) -> Iterator[Event | Gap]:
        while (item := self.receive()) is not None:
            yield item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSubscriber(_Subscription):
    """For asyncio. Cancelling `receive` loses nothing."""

    async def receive(self, timeout_s: float | None = None) -> Event | Gap | None:
        """None when the time is up, or at the end with `until_end`."""
        ready = self._following.ready
        if not ready:
            await asyncio.sleep(0)  # A flood of events must not starve other tasks.
            for sockets, wait_ms in self._waits(timeout_s):
                poller = zmq.asyncio.Poller()
                for socket, flags in sockets:
                    poller.register(socket, flags)
                await poller.poll(wait_ms)
        return ready.popleft() if ready else None

    async def __aiter__(self) -> AsyncIterator[Event | Gap]:
        while (item := await self.receive()) is not None:
            yield item

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
