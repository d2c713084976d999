"""A stage as both engines run it: built on first use, with its exceptions turned into failures."""

import logging
import pkgutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct

from ...protocol import wire
from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, Message
from ..stage import Stage
from .chain import Link

log = logging.getLogger(__name__)


def span_of(message: Any) -> str | None:
    return getattr(getattr(message, "info", message), "span", None)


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
        return wire.decode(wire.encode(made), self._kinds)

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
