"""Trains the feature locator (Sivic et al. 2009, section 2.3)."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np

from ...protocol.wire import Array
from ..canvas import box_placement, cut_canvas, to_picture
from ..face_views import FRONTAL, VIEWS, View
from ..geometry import similarity_transform, transform_points
from ..haar import REACH_PX, BoostedTrees, haar_responses
from ..locator import CANVAS_PX, FACE_PX, SEARCH_PX, Structure, window_corners
from .boosting import boost
from .examples import Example, read_grey
from .shapes import fit_shapes
from .varying import degraded, jittered, turned

logger = logging.getLogger(__name__)

_MAX_CANVASES = 6000
_MAX_COPIES = 12
_NEGATIVES_PER_CANVAS = 8
_NEAR_MISS_PX = 2.0


@dataclass
class _Face:
    """A face cut out at twice the canvas's size. A profile faces left."""

    picture: Array
    points_px: Array
    marked: Array


def train_locator(examples: list[Example], trees: int, seed: int = 0) -> dict[str, Array]:
    random = np.random.default_rng(seed)
    arrays = {}
    for view in VIEWS.values():
        own = [example for example in examples if example.view is view]
        faces = [_cut_face(own[index]) for index in random.permutation(len(own))[:_MAX_CANVASES]]
        logger.info("Fitting %d %s features to %d faces.", len(view.template), view.name, len(faces))
        if not all(face.marked.all() for face in faces):
            _find_unmarked(faces, _fit_appearance(faces, view, (trees + 1) // 2, random), view)
        shape = fit_shapes(np.array([points for _, points, _ in _varied(faces, view, random)]))
        arrays |= Structure(_fit_appearance(faces, view, trees, random), shape).arrays(view)
    return arrays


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


def _varied(faces: list[_Face], view: View, random: np.random.Generator) -> list[tuple[Array, Array, Array]]:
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
        varied.append((degraded(canvas, random, max_blur_px=1.5), points, marked))
    return varied


def _fit_appearance(faces: list[_Face], view: View, trees: int, random: np.random.Generator) -> BoostedTrees:
    canvases, points, marked = map(np.array, zip(*_varied(faces, view, random), strict=True))
    responses = np.array([haar_responses(canvas) for canvas in canvases])
    parts = []
    for point in range(len(view.template)):
        own = np.flatnonzero(marked[:, point])
        own = own if len(own) else np.arange(len(marked))
        # Negatives crowd round the feature, for precision, and thin out over the rest of the face.
        shape = len(own), _NEGATIVES_PER_CANVAS
        misses = _NEAR_MISS_PX * (2 * SEARCH_PX / _NEAR_MISS_PX) ** random.random(shape)
        misses = np.column_stack([np.zeros(len(own)), misses * np.exp(2j * np.pi * random.random(shape))])
        places = points[own, point, None, ::-1] + np.dstack([misses.imag, misses.real])
        places = places.round().clip(REACH_PX, CANVAS_PX - REACH_PX - 1).astype(int).reshape(-1, 2)
        places = np.column_stack([own.repeat(misses.shape[1]), places])
        parts.append(boost(responses, places, misses.ravel() == 0, trees, random))
    return BoostedTrees(*map(np.array, zip(*parts, strict=True)))


def _find_unmarked(faces: list[_Face], appearance: BoostedTrees, view: View) -> None:
    """Moves guessed points to where classifiers, trained on the marked ones and their mirrors, put them."""
    radius_px = 5
    steps = np.dstack(np.mgrid[: 2 * radius_px + 1, : 2 * radius_px + 1][::-1]).reshape(-1, 2)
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
