"""`onscreen name` on a real Ray cluster, whose nodes share nothing but a bridge. It needs root.

    python benchmarks/cluster.py PART [--data FOLDER] [--models DIR] [--minutes M]

faults    a head and two workers against the inline engine, at peace and through each fault
scaling   two workers against one, each pinned to a core; wall times need a quiet machine
overhead  the CPU of the local Ray engine over the inline one
load      bytes between nodes, and the coordinator's CPU and memory, at 10 and 100 short episodes
replay    the coordinator's CPU when reports pour in, and from it the projected saturation
"""

import argparse
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
import psutil
from measuring import measure
from videos import looped

from onscreen.actors.file_pipeline import file_chain
from onscreen.protocol.messages import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import processes
from clusters import Cluster, Node, open_cluster, why_not
from processes import Family, started, wait_until

processes.PATIENCE_S = 3600
STAGES = [link.name for link in file_chain(Settings(detector_path="", embedder_path=None))]
CORES_PER_NODE = 8


def name_command(args: argparse.Namespace, *words: object) -> list[object]:
    models = ["--models", args.models.absolute()] if args.models else []
    return [sys.executable, "-m", "onscreen", "name", *models, *words]


def on_cluster(args: argparse.Namespace, cluster: Cluster, videos: str, out: str) -> Any:
    words = (videos, "--cluster", cluster.address, "--out", out)
    return started([*cluster.head.prefix, "ONSCREEN_CACHE=shared/cache", *name_command(args, *words)])


def finished(family: Family) -> str:
    code, _, messages = family.finish()
    assert code == 0, messages
    return messages


def tables(out: Path) -> dict[Path, bytes]:
    found = {
        path.relative_to(out): path.read_bytes()
        for path in out.glob("*/*")
        if path.suffix in (".csv", ".vtt")
    }
    assert found
    return found


def saved_spans(out: Path) -> int:
    with suppress(FileNotFoundError):  # Results take their place.
        return len(list(out.glob("*/*/*.span")))
    return 0


def episode(args: argparse.Namespace, target: Path, duration_s: float, scene: str = "bridge") -> Path:
    """A scene, repeated or cut short, with its subtitles and script beside it."""
    source = args.data / "scenes" / scene
    target.parent.mkdir(exist_ok=True)
    for text in (*source.glob("subtitles.*"), *source.glob("script.*")):
        shutil.copy(text, target.with_suffix(text.suffix))
    with av.open(str(next(source.glob("video.*")))) as clip:
        if duration_s * av.time_base > clip.duration:
            return looped(Path(clip.name), target, duration_s)
        with av.open(str(target), "w") as output:
            copies = {each.index: output.add_stream_from_template(each) for each in clip.streams}
            for packet in clip.demux():
                if packet.dts is not None and packet.dts * packet.time_base < duration_s:
                    packet.stream = copies[packet.stream.index]
                    output.mux(packet)
    return target


