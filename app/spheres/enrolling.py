"""Brings enrolled people to the tracker, and enrols someone who turns their head before the camera."""

import logging

from msgspec.structs import replace

from ...actors.head_tracker import HeadTracker
from ...protocol.errors import InputError
from ...protocol.views import Cell, View, cell_of
from ...store.spheres import SphereDatabase
from ...viewsphere.faces import cut_view
from ..wording import counted, plain

log = logging.getLogger(__name__)

_MOST_VIEWS = 48  # Of each person. More only slows the start.
_LEAST_SCORE, _BETTER_BY = 0.75, 0.04


def enrol_people(tracker: HeadTracker, database: SphereDatabase) -> list[str]:
    names = []
    for name in database.chosen(None):
        if views := _spread(database, name):
            tracker.enrol(name, views)
            names.append(name)
    return names


def _spread(database: SphereDatabase, name: str) -> list[View]:
    """All of a few views, or else one or two from each part of the sphere."""
    few: list[View] = []
    parts: dict[tuple[int, int, bool], View] = {}
    for sequence, view in database.every_view(name):
        few += [view] * (len(few) <= _MOST_VIEWS)
        parts.setdefault((int(view.yaw_deg // 20), int(view.tilt_deg // 20), sequence is None), view)
    return few if len(few) <= _MOST_VIEWS else list(parts.values())


class Enrolment:
    """Keeps the best frame of each cell for the nearest head. It stays with that person if others come."""

    def __init__(self, tracker: HeadTracker, database: SphereDatabase, name: str) -> None:
        self._tracker, self._database, self._name = tracker, database, name
        self._person: int | None = None
        self.scores: dict[Cell, float] = {}

    def take(self) -> None:
        """Call it after each frame."""
        heads = {self._tracker.who[head].person: head for head in self._tracker.visible}
        if self._person is None and heads:
            self._person = max(heads, key=lambda person: heads[person].face.box_px[3])
            self._tracker.given_names[self._person] = self._name
            log.info("Enrolling %s: turn slowly left and right, then up and down.", plain(self._name))
        head = None if self._person is None else heads.get(self._person)
        if head is None or head.face.score < _LEAST_SCORE:
            return
        yaw_deg, tilt_deg = head.pose_deg.tolist()
        cell = cell_of(yaw_deg, tilt_deg)
        if cell and head.face.score > self.scores.get(cell, 0) + _BETTER_BY:
            view = cut_view(head.face.picture, head.face.box_px, yaw_deg, tilt_deg)
            self._database.save_view(self._name, replace(view, quality=head.face.score, measured=False))
            self.scores[cell] = head.face.score

    def report(self) -> None:
        if not self.scores:
            raise InputError(plain(self._name), "was not enrolled: no face was seen clearly")
        yaws = [yaw for yaw, _ in self.scores]
        views = counted(len(self.scores), "view")
        log.info("Enrolled %s at %s, from yaw %d to %d.", plain(self._name), views, min(yaws), max(yaws))
