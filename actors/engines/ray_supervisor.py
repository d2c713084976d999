"""Keeps one replica of actors alive and wired. It runs in Ray's driver."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import ray
from ray.exceptions import ActorUnschedulableError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...protocol.errors import OnscreenError
from .pipeline import NODE
from .ray_actor import Endpoints, StageActor
from .ray_messages import Admit, Down, Forget, News, Plan, Proceed, Ready, Replace, Resize

# An actor that keeps dying young is replaced ever more slowly.
_YOUNG_S = 10.0
_PAUSES_S = (0, 0, 0, 0.25, 0.5, 1, 2, 5)
_SAME_BLOW_S = 0.3  # On a cluster, actors that all die within this time died with their node.


class Place(NamedTuple):
    cores: int
    node_id: str = ""  # Both are empty for the local Ray.
    host: str = ""


@dataclass
class _Slot:
    name: str
    depth: int
    copy: int
    actor: Any = None
    serving: Any = None
    endpoints: Endpoints | None = None
    started_s: float = 0.0
    young_deaths: int = 0


@cache
def _actor_class(name: str) -> Any:
    # Ray names a process after its actor's class. A replica has more actors than its node has cores,
    # so they reserve none: two jobs that each got half a replica would wait for ever.
    options: dict[str, Any] = {"num_cpus": 0, "max_concurrency": 2}
    return ray.remote(**options)(type(name, (StageActor,), {}))


class Supervisor:
    def __init__(self, number: int, plan: Plan, place: Place, tell: Callable[[News], None]) -> None:
        self.number = number
        self.place = place
        self._plan = plan
        self._tell = tell
        counts = zip(plan.layout.chain, plan.layout.copies(place.cores), strict=True)
        self._slots = [
            _Slot(link.name, depth, copy)
            for depth, (link, count) in enumerate(counts)
            for copy in range(count)
        ]
        self._answers: asyncio.Queue[Proceed] = asyncio.Queue()
        self._lost: list[str] = []
        self._places: list[int] = []
        self._resized = asyncio.Event()

    def obey(self, order: Proceed | Forget | Replace | Resize) -> None:
        if isinstance(order, Resize):
            self._places = order.places
            self._resized.set()
            return
        if isinstance(order, Proceed):
            self._answers.put_nowait(order)
            return
        for slot in self._slots:
            if isinstance(order, Forget):
                slot.actor.direct.remote(None, order.spans)
            elif slot.endpoints and order.endpoint == slot.endpoints.outer:
                ray.kill(slot.actor)

    async def keep(self) -> NoReturn:
        """Raises `OnscreenError` if the node cannot host the stages at all."""
        for slot in self._slots:
            self._fill(slot)
        while True:
            await self._wire()
            if await self._unless_one_dies(asyncio.ensure_future(self._resized.wait())):
                self._resize()
                continue
            if self.place.node_id:
                await asyncio.sleep(_SAME_BLOW_S)
            await self._replace([slot for slot in self._slots if slot.serving.done()])

    def dismiss(self) -> None:
        for slot in self._slots:
            if slot.actor is not None:
                ray.kill(slot.actor)

    def _resize(self) -> None:
        """The other actors go on working while the new ones start and are wired."""
        self._resized.clear()
        sources = {slot.copy: slot for slot in self._slots if slot.depth == 0}
        for place in sources.keys() - self._places:
            slot = sources.pop(place)
            slot.serving.cancel()
            ray.kill(slot.actor)
            if slot.endpoints and not self.place.node_id and slot.endpoints.inner.startswith("ipc://"):
                Path(slot.endpoints.inner.removeprefix("ipc://")).unlink(missing_ok=True)
        for place in set(self._places) - sources.keys():
            sources[place] = _Slot(self._plan.layout.chain[0].name, 0, place)
            self._fill(sources[place])
        self._slots = [*sources.values(), *(slot for slot in self._slots if slot.depth)]

    def _fill(self, slot: _Slot) -> None:
        node_id = self.place.node_id
        strategy = NodeAffinitySchedulingStrategy(node_id, soft=False) if node_id else None
        actor_class = _actor_class(slot.name).options(scheduling_strategy=strategy)
        slot.actor = actor_class.remote(self._plan, slot.depth, self.place.host)
        slot.serving = asyncio.ensure_future(slot.actor.serve.remote())
        slot.endpoints = None
        slot.started_s = time.monotonic()

    async def _wire(self) -> None:
        """Gives up as soon as an actor dies."""
        if (all_endpoints := await self._call_all("endpoints", lambda _: ())) is None:
            return
        for slot, endpoints in zip(self._slots, all_endpoints, strict=True):
            slot.endpoints = endpoints
        if self.place.node_id:
            await self._ask(Admit(replica=self.number, keys=[endpoints.key for endpoints in all_endpoints]))
        if await self._call_all("prepare", lambda _: ()) is None:
            return
        stages: list[list[Endpoints]] = [[] for _ in self._plan.layout.chain]
        for slot, endpoints in zip(self._slots, all_endpoints, strict=True):
            stages[slot.depth].append(endpoints)
        onward = [*([endpoints.inner for endpoints in stage] for stage in stages[1:]), [self._plan.reports]]
        if await self._call_all("direct", lambda slot: (onward[slot.depth], self._lost)) is not None:
            self._lost = []
            sources = {slot.copy: each.outer for slot, each in zip(self._slots, stages[0], strict=False)}
            last = all_endpoints[-1].outer
            self._tell(Ready(replica=self.number, node=self.place.host, sources=sources, last=last))

    async def _call_all(self, method: str, arguments: Callable[[_Slot], tuple[Any, ...]]) -> list[Any] | None:
        async def call(slot: _Slot) -> Any:
            try:
                return await getattr(slot.actor, method).remote(*arguments(slot))
            except RayTaskError as error:
                raise OnscreenError(f"{slot.name}: {error.cause}") from error
            except RayError:
                ray.kill(slot.actor)  # It may be merely out of reach.
                await asyncio.Future()

        return await self._unless_one_dies(asyncio.gather(*map(call, self._slots)))

    async def _unless_one_dies(self, work: asyncio.Future[Any]) -> Any:
        try:
            awaited = [work, *(slot.serving for slot in self._slots)]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()

    async def _ask(self, news: Admit | Down) -> None:
        self._tell(news)
        answer = await self._answers.get()
        self._lost += answer.lost

    async def _replace(self, dead: list[_Slot]) -> None:
        for slot in dead:
            error = slot.serving.exception()
            if isinstance(error, ActorUnschedulableError):
                raise asyncio.CancelledError  # Its node is no more.
            if getattr(error, "actor_init_failed", False):
                raise OnscreenError(f"{slot.name}: {str(error).strip().splitlines()[-1]}")
            ray.kill(slot.actor)  # If it has only raised, it is still there.
            young = time.monotonic() - slot.started_s < _YOUNG_S
            slot.young_deaths = slot.young_deaths + 1 if young else 0
        if self.place.node_id and dead == self._slots:
            await self._ask(Down(replica=self.number, stage=NODE, source=None, last=True))
        else:
            for slot in dead:
                source, last = slot.copy if slot.depth == 0 else None, slot is self._slots[-1]
                cause = str(getattr(slot.serving.exception(), "cause", None) or "")
                await self._ask(
                    Down(replica=self.number, stage=slot.name, source=source, last=last, cause=cause)
                )
        await asyncio.sleep(_PAUSES_S[min(max(slot.young_deaths for slot in dead), len(_PAUSES_S) - 1)])
        for slot in dead:
            self._fill(slot)
