"""The process that owns a local Ray: it starts the actors, wires them, and ends when one of them does.

Only the keeper starts it, with the private folder as its argument.
Endpoints and settings are all that pass through Ray. Its last line of output says why it ended.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError, RayTaskError

from .chain import Link
from .plan import Entrances, Plan, collect, post
from .ray_actor import StageActor
from .ray_node import start_node


def drive(folder: Path) -> str:
    plan = collect(folder, Plan)
    copies = [plan.copies if link.several else 1 for link in plan.chain]
    for name, process in start_node(folder, sum(copies)).items():
        threading.Thread(target=_end_with, args=(name, process), daemon=True).start()
    threading.Thread(target=_end_with_keeper, daemon=True).start()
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
    os.read(0, 1)  # The pipe ends if the keeper itself is killed.
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # The keeper's group, which holds Ray's processes and no others.
    os._exit(1)


def _end_with(name: str, process: subprocess.Popen[bytes]) -> None:
    process.wait()  # The actors would carry on without it, but their deaths would go unnoticed.
    _end(f"Ray's {name} died")


def _end(why: str) -> NoReturn:
    print("\n" + " ".join(why.split()), flush=True)
    os._exit(1)  # Ray's own shutdown takes seconds, and the keeper ends everything anyway.


if __name__ == "__main__":
    try:
        _end(drive(Path(sys.argv[1])))
    except Exception as error:
        _end(f"it could not start: {type(error).__name__}: {error}")
