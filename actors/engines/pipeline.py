"""A running chain of stages, as either engine offers it. Jobs may last for weeks."""

from typing import Any, Protocol

from msgspec import Struct

NODE = "node"


class Restart(Struct, kw_only=True):
    """An actor has died, or a whole node. A new actor is on its way, and starts with no state."""

    stage: str  # The name of its class, or `NODE`.
    lost: list[str]  # Spans that every stage forgets. To go on with one, submit it under a new name.
    last: bool  # The last stage is among the dead, and with it all that it was told so far.
    node: str = ""  # Its address, on a cluster.
    cause: str = ""  # If it raised, and was not killed.


class Pipeline(Protocol):
    """It belongs to one thread, which must keep calling `receive`. No other method waits."""

    def has_room(self) -> bool:
        """Whether a job would start at once."""
        ...

    def submit(self, job: Any, *, alone: bool = False) -> None:
        """Gives the job to the next free source. Its `span` is a name that no job has had before.

        A job that is `alone` shares its stages with no other, so that a crash can be put down to it.
        """
        ...

    def tell(self, message: Struct) -> None:
        """Sends a message to the last stage. After a `Restart`, it is kept for the new actor."""
        ...

    def receive(self, timeout_s: float) -> Any:
        """The next thing that the last stage yields, or a `Restart`.

        None when the time is up, or sooner when there may be room. A `Failure` ends its span.
        """
        ...

    def finish(self, span: str) -> None:
        """Says that the span's last message has come, so that no `Restart` counts it as lost."""
        ...

    def cancel(self, span: str) -> None:
        """Its source stops at its next yield, and every stage is fed a `Failure` of it."""
        ...
