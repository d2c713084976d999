"""Follows a publisher without ever waiting: what the blocking and the async subscriber share.

Events come from the PUB socket while each is the next of its topic. One that is not is held back
until the request port has supplied what lies before it. The port is also asked twice a second, since
no later event need ever show that the last ones were dropped.
"""

import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike

import msgspec
import zmq

from . import events
from .errors import InputError, ProtocolError
from .events import SCHEMA, Event
from .transport.addresses import Address, is_loopback
from .transport.curve import Keys
from .transport.replay import Reply, Request

log = logging.getLogger(__name__)

ASK_EVERY_S = 0.5
_ANSWER_WITHIN_S = 1.5
_MOST_UNANSWERED = 3
_BATCH = 256
_FRAME_BYTES = 2**24
_NOBLOCK = int(zmq.NOBLOCK)


class Gap(msgspec.Struct, frozen=True):
    """Events that can no longer be had.

    After a publisher that died, `last_seq` is None: whether it said any more is unknown.
    """

    topic: str
    epoch: int
    first_seq: int
    last_seq: int | None


class _Version(msgspec.Struct):
    schema: int


class Following:
    def __init__(
        self, endpoint: str, topics: Sequence[str], keys: str | PathLike[str] | None, replay: bool
    ) -> None:
        address = Address.parse(endpoint)
        if not address.port:
            raise InputError(endpoint, "give the publisher's port")
        if keys is None and not is_loopback(address.host):
            cause = "a publisher on another machine needs `--keys DIR`, a folder made by `onscreen keys`"
            raise InputError(endpoint, cause)
        kinds = tuple(f"{kind}." for kind in events.KINDS)
        for topic in topics:
            if not (topic.startswith(kinds) or any(kind.startswith(topic) for kind in kinds)):
                raise InputError(
                    topic,
                    f"no topic begins so: each is KIND.SOURCE., and the kinds are {', '.join(events.KINDS)}",
                )
        loaded, requests_address = None if keys is None else Keys.load(keys), address.next_up()
        self.ready: deque[Event | Gap] = deque()
        self.answered = False  # The publisher has been reached.
        self.ended = False  # It has closed, and `ready` holds its last events.
        self.malformed = 0
        self.state_seqs: dict[tuple[int, str], int] = {}  # By epoch and topic: where the state was taken.
        self._topics = list(topics) or [""]
        self._wants_state = not replay
        self._epoch: int | None = None
        self._past_epochs: deque[int] = deque(maxlen=64)
        self._seen: dict[str, int] = {}
        self._held: Event | None = None
        self._answer: tuple[Reply, list[bytes]] | None = None
        self._ask_at_s = 0.0
        self._asking = False
        self._unanswered = 0

        context = zmq.Context.instance()
        self._events, self._requests = context.socket(zmq.SUB), context.socket(zmq.DEALER)
        self._events.rcvhwm, self._requests.sndhwm = 10_000, 2
        for topic in self._topics:
            self._events.subscribe(topic)
        for socket, target in ((self._events, address), (self._requests, requests_address)):
            socket.linger, socket.maxmsgsize = 0, _FRAME_BYTES
            socket.ipv6 = ":" in address.host
            socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 5
            if loaded:
                loaded.as_client(socket)
            socket.connect(target.endpoint)

    def advance(self) -> None:
        """Moves what has arrived into `ready`."""
        for _ in range(_BATCH):
            if self._held is None and (frames := _receive(self._events)):
                self._held = self._decode(frames)
                if self._held is None:
                    continue
            held = self._held
            if held is not None and self._is_in_turn(held):
                self._deliver_held(held)
            elif self._answer or self._fetch_answer():
                assert self._answer
                if held is not None and held.epoch == self._epoch != self._answer[0].epoch:
                    self._deliver_held(held)  # Its publisher is gone, so there is no one to ask.
                else:
                    answer, self._answer = self._answer, None
                    self._apply(*answer)
            elif held is not None and self._unanswered >= _MOST_UNANSWERED:
                self._deliver_held(held)
            else:
                break
        self._ask_if_due()

    def waiting_for(self) -> tuple[list[zmq.Socket], float]:
        """The sockets that could bring news, and the longest to wait for them."""
        held = self._held
        if self._answer or (held and (self._is_in_turn(held) or self._unanswered >= _MOST_UNANSWERED)):
            return [self._requests], 0.0
        return [self._requests] if held else [self._events, self._requests], max(
            self._ask_at_s - time.monotonic(), 0
        )

    def close(self) -> None:
        self._events.close()
        self._requests.close()

    def _is_in_turn(self, event: Event) -> bool:
        if event.epoch != self._epoch:
            return event.epoch in self._past_epochs
        return event.seq <= self._seen.get(event.topic, 0) + 1

    def _deliver_held(self, event: Event) -> None:
        self._held = None
        if event.epoch != self._epoch:
            if event.epoch in self._past_epochs:
                return
            self._enter(event.epoch)
        self._deliver(event)

    def _deliver(self, event: Event) -> None:
        topic = event.topic
        seen = self._seen.get(topic, 0)
        if event.seq > seen:
            if event.seq > seen + 1:
                self.ready.append(Gap(topic, event.epoch, seen + 1, event.seq - 1))
            self._seen[topic] = event.seq
            self.ready.append(event)

    def _enter(self, epoch: int) -> None:
        if self._epoch is not None:
            self._past_epochs.append(self._epoch)
            if not self.ended:
                self.ready += (Gap(topic, self._epoch, seq + 1, None) for topic, seq in self._seen.items())
        self._epoch, self._seen = epoch, {}
        self.ended = self._wants_state = False

    def _fetch_answer(self) -> bool:
        if frames := _receive(self._requests):
            self._check_version(frames[0])
            try:
                reply = msgspec.msgpack.decode(frames[0], type=Reply)
            except (ValueError, RecursionError):
                self.malformed += 1
                return False
            if reply.error:
                raise ProtocolError(f"the publisher refused us: {reply.error}")
            self._answer = reply, frames[1:]
        return bool(frames)

    def _apply(self, reply: Reply, frames: list[bytes]) -> None:
        self.answered, self._asking, self._unanswered = True, False, 0
        self._ask_at_s = 0.0 if reply.more else time.monotonic() + ASK_EVERY_S
        if reply.epoch in self._past_epochs or (reply.request == "state" and not self._wants_state):
            return
        if reply.epoch != self._epoch:
            self._enter(reply.epoch)
        found = filter(None, map(self._decode, zip(frames[::2], frames[1::2], strict=False)))
        if reply.request == "state":
            self.ready += found
            self._seen = reply.latest
            self.state_seqs = {(reply.epoch, topic): seq for topic, seq in reply.latest.items()}
        else:
            for event in found:
                self._deliver(event)
            for topic, latest in () if reply.more else reply.latest.items():
                if latest > (seen := self._seen.get(topic, 0)):
                    self.ready.append(Gap(topic, reply.epoch, seen + 1, latest))
                    self._seen[topic] = latest
        self.ended |= reply.ended

    def _ask_if_due(self) -> None:
        now_s = time.monotonic()
        if now_s < self._ask_at_s and (self._asking or self._held is None):
            return
        if self._asking:
            if self._requests.poll(0):  # We are the slow one.
                return
            # With no event held, the publisher may just not be up yet.
            self._unanswered += self._held is not None
        request = Request(
            request="state" if self._wants_state else "since",
            topics=self._topics,
            epoch=self._epoch,
            after=self._seen,
            follow=True,
        )
        with suppress(zmq.Again):
            self._requests.send(events.encode(request), _NOBLOCK)
        self._asking, self._ask_at_s = True, now_s + _ANSWER_WITHIN_S

    def _decode(self, frames: Sequence[bytes]) -> Event | None:
        try:
            return events.decode(frames)
        except ProtocolError as error:
            self._check_version(frames[-1])
            self.malformed += 1
            log.debug("%s", error)
            return None

    def _check_version(self, payload: bytes) -> None:
        with suppress(ValueError, RecursionError):
            if (schema := msgspec.msgpack.decode(payload, type=_Version).schema) > SCHEMA:
                raise ProtocolError(f"the publisher speaks schema {schema}, and this version reads {SCHEMA}")


def _receive(socket: zmq.Socket) -> list[bytes]:
    """Twice as fast as `recv_multipart`, which asks the socket after each frame."""
    try:
        frame = socket.recv(_NOBLOCK, copy=False)
    except zmq.Again:
        return []
    frames = [frame.bytes]
    while frame.more:
        frame = socket.recv(copy=False)
        frames.append(frame.bytes)
    return frames
