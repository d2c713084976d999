"""Gives marked photographs a pose, and turns them to others (after Zhu et al., CVPR 2016).

The photographs have CFP's 30 points, on one half of the face. A person's frontal and profile ones together
give those points in three dimensions, and so each photograph's pose and a relief to turn it on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator
from scipy.optimize import least_squares

from ...protocol.records import Array
from ...protocol.records.poses import rotation_from_angles
from .raster import texture_coordinates

_PROFILE_YAW_DEG, _PROFILE_SPREAD_DEG = 80.0, 9.0
_EAR, _CHIN, _NASION, _NOSE = 0, 8, 18, 21
_MIDLINE = [8, 18, 19, 20, 21, 22, 26, 27, 28, 29]
# The jaw's outline slides as the head turns, and the mouth opens.
_FIRMNESS = np.array([0.5] * 3 + [0.15] * 5 + [0.4] + [0.6] * 3 + [1.0] * 13 + [0.4, 0.7, 0.5, 0.2, 0.2])
_NOISE = 0.012  # Lengths are in distances from the nasion to the chin.
_GRID, _REACH, _SIDE_PX = 44, 1.9, 160


@dataclass(frozen=True, eq=False)
class MarkedPhoto:
    """Grey, and mirrored if need be so that the marked half is the one on the left of a frontal view."""

    subject: str
    picture: Array
    points_px: Array  # (30, 2)
    profile: bool

    @classmethod
    def of(cls, subject: str, picture: Array, points_px: Array, profile: bool) -> "MarkedPhoto":
        if points_px[_NOSE, 0] < points_px[_EAR, 0]:
            picture, points_px = cv2.flip(picture, 1), points_px * (-1, 1) + (picture.shape[1] - 1, 0)
        if profile:  # The lower lid's two points are marked in the other order.
            points_px = points_px[[*range(16), 17, 16, *range(18, 30)]]
        return cls(subject, picture, points_px, profile)


class Relief:
    """A photograph stretched over its face's shape, which levels out to a plane round the head."""

    def __init__(self, photo: MarkedPhoto, shape: Array) -> None:
        self.photo = photo
        self.rotation, scale_px, origin_px = _camera(photo, shape)
        depths = (shape @ self.rotation.T)[:, 2]
        known = np.column_stack([(photo.points_px - origin_px) / scale_px, depths])
        if photo.profile:
            skull = [(-0.55, -0.45, 0.75), (-0.5, 0.0, 1.1), (0, -0.9, 0.6), (0, 0.0, 1.6), (-0.3, 1.0, 0.9)]
            more = (shape[_NASION] + skull) @ self.rotation.T
            far = depths[_MIDLINE].mean() + 0.1
        else:
            brow = [(0, -0.45, 0.03), (-0.4, -0.45, 0.2), (0.4, -0.45, 0.2), (0, -0.8, 0.35)]
            other_half = np.delete(shape, _MIDLINE, axis=0) * (-1, 1, 1)
            more = np.vstack([other_half, shape[_NASION] + brow]) @ self.rotation.T
            far = shape[_EAR, 2] + 0.15
        ring = np.exp(2j * np.pi * np.arange(14) / 14) * 1.5
        known = np.vstack([known, more, np.column_stack([ring.real, ring.imag, np.full(14, far)])])
        steps = np.linspace(-1, 1, _GRID)
        steps = _REACH * steps * (0.45 + 0.55 * steps**2)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        depth = RBFInterpolator(known[:, :2], known[:, 2], kernel="linear", smoothing=0.01)(grid)
        self._vertices, self._shape = np.column_stack([grid, depth]), shape
        shrink = min(1.0, 70 / scale_px)
        self._texture = cv2.resize(photo.picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        self._uv = (grid * scale_px + origin_px + 0.5) * shrink - 0.5

    def turned(self, rotation: Array, glasses: np.random.Generator | None = None) -> Array:
        """This head at another rotation, in the middle of a picture, and perhaps in random glasses."""
        points = self._vertices @ self.rotation @ rotation.T
        pixels = _pixels(points)
        index = np.arange(_GRID**2).reshape(_GRID, _GRID)
        a, b, c, d = (
            part.ravel() for part in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
        )
        triangles = np.concatenate([[a, b, c], [a, c, d]], axis=1)
        rows = np.column_stack([pixels, points[:, 2], self._uv]).T.astype(np.float32, order="C")
        u, v = texture_coordinates(rows, triangles, np.zeros(triangles.shape[1], bool), (_SIDE_PX, _SIDE_PX))
        picture = cv2.remap(self._texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return _with_glasses(picture, self._shape, rotation, glasses) if glasses else picture


def _pixels(points: Array) -> Array:
    return (points[:, :2] * 0.34 + 0.5) * _SIDE_PX


def _with_glasses(picture: Array, shape: Array, rotation: Array, random: np.random.Generator) -> Array:
    """Few of the photographs have any, and they change a face's outline as it turns."""
    eye, turn = shape[12:18].mean(axis=0), np.linspace(0, 2 * np.pi, 25)
    x = eye[0] - 0.02 + random.uniform(0.19, 0.24) * np.cos(turn)
    y = eye[1] + 0.03 + random.uniform(0.12, 0.21) * np.tanh(1.4 * np.sin(turn))
    rim = np.column_stack([x, y, shape[_NASION, 2] - 0.04 + 0.35 * x**2])
    bridge, arm = np.array([rim[0], rim[0] * (0, 1, 1)]), np.array([rim[13], shape[_EAR] - (0.03, 0.05, 0)])
    frames, lenses = picture.copy(), picture.copy()
    grey, width_px = int(random.choice([10, 40, 90, 200])), int(random.integers(1, 3))
    for side in (1, -1):
        toward = -side * rotation[2, 0]  # Negative if this side of the head is the nearer.
        for part in [rim, bridge] * int(toward < 0.9) + [arm] * int(toward < 0.1):
            line = (16 * _pixels(part * (side, 1, 1) @ rotation.T)).astype(np.int32)
            cv2.polylines(frames, [line], False, (grey,), width_px, cv2.LINE_AA, 4)
            if part is rim:
                cv2.fillPoly(lenses, [line], (grey,), cv2.LINE_AA, 4)
    return cv2.addWeighted(frames, 1 - (tint := random.uniform(0.05, 0.4)), lenses, tint, 0)


def reliefs(photos: Sequence[MarkedPhoto]) -> list[Relief]:
    """A head is level when it is held as in the mean frontal photograph."""
    usual, made = _usual_shape(photos), []
    for subject in dict.fromkeys(photo.subject for photo in photos):
        own = [photo for photo in photos if photo.subject == subject]
        shape = _own_shape(own, usual)
        made += [Relief(photo, shape) for photo in own]
    return made


def _usual_shape(photos: Sequence[MarkedPhoto]) -> Array:
    def mean(profile: bool) -> NDArray[np.complex128]:
        points = np.array([photo.points_px @ (1, 1j) for photo in photos if photo.profile == profile])
        points -= points[:, [_NASION]]
        return np.mean(1j * points / points[:, [_CHIN]], axis=0)

    front, side = mean(False), mean(True)
    # The profile is turned and scaled until each point is as high as it is from the front.
    terms = np.column_stack([side.imag, side.real, np.ones(30)])
    cos, sin, _ = np.linalg.lstsq(terms * _FIRMNESS[:, None], front.imag * _FIRMNESS)[0]
    x, yaw = np.where(np.isin(np.arange(30), _MIDLINE), 0, front.real), np.radians(_PROFILE_YAW_DEG)
    z = (x * np.cos(yaw) - (side * (cos + 1j * sin)).real) / np.sin(yaw)
    return np.column_stack([x, front.imag, z]) - (0, 0.25, 0.3)


def _own_shape(photos: Sequence[MarkedPhoto], usual: Array) -> Array:
    cameras = [_camera(photo, usual) for photo in photos]
    seen = [
        (photo.points_px - origin) / scale for photo, (_, scale, origin) in zip(photos, cameras, strict=True)
    ]
    axes = np.vstack([*(rotation[:2] for rotation, _, _ in cameras), np.eye(3)])
    shape = np.linalg.lstsq(axes, np.hstack([*seen, usual]).T)[0].T
    shape[_MIDLINE, 0] = 0
    return shape


def _camera(photo: MarkedPhoto, shape: Array) -> tuple[Array, float, Array]:
    """The rotation, scale and origin that lay the shape on the photograph's points."""
    size_px = float(np.linalg.norm(photo.points_px[_CHIN] - photo.points_px[_NASION]))
    yaw_deg = _PROFILE_YAW_DEG * photo.profile

    def misses(guess: Array) -> Array:
        laid = guess[3] * shape @ rotation_from_angles(*guess[:3])[:2].T + guess[4:]
        apart = (laid - photo.points_px / size_px) * _FIRMNESS[:, None] / (2 * _NOISE)
        return np.append(apart, (guess[[0, 2]] - (yaw_deg, 0)) / _PROFILE_SPREAD_DEG)

    start = [yaw_deg, 0, 0, 1, *photo.points_px.mean(axis=0) / size_px]
    best = least_squares(misses, start, method="lm", xtol=1e-3, ftol=1e-3).x
    return rotation_from_angles(*best[:3]), best[3] * size_px, best[4:] * size_px
