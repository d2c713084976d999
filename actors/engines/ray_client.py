"""A pipeline of Ray actors, as its caller sees it. The caller talks to them over ZeroMQ alone."""

import logging
import pkgutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...protocol.errors import InputError, OnscreenError
from ...protocol.messages import Failure, SpanJob
from ...protocol.transport.channel import Receiver, Sender, local_endpoint, wait
from ...protocol.transport.curve import KeyPair
from ...protocol.transport.remote_files import FileServer
from . import ray_messages as talk
from .pipeline import NODE, Layout, Packed, Restart
from .ray_cluster import allow_many_sockets, model_files, reach_head
from .ray_local import LocalRay, private_folder
from .ray_messages import Ready

_TOLD_WINDOW = 8

log = logging.getLogger(__name__)

_CHECK_EVERY_S = 0.25
_LOOK_EVERY_S = 0.05  # While reports pour in, so that each costs the same however many nodes there are.
_NOTICE_IDLE_S = 30
_LONGEST_IDLE_S = 600


class Replica:
    def __init__(self, news: Ready, key_pair: KeyPair | None) -> None:
        self.node = news.node
        self.ready = False
        self.written_off = False  # Its node seems to be lost.
        self.sources = {place: Sender([], 1, key_pair=key_pair) for place in news.sources}
        self.last = Sender([], _TOLD_WINDOW, key_pair=key_pair)
        self.last_endpoint = ""
        self.spans: dict[str, int] = {}  # Each with its source's place.
        self._key_pair = key_pair
        self._places = count(max(news.sources) + 1)
        self._free: list[int] = []
        self._alone: str | None = None

    @property
    def senders(self) -> list[Sender]:
        return [*self.sources.values(), self.last]

    def open(self, news: Ready) -> None:
        self.ready, self.written_off = True, False
        self.last_endpoint = news.last
        self.last.redirect([news.last])
        for place in self.sources.keys() & news.sources:
            self.sources[place].redirect([news.sources[place]])
        self.look()

    def resize(self, wanted: int) -> bool:
        """Returns whether the places have changed. A new one takes jobs from the next `open`."""
        before = list(self.sources)
        while len(self.sources) < wanted:
            self.sources[next(self._places)] = Sender([], 1, key_pair=self._key_pair)
        idle = [place for place in self._free if place not in self.spans.values()]
        for place in idle[: len(self.sources) - wanted]:
            self._free.remove(place)
            self.sources.pop(place).close()
        return list(self.sources) != before

    def look(self) -> None:
        """Takes in acknowledgements. A source gives one when it has yielded all of a job."""
        self._free = [place for place, source in self.sources.items() if source.credit()]
        self.last.credit()

    def takes(self, *, alone: bool = False) -> bool:
        busy = self._alone in self.spans or (alone and self.spans)
        return self.ready and bool(self._free) and not busy

    def give(self, job: Struct, span: str, *, alone: bool) -> None:
        place = self.spans[span] = self._free.pop(0)
        self._alone = span if alone else None
        self.sources[place].send(job)

    def lose(self, source: int | None) -> list[str]:
        """The spans of that source, or all."""
        self.ready = False
        lost = [span for span, place in self.spans.items() if source in (None, place)]
        for span in lost:
            del self.spans[span]
        return lost

    def close(self) -> None:
        for sender in self.senders:
            sender.close()


