"""Both detectors through the pipeline, on labelled scenes.

python benchmarks/detection.py ../shared/data/scenes [--models DIR] [--sheet false.png]
python benchmarks/detection.py ../shared/data/scenes/bridge --stills DIR

A false track is one that, at the labelled moments within it, never overlaps a labelled face of any view.
`--stills` writes a scene's labelled frames as a folder for `onscreen train --backgrounds`.
"""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from onscreen.actors.engines.opening import open_engine
from onscreen.actors.file_pipeline import analyse_video
from onscreen.drivers.picture import Reducer
from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Picture
from onscreen.drivers.video_spans import SpanReader
from onscreen.protocol.records.analysis import Track
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.models.finding import Models, find_models

Labels = dict[float, list[tuple[str, np.ndarray]]]


def read_labels(scene: Path) -> Labels:
    labels = {}
    with (scene / "faces.csv").open() as file:
        for row in csv.DictReader(file):
            faces = labels.setdefault(float(row["time_s"]), [])
            if row["x"]:
                faces.append((row["view"], np.array([float(row[key]) for key in "xywh"])))
    return labels


def labelled_frames(scene: Path, labels: Labels) -> Iterator[tuple[float, np.ndarray]]:
    times_s = sorted(labels)
    for picture in SpanReader(probe(next(scene.glob("video.*"))), None, None):
        if isinstance(picture, Picture) and times_s and picture.time_s >= times_s[0] - 0.02:
            yield times_s.pop(0), Reducer(picture.frame, picture.pixel_aspect).colour(picture.frame)


def write_stills(scene: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    labels = read_labels(scene)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "box_x", "box_y", "box_w", "box_h"])
        for time_s, picture in labelled_frames(scene, labels):
            name = f"{time_s:07.3f}.png"
            cv2.imwrite(str(folder / name), picture)
            table.writerows([name, *box * np.tile(picture.shape[1::-1], 2)] for _, box in labels[time_s])


def measure(scene: Path, models: Models) -> tuple[str, list[Track]]:
    """A row of the table, and the tracks that match no label."""
    video = probe(next(scene.glob("video.*")))
    start_s = time.process_time()
    with open_engine("inline", models.settings()) as engine:
        tracks = analyse_video(engine, video, models.identities, lambda _: None).tracks
    cpu_s = time.process_time() - start_s
    found, judged, matched = defaultdict(list), set(), set()
    for time_s, faces in read_labels(scene).items():
        nearest = {index: np.abs(track.times_s - time_s).argmin() for index, track in enumerate(tracks)}
        shown = [index for index in nearest if abs(tracks[index].times_s[nearest[index]] - time_s) < 0.03]
        boxes = np.array([tracks[index].boxes[nearest[index]] for index in shown]).reshape(-1, 4)
        judged.update(shown)
        for view, box in faces:
            hits = np.flatnonzero(box_overlaps(box[None], boxes)[0] >= 0.3)
            found[view].append(len(hits) > 0)
            matched.update(shown[hit] for hit in hits)
    shares = [f"{sum(found[view])} of {len(found[view])}" for view in ("frontal", "profile")]
    cells = [
        scene.name,
        models.detector,
        *shares,
        len(tracks),
        len(judged - matched),
        len(tracks) - len(judged),
    ]
    row = f"| {' | '.join(map(str, cells))} | {cpu_s / video.duration_s:.3f} |"
    return row, [track for index, track in enumerate(tracks) if index not in matched]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--detector", nargs="+", default=["hog", "yunet"])
    parser.add_argument("--sheet", type=Path, help="a picture of every track that matches no label")
    parser.add_argument("--stills", type=Path, metavar="DIR")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    if args.stills:
        write_stills(args.scenes, args.stills)
        return
    print("| Scene | Detector | Frontal | Profile | Tracks | False | Between labels | CPU s per s |")
    print("|---" * 8 + "|")
    doubtful = []
    for detector in args.detector:
        models = find_models(args.models, detector)
        for labels in sorted(args.scenes.glob("**/faces.csv")):
            row, tracks = measure(labels.parent, models)
            print(row, flush=True)
            doubtful += [track.faces[0].thumbnail for track in tracks if track.faces]
    if args.sheet and doubtful:
        pictures = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in doubtful]
        cv2.imwrite(str(args.sheet), np.hstack(pictures))


if __name__ == "__main__":
    main()
