"""A message as ZeroMQ frames: a header, its small parts in one msgpack list, then its large parts.

The parts are the frames of `wire.encode`. Nil in the list stands for the next large one. So pictures
are not copied, while a hundred thousand descriptors cost one frame, and one that is kept holds on
to no memory but its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
import msgspec

from . import wire
from .errors import ProtocolError
from .messages import SCHEMA, Message

HEADER = b"onscreen/%d" % SCHEMA
_LARGE_BYTES = 2**16
_SMALL_PARTS = msgspec.msgpack.Decoder(list[bytes | None])


@dataclass(frozen=True)
class Limits:
    """The naming job of a long film takes a tenth of these."""

    frame_bytes: int = 2**31 - 1
    message_bytes: int = 2**31
    frames: int = 2**16

    def check(self, frames: Sequence[wire.Frame]) -> None:
        sizes = [len(frame) for frame in frames]
        for amount, limit, what in (
            (len(sizes), self.frames, "frames"),
            (max(sizes), self.frame_bytes, "bytes in one frame"),
            (sum(sizes), self.message_bytes, "bytes"),
        ):
            if amount > limit:
                raise ProtocolError(f"a message has {amount} {what}, and the limit is {limit}")


def check_header(header: wire.Frame) -> None:
    if header != HEADER:
        raise ProtocolError(f"the peer speaks {bytes(header[:32])!r}, and this version speaks {HEADER!r}")


def to_frames(message: msgspec.Struct, limits: Limits) -> list[wire.Frame]:
    parts = wire.encode(message)
    small: Any = msgpack.packb([part if len(part) < _LARGE_BYTES else None for part in parts])
    frames = [HEADER, small, *(part for part in parts if len(part) >= _LARGE_BYTES)]
    limits.check(frames)
    return frames


def from_frames(frames: Sequence[wire.Frame], limits: Limits, kinds: Any = Message) -> Any:
    check_header(frames[0])
    limits.check(frames)
    try:
        small = _SMALL_PARTS.decode(frames[1])
    except (IndexError, msgspec.MsgspecError) as error:
        raise ProtocolError(f"malformed message: {error}") from error
    if small.count(None) != len(frames) - 2:
        raise ProtocolError("malformed message: its frames are not the ones that it lists")
    large = iter(frames[2:])
    return wire.decode([next(large) if part is None else part for part in small], kinds)
