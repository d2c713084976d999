"""A view sphere: one person's head, pictured at each cell of a grid of poses.

Gong, Ong and McKenna, BMVC 1998, section 2. Yaw is positive with the nose toward the picture's right,
and tilt is positive looking up.
"""

from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from . import Array

Cell: TypeAlias = tuple[int, int]  # Yaw and tilt of its middle, in degrees.

STEP_DEG = 10
YAWS_DEG = tuple(range(-90, 91, STEP_DEG))
TILTS_DEG = tuple(range(-30, 31, STEP_DEG))
CELLS: tuple[Cell, ...] = tuple((yaw, tilt) for tilt in TILTS_DEG for yaw in YAWS_DEG)

Method: TypeAlias = Literal["discriminant", "similarity", "mean", "person"]
Measure: TypeAlias = Literal["pearson", "euclidean", "gaussian"]
Filters: TypeAlias = Literal["none", "gabor", "oriented", "hog"]


def cell_of(yaw_deg: float, tilt_deg: float) -> Cell | None:
    """The nearest cell, or None for a pose that is off the sphere or is not a number."""
    reach = STEP_DEG / 2
    if not (abs(yaw_deg) < YAWS_DEG[-1] + reach and abs(tilt_deg) < TILTS_DEG[-1] + reach):
        return None
    return STEP_DEG * round(yaw_deg / STEP_DEG), STEP_DEG * round(tilt_deg / STEP_DEG)


class View(Struct, kw_only=True):
    """One picture of a head, with its exact pose."""

    crop: Array  # (h, w) grey or (h, w, 3) BGR, uint8
    yaw_deg: float
    tilt_deg: float
    roll_deg: float = 0.0
    quality: float = 0.0  # Larger is better. It compares the views of one subject only.
    measured: bool = True  # False when a model estimated the pose. Such views enrol, but never teach.
    time_s: float = 0.0  # Orders the frames of a sequence.
    # The head within the crop, as x, y, w, h in fractions. What lies round it lets a search shift.
    box: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 1.0)

    @property
    def cell(self) -> Cell | None:
        return cell_of(self.yaw_deg, self.tilt_deg)

    @property
    def box_px(self) -> Array:
        return np.array(self.box) * np.tile(self.crop.shape[1::-1], 2)


class Subject(Struct, kw_only=True):
    """What a database holds of one person."""

    name: str
    views: int
    sequences: int


class Recipe(Struct, kw_only=True, frozen=True):
    """All but `method` concern the paper's three methods only."""

    method: Method = "discriminant"
    measure: Measure = "pearson"
    filters: Filters = "none"
    components: int = 0  # Of a PCA ahead of the similarities, or 0 for none.
    align: bool = False


class Discriminant(Struct, kw_only=True, tag=True):
    """The default model: directions and means of descriptors, and no picture of anyone."""

    poses_deg: Array  # (g, 2) a fine grid, a little wider than the views
    limits_deg: Array  # (2, 2) the least and the greatest pose that is reported
    zero_deg: Array  # (2,) what the database's labels call a head that is square to the camera
    zero_spread_deg: Array  # (2,) how much that differs from person to person
    centre: Array  # (d,) the mean descriptor
    pose_axes: Array  # (d, k) along which poses differ and people do not
    pose_means: Array  # (g, k)
    person_axes: Array  # (d, m) along which people differ and their views do not
    person_means: Array  # (g, m)

    def __post_init__(self) -> None:
        _check(
            poses_deg=(self.poses_deg, "g2"),
            limits_deg=(self.limits_deg, "22"),
            zero_deg=(self.zero_deg, "2"),
            zero_spread_deg=(self.zero_spread_deg, "2"),
            centre=(self.centre, "d"),
            pose_axes=(self.pose_axes, "dk"),
            pose_means=(self.pose_means, "gk"),
            person_axes=(self.person_axes, "dm"),
            person_means=(self.person_means, "gm"),
        )


class Templates(Struct, kw_only=True, tag=True):
    """The paper's models. These hold small pictures of the prototype people."""

    recipe: Recipe
    poses_deg: Array  # (v, 2)
    templates: Array  # (v, q, d) for q prototypes. The simpler models have one.
    basis: Array | None  # (1 + d, pixels): the mean, then the principal components
    mean_pictures: Array  # (v, s, s) to align with
    windows: Array  # (v, 4) where the database's crop lies from the detector's box, in box heights
    spread: float  # The usual distance between two people's templates of one view.

    def __post_init__(self) -> None:
        _check(
            poses_deg=(self.poses_deg, "v2"),
            templates=(self.templates, "vqd"),
            mean_pictures=(self.mean_pictures, "vss"),
            windows=(self.windows, "v4"),
        )


SphereModel: TypeAlias = Discriminant | Templates


def _check(**arrays: tuple[Array, str]) -> None:
    """Each letter of a shape stands for one size throughout."""
    sizes = {"2": 2, "4": 4}
    for name, (array, shape) in arrays.items():
        wanted = [sizes.setdefault(letter, size) for letter, size in zip(shape, array.shape, strict=False)]
        if array.ndim != len(shape) or list(array.shape) != wanted or array.size == 0:
            raise ValueError(f"{name} has the wrong shape")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not all numbers")
