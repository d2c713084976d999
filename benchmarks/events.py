"""Events a second from a publisher to one subscriber in another process, and their delay.

python benchmarks/events.py [--events N]
"""

import argparse
import asyncio
import multiprocessing
import statistics
import time

from onscreen.protocol.events import Label
from onscreen.protocol.subscriber import AsyncSubscriber, Gap, Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.protocol.transport.publisher import Publisher


def subscribe(endpoint: str, kind: str, pipe: "multiprocessing.connection.Connection") -> None:
    delays_s: list[float] = []

    def take(item: object) -> None:
        if not isinstance(item, Gap):
            delays_s.append(time.time() - item.wall_s)

    async def follow() -> None:
        async with AsyncSubscriber(endpoint, until_end=True) as subscriber:
            await subscriber.receive()
            pipe.send("ready")
            async for item in subscriber:
                take(item)

    began_s = time.process_time()
    if kind == "async":
        asyncio.run(follow())
    else:
        with Subscriber(endpoint, until_end=True) as subscriber:
            subscriber.receive()
            pipe.send("ready")
            for item in subscriber:
                take(item)
    pipe.send(
        (time.time(), time.process_time() - began_s, len(delays_s), statistics.quantiles(delays_s, n=20)[-1])
    )


def label(number: int) -> Label:
    return Label(
        source="studio",
        time_s=number / 25,
        pts_s=number / 25,
        track=number % 8,
        person=3,
        state="update",
        name="Oriel Marsh",
        confidence=0.9,
        box=(0.1, 0.2, 0.3, 0.4),
    )


def measure(kind: str, count: int, rate: int | None) -> str:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    with Publisher(FREE_ENDPOINT) as publisher:
        child = spawn.Process(target=subscribe, args=(publisher.endpoint, kind, theirs))
        child.start()
        publisher.publish(label(0))
        ours.recv()
        began_s, cpu_began_s = time.time(), time.process_time()
        for number in range(count):
            if rate and number % (rate // 1000) == 0:
                time.sleep(max(began_s + number / rate - time.time(), 0))
            publisher.publish(label(number))
    cpu_s = time.process_time() - cpu_began_s
    ended_s, their_cpu_s, received, p95_s = ours.recv()
    child.join()
    return (
        f"| {kind} | {f'{rate:,}' if rate else 'flat out'} | {received / (ended_s - began_s):,.0f} "
        f"| {count - received:,} | {p95_s * 1000:.1f} | {cpu_s / count * 1e6:.1f} "
        f"| {their_cpu_s / received * 1e6:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=300_000)
    count = parser.parse_args().events
    print("| Subscriber | Offered a second | Received a second | Lost | p95 delay, ms ", end="")
    print("| Publisher CPU, µs each | Subscriber CPU, µs each |\n|---|---|---|---|---|---|---|")
    for kind, rate in (("blocking", None), ("async", None), ("blocking", 50_000)):
        print(measure(kind, count, rate), flush=True)
    print(measure("blocking", 3000, 1000))


if __name__ == "__main__":
    main()
