"""Pictures in which everything but some boxes is known not to be a face."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...protocol.errors import InputError
from ...protocol.records import Array
from ..geometry import box_overlaps, transform_points
from ..resampling import resized
from .examples import Example, TableReader, read_boxes, read_grey

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
_MAX_AREA_PX = 480 * 270
# A window that overlaps a face by less than this shows a part of it, or much else, and is no face.
_FACE_OVERLAP = 0.2


@dataclass(frozen=True)
class Background:
    path: Path
    faces_px: Array  # (n, 4)


@dataclass(frozen=True)
class VariedBackground:
    """A background, changed at random."""

    grey: Array
    faces_px: Array

    def is_clear(self, boxes_px: Array) -> Array:
        return box_overlaps(boxes_px, self.faces_px).max(axis=1, initial=0) < _FACE_OVERLAP


def read_backgrounds(folder: Path, table: TableReader) -> list[Background]:
    if not folder.is_dir():
        raise InputError(folder, "not a folder")
    labels = folder / "labels.csv"
    faces = read_boxes(labels, table) if labels.exists() else {}
    paths = sorted(
        p for p in folder.rglob("*") if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".")
    )
    if not paths:
        raise InputError(folder, "holds no pictures")
    if missing := faces.keys() - set(paths):
        raise InputError(labels, f"{min(missing)} is not a picture in this folder")
    return [Background(path, np.array(faces.get(path, [])).reshape(-1, 4)) for path in paths]


def around_faces(examples: list[Example]) -> list[Background]:
    """Hair, ears, clothes and parts of faces are among the hardest negatives."""
    faces: dict[Path, list[Array]] = {}
    for example in examples:
        faces.setdefault(example.path, []).append(example.box_px)
    return [Background(path, np.array(boxes)) for path, boxes in faces.items()]


def sample(background: Background, random: np.random.Generator) -> VariedBackground:
    """Turns, mirrors, stretches and negatives make many backgrounds out of few."""
    grey = read_grey(background.path)
    size = np.array(grey.shape[::-1])
    zoom = random.uniform(0.7, 1.6) * np.exp(random.normal(0, 0.1, 2))
    quarter_turns = random.choice(4, p=[0.4, 0.15, 0.3, 0.15])
    angle = quarter_turns * np.pi / 2 + random.normal(0, 0.25) * random.integers(2)
    zoom *= min(1, np.sqrt(4 * _MAX_AREA_PX / size.prod()))
    grey = resized(grey, *np.ceil(size * zoom).astype(int).tolist())
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn[0] *= random.choice([-1, 1])
    whole = np.abs(turn) @ (size * zoom)
    part = np.ceil(whole * min(1, np.sqrt(_MAX_AREA_PX / whole.prod()))).astype(int)
    centre = part / 2 + (whole - part) * random.uniform(-0.5, 0.5, 2)
    transform = np.column_stack([turn, centre - turn @ (size * zoom / 2)])
    grey = cv2.warpAffine(grey, transform, tuple(part.tolist()))
    gain = random.uniform(0.3, 1.1)
    grey = cv2.convertScaleAbs(255 - grey if random.random() < 0.25 else grey, alpha=gain)
    faces = background.faces_px * np.tile(zoom, 2)
    centres = transform_points(transform, faces[:, :2] + faces[:, 2:] / 2)
    return VariedBackground(grey, np.column_stack([centres - faces[:, 2:] / 2, faces[:, 2:]]))


def draw(groups: list[list[Background]], count: int, random: np.random.Generator) -> list[Background]:
    """Takes from each folder alike, since many photos of faces show less variety than a few scenes."""
    return [group[random.integers(len(group))] for group in (groups * count)[:count]]
