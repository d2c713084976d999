"""The facial feature locator: a pictorial structure (Sivic et al. 2009, section 2.3).

features = Locator().locate(picture, box_px)
features.named["mouth_centre"]
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ..protocol.records import Array
from ..protocol.records.analysis import PROFILE_YAW_DEG
from .canvas import box_placement, cut_canvas, five_placement, to_picture
from .detection import rough_yaw_deg
from .face_views import FIVE_MIRRORED, FRONTAL, PROFILE, VIEWS, FaceView
from .geometry import transform_points
from .haar import REACH_PX, BoostedTrees, haar_responses
from .pictorial import TreeMixture
from .weight_files import read_weights

Facing = Literal["frontal", "left", "right"]
FACINGS: tuple[Facing, ...] = ("frontal", "left", "right")

FACE_PX = 56
CANVAS_PX = 84
# How far each point is sought: from its usual place in a box, or from a detector's own points.
SEARCH_PX = 11
_REFINE_PX = 5
# Half of a three-quarter face passes for a profile, so a profile must fit much better to be preferred.
_PROFILE_HANDICAP = 1.5
# A detector's points often understate a turn. Past this one, a poor frontal fit is tried as a profile.
_DOUBTFUL_YAW_DEG = 25
_GOOD_LOG_ODDS = 2.0
_TRUSTED_CONFIDENCE = 0.6


@dataclass(frozen=True)
class Features:
    """A face's features, in the picture's pixels."""

    facing: Facing
    points_px: Array  # (13, 2) or, in profile, (5, 2), in the order of `view.point_names`
    log_odds: float  # The mean over the points, that each is the feature it is taken for.

    @property
    def view(self) -> FaceView:
        return view_of(self.facing)

    @property
    def named(self) -> dict[str, Array]:
        return dict(zip(self.view.point_names, self.points_px, strict=True))

    @property
    def confidence(self) -> float:
        """From 0 to 1. Clear faces are above 0.9, and other things mostly below 0.7."""
        return float(0.5 + np.tanh(self.log_odds / 2) / 2)

    @property
    def trusted(self) -> bool:
        """Whether to prefer these points to a detector's own."""
        return self.confidence >= _TRUSTED_CONFIDENCE

    @property
    def box_px(self) -> Array:
        """The face box that these features imply."""
        return self.view.box(self.points_px, mirrored=self.facing == "right")

    @property
    def five_px(self) -> Array:
        """Eyes, nose tip and mouth corners, as a detector gives them."""
        if self.facing == "right":
            return (PROFILE.five(self.points_px * (-1, 1)) * (-1, 1))[FIVE_MIRRORED]
        return self.view.five(self.points_px)


@dataclass(frozen=True)
class Structure:
    """One view's model."""

    appearance: BoostedTrees
    shape: TreeMixture

    def place(self, canvas: Array, expected_px: Array, radius_px: int) -> tuple[Array, float]:
        side_px = 2 * radius_px + 1
        corners_px = window_corners(expected_px, radius_px)
        scores = self.appearance.log_odds(haar_responses(canvas), corners_px, side_px)
        points_px, log_odds = self.shape.place(scores, corners_px)
        return points_px, float(log_odds.mean())

    def arrays(self, view: FaceView) -> dict[str, Array]:
        parts = self.appearance, self.shape
        return {f"{view.name}_{f.name}": getattr(part, f.name) for part in parts for f in fields(part)}


class Locator:
    def __init__(self, path: Path | str | None = None) -> None:
        """Loads what `onscreen train locator` wrote, or else the shipped weights."""
        self._structures = read_weights("locator", path, _structures)

    def locate(self, picture: Array, box_px: Array, facing: Facing | None = None) -> Features:
        """The features of the face in a box (x, y, w, h) that reaches from the forehead to the chin.

        The picture is grey or BGR. Without `facing`, the view that fits best is taken.
        """
        if facing is None:
            return best_view(*(self.locate(picture, box_px, facing) for facing in FACINGS))
        transform = to_picture(box_placement(box_px, facing == "right"), FACE_PX, CANVAS_PX)
        return self._search(picture, facing, transform, on_canvas(view_of(facing).template), SEARCH_PX)

    def refine(self, picture: Array, five_px: Array, facing: Facing | None = None) -> Features:
        """The features near a detector's five points. Faster than `locate`, and follows a tilted head."""
        if facing is None:
            yaw_deg = float(rough_yaw_deg(five_px[None])[0])
            first = self.refine(picture, five_px, facing_of(yaw_deg))
            if _DOUBTFUL_YAW_DEG < abs(yaw_deg) < PROFILE_YAW_DEG and first.log_odds < _GOOD_LOG_ODDS:
                return best_view(first, self.refine(picture, five_px, "right" if yaw_deg > 0 else "left"))
            return first
        view, mirrored = view_of(facing), facing == "right"
        transform = to_picture(five_placement(five_px, view.five_template, mirrored), FACE_PX, CANVAS_PX)
        five = transform_points(cv2.invertAffineTransform(transform), five_px)
        moved = five[FIVE_MIRRORED if mirrored else slice(None)] - on_canvas(view.five_template)
        expected_px = on_canvas(view.template) + _followers(view) @ moved
        return self._search(picture, facing, transform, expected_px, _REFINE_PX)

    def _search(
        self, picture: Array, facing: Facing, transform: Array, expected_px: Array, radius_px: int
    ) -> Features:
        canvas = cut_canvas(picture, transform, CANVAS_PX)
        points_px, log_odds = self._structures[view_of(facing).name].place(canvas, expected_px, radius_px)
        return Features(facing, transform_points(transform, points_px).astype(np.float32), log_odds)


@cache
def shipped_locator() -> Locator:
    return Locator()


def best_view(*tries: Features) -> Features:
    return max(tries, key=lambda found: found.log_odds - _PROFILE_HANDICAP * (found.facing != "frontal"))


def facing_of(yaw_deg: float) -> Facing:
    return "frontal" if abs(yaw_deg) < PROFILE_YAW_DEG else "right" if yaw_deg > 0 else "left"


def view_of(facing: Facing) -> FaceView:
    return FRONTAL if facing == "frontal" else PROFILE


def on_canvas(template: Array) -> Array:
    return template * FACE_PX + CANVAS_PX / 2


def window_corners(centres_px: Array, radius_px: int) -> Array:
    """Corners of search windows, moved inward where a feature would reach off the canvas."""
    last = CANVAS_PX - REACH_PX - 2 * radius_px - 1
    return np.clip(np.round(centres_px) - radius_px, REACH_PX, last).astype(int)


@cache
def _followers(view: FaceView) -> Array:
    """(n, 5) weights by which each feature moves with the nearest of a detector's points."""
    nearness = 1 / (((view.template[:, None] - view.five_template) ** 2).sum(axis=2) + 1e-3) ** 2
    return nearness / nearness.sum(axis=1, keepdims=True)


def _structures(arrays: dict[str, Array]) -> dict[str, Structure]:
    structures = {}
    for name, view in VIEWS.items():
        structures[name] = Structure(
            BoostedTrees(*(arrays[f"{name}_{field.name}"] for field in fields(BoostedTrees))),
            TreeMixture(*(arrays[f"{name}_{field.name}"] for field in fields(TreeMixture))),
        )
        # Arrays that do not fit together fail here, where the file can be named.
        structures[name].place(np.zeros((CANVAS_PX, CANVAS_PX), np.uint8), on_canvas(view.template), 1)
    return structures
