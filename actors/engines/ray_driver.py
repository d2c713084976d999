"""Ray's driver: the process that starts a local Ray or joins a cluster, and supervises the actors.

Only the keeper starts it, with the private folder as its argument. Endpoints, public keys and
settings are all that pass through Ray. Its last line of output says why it ended.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from ...protocol.channel import Receiver, Sender, local_endpoint
from ...protocol.errors import OnscreenError
from .plan import WINDOW, Hello, Order, Plan, Refusal, collect
from .ray_cluster import join_cluster, staff_nodes
from .ray_node import start_node
from .supervisor import Place, Supervisor
from .threads import usable_cores

_LONGEST_JOIN_S = 20


def drive(folder: Path) -> None:
    plan = collect(folder, Plan)
    if plan.cluster is None:
        actors = sum(plan.layout.copies(usable_cores()))
        modules = [link.path.partition(":")[0] for link in plan.layout.chain]
        for name, process in start_node(folder, actors, modules).items():
            threading.Thread(target=_end_with, args=(name, process), daemon=True).start()
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    asyncio.run(_supervise(plan, _join(plan, plan.cluster) if plan.cluster else ""))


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
        drive(Path(sys.argv[1]))
    except OnscreenError as error:
        _end(str(error))
    except Exception as error:
        _end(f"it could not start: {type(error).__name__}: {error}")
