"""The engine whose stages are Ray actors. The caller talks to them over ZeroMQ alone."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from ...protocol.channel import Receiver, Sender, local_endpoint, wait
from ...protocol.errors import OnscreenError
from ...protocol.messages import Message, Named, NamingJob, Progress, Settings, SpanJob
from .chain import Chain
from .engine import Report, SpanNames, answer_from
from .local_ray import LocalRay, private_folder
from .plan import Entrances, Plan, collect, post

# Each copy is a source and a shard, so four keep eight cores busy, and all actors stay under 2.5 GB.
_MOST_COPIES = 4
_CHECK_EVERY_S = 0.25
_LONGEST_START_S = 180


class RayEngine:
    def __init__(self, ray: LocalRay, sources: Sender, classifier: Sender, inbox: Receiver) -> None:
        self._ray = ray
        self._sources = sources
        self._classifier = classifier
        self._inbox = inbox
        self._names = SpanNames()
        self._reports: deque[Report] = deque()  # Those that come during `name` wait here too.

    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[Report]:
        waiting = iter(jobs)
        more = True
        under_way: set[str | None] = set()
        while True:
            # A source acknowledges a job when it has decoded it. We never block on sending one,
            # since the sources may be waiting, through the whole chain, for us to take reports.
            while self._sources.credit() and more:
                job = next(waiting, None)
                if more := job is not None:
                    self._names.take(job)
                    under_way.add(job.span)
                    self._sources.send(job)
            if not more and not under_way:
                return
            if not self._reports:
                self._receive(self._sources)
            elif (report := self._reports.popleft()).span in under_way:
                if not isinstance(report, Progress):
                    under_way.remove(report.span)
                self._names.note(report)
                yield report

    def name(self, job: NamingJob) -> Named:
        self._classifier.send(job)
        return answer_from(self._answers())

    def _answers(self) -> Iterator[Message]:
        while True:
            self._classifier.credit()
            if (message := self._receive(self._classifier)) is not None:
                yield message

    def _receive(self, also_watch: Sender) -> Message | None:
        self._ray.check()
        wait(self._inbox, also_watch, timeout_s=_CHECK_EVERY_S)
        message = self._inbox.receive(timeout_s=0)
        self._inbox.acknowledge()
        if isinstance(message, Report):
            self._reports.append(message)
        return message


@contextmanager
def open_ray_engine(chain: Chain, settings: Settings) -> Iterator[RayEngine]:
    with ExitStack() as stack:
        folder = stack.enter_context(private_folder())
        inbox = stack.enter_context(closing(Receiver(local_endpoint(folder))))
        copies = min(_usable_cores(), _MOST_COPIES)
        here = str(Path.cwd())
        post(
            folder,
            Plan(chain=chain, settings=settings, copies=copies, working_folder=here, reports=inbox.endpoint),
        )
        ray = stack.enter_context(closing(LocalRay(folder)))
        entrances = _await_actors(ray, folder)
        sources = stack.enter_context(closing(Sender(entrances.sources, window=1)))
        classifier = stack.enter_context(closing(Sender([entrances.classifier], window=2)))
        yield RayEngine(ray, sources, classifier, inbox)


def _await_actors(ray: LocalRay, folder: Path) -> Entrances:
    deadline = time.monotonic() + _LONGEST_START_S
    while time.monotonic() < deadline:
        try:
            return collect(folder, Entrances)
        except FileNotFoundError:
            ray.check()
            time.sleep(0.02)
    raise OnscreenError(f"Ray did not start within {_LONGEST_START_S} s; the inline engine does without it")


def _usable_cores() -> int:
    affinity = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none.
    return len(affinity()) if affinity else psutil.cpu_count() or 1
