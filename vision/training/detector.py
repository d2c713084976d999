"""Trains the frontal and profile detectors (Sivic et al. 2009, section 2.1), mining hard negatives."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier

from ...protocol.records import Array
from ..canvas import box_placement, cut_canvas, pixel_grid, to_picture
from ..face_views import BOX_WIDTH, FRONTAL, VIEWS
from ..geometry import box_overlaps
from ..hog_detector import LEAST_MARGIN, Filters
from ..locator import FACINGS, Locator
from ..resampling import resized
from ..windows import (
    CELL_PX,
    CHANNELS,
    WINDOW_CELLS,
    WINDOW_FACE_PX,
    dense_hog,
    mirrored,
    peaks,
    pyramid,
)
from .augmentation import degraded, jittered, turned
from .backgrounds import Background, VariedBackground, draw, sample
from .examples import Example, read_grey

logger = logging.getLogger(__name__)

_POSITIVES = 9000
_MAX_COPIES = 12
_MAX_NEGATIVES = 24000
_HARD_PER_LEVEL = 5
_PENALTY = 0.02
# Faces are varied at twice the window's scale, with two cells round it for the normalisation.
_FACE_PX = 2 * WINDOW_FACE_PX
_CANVAS_PX = 2 * CELL_PX * (WINDOW_CELLS + 4)
_WINDOW = CHANNELS, WINDOW_CELLS, WINDOW_CELLS


def train_detector(
    examples: list[Example], backgrounds: list[list[Background]], locator: Locator, mined: int, seed: int = 0
) -> dict[str, Array]:
    """Each of four rounds searches `mined` pictures for false alarms."""
    random = np.random.default_rng(seed)

    def samples(count: int) -> Iterator[VariedBackground]:
        return (sample(background, random) for background in draw(backgrounds, count, random))

    scenery = [resized(one.grey, 2 * _CANVAS_PX, 2 * _CANVAS_PX) for one in samples(min(mined, 200))]
    faces = [[aligned(one, locator) for one in examples if one.view is view] for view in VIEWS.values()]
    canvases = [_positives(own, scenery, random) for own in faces]
    positives = [np.array([_window(canvas) for canvas in own]) for own in canvases]
    # Before there are filters, the mean face finds the first negatives.
    weights = np.array([own.mean(axis=0) - own.mean() for own in positives], np.float32)
    filters = Filters(weights, np.full(2, 1e3, np.float32))
    negatives = [np.empty((0, *_WINDOW), np.float16)] * 2
    for count in (mined // 8 + 1, mined // 2 + 1, mined, mined):
        hard = _mine(filters, samples(count))
        logger.info("Found %d frontal and %d profile false alarms in %d pictures.", *map(len, hard), count)
        negatives = [
            _hardest(np.concatenate(parts), own)
            for *parts, own in zip(negatives, hard, filters.weights, strict=True)
        ]
        fits = [_fit_svm(*pair) for pair in zip(positives, negatives, strict=True)]
        filters = Filters(*(np.array(values, np.float32) for values in zip(*fits, strict=True)))
        # A face is its own mirror image, on average.
        filters.weights[0] = (filters.weights[0] + mirrored(filters.weights[0])) / 2
    calibration = _calibrate(filters, locator, canvases, samples(mined))
    return {"weights": filters.weights, "biases": filters.biases, "calibration": calibration}


def aligned(example: Example, locator: Locator) -> Example:
    """People draw boxes in many ways, so a face without points gets the box of its located features."""
    if example.points_px is not None:
        return example
    grey, (x, y, width, height) = read_grey(example.path), example.box_px
    boxes = [
        np.array([x + width / 2, y + height * (0.5 - zoom / 2 - rise), 0, height * zoom])
        for zoom, rise in ((1, 0), (1.25, 0.1))
    ]
    first = max((locator.locate(grey, box, example.facing) for box in boxes), key=lambda f: f.log_odds)
    return replace(example, box_px=locator.locate(grey, first.box_px, example.facing).box_px)


def _positives(faces: list[Example], scenery: list[Array], random: np.random.Generator) -> list[Array]:
    """Canvases with each face off its place by as much as a sliding window will be."""
    canvases = []
    grid = pixel_grid(_CANVAS_PX).astype(np.float32, order="C")
    for index in random.permutation(len(faces))[:_POSITIVES]:
        face = faces[index]
        grey = read_grey(face.path)
        for _ in range(min(_MAX_COPIES, max(1, _POSITIVES // len(faces)))):
            flip = random.random() < 0.5 if face.view is FRONTAL else face.facing == "right"
            placement = jittered(box_placement(face.box_px, flip), random, shift=0.025, scale=0.045, roll=0.1)
            transform = to_picture(placement, _FACE_PX, _CANVAS_PX)
            # Scenery takes over where a tight photo ends, or its smeared edge would be learnt.
            places = cv2.transform(grid, transform)
            inside = (np.minimum(places, np.array(grey.shape[::-1]) - places) / face.box_px[3]).clip(-0.1, 0)
            share = np.minimum(inside[..., 0], inside[..., 1]) * 10 + 1
            left, top = random.integers(_CANVAS_PX, size=2)
            behind = scenery[random.integers(len(scenery))][top : top + _CANVAS_PX, left : left + _CANVAS_PX]
            canvas = (share * cut_canvas(grey, transform, _CANVAS_PX) + (1 - share) * behind).astype(np.uint8)
            if abs(face.yaw_deg) < 10:
                canvas, _ = turned(canvas, np.empty((0, 2)), _FACE_PX, random)
            canvases.append(degraded(canvas, random, max_blur_px=1.5))
    return canvases


def _window(canvas: Array) -> Array:
    return dense_hog(resized(canvas, _CANVAS_PX // 2, _CANVAS_PX // 2))[:, 2:-2, 2:-2].copy()


def _mine(filters: Filters, samples: Iterable[VariedBackground]) -> list[Array]:
    """The windows that are no faces and lie inside each SVM's margin."""
    weights, biases = filters.by_facing()
    found: list[list[Array]] = [[], []]
    for one in samples:
        for level in pyramid(one.grey):
            for facing, scores in enumerate(level.scores(weights) + biases):
                rows, columns = peaks(scores, -1)
                clear = np.flatnonzero(one.is_clear(level.boxes(rows, columns)))
                for index in clear[np.argsort(-scores[rows, columns][clear])[:_HARD_PER_LEVEL]]:
                    window = level.features[:, rows[index] :, columns[index] :][
                        :, :WINDOW_CELLS, :WINDOW_CELLS
                    ]
                    found[min(facing, 1)].append(
                        (mirrored(window) if facing == 2 else window).astype(np.float16)
                    )
    return [np.array(windows, np.float16).reshape(-1, *_WINDOW) for windows in found]


