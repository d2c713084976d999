"""Joins a person's surfaces into one mesh and one texture."""

from dataclasses import dataclass

import cv2
import numpy as np

from . import paint, shapes
from .looks import Looks

HEAD_STRIDE = 8
MARGIN = 4


@dataclass(frozen=True)
class MeshPart:
    points: np.ndarray
    texture: np.ndarray
    stride: tuple[int, int]
    """Rows and columns from one vertex to the next."""
    two_sided: bool = False


@dataclass(frozen=True)
class Mesh:
    """Vertices and texels are in the order of the parts: the head first and the body last."""

    vertices_cm: np.ndarray
    uv: np.ndarray
    triangles: np.ndarray
    two_sided: np.ndarray
    texture: np.ndarray
    normals: np.ndarray
    """For every second row and column of the texture."""
    body_vertex: int
    body_row: int
    """With `body_vertex`, where the body starts."""


def as_meshed(points: np.ndarray) -> np.ndarray:
    """Where the head's texels lie on its mesh. Painting by these puts features where the truth says."""
    rows, columns = np.indices(points.shape[:2], np.float32) / HEAD_STRIDE
    return cv2.remap(points[::HEAD_STRIDE, ::HEAD_STRIDE].copy(), columns, rows, cv2.INTER_LINEAR)


def other_parts(looks: Looks) -> list[MeshPart]:
    """All but the head itself, with the body last."""
    parts = []
    if looks.hair_hangs:
        hair = shapes.hanging_hair_surface(looks)
        parts.append(MeshPart(hair, paint.paint_hair(looks, hair), (8, 16), two_sided=True))
    for side in (-1, 1):
        if not looks.hair_hangs:
            ear = shapes.ear_surface(looks, side)
            parts.append(MeshPart(ear, paint.paint_ear(looks, ear), (4, 32), two_sided=True))
        if looks.glasses:
            frame = shapes.glasses_surface(looks, side)
            parts.append(MeshPart(frame, paint.plain(frame, (52, 58, 78)), (4, 12), two_sided=True))
    body = shapes.body_surface(looks)
    return [*parts, MeshPart(body, paint.paint_body(looks, body), (12, 16))]


def join(parts: list[MeshPart]) -> Mesh:
    vertices, uv, triangles, two_sided, textures, normals = [], [], [], [], [], []
    first_vertex = first_row = 0
    for part in parts:
        first_vertex, first_row = sum(map(len, vertices)), sum(map(len, textures))
        rows, columns = np.indices(part.points.shape[:2])[:, :: part.stride[0], :: part.stride[1]]
        vertices.append(part.points[rows, columns].reshape(-1, 3))
        index = first_vertex + np.arange(rows.size).reshape(rows.shape)
        a, b, c, d = (
            cell.ravel() for cell in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
        )
        triangles.append(np.concatenate([[a, b, c], [a, c, d]], axis=1))
        two_sided.append(np.full(2 * len(a), part.two_sided))
        # Margins keep neighbouring parts from bleeding into each other when the texture is reduced.
        margins = ((MARGIN, MARGIN - 1), (MARGIN, MARGIN - 1), (0, 0))
        uv.append(np.stack([columns.ravel() + MARGIN, rows.ravel() + first_row + MARGIN]))
        textures.append(np.pad(part.texture, margins, "edge"))
        outward = np.cross(np.gradient(part.points, axis=0), np.gradient(part.points, axis=1))
        outward = np.pad(outward, margins, "edge")[::2, ::2]
        normals.append(outward / (np.linalg.norm(outward, axis=2, keepdims=True) + 1e-9))
    return Mesh(
        np.concatenate(vertices),
        np.concatenate(uv, axis=1).astype(np.float32),
        np.concatenate(triangles, axis=1),
        np.concatenate(two_sided),
        opaque(np.concatenate(textures)),
        np.concatenate(normals).astype(np.float32),
        first_vertex,
        first_row,
    )


def opaque(texture: np.ndarray) -> np.ndarray:
    """A painted texture as 8-bit BGRA."""
    return cv2.cvtColor(texture.clip(0, 255).astype(np.uint8), cv2.COLOR_BGR2BGRA)
