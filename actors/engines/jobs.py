"""Keeps jobs going on a pipeline, by doing again whatever a dead actor or node has lost.

Each attempt at a job gets a span name of its own, so that nothing left over from a lost attempt is taken
for the new one's. Any job that was under way may have caused a crash. So a job that is lost twice runs
alone, and only if the same stage then dies three times is that job blamed and failed.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure
from .pipeline import NODE, Pipeline, Restart, span_of

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)

_LOSSES_IN_COMPANY = 2
_DEATHS = 3


class Interruption(NamedTuple):
    """An actor has died. These jobs begin again by themselves."""

    restart: Restart
    keys: list[Any]


@dataclass
class _Job:
    make: Callable[[], Any]
    span: str | None = None  # None while it waits for its next attempt.
    losses: int = 0
    deaths: Counter[str] = field(default_factory=Counter)


class Jobs(Generic[Key]):
    """With `endless`, as for a broadcast, a job is never set apart or given up."""

    def __init__(self, pipeline: Pipeline, *, endless: bool = False) -> None:
        self.paused = False  # While it is set, no attempt starts.
        self._pipeline, self._endless = pipeline, endless
        self._jobs: dict[Key, _Job] = {}
        self._keys: dict[str, Key] = {}  # By span.
        self._waiting: deque[Key] = deque()
        self._given_up: deque[tuple[Key, Failure]] = deque()
        self._attempts = count()

    def __contains__(self, key: Key) -> bool:
        return key in self._jobs

    def span(self, key: Key) -> str | None:
        """That of its present attempt, if one is under way."""
        return self._jobs[key].span if key in self._jobs else None

    def has_room(self) -> bool:
        self._start_waiting()
        return self._pipeline.has_room()

    def submit(self, key: Key, make: Callable[[], Any]) -> None:
        """`make` gives the job for each attempt. Its `span` is replaced."""
        self._jobs[key] = _Job(make)
        self._waiting.append(key)
        self._start_waiting()

    def receive(self, timeout_s: float) -> tuple[Key | None, Any]:
        """The next message, with the key of its job if it has one. A `Failure` ends its job."""
        if self._given_up:
            return self._given_up.popleft()
        self._start_waiting()
        message = self._pipeline.receive(timeout_s)
        if isinstance(message, Restart):
            return None, self._interrupt(message)
        if (span := span_of(message)) is None:
            return None, message
        if span not in self._keys:
            return None, None
        key = self._keys[span]
        if isinstance(message, Failure):
            self.finish(key)
        return key, message

    def finish(self, key: Key) -> None:
        """Says that the job's last message has come."""
        self._forget(key, self._pipeline.finish)

    def cancel(self, key: Key) -> None:
        self._forget(key, self._pipeline.cancel)

    def _forget(self, key: Key, tell: Callable[[str], None]) -> None:
        if (job := self._jobs.pop(key, None)) and job.span:
            del self._keys[job.span]
            tell(job.span)

    def _start_waiting(self) -> None:
        while self._waiting and not self.paused:
            if (job := self._jobs.get(key := self._waiting.popleft())) and job.span is None:
                job.span = f"{key} #{next(self._attempts)}"
                self._keys[job.span] = key
                self._pipeline.submit(replace(job.make(), span=job.span), alone=self._is_alone(job))

    def _is_alone(self, job: _Job) -> bool:
        return job.losses >= _LOSSES_IN_COMPANY and not self._endless

    def _interrupt(self, restart: Restart) -> Interruption:
        who = f"{restart.stage} on {restart.node}" if restart.node else restart.stage
        what = f"Node {restart.node} was lost" if restart.stage == NODE else f"{who} died and is replaced"
        why = f" ({restart.cause})" if restart.cause else ""
        log.warning("%s%s. Spans to do again: %d.", what, why, len(restart.lost))
        keys = [self._keys.pop(span) for span in restart.lost if span in self._keys]
        for key in keys:
            job = self._jobs[key]
            job.deaths[restart.stage] += self._is_alone(job)
            job.span, job.losses = None, job.losses + 1
            if job.deaths[restart.stage] < _DEATHS:
                self._waiting.append(key)
            else:
                del self._jobs[key]
                cause = "died at every attempt: it crashed or was killed, perhaps for want of memory"
                self._given_up.append(
                    (key, Failure(span=None, subject=None, cause=f"its {restart.stage} {cause}"))
                )
        return Interruption(restart, keys)


def error_of(failure: Failure) -> OnscreenError:
    return (
        OnscreenError(failure.cause)
        if failure.subject is None
        else InputError(failure.subject, failure.cause)
    )
