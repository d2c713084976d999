"""Ray's driver: the process that starts a local Ray or joins a cluster, and supervises the actors.

Only the keeper starts it, with the private folder and its own id. Endpoints, public keys and
settings are all that pass through Ray. Its last line of output says why it ended.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil
import ray
from msgspec.structs import replace

from ...protocol.channel import Receiver, Sender, local_endpoint
from ...protocol.errors import OnscreenError
from .keeper import end_descendants
from .plan import WINDOW, Hello, Order, Plan, Refusal, collect
from .ray_cluster import join_cluster, request_cores, staff_nodes
from .supervisor import Place, Supervisor
from .threads import usable_cores

_LONGEST_JOIN_S = 20
_SMALLEST_OBJECT_STORE_BYTES = 75 * 2**20


def drive(folder: Path, keeper_pid: int) -> None:
    _after(psutil.Process(keeper_pid), _end_with_keeper)
    plan, host = collect(folder, Plan), ""
    if plan.cluster:
        host = _join(plan, plan.cluster)
        request_cores(plan.cores)
    else:
        _start_private_ray(actors=sum(plan.layout.copies(usable_cores())))
    asyncio.run(_supervise(plan, host))


def _start_private_ray(actors: int) -> None:
    """The environment, from `local_ray.py`, keeps it on loopback and silent."""
    ray.init(
        address="local",
        num_cpus=actors,  # Ray then starts exactly this many workers, at once.
        num_gpus=0,
        resources={"TPU": 0},  # On finding a TPU, Ray would ask a cloud metadata service about it.
        object_store_memory=_SMALLEST_OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
    )
    # The actors would carry on without these two, but their deaths would go unnoticed.
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if (name := Path(child.name()).stem) in ("raylet", "gcs_server"):
                _after(child, lambda name=name: _end(f"Ray's {name} died"))


def _after(process: psutil.Process, then: Callable[[], object]) -> None:
    def watch() -> None:
        process.wait()
        then()

    threading.Thread(target=watch, daemon=True).start()


def _join(plan: Plan, cluster: str) -> str:
    def refuse(cause: str) -> NoReturn:
        news = Sender([plan.news], WINDOW)
        news.send(Refusal(cause=" ".join(cause.split())))
        news.flush(_LONGEST_JOIN_S)
        _end(cause)

    cause = f"it is not a Ray head that this machine's node belongs to, or is silent for {_LONGEST_JOIN_S} s"
    impatience = threading.Timer(_LONGEST_JOIN_S, refuse, [cause])
    impatience.start()
    try:
        return join_cluster(cluster)
    except Exception as error:
        refuse(str(error))
    finally:
        impatience.cancel()


async def _supervise(plan: Plan, host: str) -> None:
    orders = Receiver(local_endpoint(Path(plan.folder)), kinds=Order)
    news = Sender([plan.news], WINDOW)
    news.send(Hello(orders=orders.endpoint, host=host))
    start = orders.receive()
    plan = replace(plan, reports=start.reports, files=start.files)
    supervisors: list[Supervisor] = []
    loop = asyncio.get_running_loop()

    def listen() -> NoReturn:
        while True:
            orders.acknowledge()
            if (order := orders.receive()) is not None:
                loop.call_soon_threadsafe(supervisors[order.crew].obey, order)

    def hire(place: Place) -> Supervisor:
        supervisors.append(Supervisor(len(supervisors), plan, place, news.send))
        return supervisors[-1]

    threading.Thread(target=listen, daemon=True).start()
    await (staff_nodes(hire, news.send) if plan.cluster else hire(Place(usable_cores())).keep())


def _end_with_keeper() -> NoReturn:
    end_descendants()
    os._exit(1)


def _end(why: str) -> NoReturn:
    print("\n" + " ".join(why.split()), flush=True)
    os._exit(1)  # Ray's own shutdown takes seconds, and the keeper ends everything anyway.


if __name__ == "__main__":
    try:
        drive(Path(sys.argv[1]), int(sys.argv[2]))
    except OnscreenError as error:
        _end(str(error))
    except Exception as error:
        _end(f"it could not start: {type(error).__name__}: {error}")
