"""Finds the face in a stored crop, in a whole picture, or near where it just was."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import View
from ..vision.detection import Detections, Detector
from ..vision.geometry import points_inside, transform_points
from ..vision.resampling import resized

# The detector is trained on colour. It finds 99% of tight grey crops with this tint, and 63% without.
SKIN_TINT = (0.65, 0.78, 1.0)

_PATCH_PX = 96
_STILL_PATCHES_PX = (96, 128)
_PATCH_FACES = 1.7  # A patch's side, in face heights.
# A face that takes up less of a picture than this is not what the picture was cropped to.
_CROPPED_SHARE = 0.6
_TURNED_FACES, _TURNED_FACE_PX = 1.8, 96
_VIEW_MARGIN, _VIEW_HEAD_PX = 0.55, 112


@dataclass(frozen=True, eq=False)
class FoundFace:
    """A face in a grey or BGR picture. Boxes are x, y, w, h in pixels."""

    picture: Array
    box_px: Array  # As the detector draws it.
    points_px: Array | None = None  # (5, 2), or None where the detector saw no face
    score: float = 0.0
    crop_px: Array | None = None  # The head as a rig framed it, when that is known.


class FaceFinder:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def within(self, picture: Array, region_px: Array, longest_px: int) -> list[FoundFace]:
        """The faces in a region, seen at no more than `longest_px` on a side, the surest first."""
        size = np.array(picture.shape[1::-1])
        low = np.clip(region_px[:2], 0, size - 1).astype(int)
        high = np.clip(region_px[:2] + region_px[2:], low + 1, size).astype(int)
        extent = high - low
        width, height = (extent * (longest_px / extent.max())).round().astype(int).tolist()
        found = self._detect(resized(picture[low[1] : high[1], low[0] : high[0]], width, height))
        return [
            FoundFace(
                picture,
                np.concatenate([found.boxes[i, :2] * extent + low, found.boxes[i, 2:] * extent]),
                found.points[i] * extent + low,
                float(found.scores[i]),
            )
            for i in np.argsort(-found.scores)
        ]

    def anywhere(self, picture: Array, longest_px: int) -> list[FoundFace]:
        height, width = picture.shape[:2]
        return self.within(picture, np.array([0, 0, width, height]), min(longest_px, max(width, height)))

    def near(self, picture: Array, box_px: Array, patch_px: int = _PATCH_PX) -> FoundFace | None:
        """The face that has moved least from the box. This costs a twentieth of a whole search."""
        side = _PATCH_FACES * box_px[3]
        faces = self.within(picture, np.array([*(centre_of(box_px) - side / 2), side, side]), patch_px)
        faces = [face for face in faces if moved(box_px, face.box_px) < 0.6]
        return min(faces, key=lambda face: moved(box_px, face.box_px), default=None)

    def upright(self, face: FoundFace, lean_deg: float) -> FoundFace:
        """A face that leans clockwise, turned back and found again: its box was too large, or astray."""
        if not lean_deg:
            return face
        turned, _ = _turned(face, lean_deg)
        found = self.near(turned.picture, turned.box_px)
        return replace(found, crop_px=turned.crop_px) if found else turned

    def near_leaning(self, picture: Array, box_px: Array, lean_deg: float) -> FoundFace | None:
        """Like `near`, for a face that is thought to lean clockwise. Upright ones are found best."""
        if not lean_deg:
            return self.near(picture, box_px)
        turned, back = _turned(FoundFace(picture, box_px), lean_deg)
        found = self.near(turned.picture, turned.box_px)
        return _placed(found, picture, back) if found else self.near(picture, box_px)

    def in_view(self, view: View) -> FoundFace:
        if view.box == (0, 0, 1, 1):
            return self.in_picture(view.crop)
        crop_px = view.box_px
        face = self.near(view.crop, crop_px)
        face = self._settled(face) if face else self.in_picture(view.crop)
        if face.points_px is None or not points_inside(centre_of(face.box_px)[None], crop_px)[0]:
            return FoundFace(view.crop, crop_px, crop_px=crop_px)
        return FoundFace(view.crop, face.box_px, face.points_px, face.score, crop_px)

    def in_picture(self, picture: Array) -> FoundFace:
        """The main face of a head crop or of a whole picture. If none is seen, the picture is the head."""
        whole = np.array([0, 0, *picture.shape[1::-1]], float)
        for longest_px in (_PATCH_PX, 160, 640):
            if faces := self.within(picture, whole, longest_px):
                face = self._settled(max(faces, key=lambda face: face.score * face.box_px[3]))
                cropped = face.box_px[3] > _CROPPED_SHARE * whole[2:].max() or whole[2:].max() < 2 * _PATCH_PX
                return FoundFace(picture, face.box_px, face.points_px, face.score, whole if cropped else None)
            if whole[2:].max() <= longest_px > _PATCH_PX:
                break
        for lean_deg in (30, -30):
            if face := self.near_leaning(picture, np.append(0.15 * whole[2:], 0.7 * whole[2:]), lean_deg):
                return replace(face, crop_px=whole)
        return FoundFace(picture, whole, crop_px=whole)

    def _settled(self, face: FoundFace) -> FoundFace:
        """Averages four close looks. A still picture has no next frame to even out the box's jitter."""
        mirror, box = cv2.flip(face.picture, 1), face.box_px

        def mirrored(box_px: Array) -> Array:
            return np.array([mirror.shape[1] - box_px[0] - box_px[2], *box_px[1:]])

        looks = [look for px in _STILL_PATCHES_PX if (look := self.near(face.picture, box, px))]
        boxes = [look.box_px for look in looks]
        boxes += [
            mirrored(look.box_px)
            for px in _STILL_PATCHES_PX
            if (look := self.near(mirror, mirrored(box), px))
        ]
        return replace(looks[-1], box_px=np.mean(boxes, axis=0)) if looks else face

    def _detect(self, patch: Array) -> Detections:
        if patch.ndim == 3 and cv2.norm(patch[::4, ::4, 0], patch[::4, ::4, 2], cv2.NORM_INF) > 3:
            return self._detector.detect(patch)
        grey = stretched(patch if patch.ndim == 2 else cv2.extractChannel(patch, 1))
        return self._detector.detect(cv2.merge([cv2.convertScaleAbs(grey, alpha=a) for a in SKIN_TINT]))


