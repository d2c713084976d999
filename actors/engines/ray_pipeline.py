"""A pipeline of Ray actors, as its caller sees it. The caller talks to them over ZeroMQ alone."""

import logging
import pkgutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...protocol.channel import Receiver, Sender, local_endpoint, wait
from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, SpanJob
from ...protocol.remote_files import FileServer
from ...protocol.sealing import Identity
from . import plan as talk
from .chain import Layout
from .cluster import allow_many_sockets, model_files, reach_head
from .crews import Crew
from .local_ray import LocalRay, private_folder
from .pipeline import NODE, Restart

log = logging.getLogger(__name__)

_CHECK_EVERY_S = 0.25
_LOOK_EVERY_S = 0.05  # While reports pour in, so that each costs the same however many nodes there are.
_NOTICE_IDLE_S = 30
_LONGEST_IDLE_S = 600


class RayPipeline:
    def __init__(self, plan: talk.Plan, ray: LocalRay, news: Receiver, own: ExitStack) -> None:
        self._plan = plan
        self._ray = ray
        self._news = news
        self._own = own
        self._identity = own.enter_context(closing(Identity())) if plan.cluster else None
        self._files: FileServer | None = None
        kinds = pkgutil.resolve_name(plan.layout.messages)
        inbox = Receiver(local_endpoint(Path(plan.folder)), kinds=kinds, identity=self._identity)
        self._reports = own.enter_context(closing(inbox))
        self._driver = own.enter_context(closing(Sender([], talk.WINDOW)))
        self._crews: dict[int, Crew] = {}
        own.callback(lambda: [crew.close() for crew in self._crews.values()])
        self._listener: Crew | None = None  # The one whose last stage is told things.
        self._waiting: deque[tuple[Any, bool]] = deque()
        self._told: deque[Struct] = deque()
        self._orders: deque[Struct] = deque()
        self._looked_s = time.monotonic()
        self._idle_s = 0.0  # Spent waiting with no crew within reach.

    def has_room(self) -> bool:
        return not self._waiting and any(crew.takes() for crew in self._crews.values())

    def submit(self, job: Any, *, alone: bool = False) -> None:
        if self._files and isinstance(job, SpanJob):
            self._files.offer(str(Path(job.video.path)))
        self._waiting.append((job, alone))
        self._dispatch()

    def tell(self, message: Struct) -> None:
        self._told.append(message)
        self._dispatch()

    def receive(self, timeout_s: float) -> Any:
        deadline = time.monotonic() + timeout_s
        self._dispatch()
        if time.monotonic() - self._looked_s < _LOOK_EVERY_S and (message := self._hear_stages()) is not None:
            return message
        while True:
            had_room = self.has_room()
            self._look()
            if (message := self._hear_driver() or self._hear_stages()) is not None:
                return message
            self._dispatch()
            left_s = deadline - time.monotonic()
            if left_s <= 0 or (self.has_room() and not had_room):
                return None
            senders = [sender for crew in self._crews.values() for sender in crew.senders]
            wait(self._reports, self._news, *senders, timeout_s=min(left_s, _CHECK_EVERY_S))

    def finish(self, span: str) -> None:
        for crew in self._crews.values():
            crew.spans.pop(span, None)

    def cancel(self, span: str) -> None:
        self._waiting = deque(each for each in self._waiting if each[0].span != span)
        for number, crew in self._crews.items():
            if crew.spans.pop(span, None) is not None:
                self._orders.append(talk.Forget(crew=number, spans=[span]))

    def _look(self) -> None:
        idle_before_s, now_s = self._idle_s, time.monotonic()
        self._idle_s += min(now_s - self._looked_s, 2 * _CHECK_EVERY_S)
        self._looked_s = now_s
        for number, crew in self._crews.items():
            # Whatever was under way on a broken connection may be lost, so its actor counts as dead.
            for endpoint in (endpoint for sender in crew.senders for endpoint in sender.drop_broken()):
                self._orders.append(talk.Replace(crew=number, endpoint=endpoint))
            crew.look()
            if crew.ready and crew.last.sockets and not crew.last.connecting:
                self._idle_s = 0.0
        if self._idle_s > _LONGEST_IDLE_S:
            raise OnscreenError(f"no actor has been within reach for {_LONGEST_IDLE_S} s")
        if self._plan.cluster and idle_before_s < _NOTICE_IDLE_S <= self._idle_s:
            log.warning("Waiting for a node that has CPUs, and whose ports this machine can reach.")

    def _dispatch(self) -> None:
        # Nothing here waits: the stages may be waiting, through the whole chain, for us to take reports.
        while self._orders and self._driver.credit():
            self._driver.send(self._orders.popleft())
        if self._listener is None:
            self._listener = next((crew for crew in self._crews.values() if crew.ready), None)
        while self._told and self._listener and self._listener.last.credit():
            self._listener.last.send(self._told.popleft())
        while self._waiting:
            job, alone = self._waiting[0]
            able = (crew for crew in self._crews.values() if crew.takes(alone=alone))
            if (crew := min(able, key=lambda crew: len(crew.spans), default=None)) is None:
                return
            self._waiting.popleft()
            crew.give(job, job.span, alone=alone)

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
        if news is None:
            self._ray.check()
        elif isinstance(news, talk.Hello):
            self._greet(news)
        elif isinstance(news, talk.Refusal):
            raise InputError(self._plan.cluster or "", news.cause)
        elif isinstance(news, talk.Admit) and self._identity:
            self._identity.admit(news.keys)
            self._orders.append(talk.Proceed(crew=news.crew, lost=[]))
        elif isinstance(news, talk.Ready):
            if news.crew not in self._crews:
                self._crews[news.crew] = Crew(news.node, self._identity)
            self._crews[news.crew].open(news)
        elif isinstance(news, talk.Down):
            restart = self._lose(news)
            self._orders.append(talk.Proceed(crew=news.crew, lost=restart.lost if restart else []))
            self._dispatch()
            return restart
        elif isinstance(news, talk.Gone):
            if news.cause:
                log.warning("Node %s is left out: %s", news.node, news.cause)
            restart = self._lose(talk.Down(crew=news.crew, stage=NODE, source=None, last=True))
            if crew := self._crews.pop(news.crew, None):
                crew.close()
            return restart
        return None

    def _greet(self, hello: talk.Hello) -> None:
        self._driver.redirect([hello.orders])
        if self._identity is None:
            self._orders.append(talk.Start(reports=self._reports.endpoint))
            return
        self._files = self._own.enter_context(closing(FileServer(self._identity, hello.host)))
        for path, _ in self._plan.models.values():
            self._files.offer(path)
        self._orders.append(talk.Start(reports=self._reports.listen(hello.host), files=self._files.endpoint))

    def _lose(self, news: talk.Down) -> Restart | None:
        crew = self._crews.get(news.crew)
        if crew is None or crew.written_off:
            return None  # Nothing was entrusted to it, or its loss is old news.
        crew.written_off = news.stage == NODE
        last = news.last and crew is self._listener
        if news.last:
            self._reports.shun(crew.last_endpoint)  # A late answer would be taken for its successor's.
            crew.last.close()
        if last:
            self._listener = None
            self._told.clear()
        return Restart(
            stage=news.stage, lost=crew.lose(news.source), last=last, node=crew.node, cause=news.cause
        )


@contextmanager
def open_ray_pipeline(
    layout: Layout, settings: Struct, cluster: str | None, cores: int
) -> Iterator[RayPipeline]:
    if cluster is not None:
        cluster = reach_head(cluster)
        allow_many_sockets()
    with ExitStack() as own:
        folder = own.enter_context(private_folder())
        news = own.enter_context(closing(Receiver(local_endpoint(folder), kinds=talk.News)))
        plan = talk.Plan(
            layout=layout,
            settings=talk.Packed.of(settings),
            folder=str(folder),
            working_folder=str(Path.cwd()),
            news=news.endpoint,
            cluster=cluster,
            cores=cores,
            version=version("onscreen") if cluster else "",
            models=model_files(settings) if cluster else {},
        )
        talk.post(folder, plan)
        ray = own.enter_context(closing(LocalRay(folder, private=cluster is None)))
        pipeline = RayPipeline(plan, ray, news, own)
        while not pipeline.has_room():
            pipeline.receive(_CHECK_EVERY_S)
        yield pipeline
