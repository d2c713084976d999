"""Keeps one crew of actors alive and wired. It runs in Ray's driver."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray.exceptions import RayActorError

from .plan import Down, Forget, Mend, News, Plan, Ready
from .ray_actor import StageActor

# An actor that keeps dying young is replaced ever more slowly.
_YOUNG_S = 10.0
_PAUSES_S = (0, 0, 0, 0.25, 0.5, 1, 2, 5)


@dataclass
class _Post:
    depth: int
    copy: int
    actor: Any = None
    serving: Any = None
    started_s: float = 0.0
    young_deaths: int = 0


@cache
def _actor_class(name: str) -> Any:
    # Ray names a process after its actor's class.
    return ray.remote(num_cpus=0, max_concurrency=2)(type(name, (StageActor,), {}))


class Supervisor:
    def __init__(
        self, number: int, plan: Plan, copies: list[int], folder: Path, tell: Callable[[News], None]
    ) -> None:
        self._number = number
        self._plan = plan
        self._folder = folder
        self._tell = tell
        self._posts = [_Post(depth, copy) for depth, count in enumerate(copies) for copy in range(count)]
        self._mends: asyncio.Queue[Mend] = asyncio.Queue()
        self._lost: list[str] = []

    def obey(self, order: Mend | Forget) -> None:
        if isinstance(order, Mend):
            self._mends.put_nowait(order)
        else:
            for post in self._posts:
                post.actor.direct.remote(None, order.spans)

    async def keep(self) -> NoReturn:
        for post in self._posts:
            self._fill(post)
        while True:
            with suppress(RayActorError):  # Its death is dealt with below.
                await self._wire()
            await asyncio.wait([post.serving for post in self._posts], return_when=asyncio.FIRST_COMPLETED)
            await self._replace(next(post for post in self._posts if post.serving.done()))

    def _fill(self, post: _Post) -> None:
        name = self._plan.layout.chain[post.depth].name
        post.actor = _actor_class(name).remote(self._plan, post.depth, self._folder)
        post.serving = asyncio.ensure_future(post.actor.serve.remote())
        post.started_s = time.monotonic()

    async def _wire(self) -> None:
        endpoints: list[list[str]] = [[] for _ in self._plan.layout.chain]
        for post in self._posts:
            endpoints[post.depth].append(await post.actor.endpoint.remote())
        onward = [*endpoints[1:], [self._plan.reports]]
        for post in self._posts:
            await post.actor.direct.remote(onward[post.depth], self._lost)
        self._lost = []
        self._tell(Ready(crew=self._number, node="", sources=endpoints[0], last=endpoints[-1][0]))

    async def _replace(self, post: _Post) -> None:
        error = post.serving.exception()
        name = self._plan.layout.chain[post.depth].name
        if getattr(error, "actor_init_failed", False):
            raise RuntimeError(f"the actor {name}: {str(error).strip().splitlines()[-1]}")
        ray.kill(post.actor)  # If it has only raised, it is still there.
        source = post.copy if post.depth == 0 else None
        self._tell(Down(crew=self._number, stage=name, source=source, last=post is self._posts[-1]))
        self._lost += (await self._mends.get()).lost
        post.young_deaths = post.young_deaths + 1 if time.monotonic() - post.started_s < _YOUNG_S else 0
        await asyncio.sleep(_PAUSES_S[min(post.young_deaths, len(_PAUSES_S) - 1)])
        self._fill(post)
