"""Ray's driver: the process that starts a local Ray or joins a cluster, and supervises the actors.

Only the reaper starts it, with the private folder and its own id. Endpoints, public keys and
settings are all that pass through Ray. Its last line of output says why it ended.
"""

import asyncio
import math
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
from ray.exceptions import AuthenticationError
from ray.util.placement_group import placement_group

from ...protocol.errors import OnscreenError
from ...protocol.transport.channel import Receiver, Sender, local_endpoint
from .ray_messages import WINDOW, Gone, Hello, News, Order, Plan, Refusal, collect
from .ray_supervisor import Place, Supervisor
from .reaper import end_descendants
from .threads import usable_cores

_LONGEST_JOIN_S = 20
_SMALLEST_OBJECT_STORE_BYTES = 75 * 2**20

_CORES_PER_REPLICA = 8
_LOOK_EVERY_S = 2.0


def drive(folder: Path, reaper_pid: int) -> None:
    _after(psutil.Process(reaper_pid), _end_with_reaper)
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
                loop.call_soon_threadsafe(supervisors[order.replica].obey, order)

    def spawn(place: Place) -> Supervisor:
        supervisors.append(Supervisor(len(supervisors), plan, place, news.send))
        return supervisors[-1]

    threading.Thread(target=listen, daemon=True).start()
    await (staff_nodes(spawn, news.send) if plan.cluster else spawn(Place(usable_cores())).keep())


def _end_with_reaper() -> NoReturn:
    end_descendants()
    os._exit(1)


def _end(why: str) -> NoReturn:
    print("\n" + " ".join(why.split()), flush=True)
    os._exit(1)  # Ray's own shutdown takes seconds, and the reaper ends everything anyway.


def join_cluster(address: str) -> str:
    """Returns this machine's address within the cluster."""
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise OnscreenError(
            "this machine is not a node of the cluster: run the command on the head, "
            "or first join with `ray start --address=HOST:PORT --num-cpus=0`"
        )
    try:
        ray.init(address=address, log_to_driver=False)
    except AuthenticationError as error:
        raise OnscreenError(
            "Ray's token is wrong or missing: give the head's in RAY_AUTH_TOKEN, "
            "RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token"
        ) from error
    return ray.util.get_node_ip_address()


def request_cores(cores: int) -> None:
    """Has the autoscaler, if there is one, add nodes until this many cores are ours.

    A waiting placement group is a demand that adds to other jobs' and ends with this process, even if
    it is killed. `request_resources` would replace other jobs' requests, and outlive ours.
    """
    for _ in range(cores):
        placement_group([{"CPU": 1}])


async def staff_nodes(spawn: Callable[[Place], Supervisor], tell: Callable[[News], None]) -> NoReturn:
    replicas: dict[str, list[asyncio.Task[str]]] = {}

    async def keep(supervisor: Supervisor) -> str:
        cause = ""
        try:
            await supervisor.keep()
        except Exception as error:
            cause = str(error)
            return cause
        finally:
            supervisor.dismiss()
            tell(Gone(replica=supervisor.number, node=supervisor.place.host, cause=cause))

    while True:
        nodes = {node["NodeID"]: node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]}
        for lost in replicas.keys() - nodes:
            for task in replicas.pop(lost):
                task.cancel()
        for node_id in nodes.keys() - replicas:
            cores = nodes[node_id]["Resources"].get("CPU", 0)
            count = math.ceil(cores / _CORES_PER_REPLICA)
            place = Place(math.ceil(cores / max(count, 1)), node_id, nodes[node_id]["NodeManagerAddress"])
            replicas[node_id] = [asyncio.create_task(keep(spawn(place))) for _ in range(count)]
        await asyncio.sleep(_LOOK_EVERY_S)
        tasks = [task for group in replicas.values() for task in group]
        if tasks and all(task.done() and not task.cancelled() for task in tasks):
            raise OnscreenError(f"no node can do the work: {tasks[0].result()}")


if __name__ == "__main__":
    try:
        drive(Path(sys.argv[1]), int(sys.argv[2]))
    except OnscreenError as error:
        _end(str(error))
    except Exception as error:
        _end(f"it could not start: {type(error).__name__}: {error}")
