"""The process that owns a local Ray, and supervises its actors.

Only the keeper starts it, with the private folder as its argument.
Endpoints and settings are all that pass through Ray. Its last line of output says why it ended.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import NoReturn

import psutil

from ...protocol.channel import Receiver, Sender, local_endpoint
from .plan import Hello, Order, Plan, collect
from .ray_node import start_node
from .supervisor import Supervisor

# Each copy is a source and a shard, so four keep eight cores busy, and all actors stay under 2.5 GB.
_MOST_COPIES = 4
_NEWS_WINDOW = 500


def drive(folder: Path) -> None:
    plan = collect(folder, Plan)
    copies = [min(_usable_cores(), _MOST_COPIES) if link.several else 1 for link in plan.layout.chain]
    copies[0] = plan.layout.sources or copies[0]
    for name, process in start_node(folder, sum(copies)).items():
        threading.Thread(target=_end_with, args=(name, process), daemon=True).start()
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    asyncio.run(_supervise(plan, copies, folder))


async def _supervise(plan: Plan, copies: list[int], folder: Path) -> None:
    orders, news = Receiver(local_endpoint(folder), kinds=Order), Sender([plan.news], _NEWS_WINDOW)
    news.send(Hello(orders=orders.endpoint))
    supervisor = Supervisor(0, plan, copies, folder, news.send)
    loop = asyncio.get_running_loop()

    def listen() -> None:
        while True:
            loop.call_soon_threadsafe(supervisor.obey, orders.receive())
            orders.acknowledge()

    threading.Thread(target=listen, daemon=True).start()
    await supervisor.keep()


def _usable_cores() -> int:
    affinity = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none.
    return len(affinity()) if affinity else psutil.cpu_count() or 1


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
    except Exception as error:
        _end(f"it could not start: {type(error).__name__}: {error}")
