"""The engine that calls the stages in this process."""

from collections.abc import Iterable, Iterator

from ...protocol.messages import Failure, Message, Named, NamingJob, Progress, Settings, SpanAnalysis, SpanJob
from .chain import Chain
from .engine import Report, SpanNames, answer_from
from .hosting import HostedStage


class InlineEngine:
    def __init__(self, chain: Chain, settings: Settings) -> None:
        self._stages = [HostedStage(link, settings) for link in chain]
        self._names = SpanNames()

    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[Report]:
        for job in jobs:
            self._names.take(job)
            ending = Failure(span=job.span, subject=None, cause="the stages left a span unfinished")
            for report in self._pass_down(job, 0):
                if isinstance(report, Progress):
                    yield report
                elif isinstance(report, SpanAnalysis | Failure):
                    ending = report
                if isinstance(report, Failure):
                    break
            if isinstance(ending, Failure):
                for stage in self._stages:  # Those before the one that failed forget it too.
                    list(stage.feed(ending))
            self._names.note(ending)
            yield ending

    def name(self, job: NamingJob) -> Named:
        return answer_from(self._stages[-1].feed(job))

    def _pass_down(self, message: Message, depth: int) -> Iterator[Message]:
        if depth == len(self._stages):
            yield message
            return
        for made in self._stages[depth].feed(message):
            yield from self._pass_down(made, depth + 1)
