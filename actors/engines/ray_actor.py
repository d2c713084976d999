"""A stage between two channels: what each Ray actor runs."""

import os
import pkgutil
import socket
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ...protocol.channel import Receiver, Sender, local_endpoint, wait
from .hosting import HostedStage
from .plan import Plan

# Messages under way to each receiver. Those that several copies share are the ones with whole frames.
_SHARED_WINDOW = 2
_WINDOW = 8


class _Orders:
    """A queue from Ray's thread to the serving one, which waits on it together with its channels."""

    def __init__(self) -> None:
        self._queue: deque[tuple[list[str] | None, list[str]]] = deque()
        self._ear, self._bell = socket.socketpair()
        self.sockets = [self._ear.fileno()]

    def put(self, onward: list[str] | None, lost: list[str]) -> None:
        self._queue.append((onward, lost))
        self._bell.send(b".")

    def take(self) -> Iterable[tuple[list[str] | None, list[str]]]:
        while self._queue:
            self._ear.recv(1)
            yield self._queue.popleft()


class StageActor:
    """`serve` has one thread for life, and the other methods share a second."""

    def __init__(self, plan: Plan, depth: int, folder: Path) -> None:
        os.chdir(plan.working_folder)
        chain, kinds = plan.layout.chain, pkgutil.resolve_name(plan.layout.messages)
        self._hosted = HostedStage(chain[depth], plan.settings.unpack(), kinds)
        self._inbox = Receiver(local_endpoint(folder), kinds=kinds)
        shared = depth + 1 < len(chain) and chain[depth + 1].several
        self._outbox = Sender([], _SHARED_WINDOW if shared else _WINDOW)
        self._orders = _Orders()

    def endpoint(self) -> str:
        return self._inbox.endpoint

    def direct(self, onward: list[str] | None, lost: list[str]) -> None:
        """Gives it new receivers, unless None, and spans to forget."""
        self._orders.put(onward, lost)

    def serve(self) -> NoReturn:
        # Models load while the first frames are decoded. An error comes again with the first
        # message, and then fails that message's span.
        with suppress(Exception):
            _ = self._hosted.stage
        self._await_credit()  # It has none until it is wired.
        while True:
            self._send(self._hosted.tidy())
            if not wait(self._inbox, self._orders, timeout_s=5.0):
                self._outbox.credit()  # Raises if the last message was dropped, which no one would notice.
            self._obey()
            if (message := self._inbox.receive(timeout_s=0)) is not None:
                self._send(self._hosted.feed(message))
                self._inbox.acknowledge()

    def _send(self, messages: Iterable[Any]) -> None:
        for message in messages:
            self._await_credit()
            self._outbox.send(message)

    def _await_credit(self) -> None:
        self._obey()
        while not self._outbox.credit():
            wait(self._outbox, self._orders)
            self._obey()

    def _obey(self) -> None:
        for onward, lost in self._orders.take():
            self._hosted.abandon(lost)
            if onward is not None:
                self._outbox.redirect(onward)
