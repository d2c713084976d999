"""The process that owns a local Ray: it starts the actors, wires them, and ends when one of them does.

    python -m onscreen.actors.engines.ray_driver FOLDER

Only endpoints and settings pass through Ray. Its last line of output says why it ended.
"""

import os
import sys
import threading
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from .chain import Link
from .plan import Entrances, Plan, collect, post
from .ray_actor import StageActor
from .ray_node import start_node


def drive(folder: Path) -> str:
    plan = collect(folder, Plan)
    copies = [plan.copies if link.several else 1 for link in plan.chain]
    start_node(folder, sum(copies))
    actors = [
        _start_actors(link, count, plan, folder) for link, count in zip(plan.chain, copies, strict=True)
    ]
    endpoints = [ray.get([actor.endpoint.remote() for actor in group]) for group in actors]
    onward = [*endpoints[1:], [plan.reports]]
    shared = [*(link.several for link in plan.chain[1:]), False]
    serving = {
        actor.serve.remote(onward[place], shared[place]): link.name
        for place, link in enumerate(plan.chain)
        for actor in actors[place]
    }
    post(folder, Entrances(sources=endpoints[0], classifier=endpoints[-1][0]))
    (ended,), _ = ray.wait(list(serving))
    try:
        ray.get(ended)
    except RayTaskError as error:
        return f"the actor {serving[ended]} failed: {error.cause}"
    except RayError:
        pass
    return f"the actor {serving[ended]} died: it crashed or was killed, perhaps for want of memory"


def _start_actors(link: Link, count: int, plan: Plan, folder: Path) -> list[Any]:
    # Ray names a process after its actor's class.
    actor_class: Any = ray.remote(num_cpus=1)(type(link.name, (StageActor,), {}))
    return [actor_class.remote(link, plan, folder) for _ in range(count)]


def _end_with_keeper() -> None:
    os.read(0, 1)  # The pipe ends if the keeper itself is killed. Ray's processes then follow this one.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    try:
        why = drive(Path(sys.argv[1]))
    except Exception as error:
        why = f"it could not start: {type(error).__name__}: {error}"
    print("\n" + " ".join(why.split()), flush=True)
    os._exit(1)  # Ray's own shutdown takes seconds, and the keeper ends everything anyway.
