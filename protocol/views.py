"""A view sphere: one person's head, pictured at each cell of a grid of poses.

Gong, Ong and McKenna, BMVC 1998, section 2. Yaw is positive with the nose toward the picture's right,
and tilt is positive looking up.
"""

from typing import TypeAlias

import numpy as np
from msgspec import Struct

from .wire import Array

Cell: TypeAlias = tuple[int, int]  # Yaw and tilt of its middle, in degrees.

STEP_DEG = 10
YAWS_DEG = tuple(range(-90, 91, STEP_DEG))
TILTS_DEG = tuple(range(-30, 31, STEP_DEG))
CELLS: tuple[Cell, ...] = tuple((yaw, tilt) for tilt in TILTS_DEG for yaw in YAWS_DEG)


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
