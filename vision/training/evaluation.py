"""Measures trained weights on people who were left out of training."""

import cv2
import numpy as np

from ...protocol.records import Array
from ..face_views import VIEWS
from ..geometry import box_overlaps
from ..hog_detector import HogDetector
from ..locator import Locator
from ..resampling import resized
from .examples import Example, read_grey

Figures = dict[str, dict[str, float]]

_FOUND_OVERLAP = 0.3
_FACE_PX = 80


def locator_errors(locator: Locator, examples: list[Example]) -> Figures:
    """Distances from the marked points, in face heights, when the box is as far off as a detector's."""
    random = np.random.default_rng(0)
    errors: dict[str, list[float]] = {}
    for example in examples:
        height = example.box_px[3]
        box = example.box_px + random.normal(0, 0.04, 4) * height
        found = locator.locate(read_grey(example.path), box, example.facing)
        distances = np.linalg.norm(found.points_px - example.points_px, axis=1)[example.marked]
        errors.setdefault(example.view.name, []).append(distances.mean() / height)
    return {
        view: {
            "faces": len(own),
            "mean_error": _rounded(np.mean(own)),
            "median_error": _rounded(np.median(own)),
        }
        for view, own in errors.items()
    }


def detector_rates(detector: HogDetector, examples: list[Example]) -> Figures:
    """The share of faces found, each with its picture scaled to suit, and the false alarms round them."""
    boxes_in: dict[object, list[Array]] = {}
    for example in examples:
        boxes_in.setdefault(example.path, []).append(example.box_px)
    outcomes: dict[str, list[tuple[bool, int]]] = {name: [] for name in VIEWS}
    for example in examples:
        grey = read_grey(example.path)
        size = np.array(grey.shape[::-1])
        grey = resized(grey, *np.round(size * min(1, _FACE_PX / example.box_px[3])).astype(int).tolist())
        boxes = detector.detect(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)).boxes * np.tile(size, 2)
        found = box_overlaps(boxes, example.box_px[None]).max(initial=0) >= _FOUND_OVERLAP
        false = box_overlaps(boxes, np.array(boxes_in[example.path])).max(axis=1) < _FOUND_OVERLAP
        outcomes[example.view.name].append((found, false.sum()))
    return {
        view: {
            "faces": len(own),
            "found": _rounded(np.mean([found for found, _ in own])),
            "false_alarms_a_picture": _rounded(np.mean([false for _, false in own])),
        }
        for view, own in outcomes.items()
        if own
    }


def _rounded(value: float | np.floating) -> float:
    return round(float(value), 4)
