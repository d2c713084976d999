"""Measures `onscreen live` as a subscriber sees it, and prints Markdown tables.

    python benchmarks/live.py streams VIDEO [--models DIR] [--streams 1 4 6 12] [--seconds 20]
    python benchmarks/live.py names VIDEO --subtitles F --script F [--models DIR]
    python benchmarks/live.py endurance [--hours 10]

Other options go to the command. On a busy machine, `streams` with `--speed inf` still gives the CPU.
`streams` wants 720p video at 25 fps. Each stream plays its own stretch of it, where it is long enough.
"""

import argparse
import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from videos import looped

import onscreen
from onscreen.drivers.rendering.scene import render_scene
from onscreen.drivers.rendering.screenplay import Character, Placement, Scene, StagedShot
from onscreen.protocol.events import Faces, Label, Status
from onscreen.protocol.subscriber import Gap, Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.store.gallery import GalleryFile
from onscreen.vision.geometry import box_overlaps

_WARM_S = 3.0
_FRAMES_PER_S = 25


@dataclass
class Sample:
    wall_s: float
    time_s: float
    cpu_s: dict[int, float]
    memory_mb: float
    gallery_mb: float


@dataclass
class Watched:
    on_air_s: float = math.nan
    events: list = field(default_factory=list)  # Each with the time when it came.
    samples: list[Sample] = field(default_factory=list)
    load: float = 0.0
    output: str = ""

    def delays_ms(self, kind: type, from_s: float = _WARM_S, until_s: float = math.inf) -> np.ndarray:
        found = [
            at - e.wall_s for at, e in self.events if isinstance(e, kind) and from_s <= e.time_s < until_s
        ]
        return 1000 * np.array(found or [math.nan])


def watch(
    arguments: list,
    seconds: float = math.inf,
    gallery: Path | None = None,
    sample_s: float = 1.0,
    topics: Sequence[str] = (),
) -> Watched:
    """Runs the command to its end, or until it has been on air for this long."""
    command = [sys.executable, "-m", "onscreen", "live", *map(str, arguments), "--publish", FREE_ENDPOINT]
    command += ["--gallery", str(gallery)] if gallery else []
    began_s, watched, time_s = time.monotonic(), Watched(), 0.0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as live:
        try:
            endpoint = next(line.split()[-1] for line in live.stderr if line.startswith("Publishing"))
            with Subscriber(endpoint, topics, until_end=True) as subscriber:
                while not subscriber.ended and live.poll() is None:
                    event, now_s = subscriber.receive(0.5), time.monotonic()
                    if event is not None and not isinstance(event, Gap):
                        watched.events.append((time.time(), event))
                        time_s = event.time_s
                    if math.isnan(watched.on_air_s):
                        watched.on_air_s = now_s - began_s if isinstance(event, Faces | Label) else math.nan
                    elif now_s - began_s > watched.on_air_s + seconds:
                        break
                    elif not watched.samples or time.time() > watched.samples[-1].wall_s + sample_s:
                        watched.samples.append(sample(live, time_s, gallery))
        finally:
            watched.load = os.getloadavg()[0]
            with contextlib.suppress(psutil.Error):
                if math.isfinite(seconds):
                    live.send_signal(signal.SIGTERM)
            watched.output, errors = live.communicate()
    if live.returncode:
        raise RuntimeError(errors)
    return watched


