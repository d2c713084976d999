"""Answers that go on for as long as the page is open, and server-sent events in particular."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

import msgspec
from flask import Response, abort, current_app, request

from ...protocol import events
from ...protocol.transport.publisher import Publisher

MOST_STREAMS = 24  # Each holds one of the server's threads.
WAKE_S = 0.2  # How often a stream with nothing to say checks whether the server is stopping.
KEEP_ALIVE_S = 2.0  # Only writing shows that a client has left.
_BACKLOG = 4096

Send = Callable[[str, Any], None]


class Streams:
    """What the endless answers of one server share."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.places = threading.BoundedSemaphore(MOST_STREAMS)


def endless(chunks: Generator[bytes, None, None], content_type: str) -> Response:
    """Streams until the client or the server leaves. `chunks` yields at least every `WAKE_S`, if only b""."""
    streams: Streams = current_app.config["STREAMS"]
    if not streams.places.acquire(blocking=False):
        abort(503, f"More than {MOST_STREAMS} streams are open: close some pages.")

    def body() -> Iterator[bytes]:
        with closing(chunks):
            stopping = False
            while not stopping:
                stopping = streams.stopping.is_set()  # One more turn, for a file's last events.
                if (chunk := next(chunks, None)) is None:
                    return
                yield chunk

    response = Response(body(), content_type=content_type, headers={"X-Accel-Buffering": "no"})
    response.call_on_close(streams.places.release)
    return response


def _server_sent(listen: Callable[[Send], AbstractContextManager[object]]) -> Response:
    """Server-sent events. Within `listen(send)`, any thread may call `send(name, data)`; it never waits.

    A client that falls too far behind gets a `gap` event and is cut off. Browsers then connect again.
    """

    def chunks() -> Generator[bytes, None, None]:
        backlog: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        overrun = threading.Event()

        def send(name: str, data: Any) -> None:
            if backlog.qsize() >= _BACKLOG:
                overrun.set()
            if not overrun.is_set():
                backlog.put((name, data))

        with listen(send):
            yield b"retry: 1000\n\n"
            written_s = time.monotonic()
            while not (overrun.is_set() and backlog.empty()):
                try:
                    batch = [backlog.get(timeout=WAKE_S)]
                    batch += [backlog.get() for _ in range(backlog.qsize())]
                    chunk = b"".join(_message(name, data) for name, data in batch)
                except queue.Empty:
                    chunk = b":\n\n" if time.monotonic() - written_s > KEEP_ALIVE_S else b""
                if chunk:
                    written_s = time.monotonic()
                yield chunk
        yield _message("gap", {"detail": "this client fell too far behind"})

    return endless(chunks(), "text/event-stream")


def _message(name: str, data: Any) -> bytes:
    fields = events.as_dict(data) if isinstance(data, events.Event) else data
    text = msgspec.json.encode(fields, enc_hook=events.plain)
    return b"event: %s\ndata: %s\n\n" % (name.encode(), text)


def published_events(publisher: Publisher) -> Response:
    """A publisher's state and then its events, each named by its kind. `?topic=PREFIX` narrows them."""
    prefixes = tuple(request.args.getlist("topic")) or ("",)

    def listen(send: Send) -> AbstractContextManager[None]:
        def forward(event: events.Event) -> None:
            if event.topic.startswith(prefixes):
                send(event.kind, event)

        return publisher.listening(forward, with_state=True)

    return _server_sent(listen)


class Broadcast:
    """A page's own messages, to everyone who has it open. A newcomer gets the last one of each name."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: dict[str, Any] = {}
        self._clients: list[Send] = []

    def send(self, name: str, data: Any) -> None:
        """`data` becomes JSON later, on another thread: do not change it afterwards."""
        with self._lock:
            self._last[name] = data
            for client in self._clients:
                client(name, data)

    def stream(self) -> Response:
        """The view for a route."""
        return _server_sent(self._listening)

    @contextmanager
    def _listening(self, client: Send) -> Iterator[None]:
        with self._lock:
            for name, data in self._last.items():
                client(name, data)
            self._clients.append(client)
        try:
            yield
        finally:
            with self._lock:
                self._clients.remove(client)
