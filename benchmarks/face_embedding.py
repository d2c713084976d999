"""Equal error rates of the embedding on Celebrities in Frontal-Profile, and the cost of both models.

python benchmarks/face_embedding.py FACES MODELS, where FACES has PERSON/{frontal,profile}_NN.jpg
"""

import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import pairwise_distances, roc_curve

from onscreen.vision.embedding import Embedder
from onscreen.vision.inference import open_session
from onscreen.vision.models.finding import find_models
from onscreen.vision.yunet import YuNet


def cpu_ms(call: Callable[[], object]) -> float:
    return float(np.median(timeit.repeat(call, timer=time.process_time, number=1, repeat=30))) * 1e3


def main(faces: Path, folder: Path) -> None:
    cv2.setNumThreads(1)
    models = find_models(folder)
    if models.embedder_path is None:
        sys.exit(f"no embedding model in {folder}")
    detector, embedder = YuNet(models.detector_path), Embedder(models.embedder_path)
    paths, embeddings = [], []
    for path in sorted(faces.glob("*/*.jpg")):
        # The photos are tight crops of any size. Give them the size and margin of a face in a video.
        picture = cv2.imread(str(path))
        scale = 200 / max(picture.shape)
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        picture = cv2.copyMakeBorder(picture, 60, 60, 60, 60, cv2.BORDER_CONSTANT)
        found = detector.detect(picture)
        if len(found.scores):
            points = found.points[found.scores.argmax()] * picture.shape[1::-1]
            paths.append(path)
            embeddings.append(embedder.embed([picture], [points])[0])
    print(f"{models.identities}, {len(paths)} faces found")

    first, second = np.triu_indices(len(paths), 1)
    distances = pairwise_distances(np.array(embeddings))[first, second]
    people = np.array([path.parent.name for path in paths])
    profile = np.array([path.name.startswith("profile") for path in paths], int)
    for count, title in enumerate(("frontal to frontal", "frontal to profile", "profile to profile")):
        pairs = profile[first] + profile[second] == count
        false, true, _ = roc_curve(people[first[pairs]] == people[second[pairs]], -distances[pairs])
        print(f"equal error rate, {title}: {false[np.abs(false + true - 1).argmin()]:.1%}")

    for count in (1, 8):
        cost_ms = cpu_ms(lambda count=count: embedder.embed([picture] * count, [points] * count))
        print(f"embedding in a batch of {count}: {cost_ms / count:.2f} ms a face")
    session = open_session(models.detector_path)
    for size in ((640, 384), (320, 192), (96, 96)):
        feed = {"input": cv2.dnn.blobFromImage(picture, size=size)}
        print(f"YuNet's graph at {size}: {cpu_ms(lambda feed=feed: session.run(None, feed)):.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
