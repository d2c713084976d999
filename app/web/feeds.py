"""Answers that go on for as long as the page is open, and server-sent events in particular."""

import queue
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import msgspec
from flask import Response, abort, current_app, request

from ...protocol import events
from ...protocol.transport.publisher import Publisher
from ...protocol.transport.replay import Kept
from .run_state import RunState

MOST_STREAMS = 24  # Each holds one of the server's threads.
WAKE_S = 0.2  # How often a stream with nothing to say checks whether the server is stopping.
KEEP_ALIVE_S = 2.0  # Only writing shows that a client has left.
_BACKLOG = 4096
_PAGE = 500

T = TypeVar("T")
Chunks = Generator[bytes, None, None]


class Streams:
    """What the endless answers of one server share."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.places = threading.BoundedSemaphore(MOST_STREAMS)


def endless(chunks: Chunks, content_type: str) -> Response:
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


def message(name: str, data: Any, place: str = "") -> bytes:
    """One server-sent event. Bytes in `data` become base64."""
    text = msgspec.json.encode(data, enc_hook=events.plain)
    return b"%sevent: %s\ndata: %s\n\n" % (f"id: {place}\n".encode() if place else b"", name.encode(), text)


def server_sent(messages: Chunks) -> Response:
    """Streams what `message` makes. A page of our own (`?run=ID`) is also told how its run fares."""
    run, for_page = RunState.of(current_app), "run" in request.args

    def chunks() -> Chunks:
        told, written_s, opening = None, -KEEP_ALIVE_S, b"retry: 1000\n\n"
        with closing(messages):
            for chunk in messages:
                state, due = run.now(), time.monotonic() - written_s > KEEP_ALIVE_S
                if for_page and (due or state != told):
                    told = state
                    news = message("run", {"run": run.id, "state": state[0], "detail": state[1]})
                    chunk = news + chunk if opening else chunk + news
                chunk, opening = opening + chunk or b":\n\n" * due, b""
                if chunk:
                    written_s = time.monotonic()
                yield chunk

    return endless(chunks(), "text/event-stream")


def only_the_run() -> Response:
    """The stream of a page that has no other."""

    def nothing() -> Chunks:
        while True:
            yield b""
            time.sleep(WAKE_S)

    return server_sent(nothing())


class _Backlog(queue.SimpleQueue[T]):
    """What one client has yet to be sent. Whoever adds to it never waits."""

    overrun = False

    def add(self, item: T) -> None:
        self.overrun |= self.qsize() >= _BACKLOG
        if not self.overrun:
            self.put(item)

    def written(self, write: Callable[[T], bytes]) -> Chunks:
        """It ends if the client falls too far behind."""
        while not (self.overrun and self.empty()):
            try:
                batch = [self.get(timeout=WAKE_S)]
            except queue.Empty:
                batch = []
            batch += [self.get() for _ in range(self.qsize())]
            yield b"".join(map(write, batch))


def published_events(publisher: Publisher) -> Response:
    """A publisher's state and then its events, each named by its kind. `?topic=PREFIX` narrows them.

    A client that gives its last `id` gets all that came after. If that is no longer known, it gets a
    `gap` and then the state. So one that is cut off for being slow can catch up.
    """
    prefixes = tuple(request.args.getlist("topic")) or ("",)
    last_id = request.headers.get("Last-Event-ID") or request.args.get("after", "")
    place = re.fullmatch(rf"{publisher.epoch}-([0-9]{{1,18}})", last_id)

    def write(kept: Kept, *, with_id: bool = True) -> bytes:
        event = events.decode((kept.topic, kept.payload))
        return message(event.kind, events.as_dict(event), f"{publisher.epoch}-{kept.order}" * with_id)

    def messages() -> Chunks:
        backlog: _Backlog[Kept] = _Backlog()
        with publisher.following(backlog.add, prefixes, int(place[1]) if place else None) as start:
            if start.resumed:
                for first in range(0, len(start.events) or 1, _PAGE):
                    yield b"".join(map(write, start.events[first : first + _PAGE]))
            else:
                gap = message("gap", {"detail": "events were missed, and the present state follows"})
                state = b"".join(write(kept, with_id=False) for kept in start.events)
                yield gap * bool(last_id) + state + f"id: {publisher.epoch}-{start.order}\n\n".encode()
            yield from backlog.written(write)

    return server_sent(messages())


class Broadcast:
    """A page's own messages, to everyone who has it open. A newcomer gets the last one of each name.

    A client that falls too far behind gets a `gap` event and is cut off. Browsers then connect again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: dict[str, Any] = {}
        self._clients: list[_Backlog[tuple[str, Any]]] = []

    def send(self, name: str, data: Any) -> None:
        """`data` becomes JSON later, on another thread: do not change it afterwards."""
        with self._lock:
            self._last[name] = data
            for client in self._clients:
                client.add((name, data))

    def stream(self) -> Response:
        """The view for a route."""
        return server_sent(self._messages())

    def _messages(self) -> Chunks:
        with self._listening() as backlog:
            yield b""
            yield from backlog.written(lambda each: message(*each))
        yield message("gap", {"detail": "this client fell too far behind"})

    @contextmanager
    def _listening(self) -> Iterator[_Backlog[tuple[str, Any]]]:
        client: _Backlog[tuple[str, Any]] = _Backlog()
        with self._lock:
            for each in self._last.items():
                client.add(each)
            self._clients.append(client)
        try:
            yield client
        finally:
            with self._lock:
                self._clients.remove(client)
