"""What an engine needs of a stage."""

from collections.abc import Iterator
from typing import Protocol

from ..protocol.messages import Message, Settings


class Stage(Protocol):
    """A plain object that knows nothing of sockets or Ray.

    It yields unchanged any message that is not its own, and keeps its state per span, from the
    span's first run to the one that ends it or to its `Failure`. Arrays are shared, not copied:
    those it is fed are read-only, and it must not change one after yielding it. It may simply raise,
    and is then fed the `Failure` that the engine makes of that.
    """

    def __init__(self, settings: Settings) -> None: ...

    def feed(self, message: Message) -> Iterator[Message]: ...
