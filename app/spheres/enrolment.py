"""Enrols someone who turns their head before the camera."""

import logging

import numpy as np
from msgspec.structs import replace

from ...protocol.errors import InputError
from ...protocol.records import Array
from ...protocol.records.spheres import Cell, cell_of
from ...protocol.rig import SeenHead
from ...store.spheres import SphereDatabase
from ...viewsphere.faces import cut_view
from ..terminal import counted, plain

log = logging.getLogger(__name__)

_LEAST_SCORE, _BETTER_BY = 0.75, 0.04


class Enrolment:
    """Keeps the clearest frame of each cell, for the head that the tracker gives this name."""

    def __init__(self, database: SphereDatabase, name: str) -> None:
        self._database, self._name = database, name
        self.scores: dict[Cell, float] = {}

    def take(self, picture: Array, heads: list[SeenHead]) -> None:
        for seen in heads:
            pose_deg = seen.pose.yaw_deg, seen.pose.tilt_deg
            cell = cell_of(*pose_deg)
            if seen.label.name != self._name or seen.score < _LEAST_SCORE or cell is None:
                continue
            if not self.scores:
                log.info("Enrolling %s: turn slowly left and right, then up and down.", plain(self._name))
            if seen.score > self.scores.get(cell, 0) + _BETTER_BY:
                view = cut_view(picture, np.array(seen.box_px), *pose_deg)
                self._database.save_view(self._name, replace(view, quality=seen.score, measured=False))
                self.scores[cell] = seen.score

    def report(self) -> None:
        if not self.scores:
            raise InputError(plain(self._name), "was not enrolled: no face was seen clearly")
        yaws = [yaw for yaw, _ in self.scores]
        views = counted(len(self.scores), "view")
        log.info("Enrolled %s at %s, from yaw %d to %d.", plain(self._name), views, min(yaws), max(yaws))
