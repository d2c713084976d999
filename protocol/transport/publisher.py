"""Publishes events, and answers on the next port up for the state and for what was missed."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Self, TypeVar

import msgspec
import zmq

from .. import events
from ..errors import InputError, OnscreenError
from ..events import Event
from .addresses import DEFAULT_ENDPOINT, Address, is_loopback
from .curve import Keys
from .replay import HISTORY_EVENTS, REQUEST_BYTES, CatchUp, History, Kept, Reply, Request

log = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], object]

_LINGER_MS = 3000  # How long the last events may take to leave, if a subscriber is slow to take them.
_HANG_UP_BYTES = 2**24  # ZeroMQ drops a peer that announces more, before it takes the memory.
_MOST_FOLLOWERS = 256
_FAILED_HANDSHAKE = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_AUTH
_MORE = int(zmq.SNDMORE)


class Publisher:
    """Binds at once. Use it in a `with` block, or `close` it, so that the last events get out.

        with Publisher(FREE_ENDPOINT) as publisher:
            print(publisher.endpoint)
            publisher.publish(Shot(source="studio", time_s=0.0, shot=1))

    With `endpoint=None` it opens no socket and serves only listeners. An endpoint beyond loopback
    needs `keys`, the server's folder from `onscreen keys`.

    `rejected` counts malformed and oversized requests and refused keys, and `last_rejection` says
    what the last one was: the owner watches them to send a `status`.
    """

    def __init__(
        self,
        endpoint: str | None = DEFAULT_ENDPOINT,
        *,
        keys: str | PathLike[str] | None = None,
        history_events: int = HISTORY_EVENTS,
    ) -> None:
        self.epoch = time.time_ns() // 1000  # Still exact as a JavaScript number.
        self.endpoint: str | None = None  # As bound, with the real port.
        self.rejected = 0
        self.last_rejection = ""
        self._history = History(history_events)
        self._listeners: tuple[Callable[[Event, Kept], object], ...] = ()
        self._followers: dict[bytes, Request] = {}
        self._lock = threading.RLock()  # Also the memory fence that lets threads share `_pub`.
        self._closed = False
        self._pub: zmq.Socket | None = None
        with ExitStack() as stack:
            if endpoint is not None:
                self._open(Address.parse(endpoint), None if keys is None else Keys.load(keys), stack)
            self._opened = stack.pop_all()

    def publish(self, event: E) -> E:
        """Sends the event and returns it as stamped. Any thread may call it; it waits for no one."""
        topic = event.topic
        with self._lock:
            if self._closed:
                raise OnscreenError("the publisher is closed")
            seq = self._history.next_seq(topic)
            if seq == 1 and not events.SOURCE_NAME.fullmatch(event.source):
                raise InputError(event.source, "a source's name is up to 64 letters, digits, - and _")
            event = msgspec.structs.replace(event, epoch=self.epoch, seq=seq)
            kept = self._history.add(topic, event, events.encode(event))
            if self._pub is not None:
                self._pub.send(kept.topic, _MORE)
                self._pub.send(kept.payload)
            for listener in self._listeners:
                try:
                    listener(event, kept)
                except Exception:
                    log.exception("a listener failed on %s", topic)
        return event

    @property
    def published(self) -> int:
        return self._history.published

    def state(self, prefixes: Sequence[str] = ("",)) -> list[Event]:
        """The label of each track on screen, and the last event of each other topic (or station)."""
        with self._lock:
            current = self._history.state(prefixes)
        return [events.decode((kept.topic, kept.payload)) for kept in current]

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Calls `listener` with each event, in order, on the publishing thread: it must be quick."""
        with ExitStack() as stack:
            with self._lock:
                self._listen(lambda event, _: listener(event), stack)
            yield

    @contextmanager
    def following(
        self, listener: Callable[[Kept], object], prefixes: tuple[str, ...], after: int | None
    ) -> Iterator[CatchUp]:
        """As `listening`, for a client that has had everything up to the event whose `order` is `after`."""
        with ExitStack() as stack:
            with self._lock:
                missed = None if after is None else self._history.later(prefixes, after)
                first = self._history.state(prefixes) if missed is None else missed
                start = CatchUp(first, missed is not None, self.published)
                self._listen(lambda event, kept: event.topic.startswith(prefixes) and listener(kept), stack)
            start.events.sort()
            yield start

    def _listen(self, listener: Callable[[Event, Kept], object], stack: ExitStack) -> None:
        def leave() -> None:
            with self._lock:
                self._listeners = tuple(other for other in self._listeners if other is not listener)

        self._listeners += (listener,)
        stack.callback(leave)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, address: Address, keys: Keys | None, stack: ExitStack) -> None:
        if keys is None and not is_loopback(address.host):
            cause = "publishing beyond this machine needs keys: run `onscreen keys DIR`, then add "
            raise InputError(address.endpoint, cause + "`--keys DIR/server`")
        context = zmq.Context()  # Our own, as ending it is what waits for the last events to leave.
        stack.callback(context.term)
        if keys:
            stack.enter_context(keys.admitting(context))
        pub, router = (stack.enter_context(context.socket(kind)) for kind in (zmq.PUB, zmq.ROUTER))
        pub.maxmsgsize, pub.sndhwm = REQUEST_BYTES, 10_000
        router.maxmsgsize, router.sndhwm, router.rcvhwm = _HANG_UP_BYTES, 256, 4
        # A peer without keys may see the mismatch first, and then merely hangs up.
        monitors, failed = [], _FAILED_HANDSHAKE | (zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL if keys else 0)
        for socket in (pub, router):
            socket.linger = _LINGER_MS
            socket.ipv6 = ":" in address.host
            socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 60
            if keys:
                keys.as_server(socket)
            monitors.append(stack.enter_context(socket.get_monitor_socket(failed)))
            stack.callback(socket.disable_monitor)
        self.endpoint = _bind_pair(pub, router, address).endpoint
        self._pub = pub
        thread = threading.Thread(target=self._serve, args=(router, monitors), name="requests", daemon=True)
        thread.start()
        stack.callback(thread.join)

    def _serve(self, router: zmq.Socket, monitors: list[zmq.Socket]) -> None:
        poller = zmq.Poller()
        for socket in (router, *monitors):
            poller.register(socket, zmq.POLLIN)
        while not self._closed:
            for socket, _ in poller.poll(100):
                frames = socket.recv_multipart()
                if socket is router:
                    self._take_request(router, frames)
                else:
                    self._reject("a peer failed the handshake")
        # A slow subscriber cannot ask once we are gone, so it is sent the rest now.
        for peer, request in self._followers.items():
            after = request.after if request.epoch == self.epoch else {}
            rest = Request(request="since", topics=request.topics, epoch=self.epoch, after=after)
            more = True
            while more:
                reply, page = self._answer(rest)
                _send(router, [peer], reply, page)
                after.update((kept.topic.decode(), kept.seq) for kept in page)
                more = reply.more

    def _take_request(self, router: zmq.Socket, frames: list[bytes]) -> None:
        envelope = frames[:2] if len(frames) > 2 and not frames[1] else frames[:1]  # REQ, or DEALER.
        body = frames[len(envelope) :]
        try:
            if len(body) != 1 or len(body[0]) > REQUEST_BYTES:
                raise ValueError(f"a request is one frame of at most {REQUEST_BYTES} bytes")
            request = msgspec.msgpack.decode(body[0], type=Request)
        except (ValueError, RecursionError) as error:
            self._reject(f"malformed request: {error}"[:200])
            _send(router, envelope, Reply(epoch=self.epoch, error=self.last_rejection), [])
            return
        reply, page = self._answer(request)
        _send(router, envelope, reply, page)
        if request.follow:
            if request.request == "state":
                request.epoch, request.after = self.epoch, reply.latest
            self._followers.pop(frames[0], None)
            self._followers[frames[0]] = request
            if len(self._followers) > _MOST_FOLLOWERS:
                del self._followers[next(iter(self._followers))]

    def _answer(self, request: Request) -> tuple[Reply, list[Kept]]:
        with self._lock:
            if request.request == "state":
                page, more = self._history.state(request.topics), False
            else:
                after = request.after if request.epoch == self.epoch else {}
                page, more = self._history.since(request.topics, after)
            latest = self._history.latest(request.topics)
            ended = self._closed and not more
        return Reply(epoch=self.epoch, request=request.request, latest=latest, more=more, ended=ended), page

    def _reject(self, cause: str) -> None:
        self.last_rejection = cause
        self.rejected += 1
        log.debug("%s: %s", self.endpoint, cause)


def _send(router: zmq.Socket, envelope: list[bytes], reply: Reply, page: list[Kept]) -> None:
    frames = [*envelope, events.encode(reply)]
    for kept in page:
        frames += kept.topic, kept.payload
    for frame in frames[:-1]:  # Three times as fast as `send_multipart`.
        router.send(frame, _MORE)
    router.send(frames[-1])


def _bind_pair(pub: zmq.Socket, router: zmq.Socket, address: Address) -> Address:
    attempts = 1 if address.port else 100
    while True:
        try:
            pub.bind(address.endpoint)
            bound = Address(address.host, Address.parse(pub.getsockopt_string(zmq.LAST_ENDPOINT)).port)
            try:
                router.bind(bound.next_up().endpoint)
            except (zmq.ZMQError, InputError):
                pub.unbind(pub.getsockopt_string(zmq.LAST_ENDPOINT))
                raise
            return bound
        except (zmq.ZMQError, InputError) as error:
            if (attempts := attempts - 1) == 0:
                cause = f"cannot listen on this port and the next one up: {error}"
                raise InputError(address.endpoint, cause) from error
