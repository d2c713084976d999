"""Frontal and profile HOG + linear SVM face detectors (Sivic et al. 2009, section 2.1)."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..protocol.records import Array
from .detection import Detections, rough_yaw_deg, search_scale
from .geometry import box_overlaps
from .locator import FACINGS, Facing, Features, Locator, best_view
from .resampling import resized
from .weight_files import read_weights
from .windows import CHANNELS, WINDOW_CELLS, mirrored, peaks, pyramid

MIN_SCORE = 0.5
# Windows well short of the SVM's boundary are still worth asking the locator about.
LEAST_MARGIN = -0.5

_SUPPRESS_OVERLAP = 0.3
_MERGE_OVERLAP = 0.25
_MAX_HITS = 60  # For each detector, which bounds the time that a picture can take.


@dataclass(frozen=True)
class Hit:
    facing: Facing
    box_px: Array
    margin: float


@dataclass(frozen=True)
class Filters:
    """The frontal SVM, and that for profiles facing left."""

    weights: Array  # (2, channels, cells, cells)
    biases: Array  # (2,)

    def by_facing(self) -> tuple[Array, Array]:
        """Mirroring the filter equals mirroring the picture, and saves a second pyramid."""
        return np.concatenate([self.weights, mirrored(self.weights[1:])]), self.biases[[0, 1, 1], None, None]

    def scan(self, grey: Array) -> list[Hit]:
        """Each detector's windows, after its own non-maximum suppression."""
        weights, biases = self.by_facing()
        found: list[list[Array]] = [[np.empty((0, 5))] for _ in FACINGS]
        for level in pyramid(grey):
            for rows, scores in zip(found, level.scores(weights) + biases, strict=True):
                if scores.max() >= LEAST_MARGIN:
                    places = peaks(scores, LEAST_MARGIN)
                    rows.append(np.column_stack([level.boxes(*places), scores[places]]))
        hits = []
        for facing, rows in zip(FACINGS, map(np.concatenate, found), strict=True):
            heights = (rows[:, 4] - LEAST_MARGIN).tolist()
            kept = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), heights, 0, _SUPPRESS_OVERLAP)
            hits += [Hit(facing, rows[index, :4], float(rows[index, 4])) for index in kept[:_MAX_HITS]]
        return hits


class HogDetector:
    def __init__(self, path: Path | str | None = None, locator: Locator | None = None) -> None:
        """Loads what `onscreen train detector` wrote, or else the shipped weights."""
        self._filters, self._calibration = read_weights("detector", path, _parts)
        self._locator = locator or Locator()

    def reduction_for(self, picture: Array, smallest: float) -> float:
        return 1

    def detect(self, picture: Array, reduction: float = 1) -> Detections:
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        height, width = grey.shape
        scale = search_scale(picture) * reduction
        grey = resized(grey, round(width * scale), round(height * scale))
        size = np.array(grey.shape[::-1], np.float32)

        hits = self._filters.scan(grey)
        features = [self._locator.locate(grey, hit.box_px, hit.facing) for hit in hits]
        scores = np.array([self._score(*pair) for pair in zip(hits, features, strict=True)], np.float32)
        likely = np.flatnonzero(scores >= MIN_SCORE)
        boxes = np.array([(hit.box_px + found.box_px) / 2 for hit, found in zip(hits, features, strict=True)])
        boxes = boxes.reshape(-1, 4).astype(np.float32)
        kept = likely[merge_views(boxes[likely], scores[likely])]
        features = [self._in_best_view(grey, boxes[index], features[index]) for index in kept]
        points = np.array([found.five_px for found in features], np.float32).reshape(-1, 5, 2)
        confidences = np.array([found.confidence for found in features], np.float32)
        return Detections(
            boxes[kept] / np.tile(size, 2), points / size, scores[kept], rough_yaw_deg(points), confidences
        )

    def _in_best_view(self, grey: Array, box_px: Array, found: Features) -> Features:
        """Both detectors fire on a three-quarter face, and its features say best which view it is."""
        if found.facing == "frontal":
            return found
        return best_view(found, self._locator.locate(grey, box_px, "frontal"))

    def _score(self, hit: Hit, features: Features) -> float:
        log_odds = self._calibration[int(hit.facing != "frontal")] @ (hit.margin, features.log_odds, 1)
        return 0.5 + math.tanh(log_odds / 2) / 2


def merge_views(boxes: Array, scores: Array) -> Array:
    """Clusters boxes agglomeratively by mean overlap. Returns each cluster's best, best first."""
    overlaps, sizes, best = box_overlaps(boxes, boxes), np.ones(len(boxes)), np.arange(len(boxes))
    np.fill_diagonal(overlaps, -np.inf)
    while overlaps.max(initial=0) > _MERGE_OVERLAP:
        pair = list(np.unravel_index(overlaps.argmax(), overlaps.shape))
        stays, goes = sorted(pair, key=lambda index: -scores[index])
        overlaps[stays] = overlaps[:, stays] = sizes[pair] @ overlaps[pair] / sizes[pair].sum()
        overlaps[goes] = overlaps[:, goes] = -np.inf
        sizes[stays] += sizes[goes]
        best = best[best != goes]
    return best[np.argsort(-scores[best], kind="stable")]


def _parts(arrays: dict[str, Array]) -> tuple[Filters, Array]:
    weights = arrays["weights"].reshape(2, CHANNELS, WINDOW_CELLS, WINDOW_CELLS).astype(np.float32)
    return Filters(weights, arrays["biases"].reshape(2).astype(np.float32)), arrays["calibration"].reshape(
        2, 3
    )
