"""Measures `onscreen live` at an operator's desk, on real footage, and prints Markdown tables.

    python benchmarks/on_air.py accuracy PROGRAMME... [--models DIR]
    python benchmarks/on_air.py hour PROGRAMME [--hours 1] [--models DIR]
    python benchmarks/on_air.py changes PROGRAMME [--changes 100] [--models DIR]
    python benchmarks/on_air.py corrections PROGRAMME [--changes 100] [--models DIR]

A programme is a folder with video.*, subtitles.srt, script.* and faces.csv. Other options go to the command.
"""

import argparse
import contextlib
import json
import os
import re
import sys
import tempfile
import threading
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import av
import numpy as np
import psutil
import pysubs2
from live import heading, sample, watch
from videos import looped

from onscreen.app.results.score import LEAST_OVERLAP, LabelledFace, comparable, read_truth
from onscreen.protocol.events import Event, Faces, Label, Status
from onscreen.protocol.subscriber import Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.store import gallery_edits
from onscreen.store.gallery import GalleryFile
from onscreen.vision.geometry import box_overlaps


def files_of(programme: Path) -> tuple[Path, Path, Path]:
    return next(programme.glob("video.*")), programme / "subtitles.srt", next(programme.glob("script.*"))


def names_on_air(events: Iterable[Event], truth: list[LabelledFace]) -> list[tuple[LabelledFace, str, str]]:
    """Each labelled face, with the name that it had as its frame was published, and its last name."""
    names: dict[int, str] = {}
    frames: list[tuple[Faces, list[str]]] = []
    for event in events:
        if isinstance(event, Label):
            names[event.track] = comparable(event.name or "")
        elif isinstance(event, Faces):
            frames.append((event, [names.get(face.track, "") for face in event.faces]))
    times_s, found = [frame.time_s for frame, _ in frames], []
    for face in truth:
        frame, then = frames[min(bisect_left(times_s, face.time_s - 0.021), len(frames) - 1)]
        boxes = np.array([each.box for each in frame.faces]).reshape(-1, 4)
        [overlaps] = box_overlaps(np.array([face.box]), boxes)
        if overlaps.max(initial=0) >= LEAST_OVERLAP:
            found.append((face, then[overlaps.argmax()], names[frame.faces[overlaps.argmax()].track]))
        else:
            found.append((face, "", ""))
    return found


def shares(found: list[tuple[LabelledFace, str, str]]) -> str:
    """On air and then in the end: the share of the cast's faces that are named rightly, and the precision."""
    cells = []
    for column in (1, 2):
        right = sum(each[column] == each[0].person for each in found)
        cast, given = sum(not each[0].extra for each in found), sum(bool(each[column]) for each in found)
        cells += [f"{right / max(cast, 1):.1%}", f"{right / max(given, 1):.1%}"]
    return " | ".join(cells)


_SHARES = "Named rightly on air", "Precision", "Named rightly in the end", "Precision"


def accuracy(args: argparse.Namespace, folder: Path) -> None:
    """With text and no gallery, so that all is learnt as it plays."""
    heading("Programme", *_SHARES, "Wrong on air")
    for programme in args.programmes:
        video, subtitles, script = files_of(programme)
        arguments = [video, "--subtitles", subtitles, "--script", script, "--speed", "inf", *args.options]
        events = [event for _, event in watch(arguments, sample_s=np.inf).events]
        found = names_on_air(events, read_truth(programme / "faces.csv"))
        wrong = Counter(
            f"{name} for {face.person}" for face, name, _ in found if name not in ("", face.person)
        )
        print(f"| {programme.name} | {shares(found)} | {dict(wrong)} |", flush=True)


