"""Times onscreen beside its peers, and each feature through each interface. It prints Markdown tables.

    python benchmarks/speed.py [PART...] --models DIR [--data FOLDER] [--work FOLDER]

With no part it runs them all. DIR holds an embedding model. Install the `benchmark` extra for the peers.
"""

import argparse
import compileall
import csv
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from features import feature_rows
from lab_features import lab_rows
from measuring import ONSCREEN, Cost, measure
from videos import looped, medley

import onscreen
from onscreen.actors.engines.threads import usable_cores
from onscreen.drivers.video import probe
from onscreen.vision.models.finding import find_models

HERE = Path(__file__).parent
# Heights, the rates at which broadcasters send them, and x264's settings.
MEDLEYS = {
    "720p": (720, 4_000_000, ""),
    "1080p": (1080, 8_000_000, ""),
    # The worst cases for skipping frames: cuts fall on those that are skipped, or none can be.
    "rigid": (720, 4_000_000, "b-adapt=0:scenecut=0:keyint=50"),
    "no-b-frames": (720, 4_000_000, "bframes=0"),
}
FACES_ONLY = "--no-voices", "--no-lower-thirds"
SETTINGS = {
    "onscreen, faces only": ("auto", *FACES_ONLY),
    "onscreen, faces only, on Ray": ("ray", *FACES_ONLY),
    "onscreen, with its defaults": ("auto",),
}
# dlib takes hours over a long video, so it gets this much, and its time is scaled.
DLIB_SHARES = 25


@dataclass
class Bench:
    data: Path
    models: Path
    work: Path
    rounds: int

    def name(self, video: Path, engine: str, *options: str) -> tuple[Cost, Path]:
        out = self.work / "out"
        shutil.rmtree(out, ignore_errors=True)
        line = [*ONSCREEN, "name", video, "--models", self.models, "--engine", engine, "--out", out]
        return measure([*line, *options]), out

    def peer(self, peer: str, video: Path, workers: int, shares: int = 0) -> Cost:
        models = (
            self.data / "models/face_detection_yunet_2023mar.onnx",
            find_models(self.models).embedder_path,
        )
        return measure([sys.executable, HERE / "peers.py", peer, video, *models, workers, shares or workers])

    def medley(self, kind: str) -> Path:
        folder = self.work / f"medley-{kind}"
        if not (folder / "faces.csv").exists():
            medley(self.data / "scenes", folder, *MEDLEYS[kind])
        return folder / "video.mp4"

    def loop(self, seconds: int) -> Path:
        video = self.work / f"loop{seconds}.mkv"
        return video if video.exists() else looped(self.data / "scenes/office/video.mkv", video, seconds)


