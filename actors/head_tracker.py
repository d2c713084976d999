"""The head tracker: turns each frame into every head's pose and identity (BMVC 1998, sections 4 and 5)."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from ..protocol.events import Box, Label, Pose
from ..protocol.records import Array
from ..protocol.records.spheres import View
from ..protocol.rig import Begin, SeenHead, Tracked, TrackerFrame, TrackerMessage, TrackerSetup
from ..store.spheres import SphereDatabase
from ..viewsphere.appearance import Appearance
from ..viewsphere.enrolled_people import EnrolledPeople
from ..viewsphere.faces import FaceFinder
from ..viewsphere.heads import Head, Heads
from ..viewsphere.identity_assignment import IdentityAssignment, Who
from ..viewsphere.methods import open_reader, shipped_model
from ..viewsphere.reading import Follower
from ..vision.embedding import Embedder
from ..vision.yunet import YuNet

_CONFIDENCE_STEP = 0.15  # A smaller change is not worth an event.
_MOST_VIEWS = 48  # Of each enrolled person. More only slows the start.


class HeadTracker:
    def __init__(self, setup: TrackerSetup) -> None:
        self._setup = setup
        self._finder = FaceFinder(YuNet(setup.detector_path))
        describe = lru_cache(1)(Appearance(setup.detector_path).of_face)  # Both readers ask for each face.
        shipped = open_reader(shipped_model(), describe)
        reader = shipped if setup.model is None else open_reader(setup.model, describe)
        self._known = EnrolledPeople(shipped, reader)
        if setup.embedder_path:
            self._known.embedding = Embedder(setup.embedder_path), setup.embedder_kind
        if setup.people:
            with SphereDatabase(setup.people) as database:
                for name in database.chosen(None):
                    self.enrol(name, _spread_views(database, name))
        self._begin(1)

    def enrol(self, name: str, views: Sequence[View]) -> None:
        """Tracks that begin from now on may get this name."""
        if views:
            labels_deg = np.array([(view.yaw_deg, view.tilt_deg) for view in views])
            self._known.enrol(name, [self._finder.in_view(view) for view in views], labels_deg)

    def feed(self, message: TrackerMessage) -> Iterator[TrackerMessage]:
        if isinstance(message, Begin):
            self._begin(message.first_number)
            message = Tracked(people=list(self._known.people))
        yield self.track(message) if isinstance(message, TrackerFrame) else message

    def track(self, frame: TrackerFrame) -> Tracked:
        stamp = {
            "source": self._setup.source,
            "time_s": frame.time_s,
            "pts_s": frame.pts_s,
            "wall_s": frame.wall_s,
        }

        def label(head: Head, who: Who, state: Literal["new", "update", "end"]) -> Label:
            said = {"person": who.person, "name": who.name, "confidence": who.confidence}
            return Label(**stamp, track=head.track, state=state, box=_box(head), **said)

        tracked = Tracked()
        for head in self._heads.step(frame.picture, frame.time_s):
            del self._labels[head]
            tracked.labels.append(label(head, self._roll_call.leave(head), "end"))
        for head, who in self._roll_call.call([head for head in self._heads.current if head.visible]):
            last = self._labels.get(head)
            same = last and (last.name, last.person) == (who.name, who.person)
            if not (last and same and abs(last.confidence - who.confidence) < _CONFIDENCE_STEP):
                last = self._labels[head] = label(head, who, "update" if last else "new")
                tracked.labels.append(last)
            yaw_deg, tilt_deg = head.pose_deg.tolist()
            pose = Pose(**stamp, track=head.track, yaw_deg=yaw_deg, tilt_deg=tilt_deg, box=_box(head))
            face = {"box_px": tuple(head.face.box_px.tolist()), "score": head.face.score}
            tracked.heads.append(SeenHead(pose=pose, label=last, chances=who.evidence.chances, **face))
        return tracked

    def _begin(self, first_number: int) -> None:
        def follower() -> Follower:
            return Follower(self._known.reader, kalman=self._setup.kalman, zero=self._setup.zero)

        self._heads = Heads(self._finder, self._known.shipped, follower, first_number)
        self._roll_call = IdentityAssignment(self._known, self._setup.enrolling, first_number)
        self._labels: dict[Head, Label] = {}


def _box(head: Head) -> Box:
    size: Array = np.array(head.face.picture.shape[1::-1] * 2)
    x, y, width, height = (head.box_px / size).tolist()
    left, top = max(x, 0.0), max(y, 0.0)
    return left, top, min(x + width, 1) - left, min(y + height, 1) - top


def _spread_views(database: SphereDatabase, name: str) -> list[View]:
    """All of a few views, or else one or two from each part of the sphere."""
    few: list[View] = []
    parts: dict[tuple[int, int, bool], View] = {}
    for sequence, view in database.every_view(name):
        few += [view] * (len(few) <= _MOST_VIEWS)
        parts.setdefault((int(view.yaw_deg // 20), int(view.tilt_deg // 20), sequence is None), view)
    return few if len(few) <= _MOST_VIEWS else list(parts.values())