def hour(args: argparse.Namespace, folder: Path) -> None:
    video, subtitles, script = files_of(programme := args.programmes[0])
    with av.open(str(video)) as clip:
        loop_s = clip.duration / av.time_base + 0.04
    loops, cues = int(args.hours * 3600 // loop_s) + 1, pysubs2.SSAFile()
    for loop in range(loops):
        again = pysubs2.load(str(subtitles))
        again.shift(s=loop * loop_s)
        cues += again
    cues.save(str(folder / "long.srt"))
    (folder / "long.txt").write_text("\n\n".join([script.read_text(encoding="utf-8")] * loops), "utf-8")
    text = ["--subtitles", folder / "long.srt", "--script", folder / "long.txt"]
    arguments = [looped(video, folder / "long.mkv", args.hours * 3600), *text, "--speed", "inf", "--web", "0"]
    watched = watch([*arguments, "--out", folder / "log", *args.options], gallery=folder / "people.db")
    events, truth = [event for _, event in watched.events], read_truth(programme / "faces.csv")
    heading("Minutes", "Memory, MB", "Gallery, MB", "CPU for a minute, s", "`label` p95, ms", *_SHARES)
    for from_s, until_s in pairwise(loop_s * np.arange(loops + 1)):
        samples = [each for each in watched.samples if from_s <= each.time_s < until_s - 10]
        first, last = samples[0], samples[-1]
        cpu_s = (sum(last.cpu_s.values()) - sum(first.cpu_s.values())) * 60 / (last.time_s - first.time_s)
        shifted = [LabelledFace(face.time_s + from_s, face.person, face.view, face.box) for face in truth]
        print(
            f"| {until_s / 60:.0f} | {np.median([each.memory_mb for each in samples]):.0f} "
            f"| {last.gallery_mb:.1f} | {cpu_s:.1f} "
            f"| {np.percentile(watched.delays_ms(Label, from_s, until_s), 95):.0f} "
            f"| {shares(names_on_air(events, shifted))} |"
        )
    numbers = defaultdict(set)
    for event in events:
        if isinstance(event, Label) and event.name and event.state == "end":
            numbers[event.name].add(event.person)
    with GalleryFile(folder / "people.db") as gallery:
        kept = Counter(member.name for member in gallery_edits.members(gallery))
    print(f"\nThe closing cast:\n{watched.output}\nThe gallery: {dict(kept)}")
    print(f"Numbers on air for each name: { {name: len(each) for name, each in numbers.items()} }")
    print(f"Load: {watched.load:.1f}.")


class Running:
    """The command, with a subscriber that notes when each event came."""

    def __init__(self, process: psutil.Popen) -> None:
        self.process, self.events = process, []
        said = ""
        while "Publishing on" not in said:
            said += process.stderr.readline() or sys.exit(said)
        self.origin, self.token = re.search(r"(http://\S+)/\?token=(\S+)", said).groups()
        threading.Thread(target=process.stderr.read, daemon=True).start()
        threading.Thread(target=self._listen, args=(said.split()[-1],), daemon=True).start()

    def _listen(self, endpoint: str) -> None:
        with Subscriber(endpoint, until_end=True) as subscriber:
            for event in subscriber:
                self.events.append((time.time(), event))

    def wait_for(self, topic: str, after: int, **fields: object) -> tuple[float, Event]:
        while self.process.poll() is None:
            for at_s, event in (news := self.events[after:]):
                if event.topic == topic and all(getattr(event, k, None) == v for k, v in fields.items()):
                    return at_s, event
            after += len(news)
            time.sleep(0.02)
        raise RuntimeError("the command has ended")

    def post(self, path: str, body: object) -> dict:
        headers = {"Authorization": f"Bearer {self.token}"}
        with urlopen(Request(self.origin + path, json.dumps(body).encode(), headers)) as answer:
            return json.load(answer)


@contextlib.contextmanager
def running(args: argparse.Namespace, folder: Path) -> Iterator[tuple[Running, str]]:
    """It plays the programme at its own pace, as the channel `steady`. Also gives that channel's table."""
    video, subtitles, script = files_of(args.programmes[0].absolute())
    long = looped(video, folder / "long.mkv", 1800)
    steady = f"[sources.steady]\nurl = '{long}'\nsubtitles = '{subtitles}'\nscript = '{script}'\n"
    (folder / "channels.toml").write_text(steady)
    kept = ["--config", folder / "channels.toml", "--gallery", folder / "people.db", "--out", folder / "log"]
    command = [sys.executable, "-m", "onscreen", "live", *kept, "--web", 0, "--publish", FREE_ENDPOINT]
    with psutil.Popen([*map(str, command), *args.options], stdout=DEVNULL, stderr=PIPE, text=True) as process:
        try:
            live = Running(process)
            live.wait_for("faces.steady.", 0)
            yield live, steady
        finally:
            process.terminate()


def changes(args: argparse.Namespace, folder: Path) -> None:
    """A guest channel, with a new name each time, is added, changed twice and removed."""

    def row(done: int, mark: int) -> None:
        time.sleep(8)  # Until the spare source has gone.
        family = [live.process, *live.process.children(recursive=True)]
        sockets = sum(len(each.net_connections("all")) for each in family)
        threads = sum(each.num_threads() for each in family)
        own = [(at_s, event) for at_s, event in live.events[mark:] if event.source == "steady"]
        labels_ms, faces_ms = (
            [1000 * (at_s - event.wall_s) for at_s, event in own if isinstance(event, kind)] or [np.nan]
            for kind in (Label, Faces)
        )
        shed = [event.frames_shed for _, event in own if isinstance(event, Status)]
        print(
            f"| {done} | {len(family)} | {sockets} | {threads} "
            f"| {sample(live.process, 0, None).memory_mb:.0f} "
            f"| {np.percentile(labels_ms, 95):.0f} / {max(labels_ms):.0f} "
            f"| {np.percentile(faces_ms, 95):.0f} / {max(faces_ms):.0f} | {shed[-1] - shed[0]} "
            f"| {os.getloadavg()[0]:.1f} |",
            flush=True,
        )

    video, subtitles, script = files_of(args.programmes[-1].absolute())
    titles = (
        "Processes",
        "Sockets",
        "Threads",
        "MB",
        "Other channel: `label` p95 / worst, ms",
        "`faces` p95 / worst, ms",
        "Shed",
        "Load",
    )
    heading("Changes", *titles)
    with running(args, folder) as (live, steady):
        time.sleep(5)
        row(0, mark := len(live.events))
        for change in range(args.changes):
            name, before = f"guest{change // 4}", len(live.events)
            plain = f"[sources.{name}]\nurl = '{video}'\n"
            tables = (
                plain,
                f"{plain}subtitles = '{subtitles}'\nscript = '{script}'\n",
                f"{plain}language = 'en'\n",
                "",
            )
            (folder / "channels.toml").write_text(steady + tables[change % 4])
            live.wait_for(f"status.{name}.", before, state="connected" if tables[change % 4] else "removed")
            if (change + 1) % 20 == 0:
                row(change + 1, mark)
                mark = len(live.events)


def corrections(args: argparse.Namespace, folder: Path) -> None:
    """From sending the request until a subscriber has the label. Each is undone again."""
    waits_ms = []
    with running(args, folder) as (live, _):
        while len(waits_ms) < args.changes:
            time.sleep(1.5)
            _, frame = live.wait_for("faces.steady.", mark := len(live.events))
            for face in frame.faces[:1]:
                name, sent_s = f"Guest {len(waits_ms)}", time.time()
                with contextlib.suppress(HTTPError):
                    made = live.post(f"/tracks/steady/{face.track}", {"name": name})
                    at_s, _ = live.wait_for("label.steady.", mark, track=face.track, name=name)
                    waits_ms.append(1000 * (at_s - sent_s))
                    live.post(f"/decisions/{made['id']}/undo", {})
    heading("Corrections", "p50 / p95 / worst, ms", "Load")
    middle, high, worst = np.percentile(waits_ms, [50, 95, 100])
    print(f"| {len(waits_ms)} | {middle:.0f} / {high:.0f} / {worst:.0f} | {os.getloadavg()[0]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "hour", "changes", "corrections"])
    parser.add_argument("programmes", type=Path, nargs="+")
    parser.add_argument("--hours", type=float, default=1.0)
    parser.add_argument("--changes", type=int, default=100)
    args, options = parser.parse_known_args()
    args.options = options
    with tempfile.TemporaryDirectory() as folder:
        globals()[args.part](args, Path(folder))


if __name__ == "__main__":
    main()
