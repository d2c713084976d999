"""Messages between stages, over ZeroMQ, with credit: none is lost, and none piles up.

A receiver answers each message once it has dealt with it: with the header alone, or with the header
and its reason for dropping it. A sender has at most `window` messages unanswered at each receiver.
Each end belongs to one thread. Closing never blocks, and discards what is unsent: `flush` first.
"""

import logging
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgpack
import msgspec
import zmq
from msgspec import Struct

from ..errors import ProtocolError
from ..messages import SCHEMA, Message
from . import encoding
from .curve import KeyPair, key_of

HEADER = b"onscreen/%d" % SCHEMA
_LARGE_BYTES = 2**16
_SMALL_PARTS = msgspec.msgpack.Decoder(list[bytes | None])

log = logging.getLogger(__name__)

_ANSWER_BYTES = 1024
# A run of frames then crosses in a few system calls. The kernel may grant less.
_SOCKET_BUFFER_BYTES = 2**22
_NAMELESS = "ipc://@"  # Linux's abstract sockets
_LONGEST_CONNECT_S = 30


@dataclass(frozen=True)
class Limits:
    """The naming job of a long film takes a tenth of these."""

    frame_bytes: int = 2**31 - 1
    message_bytes: int = 2**31
    frames: int = 2**16

    def check(self, frames: Sequence[encoding.Frame]) -> None:
        sizes = [len(frame) for frame in frames]
        for amount, limit, what in (
            (len(sizes), self.frames, "frames"),
            (max(sizes), self.frame_bytes, "bytes in one frame"),
            (sum(sizes), self.message_bytes, "bytes"),
        ):
            if amount > limit:
                raise ProtocolError(f"a message has {amount} {what}, and the limit is {limit}")


def check_header(header: encoding.Frame) -> None:
    if header != HEADER:
        raise ProtocolError(f"the peer speaks {bytes(header[:32])!r}, and this version speaks {HEADER!r}")


def to_frames(message: msgspec.Struct, limits: Limits) -> list[encoding.Frame]:
    parts = encoding.encode(message)
    small: Any = msgpack.packb([part if len(part) < _LARGE_BYTES else None for part in parts])
    frames = [HEADER, small, *(part for part in parts if len(part) >= _LARGE_BYTES)]
    limits.check(frames)
    return frames


def from_frames(frames: Sequence[encoding.Frame], limits: Limits, kinds: Any = Message) -> Any:
    check_header(frames[0])
    limits.check(frames)
    try:
        small = _SMALL_PARTS.decode(frames[1])
    except (IndexError, msgspec.MsgspecError) as error:
        raise ProtocolError(f"malformed message: {error}") from error
    if small.count(None) != len(frames) - 2:
        raise ProtocolError("malformed message: its frames are not the ones that it lists")
    large = iter(frames[2:])
    return encoding.decode([next(large) if part is None else part for part in small], kinds)


_LIMITS = Limits()


def local_endpoint(folder: Path) -> str:
    """A new endpoint to bind: a socket file in this private folder, or else any loopback port."""
    if zmq.IPC_PATH_MAX_LEN and zmq.has("ipc"):
        return f"ipc://{folder / secrets.token_hex(6)}"
    return "tcp://127.0.0.1:*"


def node_endpoint() -> str:
    """A new endpoint that only this user of this Linux machine can reach, and that leaves no file."""
    return f"{_NAMELESS}onscreen-{secrets.token_hex(12)}"


def _socket(kind: int, frame_bytes: int, key_pair: KeyPair | None) -> zmq.Socket:
    socket = (key_pair.context if key_pair else zmq.Context.instance()).socket(kind)
    socket.linger = 0
    socket.maxmsgsize = frame_bytes  # ZeroMQ hangs up on a peer that announces a larger frame.
    return socket


class Receiver:
    """Binds, and takes messages of the union `kinds` from any number of senders, each in its order."""

    def __init__(
        self, endpoint: str, limits: Limits = _LIMITS, kinds: Any = Message, key_pair: KeyPair | None = None
    ) -> None:
        self.dropped = 0
        self._kinds = kinds
        self._limits = limits
        self._key_pair = key_pair
        self._owed: list[bytes] = []
        self._shunned: set[bytes] = set()
        self.sockets = [_socket(zmq.ROUTER, limits.frame_bytes, key_pair)]
        if endpoint.startswith(_NAMELESS):
            self.sockets[0].set(zmq.IPC_FILTER_UID, os.getuid())
        try:
            self.sockets[0].bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OSError(error.errno, f"cannot listen on {endpoint}: {error}") from error
        self.endpoint = self.sockets[0].getsockopt_string(zmq.LAST_ENDPOINT)

    def listen(self, host: str) -> str:
        """Also takes messages from the keys that its key_pair admits. Returns the sealed endpoint."""
        assert self._key_pair is not None
        return self._key_pair.bind(self.sockets[0], host)

    def shun(self, name: str) -> None:
        """Drops all that comes, or has come, from the sender of this name."""
        self._shunned.add(name.encode())

    def receive(self, timeout_s: float | None = None) -> Any:
        """None when the time is up, or when what came has been dropped."""
        if not wait(self, timeout_s=timeout_s):
            return None
        sender, *frames = self.sockets[0].recv_multipart(copy=False)
        if sender.bytes in self._shunned:
            return None
        try:
            message = from_frames([frame.buffer for frame in frames], self._limits, self._kinds)
        except ProtocolError as error:
            self.dropped += 1
            log.debug("%s dropped a message: %s", self.endpoint, error)
            reason = str(error).encode(errors="replace")[:_ANSWER_BYTES]
            self.sockets[0].send_multipart([sender.bytes, HEADER, reason])
            return None
        self._owed.append(sender.bytes)
        return message

    def acknowledge(self) -> None:
        """Says that all messages received so far are dealt with, which returns their credit."""
        while self._owed:
            self.sockets[0].send_multipart([self._owed.pop(), HEADER])

    def close(self) -> None:
        self.sockets[0].close()