def print_table(header: list[str], rows: Iterator[list[object]]) -> None:
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def faults(args: argparse.Namespace) -> Iterator[list[object]]:
    with open_cluster() as cluster:
        home, workers = cluster.head.folder, [cluster.add_worker(), cluster.add_worker()]
        episode(args, home / "season" / "S01E01.mkv", 60 * (args.minutes or 2))
        for number in range(2, 6):
            episode(args, home / "season" / f"S01E0{number}.mkv", 20 + number)
        # One worker has another video at the same path.
        shutil.copytree(home / "season", workers[0].folder / "season")
        shutil.copy(home / "season" / "S01E02.mkv", workers[0].folder / "season" / "S01E01.mkv")
        inline = name_command(args, "season", "--engine", "inline", "--out", "inline")
        with started([*cluster.head.prefix, *inline]) as family:
            finished(family)

        def kill_actors(_: Family) -> None:
            for place, stage in enumerate(STAGES):
                workers[place % 2].actors(stage)[0].kill()
                time.sleep(0.2)

        def part(_: Family) -> None:
            cluster.unplug(workers[0])
            time.sleep(10)
            cluster.plug(workers[0])

        def kill_command(family: Family) -> None:
            family.signal_group(signal.SIGKILL)
            wait_until(lambda: not any(node.actors(*STAGES) for node in workers), "the actors to end")

        for number, (what, fault) in enumerate(
            {
                "none": lambda _: None,
                "kill -9 of each kind of actor": kill_actors,
                "a partition of 10 s": part,
                "kill -9 of the command, and a rerun": kill_command,
                "loss of a worker node": lambda _: workers[1].end(),
            }.items()
        ):
            out = home / f"out{number}"
            with on_cluster(args, cluster, "season", out.name) as family:
                wait_until(lambda out=out, run=family.command: saved_spans(out) or run.poll(), "a span")
                fault(family)
                messages = "" if fault is kill_command else finished(family)
            if fault is kill_command:
                with on_cluster(args, cluster, "season", out.name) as family:
                    messages = finished(family)
            told = re.findall(rf"(?:{'|'.join(STAGES)}|Node|Resuming:) .*", messages)
            yield [what, "yes" if tables(out) == tables(home / "inline") else "**no**", " ".join(told)]


@dataclass
class Usage:
    """Of one run. The coordinator is the command, its keeper and Ray's driver."""

    wall_s: float = 0.0
    # By node or "coordinator", then by process.
    cpu_s: dict[object, dict[int, float]] = field(default_factory=dict)
    memory_mb: float = 0.0

    def of(self, who: object) -> float:
        return sum(self.cpu_s[who].values())

    def sample(self, family: Family, workers: list[Node]) -> None:
        with suppress(psutil.Error):
            own = psutil.Process(family.command.pid).children(recursive=True)
            for who, members in (("coordinator", own), *((node, node.actors(*STAGES)) for node in workers)):
                used = {each.pid: sum(each.cpu_times()[:2]) for each in members}
                self.cpu_s.setdefault(who, {}).update(used)
            self.memory_mb = max(self.memory_mb, sum(each.memory_full_info().pss for each in own) / 1e6)


def watched_run(
    args: argparse.Namespace, cluster: Cluster, workers: list[Node], videos: str, out: str
) -> Usage:
    usage, start_s, over = Usage(), time.perf_counter(), threading.Event()
    with on_cluster(args, cluster, videos, out) as family:

        def watch() -> None:
            while not over.wait(1.0):
                usage.sample(family, workers)

        threading.Thread(target=watch, daemon=True).start()
        finished(family)
        usage.wall_s = time.perf_counter() - start_s
        over.set()
    return usage


def scaling(args: argparse.Namespace) -> Iterator[list[object]]:
    with open_cluster() as cluster:
        episode(args, cluster.shared / "long.mkv", 60 * (args.minutes or 20), "office")
        workers, runs = [], []
        for core in sorted(os.sched_getaffinity(0))[:2]:
            workers.append(cluster.add_worker(shares=True, pin=core))
            workers[-1].await_ray()
            usage = watched_run(args, cluster, workers, "shared/long.mkv", f"out{core}")
            runs.append((usage.wall_s, max(map(usage.of, workers))))
            (wall_s, busiest_s), (one_wall_s, one_busiest_s) = runs[-1], runs[0]
            yield [
                len(workers),
                *(f"{wall_s:.1f}", f"{one_wall_s / wall_s:.2f}"),
                *(f"{busiest_s:.1f}", f"{one_busiest_s / busiest_s:.2f}"),
                f"{usage.of('coordinator'):.1f}",
            ]