def sample(live: psutil.Process, time_s: float, gallery: Path | None) -> Sample:
    cpu_s, memory = {}, 0
    for process in [live, *live.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            cpu_s[process.pid] = sum(process.cpu_times()[:2])
            # Without mapped files, whose share changes with what else runs. Forks count common pages twice.
            info = process.memory_info()
            memory += info.rss - info.shared
    return Sample(time.time(), time_s, cpu_s, memory / 1e6, gallery.stat().st_size / 1e6 if gallery else 0)


def heading(*titles: str) -> None:
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")


def stretch(video: Path, target: Path, start_s: float, length_s: float) -> Path:
    """The packets from the first key frame after `start_s`."""
    with av.open(str(video)) as source, av.open(str(target), "w") as output:
        streams = [*source.streams.video[:1], *source.streams.audio[:1]]
        copies = {each.index: output.add_stream_from_template(each) for each in streams}
        source.seek(int(start_s * av.time_base))
        for packet in source.demux(streams):
            if packet.pts is not None:
                if packet.pts * packet.time_base > start_s + length_s:
                    break
                packet.stream = copies[packet.stream.index]
                output.mux(packet)
    return target


def streams(args: argparse.Namespace, folder: Path) -> None:
    with av.open(str(args.video)) as source:
        duration_s = source.duration / av.time_base
    length_s, most = args.seconds + 15, max(args.streams)
    needed_s = length_s + 7 * most
    video = args.video if duration_s > needed_s else looped(args.video, folder / "long.mkv", needed_s)
    clips = [stretch(video, folder / f"s{number}.mkv", 7 * number, length_s) for number in range(most)]
    heading(
        "Streams",
        "On air, s",
        "`label` p50 / p95, ms",
        "`faces` p95 / worst, ms",
        "Shed",
        "Cores a stream",
        "MB",
        "Load",
    )
    for count in args.streams:
        watched = watch([*clips[:count], *args.options], args.seconds, folder / f"{count}.db", sample_s=3.0)
        labels, faces = watched.delays_ms(Label), watched.delays_ms(Faces)
        shed = sum({e.source: e.frames_shed for _, e in watched.events if isinstance(e, Status)}.values())
        frames = sum(isinstance(event, Faces) for _, event in watched.events)
        first, last = watched.samples[1], watched.samples[-2]
        cores = sum(cpu_s - first.cpu_s.get(pid, 0) for pid, cpu_s in last.cpu_s.items())
        done = sum(isinstance(e, Faces) and first.wall_s <= at_s < last.wall_s for at_s, e in watched.events)
        cores /= done / _FRAMES_PER_S
        print(
            f"| {count} | {watched.on_air_s:.1f} | {np.median(labels):.0f} / {np.percentile(labels, 95):.0f} "
            f"| {np.percentile(faces, 95):.0f} / {faces.max():.0f} | {shed} of {shed + frames} | {cores:.3f} "
            f"| {last.memory_mb:.0f} | {watched.load:.1f} |",
            flush=True,
        )


def names(args: argparse.Namespace, folder: Path) -> None:
    """Against `name` on the same video, whose gallery `live` is then given, with no text."""
    gallery, text = folder / "people.db", ["--subtitles", args.subtitles, "--script", args.script]
    command = ["name", args.video, *text, "--gallery", gallery, "--out", folder / "named", *args.options]
    subprocess.run([sys.executable, "-m", "onscreen", *map(str, command)], check=True, capture_output=True)
    result = onscreen.load(folder / "named")
    heading(
        "Live has",
        "Faces",
        "Agree on air",
        "Agree in the end",
        "Named within 0.5 s",
        "Named after p50 / p95, ms",
        "Load",
    )
    for has, more, known in (("the gallery", [], gallery), ("the text", text, None)):
        watched = watch([args.video, *more, *args.options], gallery=known, sample_s=math.inf)
        on_air, last, pairs, waits_ms, appeared_s = {}, {}, [], {}, {}
        for at_s, event in watched.events:
            if isinstance(event, Label):
                last[event.track] = event.name
                appeared_s.setdefault(event.track, event.wall_s)
                on_air.setdefault(event.track, []).append((event.time_s, event.name))
                if event.name:
                    waits_ms.setdefault(event.track, 1000 * (at_s - appeared_s[event.track]))
        for event in (event for _, event in watched.events if isinstance(event, Faces) and event.faces):
            for truth in result.on_screen(event.time_s):
                [overlaps] = box_overlaps(np.array([truth.box]), np.array([face.box for face in event.faces]))
                if overlaps.max() >= 0.3:
                    track = event.faces[overlaps.argmax()].track
                    then = [name for time_s, name in on_air[track] if time_s <= event.time_s][-1]
                    pairs.append((then == truth.name, last[track] == truth.name))
        waits = np.array(list(waits_ms.values()) or [math.nan])
        agree = np.mean(pairs, axis=0)
        print(
            f"| {has} | {len(pairs)} | {agree[0]:.1%} | {agree[1]:.1%} | "
            f"{(waits <= 500).sum()} of {len(waits_ms)} "
            f"| {np.median(waits):.0f} / {np.percentile(waits, 95):.0f} | {watched.load:.1f} |",
            flush=True,
        )


def strangers(folder: Path, hours: float, people: int = 150, shot_s: int = 32) -> Path:
    """A picture every 4 s, of rendered heads in ever new colours, so that nobody is seen twice."""
    cast = tuple(Character(f"P{number}", looks=number) for number in range(people))
    shots = tuple(StagedShot(1.0, (Placement(each.name, height=0.6),), backdrop=each.looks) for each in cast)
    scene = render_scene(Scene(cast=cast, shots=shots, size=(192, 108), frames_per_s=1), folder / "heads")
    with av.open(str(scene.video)) as source:
        heads = [frame.to_ndarray(format="bgr24") for frame in source.decode(video=0)]
    random = np.random.default_rng(0)
    with av.open(str(folder / "strangers.mkv"), "w") as output:
        video = output.add_stream("libx264", 1, {"preset": "ultrafast"})
        video.codec_context.width, video.codec_context.height = 192, 108
        for shot in range(round(hours * 3600 / shot_s)):
            tint = np.eye(3) * random.uniform(0.7, 1.1, 3) + random.normal(0, 0.08, (3, 3))
            picture = cv2.transform(heads[shot % len(heads)], tint)
            for second in range(shot * shot_s, (shot + 1) * shot_s, 4):
                frame = av.VideoFrame.from_ndarray(picture, "bgr24")
                frame.pts = second
                output.mux(video.encode(frame))
        output.mux(video.encode(None))
    return folder / "strangers.mkv"


def endurance(args: argparse.Namespace, folder: Path) -> None:
    video, gallery = strangers(folder, args.hours), folder / "people.db"
    arguments = [video, "--speed", "inf", "--out", folder / "log", *args.options]
    watched = watch(arguments, gallery=gallery, topics=["label.", "status."], sample_s=2.0)
    heading("Hours of stream", "Memory, MB", "Gallery, MB", "CPU for an hour, s", "`label` p95, ms")
    edges_s = np.linspace(0, args.hours * 3600, 6)
    for from_s, until_s in pairwise(edges_s):
        first, *_, last = [each for each in watched.samples if from_s <= each.time_s < until_s - 60]
        cpu_s = (sum(last.cpu_s.values()) - sum(first.cpu_s.values())) * 3600 / (last.time_s - first.time_s)
        delay_ms = np.percentile(watched.delays_ms(Label, from_s, until_s), 95)
        print(
            f"| {until_s / 3600:.1f} | {last.memory_mb:.0f} | {last.gallery_mb:.1f} "
            f"| {cpu_s:.0f} | {delay_ms:.0f} |"
        )
    met = {event.person for _, event in watched.events if isinstance(event, Label) and event.state == "end"}
    with GalleryFile(gallery) as kept:
        print(f"\nIt met {len(met)} people, and kept {len(kept.load({}).people)}. Load: {watched.load:.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["streams", "names", "endurance"])
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--subtitles", type=Path)
    parser.add_argument("--script", type=Path)
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 4, 6, 12])
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--hours", type=float, default=10.0)
    args, options = parser.parse_known_args()
    args.options = options  # Such as --models and --engine: they go to the command.
    with tempfile.TemporaryDirectory() as folder:
        globals()[args.part](args, Path(folder))


if __name__ == "__main__":
    main()
