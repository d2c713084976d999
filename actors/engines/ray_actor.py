"""A stage between two channels: what each Ray actor runs."""

import os
import pkgutil
import socket
import threading
from collections import deque
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ...protocol.errors import OnscreenError
from ...protocol.transport.channel import Receiver, Sender, local_endpoint, node_endpoint, wait
from ...protocol.transport.curve import KeyPair, key_of
from ...protocol.transport.remote_files import FileClient
from .pipeline import HostedStage
from .ray_messages import Plan
from .threads import keep_freed_memory, one_thread

# Messages under way to each receiver. Those that several copies share are the ones with whole frames.
_SHARED_WINDOW = 2
_WINDOW = 8
_CHECK_EVERY_S = 5.0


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


class Endpoints(NamedTuple):
    inner: str  # Its endpoint for the stage before,
    outer: str  # and for the caller.
    key: str  # Its public key, on a cluster.


class StageActor:
    """`serve` has one thread for life, and the other methods share a second."""

    def __init__(self, plan: Plan, depth: int, host: str) -> None:
        self._plan = plan
        self._depth = depth
        chain, self._kinds = plan.layout.chain, pkgutil.resolve_name(plan.layout.messages)
        self._key_pair = KeyPair() if plan.cluster else None
        if self._key_pair is None:
            os.chdir(plan.working_folder)
        elif (own := version("onscreen")) != plan.version:
            raise OnscreenError(f"it has onscreen {own}, and the command is {plan.version}")
        inner = node_endpoint() if self._key_pair else local_endpoint(Path(plan.folder))
        self._inbox = Receiver(inner, kinds=self._kinds, key_pair=self._key_pair)
        inner = outer = self._inbox.endpoint
        if self._key_pair and depth in (0, len(chain) - 1):
            self._key_pair.admit([key_of(plan.reports)])
            outer = self._inbox.listen(host)
        self._endpoints = Endpoints(inner, outer, self._key_pair.public if self._key_pair else "")
        shared = depth + 1 < len(chain) and chain[depth + 1].several
        window = _SHARED_WINDOW if shared or depth == 0 else _WINDOW  # Whole frames must not queue.
        self._outbox = Sender([], window, key_pair=self._key_pair, name=outer)
        self._orders = _Orders()
        self._prepared = threading.Event()

    def endpoints(self) -> Endpoints:
        return self._endpoints

    def prepare(self) -> None:
        """On a cluster, this needs the caller to have admitted our key."""
        if self._prepared.is_set():
            return
        link, settings = self._plan.layout.chain[self._depth], self._plan.settings.unpack()
        if self._key_pair:
            from .ray_cluster import read_videos_through, with_own_models

            # A node with a broken installation is left out, or it would fail spans faster than any.
            pkgutil.resolve_name(link.path)
            files = FileClient(self._key_pair, self._plan.files)
            settings = with_own_models(settings, self._plan.models, files)
            if self._depth == 0:
                read_videos_through(files)
            else:
                files.close()
        self._hosted = HostedStage(link, settings, self._kinds)
        self._prepared.set()

    def direct(self, onward: list[str] | None, lost: list[str]) -> None:
        """Gives it new receivers, unless None, and spans to forget."""
        self._orders.put(onward, lost)

    def serve(self) -> NoReturn:
        self._prepared.wait()
        keep_freed_memory()
        with one_thread():
            self._hosted.prepare()  # Models load while the first frames are decoded.
            self._await_credit()  # It has none until it is wired.
            while True:
                self._step()

    def _step(self) -> None:
        self._send(self._hosted.tidy())
        if not wait(self._inbox, self._orders, timeout_s=_CHECK_EVERY_S):
            self._check_outbox()
        self._obey()
        if (message := self._inbox.receive(timeout_s=0)) is not None:
            self._send(self._hosted.feed(message))
            self._inbox.acknowledge()

    def _check_outbox(self) -> None:
        """Raises if the last message may not have arrived, which no one else would notice."""
        self._outbox.credit()
        if self._outbox.drop_broken():
            raise OnscreenError("its connection to the command broke, or could not be made")

    def _send(self, messages: Iterable[Any]) -> None:
        for message in messages:
            self._await_credit()
            self._outbox.send(message)

    def _await_credit(self) -> None:
        self._obey()
        while not self._outbox.credit():
            if not wait(self._outbox, self._orders, timeout_s=_CHECK_EVERY_S):
                self._check_outbox()
            self._obey()

    def _obey(self) -> None:
        for onward, lost in self._orders.take():
            self._hosted.abandon(lost)
            if onward is not None:
                self._outbox.redirect(onward)