class Sender:
    """Connects to receivers, and gives each message to the least busy one.

    A plain endpoint may be bound later. A sealed one is tried once, since a connection that was made
    anew would hide that messages were lost: see `drop_broken`.
    Its methods raise `ProtocolError` on learning that a receiver has dropped a message.
    """

    def __init__(
        self,
        endpoints: list[str],
        window: int,
        limits: Limits = _LIMITS,
        key_pair: KeyPair | None = None,
        name: str = "",
    ) -> None:
        self._window = window
        self._limits = limits
        self._key_pair = key_pair
        self._name = name
        self._connected: dict[str, zmq.Socket] = {}
        self._credits: dict[zmq.Socket, int] = {}
        self.connecting: dict[zmq.Socket, float] = {}  # Sealed ones that are not through yet, and since when.
        self.redirect(endpoints)

    @property
    def sockets(self) -> list[zmq.Socket]:
        return list(self._connected.values())

    def redirect(self, endpoints: list[str]) -> None:
        """From now on these are the receivers. What was under way to any other is given up."""
        for endpoint in self._connected.keys() - endpoints:
            socket = self._connected.pop(endpoint)
            del self._credits[socket]
            self.connecting.pop(socket, None)
            socket.close()
        for endpoint in endpoints:
            if endpoint not in self._connected:
                self._connect(endpoint)

    def drop_broken(self) -> list[str]:
        """Gives up, and returns, each sealed endpoint whose connection broke or was not made in time."""
        self.credit()
        since_s = time.monotonic() - _LONGEST_CONNECT_S
        broken = [
            endpoint
            for endpoint, socket in self._connected.items()
            if key_of(endpoint)
            and not _can(socket, zmq.POLLOUT)
            and self.connecting.get(socket, since_s) <= since_s
        ]
        self.redirect([endpoint for endpoint in self._connected if endpoint not in broken])
        return broken

    def credit(self) -> int:
        """How many messages can be sent without waiting."""
        for socket in self.sockets:
            if socket in self.connecting:
                if _can(socket, zmq.POLLOUT):
                    del self.connecting[socket]
                    self._credits[socket] = self._window
                continue
            while self._credits[socket] < self._window and _can(socket, zmq.POLLIN):
                self._credits[socket] += 1
                header, *reason = socket.recv_multipart()
                check_header(header)
                if reason:
                    raise ProtocolError(
                        f"the receiver dropped a message: {reason[0].decode(errors='replace')}"
                    )
        return sum(self._credits.values())

    def send(self, message: Struct) -> None:
        """Waits for credit. Large arrays are sent from where they lie: do not change them afterwards."""
        frames = to_frames(message, self._limits)
        while not self.credit():
            wait(self)
        socket = max(self._credits, key=self._credits.__getitem__)
        self._credits[socket] = self._credits.pop(socket) - 1  # Now last in line among equals.
        with suppress(zmq.Again):  # Its connection has just broken.
            socket.send_multipart(frames, copy=False)

    def flush(self, timeout_s: float | None = None) -> bool:
        """Waits until every message is acknowledged. False if the receivers are silent for that long."""
        while self.credit() < self._window * len(self.sockets):
            if not wait(self, timeout_s=timeout_s):
                return False
        return True

    def close(self) -> None:
        self.redirect([])

    def _connect(self, endpoint: str) -> None:
        socket = self._connected[endpoint] = _socket(zmq.DEALER, _ANSWER_BYTES, self._key_pair)
        if self._name:
            socket.routing_id = self._name.encode()
        if key_of(endpoint):
            assert self._key_pair is not None
            socket.immediate, socket.reconnect_ivl, socket.sndtimeo = True, -1, 0
            self._credits[socket], self.connecting[socket] = 0, time.monotonic()
            self._key_pair.connect(socket, endpoint)
            return
        if endpoint.startswith(_NAMELESS):
            socket.reconnect_ivl = -1  # Anyone could take the name of a receiver that has died.
        socket.sndbuf = _SOCKET_BUFFER_BYTES
        self._credits[socket] = self._window
        socket.connect(endpoint)


def _can(socket: zmq.Socket, event: int) -> bool:
    events: Any = socket.get(zmq.EVENTS)
    return bool(events & event)


class End(Protocol):
    @property
    def sockets(self) -> Sequence[Any]:
        """ZeroMQ's, or the numbers of the system's own."""
        ...


def wait(*ends: End, timeout_s: float | None = None) -> bool:
    """Waits until a receiver has a message, or a sender an answer or a connection. False on a time-out."""
    watched: Any = [(socket, zmq.POLLIN) for end in ends for socket in end.sockets]
    watched += [(socket, zmq.POLLOUT) for end in ends if isinstance(end, Sender) for socket in end.connecting]
    return bool(zmq.zmq_poll(watched, -1 if timeout_s is None else round(timeout_s * 1000)))
