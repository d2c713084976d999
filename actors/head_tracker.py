"""The head tracker: turns each frame into every head's pose and identity (BMVC 1998, sections 4 and 5)."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from ..drivers.rendering.camera import PinholeCamera
from ..drivers.rendering.head import RenderedHead
from ..protocol.event_builder import Stamp, is_news
from ..protocol.events import Box, Label
from ..protocol.messages import Settings
from ..protocol.records import Array
from ..protocol.records.identities import TrackLabel
from ..protocol.records.poses import RigidPose
from ..protocol.records.spheres import View
from ..protocol.rig import SeenHead, Tracked, TrackerFrame, TrackerJob, TrackerMessage, TrackerSetup
from ..store.spheres import SphereDatabase
from ..viewsphere.appearance import Appearance
from ..viewsphere.embedded_people import EmbeddedPeople
from ..viewsphere.enrolled_people import EnrolledPeople
from ..viewsphere.faces import FaceFinder, FoundFace
from ..viewsphere.heads import Head, Heads
from ..viewsphere.identity_assignment import IdentityAssignment, Who
from ..viewsphere.methods import open_reader, shipped_model
from ..viewsphere.reading import Follower
from ..vision.embedding import Embedder
from ..vision.yunet import YuNet

_MOST_VIEWS = 48  # Of each enrolled person. More only slows the start.


class HeadTracker:
    def __init__(self, setup: TrackerSetup) -> None:
        self._setup = setup
        self._finder = FaceFinder(YuNet(setup.detector_path))
        describe = lru_cache(1)(Appearance(setup.detector_path).of_face)  # Both readers ask for each face.
        shipped = open_reader(shipped_model(), describe, self._finder)
        reader = shipped if setup.model is None else open_reader(setup.model, describe, self._finder)
        embedded = None
        if setup.embedder_path:
            kind = setup.identities["embedding"].partition("-")[0]
            embedded = EmbeddedPeople(Embedder(setup.embedder_path), kind, _drawn_faces(self._finder))
        self._known = EnrolledPeople(shipped, reader, embedded)
        if setup.people:
            with SphereDatabase(setup.people) as database:
                for name in database.chosen(None):
                    self.enrol(name, _spread_views(database, name))
        if setup.gallery:
            from .shared_people import know_gallery  # Naming takes a while to load.

            settings = Settings(
                detector="yunet",
                detector_path=setup.detector_path,
                locator_path=setup.locator_path,
                embedder_path=setup.embedder_path,
            )
            know_gallery(self._known, setup.gallery, setup.identities, settings)
        self.begin(1)
        self._is_new = True

    def enrol(self, name: str, views: Sequence[View]) -> None:
        """Tracks that begin from now on may get this name."""
        if views:
            labels_deg = np.array([(view.yaw_deg, view.tilt_deg) for view in views])
            self._known.enrol(name, [self._finder.in_view(view) for view in views], labels_deg)

    def feed(self, message: TrackerMessage) -> Iterator[TrackerMessage]:
        if not isinstance(message, TrackerJob):
            yield message
            return
        if self._is_new:
            self.begin(message.first_number)
            self._is_new = False
        tracked = self.track(message.frame) if message.frame else Tracked(people=self._known.names)
        yield replace(tracked, span=message.span)

    def track(self, frame: TrackerFrame) -> Tracked:
        stamp = Stamp(self._setup.source, frame.time_s, frame.pts_s, frame.wall_s)
        tracked = Tracked()
        for head in self._heads.step(frame.picture, frame.time_s):
            del self._labels[head]
            tracked.labels.append(
                stamp.label("end", head.track, _label(self._assignment.leave(head)), _box(head))
            )
        for head, who in self._assignment.call([head for head in self._heads.current if head.visible]):
            told, label = self._labels.get(head), _label(who)
            if told is None or is_news(told[0], label):
                told = self._labels[head] = (
                    label,
                    stamp.label("update" if told else "new", head.track, label, _box(head)),
                )
                tracked.labels.append(told[1])
            angles_deg = [*head.pose_deg.tolist(), head.follower.roll_deg]
            pose, last = stamp.pose(head.track, angles_deg, _box(head)), told[1]
            face = {"box_px": tuple(head.face.box_px.tolist()), "score": head.face.score}
            tracked.heads.append(SeenHead(pose=pose, label=last, chances=who.evidence.chances, **face))
        return tracked

    def begin(self, first_number: int = 1) -> None:
        """Forgets every head, and keeps the enrolled people."""

        def follower() -> Follower:
            return Follower(self._known.reader, kalman=self._setup.kalman, zero=self._setup.zero)

        self._heads = Heads(self._finder, self._known.shipped, follower, first_number)
        self._assignment = IdentityAssignment(self._known, self._setup.enrolling, first_number)
        self._labels: dict[Head, tuple[TrackLabel, Label]] = {}


def _drawn_faces(finder: FaceFinder) -> list[FoundFace]:
    faces, size = [], (128, 128)
    for head in map(RenderedHead, range(9000, 9004)):
        for yaw_deg in (-30, 30):
            picture = np.full((*size, 3), 150, np.uint8)
            head.draw(picture, PinholeCamera.centred(size, 280), RigidPose.from_angles(yaw_deg))
            faces.append(finder.in_picture(picture))
    return faces


def _label(who: Who) -> TrackLabel:
    return TrackLabel(person=who.person, guess=who.name, confidence=who.confidence, accepted=bool(who.name))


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
