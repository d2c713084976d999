"""Our feature locator against YuNet's points, on the people whom training left out.

python benchmarks/locator.py ../shared/data/faces [--models DIR]

Each photo is shrunk to a face height, padded and compressed. Errors are distances from the marked
points, in per cent of the face box's height. The locator chooses the view itself.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from onscreen.app.commands.train import read_table
from onscreen.vision.locator import Features, Locator
from onscreen.vision.models.finding import find_models
from onscreen.vision.resampling import resized
from onscreen.vision.training.examples import Example, read_examples, split_by_subject
from onscreen.vision.yunet import YuNet


def staged(example: Example, face_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The photo as it might be in a video, and its five points there."""
    assert example.points_px is not None
    photo = cv2.imread(str(example.path))
    size = np.array(photo.shape[1::-1])
    small = np.round(size * face_px / example.box_px[3]).astype(int)
    picture = cv2.copyMakeBorder(resized(photo, *small), *[face_px // 2] * 4, cv2.BORDER_REPLICATE)
    picture = cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_COLOR)
    points = (example.points_px + 0.5) * small / size - 0.5 + face_px // 2
    return picture, Features(example.facing, points, 0).five_px


def measure(examples: list[Example], face_px: int, yunet: YuNet, locator: Locator) -> None:
    rows = defaultdict(list)
    for example in examples:
        picture, truth = staged(example, face_px)
        found, size = yunet.detect(picture), np.array(picture.shape[1::-1])
        if len(found.scores) == 0:
            continue
        box, five = found.boxes[0] * np.tile(size, 2), found.points[0] * size
        # Only the points that were marked: the near side of a profile, the left of a frontal face.
        marked = [1, 2, 4] if example.facing == "left" else [0, 2, 3]
        for method in ("YuNet", "locate, in YuNet's box", "refine, near YuNet's points"):
            start_s = time.process_time()
            if method == "YuNet":
                points = five
            elif method.startswith("locate"):
                points = locator.locate(picture, box).five_px
            else:
                points = locator.refine(picture, five).five_px
            cost_ms = 1000 * (time.process_time() - start_s)
            errors = 100 * np.linalg.norm(points - truth, axis=1)[marked] / face_px
            rows[example.view.name, method].append([*errors, cost_ms])
    for (view, method), values in rows.items():
        eye, nose, mouth, cost_ms = np.array(values).T
        figures = (
            eye.mean(),
            nose.mean(),
            mouth.mean(),
            np.median(mouth),
            np.percentile(mouth, 95),
            cost_ms.mean(),
        )
        print(
            f"| {face_px} | {view} | {len(values)} | {method} | {' | '.join(f'{v:.1f}' for v in figures)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--models", type=Path)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    models = find_models(args.models, "yunet")
    yunet, locator = YuNet(models.detector_path), Locator(models.locator_path)
    _, left_out = split_by_subject(read_examples(args.faces, read_table), 5)
    print("| Face px | View | Faces | Points | Eye | Nose | Mouth corner | median | 95th centile | CPU ms |")
    print("|---" * 10 + "|")
    for face_px in (40, 100):
        measure(left_out, face_px, yunet, locator)


if __name__ == "__main__":
    main()
