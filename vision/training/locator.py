"""Trains the feature locator (Sivic et al. 2009, section 2.3)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...protocol.records import Array
from ..canvas import box_placement, cut_canvas, pixel_grid, to_picture
from ..face_views import BOX_WIDTH, FRONTAL, VIEWS, FaceView
from ..geometry import similarity_transform, transform_points
from ..haar import KIND_COUNT, REACH_PX, BoostedTrees, haar_responses
from ..locator import CANVAS_PX, FACE_PX, SEARCH_PX, Structure, on_canvas, window_corners
from .augmentation import degraded, jittered, turned, with_glasses
from .backgrounds import Background, draw, sample
from .boosting import boost
from .examples import Example, read_grey
from .shapes import fit_shapes

logger = logging.getLogger(__name__)

_MAX_CANVASES = 6000
_MAX_COPIES = 12
_NEGATIVES_PER_CANVAS = 8
_NEAR_MISS_PX = 2.0
_MISTAKE_WEIGHT = 2
_GLASSES_SHARE = 0.2
_CANVASES_PER_BACKGROUND = 6


@dataclass
class _Face:
    """A face cut out at twice the canvas's size. A profile faces left."""

    picture: Array
    points_px: Array
    marked: Array


def train_locator(
    examples: list[Example], backgrounds: list[list[Background]], trees: int, seed: int = 0
) -> dict[str, Array]:
    """A rough first fit finds the unmarked points, and mistakes for the second to learn from."""
    random = np.random.default_rng(seed)
    arrays = {}
    for view in VIEWS.values():
        own = [example for example in examples if example.view is view]
        faces = [_cut_face(own[index]) for index in random.permutation(len(own))[:_MAX_CANVASES]]
        logger.info("Fitting %d %s features to %d faces.", len(view.template), view.name, len(faces))
        rough = _fit(_varied(faces, view, random), (trees + 2) // 3, random)
        _find_unmarked([face for face in faces if not face.marked.all()], rough.appearance, view)
        varied = _varied(faces, view, random)
        scenery = _scenery(backgrounds, len(varied) // 2, random)
        canvases = [canvas for canvas, _, _ in varied] + scenery
        mistakes = np.array([rough.place(one, on_canvas(view.template), SEARCH_PX)[0] for one in canvases])
        arrays |= _fit(varied, trees, random, scenery, mistakes).arrays(view)
    return arrays


def _scenery(backgrounds: list[list[Background]], count: int, random: np.random.Generator) -> list[Array]:
    """Canvases without a face. They make the confidence mean something away from faces."""
    canvases = []
    for background in draw(backgrounds, count // _CANVASES_PER_BACKGROUND, random):
        one = sample(background, random)
        size = np.array(one.grey.shape[::-1])
        heights = 30 * (size.min() / 45) ** random.random((_CANVASES_PER_BACKGROUND, 1))
        sizes = heights * (BOX_WIDTH, 1)
        boxes = np.column_stack([random.random(sizes.shape) * (size - sizes), sizes])
        for box in boxes[one.is_clear(boxes)]:
            transform = to_picture(box_placement(box, mirrored=False), FACE_PX, CANVAS_PX)
            canvases.append(cut_canvas(one.grey, transform, CANVAS_PX))
    return canvases


def _cut_face(example: Example) -> _Face:
    assert example.points_px is not None and example.marked is not None
    transform = to_picture(
        box_placement(example.box_px, example.facing == "right"), 2 * FACE_PX, 2 * CANVAS_PX
    )
    points_px = transform_points(cv2.invertAffineTransform(transform), example.points_px)
    return _Face(cut_canvas(read_grey(example.path), transform, 2 * CANVAS_PX), points_px, example.marked)


def _canvas(face: _Face, placement: Array) -> tuple[Array, Array, Array]:
    transform = to_picture(placement, FACE_PX, CANVAS_PX)
    points_px = transform_points(cv2.invertAffineTransform(transform), face.points_px)
    return cut_canvas(face.picture, transform, CANVAS_PX), points_px, transform


def _varied(
    faces: list[_Face], view: FaceView, random: np.random.Generator
) -> list[tuple[Array, Array, Array]]:
    """Canvases as a detector's errors would leave them, with their points and which of those are marked."""
    varied = []
    for index in range(min(_MAX_CANVASES, _MAX_COPIES * len(faces))):
        face = faces[index % len(faces)]
        placement = box_placement(np.array([0, 0, 0, 2 * FACE_PX]), mirrored=False)
        placement[:, 2] = CANVAS_PX
        canvas, points, _ = _canvas(face, jittered(placement, random, shift=0.04, scale=0.07, roll=0.08))
        marked = face.marked
        if view is FRONTAL and random.random() < 0.5:
            order = view.mirrored_order
            canvas, points, marked = (
                canvas[:, ::-1],
                (points * (-1, 1) + (CANVAS_PX - 1, 0))[order],
                marked[order],
            )
        if view is FRONTAL:
            canvas, points = turned(canvas, points, FACE_PX, random)
        if view is FRONTAL and random.random() < _GLASSES_SHARE:
            canvas = with_glasses(canvas, view.five(points)[:2], FACE_PX, random)
        varied.append((degraded(canvas, random, max_blur_px=1.5), points, marked))
    return varied


def _fit(
    varied: list[tuple[Array, Array, Array]],
    trees: int,
    random: np.random.Generator,
    scenery: Sequence[Array] = (),
    mistakes: Array | None = None,
) -> Structure:
    """`mistakes` holds where an earlier fit put each point, on each face and then on the scenery."""
    canvases, points, marked = map(np.array, zip(*varied, strict=True))
    responses = np.empty((len(canvases) + len(scenery), KIND_COUNT, CANVAS_PX, CANVAS_PX), np.uint8)
    for index, canvas in enumerate([*canvases, *scenery]):
        responses[index] = haar_responses(canvas)
    parts = []
    for point in range(points.shape[1]):
        own = np.flatnonzero(marked[:, point]) if marked[:, point].any() else np.arange(len(marked))
        # Negatives crowd round the feature, for precision, and thin out over the rest of the face.
        near = own.repeat(_NEGATIVES_PER_CANVAS)
        misses = _NEAR_MISS_PX * (2 * SEARCH_PX / _NEAR_MISS_PX) ** random.random(len(near))
        misses = misses * np.exp(2j * np.pi * random.random(len(near)))
        groups = [(own, points[own, point]), (near, points[near, point] + misses.view(float).reshape(-1, 2))]
        if mistakes is not None:
            far = np.linalg.norm(mistakes[own, point] - points[own, point], axis=1) > 2 * _NEAR_MISS_PX
            wrong = np.concatenate([own[far], np.arange(len(canvases), len(responses))]).repeat(
                _MISTAKE_WEIGHT
            )
            groups.append((wrong, mistakes[wrong, point]))
        indices, places = map(np.concatenate, zip(*groups, strict=True))
        places = places[:, ::-1].round().clip(REACH_PX, CANVAS_PX - REACH_PX - 1).astype(int)
        positive = np.arange(len(places)) < len(own)
        parts.append(boost(responses, np.column_stack([indices, places]), positive, trees, random))
    return Structure(BoostedTrees(*map(np.array, zip(*parts, strict=True))), fit_shapes(points))


def _find_unmarked(faces: list[_Face], appearance: BoostedTrees, view: FaceView) -> None:
    """Moves guessed points to where classifiers, trained on the marked ones and their mirrors, put them."""
    radius_px = 5
    steps = pixel_grid(2 * radius_px + 1).reshape(-1, 2)
    for face in faces:
        canvas, points, transform = _canvas(face, similarity_transform(view.template, face.points_px))
        corners = window_corners(points, radius_px)
        scores = appearance.log_odds(haar_responses(canvas), corners, 2 * radius_px + 1)
        places = corners[:, None] + steps
        # A turned head spoils a reflection across the face, and hardly up or down it.
        scores = (
            scores.reshape(len(points), -1) - (((places - points[:, None]) / (2.5, 1)) ** 2).sum(axis=2) / 2
        )
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))[..., None]
        found = transform_points(transform, (weights * places).sum(axis=1) / weights.sum(axis=1))
        face.points_px = np.where(face.marked[:, None], face.points_px, found)
