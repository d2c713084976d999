"""Finds people's photos, and turns each into what naming would have learnt from that face in a video."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from ..drivers.picture_files import read_picture
from ..naming.namer import Namer
from ..protocol.errors import InputError
from ..protocol.messages import Crop, Settings
from ..protocol.records import Array
from ..protocol.records.analysis import DescribedFace, Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import Gallery, Programme, Prototype, Sight
from ..vision.crops import cut_head, face_quality
from ..vision.descriptors import FaceDescriber
from ..vision.resampling import resized
from .detector_shard import open_detector

# The longer side at which to look, for a prototype, a tight crop and a distant figure.
_SIDES_PX = (480, 160, 1280)
_MARGIN = 0.2  # A detector needs to see round a face.
_SURE = 0.7  # Of a detector's score.
_DOMINANT = 1.5  # How many times taller than any other face the subject's must be.
_SLIDE_S = 1000.0  # Photos share no scene and no costume.
# Formats that cannot be read are listed too, so that they are reported and not passed over.
_PHOTO_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|tiff?|avif|jp2|p[gp]m|gif|hei[cf])", re.IGNORECASE)


class PhotoReader:
    def __init__(self, settings: Settings) -> None:
        self._detector = open_detector(settings)
        self._describer = FaceDescriber(settings)

    def read(self, path: Path) -> DescribedFace:
        """Raises InputError unless the photo has one face, or one that is much the largest."""
        picture = read_picture(path)
        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
        return self._describer.describe(self._head(path, picture))

    def _head(self, path: Path, picture: Array) -> Crop:
        height, width = picture.shape[:2]
        found = []
        for side_px in _SIDES_PX:
            size = np.maximum(np.array([width, height]) * side_px // max(width, height), 1)
            margin = round(_MARGIN * side_px)
            padded = np.pad(resized(picture, *size.tolist()), ((margin, margin), (margin, margin), (0, 0)))
            faces = self._detector.detect(padded)
            if len(faces.scores):
                found.append((faces.scores.max(), faces, 1 + 2 * margin / size, margin / size))
                if faces.scores.max() >= _SURE:
                    break
        if not found:
            raise InputError(path, "no face was found in it")
        score, faces, stretch, corner = max(found, key=lambda each: each[0])
        heights = np.where(faces.scores >= _SURE * score, faces.boxes[:, 3], 0)
        best = int(heights.argmax())
        if (count := np.count_nonzero(heights * _DOMINANT > heights[best])) > 1:
            raise InputError(path, f"it shows {count} faces of about one size: crop it to one")
        box = faces.boxes[best] * np.tile(stretch, 2) - [*corner, 0, 0]
        quality = face_quality(faces.scores[best], box[3] * height, faces.yaw_deg[best])
        return cut_head(picture, box, faces.points[best] * stretch - corner, 0.0, quality)


def prototype_of(face: DescribedFace) -> tuple[Prototype, Sight]:
    [person] = Namer().name([slide_show([face])]).gallery.people
    [prototype] = person.prototypes.values()
    return prototype, Sight(None, face.thumbnail, face.quality)


def recognise(faces: Sequence[DescribedFace], gallery: Gallery) -> int | None:
    """The known person whom naming takes most of these faces for."""
    [labels] = Namer().name([slide_show(faces)], gallery).labels
    [(person, votes)] = Counter(label.person for label in labels.tracks).most_common(1)
    return person if 2 * votes > len(faces) and any(known.id == person for known in gallery.people) else None


def slide_show(faces: Sequence[DescribedFace]) -> Programme:
    still, boxes = np.zeros(2, np.float32), np.full((2, 4), 0.3, np.float32)
    tracks = [
        Track(
            id=index,
            shot=index,
            times_s=np.array([0.0, 1.0]) + _SLIDE_S * index,
            boxes=boxes,
            yaw_deg=still + face.yaw_deg,
            faces=[face],
        )
        for index, face in enumerate(faces)
    ]
    return Programme("photos", tracks, Dialogue())


def photos_by_person(paths: Iterable[str | PathLike[str]], name: str | None = None) -> dict[str, list[Path]]:
    """Without `name`, each folder that holds photos is one person, and has their name."""
    people: dict[str, list[Path]] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(path, "no such photo or folder (a person's name goes after --name)")
        if path.is_dir():
            if not (photos := list(_photos_in(path))):
                raise InputError(path, "holds no photos")
        elif name is None:
            raise InputError(path, "say who this is with --name, or give a folder per person")
        else:
            photos = [path]
        for photo in photos:
            folder = photo.absolute().parent.resolve() if photo.parent.name in ("", "..") else photo.parent
            people.setdefault(folder.name.replace("_", " ") if name is None else name, []).append(photo)
    if not people:
        raise InputError("enrol", "give some photos")
    return people


def _photos_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "@eaDir")) for part in path.relative_to(folder).parts)
        if _PHOTO_SUFFIX.fullmatch(path.suffix) and not hidden:
            yield path
