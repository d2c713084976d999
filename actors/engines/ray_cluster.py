"""Joins Ray's driver to a cluster, and keeps crews on all of its nodes."""

import asyncio
import math
from collections.abc import Callable
from typing import NoReturn

import psutil
import ray
from ray.exceptions import AuthenticationError
from ray.util.placement_group import placement_group

from ...protocol.errors import OnscreenError
from .plan import Gone, News
from .supervisor import Place, Supervisor

_CORES_PER_CREW = 8
_LOOK_EVERY_S = 2.0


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


async def staff_nodes(hire: Callable[[Place], Supervisor], tell: Callable[[News], None]) -> NoReturn:
    crews: dict[str, list[asyncio.Task[str]]] = {}

    async def keep(supervisor: Supervisor) -> str:
        cause = ""
        try:
            await supervisor.keep()
        except Exception as error:
            cause = str(error)
            return cause
        finally:
            supervisor.dismiss()
            tell(Gone(crew=supervisor.number, node=supervisor.place.host, cause=cause))

    while True:
        nodes = {node["NodeID"]: node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]}
        for lost in crews.keys() - nodes:
            for task in crews.pop(lost):
                task.cancel()
        for node_id in nodes.keys() - crews:
            cores = nodes[node_id]["Resources"].get("CPU", 0)
            count = math.ceil(cores / _CORES_PER_CREW)
            place = Place(math.ceil(cores / max(count, 1)), node_id, nodes[node_id]["NodeManagerAddress"])
            crews[node_id] = [asyncio.create_task(keep(hire(place))) for _ in range(count)]
        await asyncio.sleep(_LOOK_EVERY_S)
        tasks = [task for group in crews.values() for task in group]
        if tasks and all(task.done() and not task.cancelled() for task in tasks):
            raise OnscreenError(f"no node can do the work: {tasks[0].result()}")