def _turned(face: FoundFace, lean_deg: float) -> tuple[FoundFace, Array]:
    """The face in a small picture of its own that is turned anticlockwise, and the transform back."""
    size, centre, height = np.array(face.picture.shape[1::-1]), centre_of(face.box_px), face.box_px[3]
    low = np.clip(centre - _TURNED_FACES * height / 2, 0, size - 1).astype(int)
    high = np.clip(centre + _TURNED_FACES * height / 2, low + 1, size).astype(int)
    scale = min(1.0, _TURNED_FACE_PX / height)
    extent = np.maximum((high - low) * scale, 1).round().astype(int).tolist()
    patch = resized(face.picture[low[1] : high[1], low[0] : high[0]], *extent)
    turn = cv2.getRotationMatrix2D(((centre - low) * scale).tolist(), lean_deg, 1)
    patch = cv2.warpAffine(patch, turn, extent, borderMode=cv2.BORDER_REPLICATE)
    there = turn @ np.vstack([scale * np.column_stack([np.eye(2), -low]), (0, 0, 1)])
    return _placed(face, patch, there), cv2.invertAffineTransform(there)


def _placed(face: FoundFace, picture: Array, transform: Array) -> FoundFace:
    """The face in another picture. Boxes move and change size, but do not turn."""

    def box(box_px: Array) -> Array:
        extent = box_px[2:] * np.hypot(*transform[0, :2])
        return np.append(transform_points(transform, centre_of(box_px)[None])[0] - extent / 2, extent)

    points_px = None if face.points_px is None else transform_points(transform, face.points_px)
    crop_px = None if face.crop_px is None else box(face.crop_px)
    return FoundFace(picture, box(face.box_px), points_px, face.score, crop_px)


def cut_view(picture: Array, box_px: Array, yaw_deg: float, tilt_deg: float) -> View:
    """The head with room round it, at no more pixels than any method can use."""
    size, side = np.array(picture.shape[1::-1]), box_px[2:].max()
    low = np.clip(box_px[:2] - _VIEW_MARGIN * side, 0, size - 1).astype(int)
    high = np.clip(box_px[:2] + box_px[2:] + _VIEW_MARGIN * side, low + 1, size).astype(int)
    width, height = ((high - low) * min(1, _VIEW_HEAD_PX / side)).round().astype(int).tolist()
    crop = resized(picture[low[1] : high[1], low[0] : high[0]], width, height).copy()
    x, y, w, h = ((box_px - (*low, 0, 0)) / np.tile(high - low, 2)).tolist()
    return View(crop=crop, yaw_deg=yaw_deg, tilt_deg=tilt_deg, box=(x, y, w, h))


def centre_of(box_px: Array) -> Array:
    return box_px[:2] + box_px[2:] / 2


def moved(before_px: Array, after_px: Array) -> float:
    """How far a box has gone, in its own heights. It is infinite if its size is another face's."""
    if not 0.55 < after_px[3] / before_px[3] < 1.8:
        return math.inf
    return math.dist(centre_of(before_px), centre_of(after_px)) / before_px[3]


def stretched(grey: Array) -> Array:
    """From black to white, whatever the exposure."""
    return cv2.normalize(grey, np.empty_like(grey), 0, 255, cv2.NORM_MINMAX)
