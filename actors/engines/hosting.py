"""A stage as both engines run it: built on first use, with its exceptions turned into failures."""

import logging
import pkgutil
from collections.abc import Iterator
from functools import cached_property

from ...protocol import wire
from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, Findings, Message, Named, NamingJob, Run, Settings
from ..stage import Stage
from .chain import Link

log = logging.getLogger(__name__)


def span_of(message: Message) -> str | None:
    if isinstance(message, Run | Findings):
        return message.info.span
    return None if isinstance(message, NamingJob | Named) else message.span


class HostedStage:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link = link
        self._settings = settings
        self._failed: set[str] = set()

    @cached_property
    def stage(self) -> Stage:
        return pkgutil.resolve_name(self._link.path)(self._settings)

    def feed(self, message: Message) -> Iterator[Message]:
        """Yields at most one `Failure` for a span, and nothing of that span after it."""
        span = span_of(message)
        if span in self._failed:
            return  # Runs that were under way would make the stage remember the span again.
        if isinstance(message, Failure):
            yield self._forget(message)
            return
        try:
            for made in self.stage.feed(message):
                # What the next stage would get from a socket: the same types in both engines, and
                # a wrong field fails here, where its span is known. No picture is copied.
                yield wire.decode(wire.encode(made), Message)
        except Exception as error:
            log.debug("%s failed", self._link.name, exc_info=True)
            yield self._forget(self._failure(span, error))

    def _forget(self, failure: Failure) -> Failure:
        if failure.span is not None:
            self._failed.add(failure.span)
        if "stage" in vars(self):
            try:
                list(self.stage.feed(failure))
            except Exception:
                log.debug("%s could not forget a span", self._link.name, exc_info=True)
        return failure

    def _failure(self, span: str | None, error: Exception) -> Failure:
        if isinstance(error, InputError):
            return Failure(span=span, subject=error.subject, cause=error.cause)
        if isinstance(error, OnscreenError):
            return Failure(span=span, subject=None, cause=str(error))
        cause = f"{self._link.name} failed: {type(error).__name__}: {error}"
        return Failure(span=span, subject=None, cause=cause)
