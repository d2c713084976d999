"""What callers get from either engine."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeAlias

from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, Message, Named, NamingJob, Progress, SpanAnalysis, SpanJob

Report: TypeAlias = Progress | SpanAnalysis | Failure


class Engine(Protocol):
    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[Report]:
        """Ends each job with one `SpanAnalysis` or one `Failure`, in any order.

        A job is drawn only when a source is free. No two jobs of one engine may share a span name.
        """
        ...

    def name(self, job: NamingJob) -> Named:
        """Raises the `error_of` the classifier's failure, if it has one."""
        ...


class SpanNames:
    """Stages remember a span that failed or was left unfinished, so its name cannot serve again."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, job: SpanJob) -> None:
        if job.span in self._taken:
            raise ValueError(f"each attempt at a span needs its own name, and {job.span!r} is taken")
        self._taken.add(job.span)

    def note(self, report: Report) -> None:
        if isinstance(report, SpanAnalysis):
            self._taken.discard(report.span)


def error_of(failure: Failure) -> OnscreenError:
    if failure.subject is None:
        return OnscreenError(failure.cause)
    return InputError(failure.subject, failure.cause)


def answer_from(messages: Iterable[Message]) -> Named:
    """Reads the classifier's messages up to its answer to a naming job."""
    for message in messages:
        if isinstance(message, Named):
            return message
        if isinstance(message, Failure) and message.span is None:
            raise error_of(message)
    raise OnscreenError("the classifier gave no names")
