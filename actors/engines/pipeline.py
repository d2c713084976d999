"""A chain of stages: how it is laid out, what either engine offers of it, and how each stage is hosted."""

import logging
import pkgutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

from msgspec import Struct

from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, Message, Settings
from ...protocol.transport import encoding
from ..stage import Stage

# Each copy is a source and a shard, so four keep eight cores busy, and all actors stay under 2.5 GB.
_MOST_COPIES = 4

MESSAGES = "onscreen.protocol.messages:Message"

NODE = "node"
UNFINISHED = "the stages left a span unfinished"

log = logging.getLogger(__name__)


class Link(NamedTuple):
    path: str  # "module:Class"
    several: bool = False  # One copy for each core may share the work.

    @property
    def name(self) -> str:
        return self.path.rpartition(":")[2]


# Jobs go to the first stage, and what a pipeline is told goes to the last.
Chain: TypeAlias = tuple[Link, ...]


def analysis_chain(settings: Settings, first: Link, last: Link, *, one_shard: bool = False) -> Chain:
    """The stages that every run passes through, between a source and a classifier."""
    return (
        first,
        Link("onscreen.actors.detector_shard:DetectorShard", several=not one_shard),
        Link("onscreen.actors.track_linker:TrackLinker"),
        Link("onscreen.actors.feature_locator:FeatureLocator"),
        *(Link(kind.stage) for kind in settings.evidence if kind.stage and kind.needs != "frames"),
        last,
    )


class Layout(Struct, kw_only=True):
    """All that an engine must know of a chain in order to host it."""

    chain: Chain
    messages: str = MESSAGES  # "module:Name" of a union of tagged records that includes `Failure`.
    sources: int | None = None  # Copies of the first stage. None goes by the cores, as for later stages.

    def copies(self, cores: int) -> list[int]:
        """How many of each stage suit a machine."""
        first, *rest = (min(cores, _MOST_COPIES) if link.several else 1 for link in self.chain)
        return [self.sources or first, *rest]


class Packed(Struct):
    """A record of a type that its carriers need not import."""

    kind: str
    frames: list[bytes]

    @classmethod
    def of(cls, record: Struct) -> "Packed":
        kind = type(record)
        return cls(
            f"{kind.__module__}:{kind.__qualname__}", [bytes(frame) for frame in encoding.encode(record)]
        )

    def unpack(self) -> Struct:
        return encoding.decode(self.frames, pkgutil.resolve_name(self.kind))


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

    def resize(self, sources: int) -> None:
        """Keeps this many copies of the first stage, and at least one. Only idle ones are ended."""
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


def span_of(message: Any) -> str | None:
    return getattr(getattr(message, "info", None) or message, "span", None)


class HostedStage:
    def __init__(self, link: Link, settings: Struct, kinds: Any = Message) -> None:
        self._link = link
        self._settings = settings
        self._kinds = kinds
        self._failed: set[str] = set()
        self._abandoned: deque[str] = deque()

    @cached_property
    def stage(self) -> Stage:
        return pkgutil.resolve_name(self._link.path)(self._settings)

    def prepare(self) -> None:
        """Builds the stage ahead of its first message. An error comes again then, and fails that span."""
        with suppress(Exception):
            _ = self.stage

    def feed(self, message: Any) -> Iterator[Any]:
        """Yields at most one `Failure` for a span, and nothing of that span after it."""
        span = span_of(message)
        if span in self._failed:
            return  # Runs that were under way would make the stage remember the span again.
        if not isinstance(message, Failure):
            try:
                for made in self.stage.feed(message):
                    yield self._checked(made)
                    if span in self._failed:
                        break
                return
            except Exception as error:
                log.debug("%s failed", self._link.name, exc_info=True)
                message = self._failure(span, error)
        yield from self._forget(message)
        yield message

    def abandon(self, spans: Iterable[str]) -> None:
        """Stops work on these spans, even in the midst of `feed`. The stage hears of it in `tidy`."""
        self._abandoned.extend(fresh := [span for span in spans if span not in self._failed])
        self._failed.update(fresh)

    def tidy(self) -> Iterator[Any]:
        while self._abandoned:
            yield from self._forget(Failure(span=self._abandoned.popleft(), subject=None, cause="given up"))

    def _checked(self, made: Struct) -> Any:
        # What the next stage would get from a socket: the same types in both engines, and
        # a wrong field fails here, where its span is known. No picture is copied.
        return encoding.decode(encoding.encode(made), self._kinds)

    def _forget(self, failure: Failure) -> list[Any]:
        """Returns the stage's last words on the span."""
        if failure.span is not None:
            self._failed.add(failure.span)
        if "stage" in vars(self):
            try:
                return [self._checked(made) for made in self.stage.feed(failure) if made != failure]
            except Exception:
                log.debug("%s could not forget a span", self._link.name, exc_info=True)
        return []

    def _failure(self, span: str | None, error: Exception) -> Failure:
        if isinstance(error, InputError):
            return Failure(span=span, subject=error.subject, cause=error.cause)
        if isinstance(error, OnscreenError):
            return Failure(span=span, subject=None, cause=str(error))
        cause = f"{self._link.name} failed: {type(error).__name__}: {error}"
        return Failure(span=span, subject=None, cause=cause)


def pass_down(message: Any, stages: Sequence[HostedStage]) -> Iterator[Any]:
    """What comes out of the last of these stages when the first is fed the message."""
    if not stages:
        yield message
        return
    for made in stages[0].feed(message):
        yield from pass_down(made, stages[1:])
