"""Scores the cut detector on the labelled scenes, as they are and made harder, and times the reader.

    python benchmarks/cuts.py [--data FOLDER] [--speed]

The labels are model-labelled. Rows marked `jump` count neither way.
"""

import argparse
import csv
import os
import time
from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from onscreen.actors.frame_source import FrameSource
from onscreen.drivers.picture import Reducer
from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Picture
from onscreen.drivers.video_spans import SpanReader
from onscreen.protocol.messages import Message, Settings, SpanJob
from onscreen.protocol.records import Array
from onscreen.protocol.records.analysis import VideoInfo
from onscreen.vision.cuts import CutDetector

Scene = list[tuple[Array, int, int]]


def read_runs(video: VideoInfo) -> Iterator[Message]:
    source = FrameSource(Settings(detector_path="", embedder_path=None))
    return source.feed(SpanJob(span="all", video=video, start_s=None, end_s=None))


def load(path: Path) -> Scene:
    """Frames, and for each the number of its shot and of its take: a jump starts only a new take."""
    pictures = (each for each in SpanReader(probe(path), None, None) if isinstance(each, Picture))
    frames = {each.time_s: Reducer(each.frame, each.pixel_aspect).grey(each.frame) for each in pictures}
    with (path.parent / "cuts.csv").open() as file:
        rows = [(float(row["time_s"]) - 0.01, row["kind"]) for row in csv.DictReader(file)]
    shots = np.searchsorted([time_s for time_s, kind in rows if kind == "cut"], list(frames))
    takes = np.searchsorted([time_s for time_s, _ in rows], list(frames))
    return list(zip(frames.values(), shots, takes, strict=True))


def painted(paint: Callable[[int, Array], Array]) -> Callable[[Scene], Scene]:
    return lambda scene: [(paint(index, grey), *rest) for index, (grey, *rest) in enumerate(scene)]


def flash(index: int, grey: Array) -> Array:
    lit = index % 37 == 20 or index % 74 == 21
    return cv2.convertScaleAbs(grey, alpha=2.5, beta=110) if lit else grey


def bars(_: int, grey: Array) -> Array:
    height, width = grey.shape
    return np.pad(grey, ((height // 5,) * 2, (width // 5,) * 2), constant_values=16)


def captions(index: int, grey: Array) -> Array:
    if index // 30 % 2:
        return grey
    place = (grey.shape[1] // 8, grey.shape[0] * 9 // 10)
    return cv2.putText(grey.copy(), "Words burnt into the picture", place, 0, 1.0, 255, 3)


def shaken(index: int, grey: Array) -> Array:
    shift = np.random.default_rng(index // 3).normal(0, 10, 2)
    move = np.array([[1, 0, shift[0]], [0, 1, shift[1]]])
    return cv2.warpAffine(grey, move, grey.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def same_backdrop(scene: Scene) -> Scene:
    """Only the middle sixth of the picture ever changes."""
    backdrop = scene[len(scene) // 2][0]
    height, width = backdrop.shape
    middle = np.s_[height // 8 : height * 5 // 8, width // 3 : width * 2 // 3]

    def paint(_: int, grey: Array) -> Array:
        picture = backdrop.copy()
        picture[middle] = grey[middle]
        return picture

    return painted(paint)(scene)


def three_frame_shots(scene: Scene) -> Scene:
    """Pieces from all over the scene. Two from one shot make a jump."""
    starts = np.random.default_rng(0).integers(0, len(scene) - 3, 100)
    pieces = [scene[start : start + 3] for start in starts if scene[start][1] == scene[start + 2][1]]
    return [(grey, shot, take) for take, piece in enumerate(pieces) for grey, shot, _ in piece]


def dissolves(scene: Scene, length: int = 20) -> Scene:
    """Long shots overlap. The cut is due within the overlap."""
    shots = [[frame for frame in scene if frame[1] == shot] for shot in range(scene[-1][1] + 1)]
    joined, *others = [shot for shot in shots if len(shot) > 2 * length]
    for shot in others:
        for index, (grey, *labels) in enumerate(shot[:length]):
            old, *old_labels = joined[index - length]
            share = (index + 0.5) / length
            blend = cv2.addWeighted(old, 1 - share, grey, share, 0)
            joined[index - length] = (blend, *(labels if share > 0.5 else old_labels))
        joined += shot[length:]
    return joined


# Each with the number of frames by which a cut may be off.
VARIANTS = {
    "as they are": (list, 0),
    "three times as fast": (lambda scene: scene[::3], 0),
    "each frame held for three": (lambda scene: [scene[i - i % 3] for i in range(len(scene))], 0),
    "a quarter as bright": (painted(lambda _, grey: grey // 4 + 12), 0),
    "flashes": (painted(flash), 2),
    "black bars all round": (painted(bars), 0),
    "burnt-in captions": (painted(captions), 0),
    "a shaken camera": (painted(shaken), 0),
    "the same backdrop": (same_backdrop, 0),
    "three-frame shots": (three_frame_shots, 0),
    "dissolves": (dissolves, 10),
}


def score(scene: Scene, slack: int, *, skipping: bool) -> Counter[str]:
    """With `skipping`, the detector sees every other frame, as it does in most H.264."""
    frames, shots, takes = zip(*scene, strict=True)
    detector, seen = CutDetector(), list(range(0, len(frames), 1 + skipping))

    def fetch(index: int) -> Array:
        insort(seen, index)
        return frames[index]

    fed = [(frames[at], partial(fetch, at - 1) if skipping and at else None) for at in seen]
    answers = [cut for each in fed for cut in detector.feed(*each)] + detector.flush()
    found = np.array(seen)[answers]
    cuts, jumps = (np.flatnonzero(np.diff(numbers)) + 1 for numbers in (shots, takes))
    hits = sum(bool((abs(found - cut) <= slack).any()) for cut in cuts)
    spare = [index for index in found if index not in set(jumps) - set(cuts)]
    return Counter(hit=hits, missed=len(cuts) - hits, false=max(0, len(spare) - hits))


def decode_alone(path: Path) -> None:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def cpu_s(work: Callable[[], object]) -> float:
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


def compare_speed(path: Path) -> None:
    video = probe(path)
    works = (lambda: decode_alone(path), lambda: sum(1 for _ in read_runs(video)))
    alone_s, reader_s = np.min([[cpu_s(work) for work in works] for _ in range(5)], axis=0)
    print(
        f"{path.parent.name:8} decoding {alone_s:.3f} s, reader {reader_s:.3f} s: {reader_s / alone_s:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = os.environ.get("ONSCREEN_DATA", Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--data", type=Path, default=Path(default))
    parser.add_argument("--speed", action="store_true", help="time the reader against decoding the picture")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    paths = sorted(args.data.glob("scenes/*/video.*"))
    if not paths:
        parser.error(f"no scenes in {args.data}")
    if args.speed:
        for path in paths:
            compare_speed(path)
        return
    totals = {(name, skipping): Counter() for skipping in (False, True) for name in VARIANTS}
    for scene in map(load, paths):
        for name, (make, slack) in VARIANTS.items():
            made = make(scene)
            for skipping in (False, True):
                totals[name, skipping] += score(made, slack, skipping=skipping)
    for (name, skipping), total in totals.items():
        hit, missed, false = total["hit"], total["missed"], total["false"]
        f1 = 2 * hit / (2 * hit + missed + false)
        title = f"{name}, skipping" if skipping else name
        print(f"{title:36} F1 {f1:.3f}  found {hit:3}  missed {missed:3}  false {false:3}")


if __name__ == "__main__":
    main()
