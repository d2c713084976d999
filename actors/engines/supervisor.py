"""Keeps one crew of actors alive and wired. It runs in Ray's driver."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, NoReturn

import ray
from ray.exceptions import ActorUnschedulableError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...protocol.errors import OnscreenError
from .pipeline import NODE
from .plan import Admit, Down, Forget, News, Plan, Proceed, Ready, Replace
from .ray_actor import Card, StageActor

# An actor that keeps dying young is replaced ever more slowly.
_YOUNG_S = 10.0
_PAUSES_S = (0, 0, 0, 0.25, 0.5, 1, 2, 5)
_SAME_BLOW_S = 0.3  # On a cluster, actors that all die within this time died with their node.


class Place(NamedTuple):
    cores: int
    node_id: str = ""  # Both are empty for the local Ray.
    host: str = ""


@dataclass
class _Post:
    name: str
    depth: int
    copy: int
    actor: Any = None
    serving: Any = None
    card: Card | None = None
    started_s: float = 0.0
    young_deaths: int = 0


@cache
def _actor_class(name: str) -> Any:
    # Ray names a process after its actor's class. A crew has more actors than its node has cores,
    # so they reserve none: two jobs that each got half a crew would wait for ever.
    options: dict[str, Any] = {"num_cpus": 0, "max_concurrency": 2}
    return ray.remote(**options)(type(name, (StageActor,), {}))


class Supervisor:
    def __init__(self, number: int, plan: Plan, place: Place, tell: Callable[[News], None]) -> None:
        self.number = number
        self.place = place
        self._plan = plan
        self._tell = tell
        counts = zip(plan.layout.chain, plan.layout.copies(place.cores), strict=True)
        self._posts = [
            _Post(link.name, depth, copy)
            for depth, (link, count) in enumerate(counts)
            for copy in range(count)
        ]
        self._answers: asyncio.Queue[Proceed] = asyncio.Queue()
        self._lost: list[str] = []

    def obey(self, order: Proceed | Forget | Replace) -> None:
        if isinstance(order, Proceed):
            self._answers.put_nowait(order)
            return
        for post in self._posts:
            if isinstance(order, Forget):
                post.actor.direct.remote(None, order.spans)
            elif post.card and order.endpoint == post.card.outer:
                ray.kill(post.actor)

    async def keep(self) -> NoReturn:
        """Raises `OnscreenError` if the node cannot host the stages at all."""
        for post in self._posts:
            self._fill(post)
        while True:
            await self._wire()
            await self._unless_one_dies(asyncio.Future())
            if self.place.node_id:
                await asyncio.sleep(_SAME_BLOW_S)
            await self._replace([post for post in self._posts if post.serving.done()])

    def dismiss(self) -> None:
        for post in self._posts:
            if post.actor is not None:
                ray.kill(post.actor)

    def _fill(self, post: _Post) -> None:
        node_id = self.place.node_id
        strategy = NodeAffinitySchedulingStrategy(node_id, soft=False) if node_id else None
        actor_class = _actor_class(post.name).options(scheduling_strategy=strategy)
        post.actor = actor_class.remote(self._plan, post.depth, self.place.host)
        post.serving = asyncio.ensure_future(post.actor.serve.remote())
        post.card = None
        post.started_s = time.monotonic()

    async def _wire(self) -> None:
        """Gives up as soon as an actor dies."""
        if (cards := await self._call_all("card", lambda _: ())) is None:
            return
        for post, card in zip(self._posts, cards, strict=True):
            post.card = card
        if self.place.node_id:
            await self._ask(Admit(crew=self.number, keys=[card.key for card in cards]))
        if await self._call_all("prepare", lambda _: ()) is None:
            return
        stages: list[list[Card]] = [[] for _ in self._plan.layout.chain]
        for post, card in zip(self._posts, cards, strict=True):
            stages[post.depth].append(card)
        onward = [*([card.inner for card in stage] for stage in stages[1:]), [self._plan.reports]]
        if await self._call_all("direct", lambda post: (onward[post.depth], self._lost)) is not None:
            self._lost = []
            sources, last = [card.outer for card in stages[0]], cards[-1].outer
            self._tell(Ready(crew=self.number, node=self.place.host, sources=sources, last=last))

    async def _call_all(self, method: str, arguments: Callable[[_Post], tuple[Any, ...]]) -> list[Any] | None:
        async def call(post: _Post) -> Any:
            try:
                return await getattr(post.actor, method).remote(*arguments(post))
            except RayTaskError as error:
                raise OnscreenError(f"{post.name}: {error.cause}") from error
            except RayError:
                ray.kill(post.actor)  # It may be merely out of reach.
                await asyncio.Future()

        return await self._unless_one_dies(asyncio.gather(*map(call, self._posts)))

    async def _unless_one_dies(self, work: asyncio.Future[Any]) -> Any:
        try:
            awaited = [work, *(post.serving for post in self._posts)]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()

    async def _ask(self, news: Admit | Down) -> None:
        self._tell(news)
        answer = await self._answers.get()
        self._lost += answer.lost

    async def _replace(self, dead: list[_Post]) -> None:
        for post in dead:
            error = post.serving.exception()
            if isinstance(error, ActorUnschedulableError):
                raise asyncio.CancelledError  # Its node is no more.
            if getattr(error, "actor_init_failed", False):
                raise OnscreenError(f"{post.name}: {str(error).strip().splitlines()[-1]}")
            ray.kill(post.actor)  # If it has only raised, it is still there.
            young = time.monotonic() - post.started_s < _YOUNG_S
            post.young_deaths = post.young_deaths + 1 if young else 0
        if self.place.node_id and dead == self._posts:
            await self._ask(Down(crew=self.number, stage=NODE, source=None, last=True))
        else:
            for post in dead:
                source, last = post.copy if post.depth == 0 else None, post is self._posts[-1]
                cause = str(getattr(post.serving.exception(), "cause", None) or "")
                await self._ask(
                    Down(crew=self.number, stage=post.name, source=source, last=last, cause=cause)
                )
        await asyncio.sleep(_PAUSES_S[min(max(post.young_deaths for post in dead), len(_PAUSES_S) - 1)])
        for post in dead:
            self._fill(post)