def against_peers(bench: Bench, video: Path, peers: Sequence[str]) -> Iterator[list[object]]:
    duration_s, cores = probe(video).duration_s, usable_cores()
    yield [
        f"{video.parent.name}/{video.name}, {duration_s:.0f} s",
        "Wall s",
        "CPU s",
        "CPU over decoding",
        "x real time",
        "Wall over our best",
        "Peak MB",
        "Found",
        "Named rightly, wrongly",
    ]
    runs, scores = defaultdict(list), {}
    for number in range(bench.rounds):  # In turn, so that a slow spell of the machine falls on all alike.
        runs["decoding, one thread"].append(bench.peer("decode", video, 1))
        for title, (engine, *options) in SETTINGS.items():
            if engine == "ray" and number:  # It is far from the best, so one round will do.
                continue
            cost, out = bench.name(video, engine, *options)
            runs[title].append(cost)
            if (truth := video.with_name("faces.csv")).exists():
                score = onscreen.score(out, truth)
                scores[title] = (
                    f"{score.coverage:.1%}",
                    f"{score.named_rightly:.1%}, {score.named_wrongly:.1%}",
                )
        for peer in peers:
            if peer != "dlib":
                runs[peer].append(bench.peer(peer, video, cores))
            elif find_spec("face_recognition"):
                part = bench.peer(peer, video, cores, DLIB_SHARES * cores)
                scaled = replace(part, wall_s=part.wall_s * DLIB_SHARES, cpu_s=part.cpu_s * DLIB_SHARES)
                runs["dlib, scaled"].append(scaled)
    costs = {
        title: sorted(each, key=lambda cost: cost.wall_s)[len(each) // 2] for title, each in runs.items()
    }
    decode_s = costs["decoding, one thread"].cpu_s
    best_s = min(cost.wall_s for title, cost in costs.items() if title.startswith("onscreen"))
    for title, cost in costs.items():
        ratios = f"{cost.cpu_s / decode_s:.2f}", duration_s / cost.wall_s, f"{cost.wall_s / best_s:.2f}"
        yield [title, cost.wall_s, cost.cpu_s, *ratios, round(cost.memory_mb), *scores.get(title, ("", ""))]


def memory(bench: Bench) -> Iterator[list[object]]:
    yield ["Peak MB", "1 minute", "10 minutes"]
    for engine in ("inline", "processes", "ray"):
        yield [
            engine,
            *(round(bench.name(bench.loop(seconds), engine)[0].memory_mb) for seconds in (60, 600)),
        ]


def cuts(bench: Bench) -> Iterator[list[object]]:
    import scenedetect

    def theirs(video: Path, detector: type) -> list[float]:
        shots = scenedetect.detect(str(video), detector())
        return [start.seconds - shots[0][0].seconds for start, _ in shots[1:]]

    finders = {
        "onscreen": lambda video: onscreen.name(video, out=bench.work / "cuts").analysis.shot_starts_s[1:],
        "PySceneDetect, content": lambda video: theirs(video, scenedetect.ContentDetector),
        "PySceneDetect, adaptive": lambda video: theirs(video, scenedetect.AdaptiveDetector),
    }
    yield ["Cuts, within 0.1 s", "Found", "Missed", "False", "F1"]
    for title, find in finders.items():
        hits = missed = false = 0
        for labels in sorted((bench.data / "scenes").glob("*/cuts.csv")):
            with labels.open() as file:
                rows = list(csv.DictReader(file))
            video = next(labels.parent.glob("video.*"))
            lead_s = (
                0
                if title == "onscreen"
                else onscreen.name(video, out=bench.work / "cuts").analysis.frame_times_s[0]
            )
            near = (
                np.abs(np.subtract.outer([float(row["time_s"]) - lead_s for row in rows], find(video))) < 0.1
            )
            found = near.any(axis=1)[[row["kind"] == "cut" for row in rows]]
            hits, missed, false = (
                hits + found.sum(),
                missed + (~found).sum(),
                false + (~near.any(axis=0)).sum(),
            )
        yield [title, hits, missed, false, f"{2 * hits / (2 * hits + missed + false):.3f}"]


def show(rows: Iterable[list[object]]) -> None:
    for number, row in enumerate(rows):
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
        print("|---" * len(row) + "|\n" if number == 0 else "", end="", flush=True)
    print()


def main() -> None:
    def script(*line: object) -> None:
        subprocess.run([sys.executable, *map(str, line)], cwd=HERE, check=True)

    def race(video: Path) -> None:
        show(against_peers(bench, video, args.peers))

    parts = {
        **{
            title: lambda title=title: race(bench.data / "programmes" / title / "video.mp4")
            for title in ("dialogues", "one-liners")
        },
        "loop": lambda: race(bench.loop(600)),
        **{kind: lambda kind=kind: race(bench.medley(kind)) for kind in MEDLEYS},
        "memory": lambda: show(memory(bench)),
        "cuts": lambda: show(cuts(bench)),
        "features": lambda: show(feature_rows(bench.data, bench.models, bench.work)),
        "lab": lambda: show(lab_rows(bench.data, bench.work)),
        "events": lambda: script("events.py"),
        "live": lambda: script("live.py", "streams", bench.loop(600), "--models", bench.models),
        "review": lambda: script("review.py", bench.data, "--models", bench.models, "--work", bench.work),
        "pose": lambda: script("pose.py", "speed", "--data", bench.data),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared/data")
    parser.add_argument("--work", type=Path, help="keeps the videos that are made, for the next run")
    parser.add_argument("--peers", nargs="+", default=["opencv6"], choices=["opencv", "opencv6", "dlib"])
    parser.add_argument("--rounds", type=int, default=3, help="of each race with peers; the median counts")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    # As an install does. A checkout may have no bytecode, and would compile at every start.
    compileall.compile_dir(Path(onscreen.__file__).parent, rx=re.compile(r"[/\\]\.venv"), quiet=2)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            args.data.resolve(), args.models.resolve(), (args.work or Path(scratch)).resolve(), args.rounds
        )
        bench.work.mkdir(parents=True, exist_ok=True)
        for part in args.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
