"""The pose and identity tracker: frames in, `pose` and `label` events out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Literal

import numpy as np

from ..protocol import events
from ..protocol.sphere_model import SphereModel
from ..protocol.views import View
from ..protocol.wire import Array
from ..viewsphere.acquaintances import Acquaintances
from ..viewsphere.appearance import Appearance
from ..viewsphere.evidence import Evidence
from ..viewsphere.faces import FaceFinder
from ..viewsphere.heads import Head, Heads
from ..viewsphere.methods import open_reader, shipped_model
from ..viewsphere.reading import Follower
from ..vision.embedding import Embedder
from ..vision.models.finding import Models
from ..vision.yunet import YuNet

_CONFIDENCE_STEP = 0.15  # A smaller change is not worth an event.
_RETURNING_LIKENESS = 0.6  # A new head this like one that has gone gets its `person` back.
_REMEMBERED = 64


@dataclass
class Who:
    """What has been said of a track."""

    person: int
    evidence: Evidence
    signature: Array  # A running mean.
    box: events.Box = (0, 0, 0, 0)
    name: str | None = None
    confidence: float = 0.0


class HeadTracker:
    """A plain object with no I/O. Feed it each frame, and flush it at the end."""

    def __init__(
        self, source: str, models: Models, model: SphereModel, *, kalman: bool = True, zero: bool = False
    ) -> None:
        self._source = source
        self._finder = FaceFinder(YuNet(models.detector_path))
        describe = lru_cache(1)(Appearance(models.detector_path).of_face)  # Both readers ask for each face.
        shipped = open_reader(shipped_model(), describe)
        reader = shipped if model is shipped_model() else open_reader(model, describe)
        self._heads = Heads(self._finder, shipped, lambda: Follower(reader, kalman=kalman, zero=zero))
        self._acquaintances = Acquaintances(shipped, reader)
        self._models = models
        self._persons = count(1)
        self._person_of: dict[str, int] = {}
        self._gone: deque[Who] = deque(maxlen=_REMEMBERED)
        self._stamp = {}
        self.who: dict[Head, Who] = {}
        self.given_names: dict[int, str] = {}  # By `person`: someone who is being enrolled.

    @property
    def visible(self) -> list[Head]:
        return [head for head in self._heads.current if head.visible]

    def enrol(self, name: str, views: Iterable[View]) -> None:
        """Tracks that begin from now on may get this name."""
        if self._models.embedder_path and not self._acquaintances.embedding:
            kind = self._models.identities["embedding"].partition("-")[0]
            self._acquaintances.embedding = Embedder(self._models.embedder_path), kind
        faces, poses_deg = zip(
            *((self._finder.in_view(v), (v.yaw_deg, v.tilt_deg)) for v in views), strict=True
        )
        self._acquaintances.enrol(name, faces, np.array(poses_deg))

    def feed(
        self, picture: Array, time_s: float, pts_s: float | None, wall_s: float
    ) -> Iterator[events.Event]:
        """For a BGR frame. A track's `new` label comes before its first pose."""
        self._stamp = {"source": self._source, "time_s": time_s, "pts_s": pts_s, "wall_s": wall_s}
        for head in self._heads.step(picture, time_s):
            yield self._end(head)
        visible, size = self.visible, np.tile(picture.shape[1::-1], 2)
        new = [head for head in visible if head not in self.who]
        for head in new:
            self.who[head] = Who(self._person_for(head), Evidence(self._acquaintances), head.look.signature)
        for head in visible:
            who = self.who[head]
            who.evidence.weigh(head)
            who.signature = 0.9 * who.signature + 0.1 * head.look.signature
            x, y, width, height = (head.face.box_px / size).tolist()
            left, top = max(x, 0), max(y, 0)
            who.box = left, top, min(x + width, 1) - left, min(y + height, 1) - top
        for head in visible:
            if self._rename(self.who[head], visible) or head in new:
                yield self._label(head, "new" if head in new else "update")
            yaw_deg, tilt_deg = head.pose_deg.tolist()
            box = self.who[head].box
            yield events.Pose(**self._stamp, track=head.track, yaw_deg=yaw_deg, tilt_deg=tilt_deg, box=box)

    def flush(self) -> Iterator[events.Event]:
        self._heads.current = []
        yield from map(self._end, list(self.who))

    def _person_for(self, head: Head) -> int:
        present = {who.person for who in self.who.values()}
        if absent := [who for who in self._gone if who.person not in present]:
            signatures = np.array([who.signature for who in absent])
            likenesses = self._acquaintances.shipped.likeness(head.look.signature, signatures)
            if likenesses.max() >= _RETURNING_LIKENESS:
                return absent[likenesses.argmax()].person
        return next(self._persons)

    def _rename(self, who: Who, visible: list[Head]) -> bool:
        """Says whether subscribers need to hear of it."""
        name = who.evidence.name
        confidence = who.evidence.chances[name] if name else 0.0
        rivals = (self.who[head].evidence for head in visible)
        if name and any(rival.name == name and rival.odds > who.evidence.odds for rival in rivals):
            name, confidence = None, 0.0  # Nobody is in two places.
        if who.person in self.given_names:
            name, confidence = self.given_names[who.person], 1.0
        if name == who.name and abs(confidence - who.confidence) < _CONFIDENCE_STEP:
            return False
        if name and name != who.name:
            if name not in self._person_of:
                taken = who.person in self._person_of.values()
                self._person_of[name] = next(self._persons) if taken else who.person
            who.person = self._person_of[name]
        elif not name and any(other is not who and other.person == who.person for other in self.who.values()):
            who.person = next(self._persons)
        who.name, who.confidence = name, confidence
        return True

    def _end(self, head: Head) -> events.Label:
        label = self._label(head, "end")
        self._gone.append(self.who.pop(head))
        return label

    def _label(self, head: Head, state: Literal["new", "update", "end"]) -> events.Label:
        who = self.who[head]
        said = {"person": who.person, "name": who.name, "confidence": who.confidence, "box": who.box}
        return events.Label(**self._stamp, track=head.track, state=state, **said)
