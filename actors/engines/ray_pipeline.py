"""A pipeline of Ray actors, as its caller sees it. The caller talks to them over ZeroMQ alone."""

import pkgutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...protocol.channel import Receiver, Sender, local_endpoint, wait
from ...protocol.errors import OnscreenError
from ...protocol.messages import Failure
from .chain import Layout
from .local_ray import LocalRay, private_folder
from .pipeline import Restart
from .plan import Down, Forget, Hello, Mend, News, Packed, Plan, Ready, post

_CHECK_EVERY_S = 0.25
_LONGEST_START_S = 180
_TOLD_WINDOW = 8
_ORDERS_WINDOW = 500


@dataclass
class _Crew:
    node: str = ""
    ready: bool = False
    sources: list[Sender] = field(default_factory=list)
    last: Sender = field(default_factory=lambda: Sender([], _TOLD_WINDOW))
    spans: dict[str, int] = field(default_factory=dict)  # Those under way, each with its source's place.
    alone: str | None = None

    def free_source(self) -> int | None:
        # A source acknowledges a job when it has yielded all of it.
        free = [place for place, source in enumerate(self.sources) if source.credit()]
        return free[0] if free and self.ready and self.alone not in self.spans else None

    def close(self) -> None:
        for sender in (*self.sources, self.last):
            sender.close()


class RayPipeline:
    def __init__(self, ray: LocalRay, reports: Receiver, news: Receiver) -> None:
        self._ray = ray
        self._reports = reports
        self._news = news
        self._driver = Sender([], _ORDERS_WINDOW)
        self._crews: dict[int, _Crew] = {}
        self._waiting: deque[tuple[Any, bool]] = deque()
        self._told: deque[Struct] = deque()
        self._orders: deque[Struct] = deque()

    def has_room(self) -> bool:
        return not self._waiting and any(crew.free_source() is not None for crew in self._crews.values())

    def submit(self, job: Any, *, alone: bool = False) -> None:
        self._waiting.append((job, alone))
        self._dispatch()

    def tell(self, message: Struct) -> None:
        self._told.append(message)
        self._dispatch()

    def receive(self, timeout_s: float) -> Any:
        deadline = time.monotonic() + timeout_s
        while True:
            self._ray.check()
            self._dispatch()
            senders = [sender for crew in self._crews.values() for sender in (*crew.sources, crew.last)]
            left_s = max(deadline - time.monotonic(), 0)
            if wait(self._reports, self._news, *senders, timeout_s=min(left_s, _CHECK_EVERY_S)):
                for sender in senders:
                    sender.credit()
                if (message := self._hear_driver() or self._hear_stages()) is not None:
                    return message
                if self.has_room():
                    return None
            if time.monotonic() >= deadline:
                return None

    def finish(self, span: str) -> None:
        for crew in self._crews.values():
            crew.spans.pop(span, None)

    def cancel(self, span: str) -> None:
        self._waiting = deque(each for each in self._waiting if each[0].span != span)
        for number, crew in self._crews.items():
            if crew.spans.pop(span, None) is not None:
                self._orders.append(Forget(crew=number, spans=[span]))

    def await_start(self) -> None:
        deadline = time.monotonic() + _LONGEST_START_S
        while not self.has_room():
            if time.monotonic() > deadline:
                cause = f"Ray did not start within {_LONGEST_START_S} s; the inline engine does without it"
                raise OnscreenError(cause)
            self.receive(_CHECK_EVERY_S)

    def close(self) -> None:
        self._driver.close()
        for crew in self._crews.values():
            crew.close()

    def _dispatch(self) -> None:
        # Nothing here waits: the stages may be waiting, through the whole chain, for us to take reports.
        while self._orders and self._driver.credit():
            self._driver.send(self._orders.popleft())
        ready = [crew for crew in self._crews.values() if crew.ready]
        while self._told and ready and ready[0].last.credit():
            ready[0].last.send(self._told.popleft())
        for crew in ready:
            while self._waiting and (place := crew.free_source()) is not None:
                job, alone = self._waiting[0]
                if alone and crew.spans:
                    break
                self._waiting.popleft()
                crew.spans[job.span] = place
                crew.alone = job.span if alone else None
                crew.sources[place].send(job)

    def _hear_stages(self) -> Any:
        message = self._reports.receive(timeout_s=0)
        self._reports.acknowledge()
        if isinstance(message, Failure) and message.span is not None:
            if not any(message.span in crew.spans for crew in self._crews.values()):
                return None
            self.cancel(message.span)  # The stages before the one that failed are still at it.
        return message

    def _hear_driver(self) -> Restart | None:
        news = self._news.receive(timeout_s=0)
        self._news.acknowledge()
        if isinstance(news, Hello):
            self._driver.redirect([news.orders])
        elif isinstance(news, Ready):
            crew = self._crews.setdefault(news.crew, _Crew())
            crew.node, crew.ready = news.node, True
            crew.sources = crew.sources or [Sender([], window=1) for _ in news.sources]
            for sender, endpoint in zip([*crew.sources, crew.last], [*news.sources, news.last], strict=True):
                sender.redirect([endpoint])
        elif isinstance(news, Down):
            crew = self._crews.setdefault(news.crew, _Crew())
            crew.ready = False
            lost = [span for span, place in crew.spans.items() if news.source in (None, place)]
            for span in lost:
                del crew.spans[span]
            self._orders.append(Mend(crew=news.crew, lost=lost))
            self._dispatch()
            return Restart(stage=news.stage, lost=lost, last=news.last, node=crew.node)
        return None


@contextmanager
def open_ray_pipeline(layout: Layout, settings: Struct) -> Iterator[RayPipeline]:
    with ExitStack() as stack:
        folder = stack.enter_context(private_folder())
        reports, news = (
            stack.enter_context(closing(Receiver(local_endpoint(folder), kinds=kinds)))
            for kinds in (pkgutil.resolve_name(layout.messages), News)
        )
        plan = Plan(
            layout=layout,
            settings=Packed.of(settings),
            working_folder=str(Path.cwd()),
            reports=reports.endpoint,
            news=news.endpoint,
        )
        post(folder, plan)
        ray = stack.enter_context(closing(LocalRay(folder)))
        pipeline = stack.enter_context(closing(RayPipeline(ray, reports, news)))
        pipeline.await_start()
        yield pipeline