def overhead(args: argparse.Namespace) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        video = episode(args, Path(folder, "long.mkv"), 60 * (args.minutes or 10), "office")
        costs = []
        for engine in ("inline", "ray"):
            costs.append(
                measure(name_command(args, video, "--engine", engine, "--out", Path(folder, engine)))
            )
            cost = costs[-1]
            yield [
                engine,
                f"{cost.cpu_s:.1f}",
                f"{cost.cpu_s / costs[0].cpu_s - 1:+.0%}",
                f"{cost.wall_s:.1f}",
            ]
        assert tables(Path(folder, "inline")) == tables(Path(folder, "ray"))


def load(args: argparse.Namespace) -> Iterator[list[object]]:
    with open_cluster() as cluster:
        workers = [cluster.add_worker(shares=True), cluster.add_worker(shares=True)]
        for worker in workers:
            worker.await_ray()
        for count, shares in ((10, False), (10, True), (100, True)):
            season = f"shared/season{count}" if shares else "season"
            # Each has another length, or they would be taken for copies.
            lengths_s = [8 + 0.05 * number for number in range(count)]
            for number, length_s in enumerate(lengths_s):
                folder = cluster.shared / f"season{count}" if shares else cluster.head.folder / season
                episode(args, folder / f"episode-{number:03}.mkv", length_s)
            before = sum(node.traffic()[1] for node in cluster.nodes)
            usage = watched_run(args, cluster, workers, season, f"out{count}{shares}")
            sent_mb = (sum(node.traffic()[1] for node in cluster.nodes) - before) / 1e6
            hours = sum(lengths_s) / 3600
            yield [
                *(count, "yes" if shares else "no", f"{sent_mb / hours:.0f}"),
                *(f"{sum(map(usage.of, workers)) / hours:.0f}", f"{usage.of('coordinator') / hours:.0f}"),
                f"{usage.memory_mb:.0f}",
            ]


def replay(args: argparse.Namespace) -> Iterator[list[object]]:
    with open_cluster() as cluster:
        for _ in range(2):
            cluster.add_worker()
        episode(args, cluster.head.folder / "span.mkv", 60, "office")
        words = [cluster.address, "span.mkv", *([args.models.absolute()] if args.models else [])]
        script = Path(__file__).absolute().with_name("replay.py")
        with started([*cluster.head.prefix, sys.executable, script, *words]) as family:
            code, lines, messages = family.finish()
        assert code == 0, messages
        for episodes, own_s, work_s in (map(float, line.split()) for line in lines.splitlines()):
            cores = work_s / own_s
            yield [
                f"{figure:.{digits}f}"
                for figure, digits in (
                    (episodes, 0),
                    (own_s, 2),
                    (work_s, 0),
                    (cores, 0),
                    (cores / CORES_PER_NODE, 0),
                )
            ]


TABLES = {
    faults: ["Fault", "Equal to inline", "The command said"],
    scaling: ["Workers", "Wall s", "Speed-up", "Busiest worker, CPU s", "Speed-up", "Coordinator, CPU s"],
    replay: [
        *("Episodes", "Coordinator, CPU s per hour", "Real analysis, CPU s per hour"),
        *("Projected saturation, in cores", f"In nodes of {CORES_PER_NODE} cores"),
    ],
    overhead: ["Engine", "CPU s", "Over inline", "Wall s"],
    load: [
        *("Episodes", "Shared files", "MB between nodes per hour of video", "Workers, CPU s per hour"),
        *("Coordinator, CPU s per hour", "Coordinator, peak MB"),
    ],
}


def main() -> None:
    parts = {part.__name__: part for part in TABLES}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=os.environ.get("ONSCREEN_DATA", "../shared/data"))
    parser.add_argument("--models", type=Path)
    parser.add_argument("--minutes", type=float, help="of the long video")
    args = parser.parse_args()
    if args.part != "overhead" and (lack := why_not()):
        parser.error(f"cannot make a cluster here: {lack}")
    print_table(TABLES[parts[args.part]], parts[args.part](args))


if __name__ == "__main__":
    main()
