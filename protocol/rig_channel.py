"""Messages between the rig's actors, over ZeroMQ.

Unlike the stages of `channel`, a camera cannot be asked to wait. So a sender may offer a message,
which is refused when the receiver is a few messages behind. Each end belongs to one thread.
"""

from typing import Any

import zmq
from msgspec import Struct

from .transport import encoding
from .transport.channel import HEADER, check_header

_QUEUE = 16


class Inbox:
    """Binds, and takes messages of the union `kinds` from any number of outboxes."""

    def __init__(self, endpoint: str, kinds: Any) -> None:
        self._kinds = kinds
        self._socket = zmq.Context.instance().socket(zmq.PULL)
        self._socket.linger, self._socket.rcvhwm = 0, _QUEUE
        self._socket.bind(endpoint)
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self, timeout_s: float) -> Any:
        """None when the time is up."""
        if not self._socket.poll(round(timeout_s * 1000)):
            return None
        header, *frames = (frame.buffer for frame in self._socket.recv_multipart(copy=False))
        check_header(header)
        return encoding.decode(frames, self._kinds)

    def close(self) -> None:
        self._socket.close()


class Outbox:
    def __init__(self, endpoint: str) -> None:
        self._socket = zmq.Context.instance().socket(zmq.PUSH)
        # It lingers, so that an actor's last words arrive.
        self._socket.linger, self._socket.sndhwm = 2000, _QUEUE
        self._socket.connect(endpoint)

    def offer(self, message: Struct, timeout_s: float = 0.0) -> bool:
        """False if there is no room in time. Arrays are sent from where they lie: do not change them."""
        if not self._socket.poll(round(timeout_s * 1000), zmq.POLLOUT):
            return False
        self._socket.send_multipart([HEADER, *encoding.encode(message)], copy=False)
        return True

    def close(self) -> None:
        self._socket.close()