class RayPipeline:
    def __init__(self, plan: talk.Plan, ray: LocalRay, news: Receiver, own: ExitStack) -> None:
        self._plan = plan
        self._ray = ray
        self._news = news
        self._own = own
        self._key_pair = own.enter_context(closing(KeyPair())) if plan.cluster else None
        self._files: FileServer | None = None
        kinds = pkgutil.resolve_name(plan.layout.messages)
        inbox = Receiver(local_endpoint(Path(plan.folder)), kinds=kinds, key_pair=self._key_pair)
        self._reports = own.enter_context(closing(inbox))
        self._driver = own.enter_context(closing(Sender([], talk.WINDOW)))
        self._replicas: dict[int, Replica] = {}
        own.callback(lambda: [replica.close() for replica in self._replicas.values()])
        self._listener: Replica | None = None  # The one whose last stage is told things.
        self._waiting: deque[tuple[Any, bool]] = deque()
        self._sources: int | None = None  # On each replica, once `resize` has been called.
        self._told: deque[Struct] = deque()
        self._orders: deque[Struct] = deque()
        self._looked_s = time.monotonic()
        self._idle_s = 0.0  # Spent waiting with no replica within reach.

    def has_room(self) -> bool:
        return not self._waiting and any(replica.takes() for replica in self._replicas.values())

    def submit(self, job: Any, *, alone: bool = False) -> None:
        if self._files and isinstance(job, SpanJob):
            self._files.offer(str(Path(job.video.path)))
        self._waiting.append((job, alone))
        self._dispatch()

    def resize(self, sources: int) -> None:
        self._sources = max(sources, 1)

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
            senders = [sender for replica in self._replicas.values() for sender in replica.senders]
            wait(self._reports, self._news, *senders, timeout_s=min(left_s, _CHECK_EVERY_S))

    def finish(self, span: str) -> None:
        for replica in self._replicas.values():
            replica.spans.pop(span, None)

    def cancel(self, span: str) -> None:
        self._waiting = deque(each for each in self._waiting if each[0].span != span)
        for number, replica in self._replicas.items():
            if replica.spans.pop(span, None) is not None:
                self._orders.append(talk.Forget(replica=number, spans=[span]))

    def _look(self) -> None:
        idle_before_s, now_s = self._idle_s, time.monotonic()
        self._idle_s += min(now_s - self._looked_s, 2 * _CHECK_EVERY_S)
        self._looked_s = now_s
        for number, replica in self._replicas.items():
            # Whatever was under way on a broken connection may be lost, so its actor counts as dead.
            for endpoint in (endpoint for sender in replica.senders for endpoint in sender.drop_broken()):
                self._orders.append(talk.Replace(replica=number, endpoint=endpoint))
            replica.look()
            if self._sources and replica.resize(self._sources):
                self._orders.append(talk.Resize(replica=number, places=list(replica.sources)))
            if replica.ready and replica.last.sockets and not replica.last.connecting:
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
            self._listener = next((replica for replica in self._replicas.values() if replica.ready), None)
        while self._told and self._listener and self._listener.last.credit():
            self._listener.last.send(self._told.popleft())
        while self._waiting:
            job, alone = self._waiting[0]
            able = (replica for replica in self._replicas.values() if replica.takes(alone=alone))
            if (replica := min(able, key=lambda replica: len(replica.spans), default=None)) is None:
                return
            self._waiting.popleft()
            replica.give(job, job.span, alone=alone)

    def _hear_stages(self) -> Any:
        message = self._reports.receive(timeout_s=0)
        self._reports.acknowledge()
        if isinstance(message, Failure) and message.span is not None:
            if not any(message.span in replica.spans for replica in self._replicas.values()):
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
        elif isinstance(news, talk.Admit) and self._key_pair:
            self._key_pair.admit(news.keys)
            self._orders.append(talk.Proceed(replica=news.replica, lost=[]))
        elif isinstance(news, talk.Ready):
            if news.replica not in self._replicas:
                self._replicas[news.replica] = Replica(news, self._key_pair)
            self._replicas[news.replica].open(news)
        elif isinstance(news, talk.Down):
            restart = self._lose(news)
            self._orders.append(talk.Proceed(replica=news.replica, lost=restart.lost if restart else []))
            self._dispatch()
            return restart
        elif isinstance(news, talk.Gone):
            if news.cause:
                log.warning("Node %s is left out: %s", news.node, news.cause)
            restart = self._lose(talk.Down(replica=news.replica, stage=NODE, source=None, last=True))
            if replica := self._replicas.pop(news.replica, None):
                replica.close()
            return restart
        return None

    def _greet(self, hello: talk.Hello) -> None:
        self._driver.redirect([hello.orders])
        if self._key_pair is None:
            self._orders.append(talk.Start(reports=self._reports.endpoint))
            return
        self._files = self._own.enter_context(closing(FileServer(self._key_pair, hello.host)))
        for path, _ in self._plan.models.values():
            self._files.offer(path)
        self._orders.append(talk.Start(reports=self._reports.listen(hello.host), files=self._files.endpoint))

    def _lose(self, news: talk.Down) -> Restart | None:
        replica = self._replicas.get(news.replica)
        if replica is None or replica.written_off:
            return None  # Nothing was entrusted to it, or its loss is old news.
        replica.written_off = news.stage == NODE
        last = news.last and replica is self._listener
        if news.last:
            self._reports.shun(replica.last_endpoint)  # A late answer would be taken for its successor's.
            replica.last.close()
        if last:
            self._listener = None
            self._told.clear()
        return Restart(
            stage=news.stage, lost=replica.lose(news.source), last=last, node=replica.node, cause=news.cause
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
            settings=Packed.of(settings),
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
