"""One set of people: a gallery's people for the head tracker, and a view sphere's for a gallery."""

import hashlib
import math
from collections import deque
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from ..naming.identities import whole_prototype
from ..naming.namer import Namer
from ..protocol.messages import Crop, Settings
from ..protocol.records.analysis import DescribedFace
from ..protocol.records.identities import Gallery
from ..protocol.records.spheres import View
from ..store.gallery import GalleryFile
from ..store.spheres import SphereDatabase
from ..viewsphere.enrolled_people import EnrolledPeople
from ..viewsphere.faces import FaceFinder, FoundFace
from ..viewsphere.heads import Head
from ..vision.crops import cut_head, face_quality
from ..vision.descriptors import FaceDescriber
from ..vision.yunet import YuNet
from .photos import slide_show

_FIRST_LOOKS, _FIRST_EVERY_S, _EVERY_S = 4, 0.4, 4.0
_REFUSED_LOG_ODDS = -6.0
_YAW_STEP_DEG, _TILT_STEP_DEG = 20, 25  # Views nearer than this tell naming the same.


def know_gallery(known: EnrolledPeople, path: str, identities: Mapping[str, str], settings: Settings) -> None:
    """Adds everyone who has a name. Where no embedding serves, the namer is asked."""
    with GalleryFile(path) as opened:
        gallery, names = opened.load(identities), opened.names()
    others = {}
    for person in (person for person in gallery.people if person.id in names):
        name, mean = known.spelt(names[person.id].name), whole_prototype(person).descriptors.get("embedding")
        if not (known.embedded and mean is not None and known.embedded.add(name, mean.astype(np.float32))):
            others[person.id] = name
    if others:
        describer, namer = FaceDescriber(settings), Namer()
        known.other_witnesses.append(lambda: _NamerWitness(describer, namer, gallery, others))


class _NamerWitness:
    """Shows the namer a head's last few faces as one track. That is slow, so it is seldom done."""

    def __init__(
        self, describer: FaceDescriber, namer: Namer, gallery: Gallery, names: dict[int, str]
    ) -> None:
        self._describer, self._namer, self._gallery, self._names = describer, namer, gallery, names
        self._faces: deque[DescribedFace] = deque(maxlen=_FIRST_LOOKS)
        self._due_s = -math.inf
        self._log_odds: dict[str, float] = {}

    def testify(self, head: Head) -> dict[str, float]:
        if head.seen_s >= self._due_s:
            self._faces.append(self._describer.describe(_crop(head.face, head.look.pose_deg[0])))
            self._due_s = head.seen_s + (_FIRST_EVERY_S if len(self._faces) < _FIRST_LOOKS else _EVERY_S)
            programme = slide_show([self._faces[-1]])
            programme.tracks = [replace(programme.tracks[0], faces=list(self._faces))]
            [label] = self._namer.name([programme], self._gallery).labels[0].tracks
            self._log_odds = dict.fromkeys(self._names.values(), _REFUSED_LOG_ODDS)
            if label.accepted and label.person in self._names:
                self._log_odds[self._names[label.person]] = math.log(
                    label.confidence / (1 - label.confidence)
                )
        return self._log_odds


def sphere_faces(database: SphereDatabase, name: str, settings: Settings) -> dict[str, DescribedFace]:
    """A subject's views from all round the sphere as naming describes them, by a key of their content."""
    finder, describer = FaceFinder(YuNet(settings.detector_path)), FaceDescriber(settings)
    parts: dict[tuple[int, int], list[View]] = {}
    for _, view in database.every_view(name):
        part = parts.setdefault(
            (round(view.yaw_deg / _YAW_STEP_DEG), round(view.tilt_deg / _TILT_STEP_DEG)), []
        )
        part += [view] * (len(part) < 9)
    faces = {}
    for view, face in filter(None, (_clearest(views, finder) for views in parts.values())):
        key = hashlib.sha256(view.crop.tobytes()).hexdigest()[:32]
        faces[key] = describer.describe(_crop(face, view.yaw_deg))
    return faces


def _clearest(views: Sequence[View], finder: FaceFinder) -> tuple[View, FoundFace] | None:
    view, face = max(((view, finder.in_view(view)) for view in views), key=lambda each: each[1].score)
    return None if face.points_px is None else (view, face)


def _crop(face: FoundFace, yaw_deg: float) -> Crop:
    assert face.points_px is not None
    picture = face.picture if face.picture.ndim == 3 else cv2.cvtColor(face.picture, cv2.COLOR_GRAY2BGR)
    size, quality = np.array(picture.shape[1::-1]), face_quality(face.score, face.box_px[3], yaw_deg)
    return cut_head(picture, face.box_px / np.tile(size, 2), face.points_px / size, 0.0, quality)
