"""Draws one person at any pose, and says exactly where their features are."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...protocol.records.poses import RigidPose, angles_from_rotation, rotation_from_angles
from . import model, paint, shapes
from .camera import PinholeCamera
from .looks import Looks
from .raster import texture_coordinates

LIGHT = (-0.42, -0.42, -0.8)
"""Toward the lamp, in camera coordinates: above and to the left of the lens."""

_NECK_CM = np.array([0, 6, 1.2])
_NEAREST_CM = 5.0
_MOUTH_STEPS, _BLINK_STEPS = 24, 4
_MOUTH_GAP_CM = 1.4
_EYES, _MOUTH = np.s_[108:152, 88:297], np.s_[204:262, 116:269]


@dataclass(frozen=True, eq=False)
class HeadTruth:
    """In camera coordinates; `PinholeCamera.project` gives their pixels. Hidden points count too."""

    centre_cm: np.ndarray
    eyes_cm: np.ndarray
    """(2, 3): the pupils, first the one on the picture's left in a frontal view."""
    upper_lip_cm: np.ndarray
    box_px: tuple[float, float, float, float]
    """Left, top, width and height of the face from forehead to chin, not clipped to the picture."""


class RenderedHead:
    """A person who is ready to be drawn. Making one costs as much as many drawings, so keep it."""

    def __init__(self, looks: Looks | int) -> None:
        self.looks = looks = Looks.from_seed(looks) if isinstance(looks, int) else looks
        surface, scalp = shapes.head_surface(looks)
        self._points = model.as_meshed(surface)
        self._skin = paint.paint_head(looks, self._points, scalp)
        stride = model.HEAD_STRIDE
        self._mesh = model.join(
            [model.MeshPart(surface, self._skin, (stride, stride)), *model.other_parts(looks)]
        )
        self._drop_cm = shapes.jaw_drop_cm(looks, self._points)
        self._vertex_drop_cm = self._drop_cm[::stride, ::stride].ravel()
        self._eyes: dict[int, np.ndarray] = {}
        self._mouths: dict[int, np.ndarray] = {}

        skull, _ = shapes.head_surface(replace(looks, hair_style="bald"))
        vertices = skull[::stride, ::stride].reshape(-1, 3)
        self._face_cm = vertices[(vertices[:, 1] > -6) & (vertices[:, 2] < -1.2)]
        half_gap = looks.eye_gap_cm / 2
        self.eyes_cm = np.stack([self._on_face(-half_gap, 0), self._on_face(half_gap, 0)])
        """In the head's own coordinates, as is `upper_lip_cm`."""
        self.upper_lip_cm = self._on_face(0, looks.mouth_y_cm - 0.3 * looks.lip_fullness)

    def truth(self, camera: PinholeCamera, pose: RigidPose) -> HeadTruth:
        face = camera.project(pose.apply(self._face_cm))
        (left, top), (width, height) = face.min(0).tolist(), np.ptp(face, axis=0).tolist()
        eyes, lip = pose.apply(self.eyes_cm), pose.apply(self.upper_lip_cm)
        return HeadTruth(pose.position_cm, eyes, lip, (left, top, width, height))

    def draw(
        self,
        picture: np.ndarray,
        camera: PinholeCamera,
        pose: RigidPose,
        *,
        mouth: float = 0.0,
        blink: float = 0.0,
        body_rotation: np.ndarray | None = None,
        light: tuple[float, float, float] = LIGHT,
    ) -> None:
        """Draws over an 8-bit BGR `picture`. Draw several people from the farthest to the nearest.

        `mouth` runs from shut at 0 to wide open at 1, and `blink` from open eyes at 0 to shut at 1. The
        shoulders stay upright and follow a third of the yaw, unless `body_rotation` says otherwise.
        A person who is behind the lens or touches it is not drawn.
        """
        if body_rotation is None:
            body_rotation = rotation_from_angles(angles_from_rotation(pose.rotation)[0] / 3)
        body = RigidPose(body_rotation, pose.apply(_NECK_CM) - body_rotation @ _NECK_CM)
        mouth_step = round(min(max(mouth, 0), 1) * _MOUTH_STEPS)
        mesh = self._mesh
        own = mesh.vertices_cm.copy()
        own[: len(self._vertex_drop_cm), 1] += self._vertex_drop_cm * (mouth_step / _MOUTH_STEPS)
        points = np.concatenate([pose.apply(own[: mesh.body_vertex]), body.apply(own[mesh.body_vertex :])])
        if points[:, 2].min() < _NEAREST_CM:
            return
        pixels = np.ascontiguousarray(camera.project(points).T)
        left, top = np.maximum(pixels.min(1) - 2, 0).astype(int)
        right, bottom = np.minimum(pixels.max(1) + 3, picture.shape[1::-1]).astype(int)
        if right <= left or bottom <= top:
            return

        texture = self._texture(mouth_step, round(min(max(blink, 0), 1) * _BLINK_STEPS))
        # Texels are about 0.07 cm, and would shimmer if a pixel covered more than two of them.
        px_per_cm = camera.focal_px / pose.position_cm[2]
        halvings = 0 if px_per_cm > 9 else 1 if px_per_cm > 3.5 else 2
        for _ in range(halvings):
            texture = cv2.pyrDown(texture)
        texture = self._lit(texture, light @ pose.rotation, light @ body.rotation)
        rows = [pixels[0] - left, pixels[1] - top, points[:, 2], *(mesh.uv / 2**halvings)]
        size = (right - left, bottom - top)
        u, v = texture_coordinates(np.array(rows, np.float32), mesh.triangles, mesh.two_sided, size)
        _lay_over(picture[top:bottom, left:right], cv2.remap(texture, u, v, cv2.INTER_LINEAR))

    def _on_face(self, x_cm: float, y_cm: float) -> np.ndarray:
        x, y, z = self._points.transpose(2, 0, 1)
        nearest = np.argmin(np.hypot(x - x_cm, y - y_cm) + 99 * (z > 0))
        return np.array([x_cm, y_cm, z.flat[nearest]])

    def _texture(self, mouth_step: int, blink_step: int) -> np.ndarray:
        if blink_step not in self._eyes:
            eyes = paint.paint_eyes(
                self.looks, self._points[_EYES], self._skin[_EYES], blink_step / _BLINK_STEPS
            )
            self._eyes[blink_step] = model.opaque(eyes)
        if mouth_step not in self._mouths:
            opening = mouth_step / _MOUTH_STEPS
            moved = self._points[_MOUTH].copy()
            moved[..., 1] += opening * self._drop_cm[_MOUTH]
            mouth = paint.paint_mouth(self.looks, moved, self._skin[_MOUTH], opening * _MOUTH_GAP_CM)
            self._mouths[mouth_step] = model.opaque(mouth)
        texture = self._mesh.texture.copy()
        head = texture[model.MARGIN :, model.MARGIN :]
        head[_EYES], head[_MOUTH] = self._eyes[blink_step], self._mouths[mouth_step]
        return texture

    def _lit(self, texture: np.ndarray, head_light: np.ndarray, body_light: np.ndarray) -> np.ndarray:
        head, body = np.split(self._mesh.normals, [self._mesh.body_row // 2])
        facing = np.concatenate([head @ head_light.astype(np.float32), body @ body_light.astype(np.float32)])
        # Lambert's law, wrapped a little past the edge of the light as skin does, over an even ambient light.
        shade = cv2.convertScaleAbs(np.maximum(facing, -0.25), alpha=62, beta=72)
        shade = cv2.cvtColor(cv2.resize(shade, texture.shape[1::-1]), cv2.COLOR_GRAY2BGRA)
        return cv2.multiply(texture, shade, scale=1 / 128)


def _lay_over(picture: np.ndarray, layer: np.ndarray) -> None:
    """The slight blur is a lens's: it smooths the outline, and the layer is black where it is clear."""
    layer = cv2.GaussianBlur(layer, (3, 3), 0.6)
    clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(layer, 3)), cv2.COLOR_GRAY2BGR)
    picture[:] = cv2.add(cv2.multiply(picture, clear, scale=1 / 255), cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR))
