"""The engine that calls the stages in this process."""

from collections.abc import Iterable, Iterator

from ...protocol.messages import Failure, Named, NamingJob, Progress, Settings, SpanAnalysis, SpanJob
from .chain import Chain
from .engine import Report, SpanNames, answer_from
from .hosting import HostedStage, pass_down


class InlineEngine:
    def __init__(self, chain: Chain, settings: Settings) -> None:
        self._stages = [HostedStage(link, settings) for link in chain]
        self._names = SpanNames()

    def analyse(self, jobs: Iterable[SpanJob]) -> Iterator[Report]:
        for job in jobs:
            self._names.take(job)
            ending = Failure(span=job.span, subject=None, cause="the stages left a span unfinished")
            for report in pass_down(job, self._stages):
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