def _hardest(windows: Array, weights: Array) -> Array:
    return windows[np.argsort(-np.tensordot(windows, weights, 3))[:_MAX_NEGATIVES]]


def _fit_svm(positives: Array, negatives: Array) -> tuple[Array, float]:
    windows = np.concatenate([positives, negatives], dtype=np.float32).reshape(-1, np.prod(_WINDOW))
    mean = windows.mean(axis=0)
    windows -= mean
    svm = SGDClassifier(alpha=_PENALTY, learning_rate="constant", eta0=1e-3, average=True, random_state=0)
    labels = np.arange(len(windows)) < len(positives)
    svm.set_params(max_iter=8, tol=None).fit(windows, labels)
    weights = np.asarray(svm.coef_).ravel()
    return weights.reshape(_WINDOW), float(np.asarray(svm.intercept_)[0] - weights @ mean)


def _calibrate(
    filters: Filters, locator: Locator, canvases: list[list[Array]], samples: Iterable[VariedBackground]
) -> Array:
    """For each view, the log odds of a face as a linear function of the margin and the features' log odds."""
    rows: list[list[tuple[float, float, bool]]] = [[], []]
    for one in samples:
        for hit in filters.scan(one.grey):
            if one.is_clear(hit.box_px[None])[0]:
                log_odds = locator.locate(one.grey, hit.box_px, hit.facing).log_odds
                rows[hit.facing != "frontal"].append((hit.margin, log_odds, False))
    size = np.array([BOX_WIDTH * _FACE_PX, _FACE_PX])
    box = np.array([[*(_CANVAS_PX - size) / 2, *size]])  # The face is in the middle of its canvas.
    for view, facing in enumerate(FACINGS[:2]):
        for canvas in canvases[view][:: len(canvases[view]) // 600 + 1]:
            rows[view] += [
                (hit.margin, locator.locate(canvas, hit.box_px, facing).log_odds, True)
                for hit in filters.scan(canvas)
                if hit.facing == facing and box_overlaps(hit.box_px[None], box)[0, 0] > 0.5
            ]
        # Two certain cases keep the fit sound when a small set gives no false alarm.
        rows[view] += [(LEAST_MARGIN, -2, False), (1, 2, True)]
    tables = [np.array(own) for own in rows]
    fits = [LogisticRegression().fit(table[:, :2], table[:, 2]) for table in tables]
    return np.array([np.append(fit.coef_, fit.intercept_) for fit in fits], np.float32)
