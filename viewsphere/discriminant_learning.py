"""Learns the default model: a mean template for each pose, in a space where people look alike.

It is the mean-template model of BMVC 1998, section 3, with the distance learnt by Fisher's discriminant,
mirrored and varied prototypes, and each prototype's own zero pose taken out of their labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # It loads `scipy.linalg` on first use, which spares those who only read poses.

from ..protocol.records import Array
from ..protocol.records.spheres import Discriminant
from .appearance import Appearance, face_canvas
from .discriminant import expected_poses, nearest
from .faces import FoundFace
from .variants import rolled, varied

_MOST_VARIANTS = 6  # Of one view. The first two are the view itself and its mirror image.
_MOST_ROWS = 24_000  # Fewer variants are made of a large database, which needs them less.
_COMPONENTS, _POSE_AXES, _PERSON_AXES = 400, 40, 256
_GRID_STEP_DEG, _MARGIN_DEG = 5, 15
_SMOOTHING_DEG = 8.0
_SHRINKAGE = 0.1


@dataclass(frozen=True)
class PrototypeViews:
    """One person's n views, each in several variants. Odd variants are mirrored."""

    poses_deg: Array  # (n, 2)
    descriptors: Array  # (variants, n, d) float16
    rolls_deg: Array  # (variants, n)
    exact: bool = False  # The labels are known to have the true zero, as a renderer's do.

    def labels_deg(self, zero_deg: Array) -> Array:
        """(variants * n, 2) for a person whose true pose is `zero_deg` where the labels say 0."""
        poses = self.poses_deg + zero_deg
        return np.concatenate([rolled(poses * ((-1) ** v, 1), roll) for v, roll in enumerate(self.rolls_deg)])


def describe_prototype(
    faces: Sequence[FoundFace], poses_deg: Array, appearance: Appearance, views_in_all: int
) -> PrototypeViews:
    random = np.random.default_rng(len(faces) + int(faces[0].picture.sum()))
    descriptors, rolls_deg = [], []
    for variant in range(2 * int(np.clip(_MOST_ROWS // views_in_all // 2, 1, _MOST_VARIANTS // 2))):
        mirrored = variant % 2 == 1
        shown = [
            varied(face, mirrored, random)
            if variant > 1
            else (face_canvas(face.picture, face.box_px, mirrored), 0)
            for face in faces
        ]
        descriptors.append(np.array([appearance.describe(canvas) for canvas, _ in shown], np.float16))
        rolls_deg.append([roll_deg for _, roll_deg in shown])
    return PrototypeViews(poses_deg, np.array(descriptors), np.array(rolls_deg, float))


def learn_discriminant(people: Sequence[PrototypeViews]) -> Discriminant:
    centre, components = principal_components(
        np.concatenate([p.descriptors[:4, ::2] for p in people], axis=1), _COMPONENTS
    )
    reduced = [(person.descriptors.astype(np.float32) - centre) @ components for person in people]
    labelled = np.concatenate([person.poses_deg for person in people])
    reach = np.abs(labelled).max(axis=0)
    limits = np.array([[-reach[0], labelled[:, 1].min()], [reach[0], labelled[:, 1].max()]])
    zeros = _own_zeros(people, reduced, limits)

    grid = _grid(limits, _GRID_STEP_DEG)
    rows = np.concatenate([person.reshape(-1, components.shape[1]) for person in reduced])
    labels = np.concatenate([person.labels_deg(zero) for person, zero in zip(people, zeros, strict=True)])
    means = _local_means(grid, labels, rows, _SMOOTHING_DEG)
    residues = rows - means[nearest(grid, labels)]
    pose_axes = _fisher_axes(means, residues, _POSE_AXES, _SHRINKAGE)

    ends = np.cumsum([person.rolls_deg.size for person in people])[:-1]
    within = np.concatenate([own - own.mean(axis=0) for own in np.split(residues[:, :_PERSON_AXES], ends)])
    variances, directions = np.linalg.eigh(within.T @ within / len(within))
    person_axes = directions / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9)
    return Discriminant(
        poses_deg=grid,
        limits_deg=limits.astype(np.float32),
        zero_deg=-zeros.mean(axis=0).astype(np.float32),
        zero_spread_deg=zeros.std(axis=0).astype(np.float32),
        centre=centre,
        pose_axes=(components @ pose_axes).astype(np.float16),
        pose_means=(means @ pose_axes).astype(np.float16),
        person_axes=(components[:, :_PERSON_AXES] @ person_axes).astype(np.float16),
        person_means=(means[:, :_PERSON_AXES] @ person_axes).astype(np.float16),
    )


def principal_components(vectors: Array, count: int) -> tuple[Array, Array]:
    """The mean and the (d, count) leading directions of (..., d) vectors, by a randomised range finder."""
    rows = vectors.reshape(-1, vectors.shape[-1])
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:4000]].astype(np.float32)
    centre = rows.mean(axis=0)
    rows -= centre
    # scikit-learn's own would add a second to every command that learns.
    span = rows[: count + 20].T
    for _ in range(2):
        span = scipy.linalg.qr(rows.T @ (rows @ span), mode="economic")[0]
    reduced = rows @ span
    return centre, span @ np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1][:, :count]


def _own_zeros(people: Sequence[PrototypeViews], reduced: Sequence[Array], limits: Array) -> Array:
    """(people, 2) true poses at the label 0, 0. A headband never sits the same way on two heads.

    A model too stiff to tell the people apart reads each one's views, and the mean misreading is the zero.
    Mirroring pins down true yaw. Nothing pins down tilt, so its zeros average to nothing.
    """
    grid, zeros = _grid(limits, 2 * _GRID_STEP_DEG), np.zeros((len(people), 2))
    plain = [person[:2, :, :120] for person in reduced]
    rows = np.concatenate([np.concatenate(person) for person in plain])
    for _ in range(2):
        true = [person.poses_deg + zero for person, zero in zip(people, zeros, strict=True)]
        labels = np.concatenate([np.concatenate([poses, poses * (-1, 1)]) for poses in true])
        means = _local_means(grid, labels, rows, 1.5 * _SMOOTHING_DEG)
        axes = _fisher_axes(means, rows - means[nearest(grid, labels)], 8, shrinkage=3.0)
        means = means @ axes
        for place, (person, views) in enumerate(zip(people, plain, strict=True)):
            direct, mirrored = expected_poses(views @ axes @ means.T - (means**2).sum(axis=1) / 2, grid)
            # Readings near the rim are pulled inward, and a few views say little.
            inner = (np.abs(person.poses_deg - limits.mean(axis=0)) <= 0.4 * np.ptp(limits, axis=0)).all(
                axis=1
            )
            misread = (direct + mirrored * (-1, 1)) / 2 - person.poses_deg
            zeros[place] = misread[inner].sum(axis=0) / (inner.sum() + 2)
        doubtful = np.array([not person.exact for person in people])
        zeros[:, 1] -= zeros[doubtful, 1].mean()
        zeros[~doubtful] = 0
    return zeros


def _grid(limits: Array, step_deg: int) -> Array:
    low, high = np.round((limits + np.array([[-_MARGIN_DEG], [_MARGIN_DEG]])) / step_deg).astype(int)
    yaws, tilts = np.meshgrid(np.arange(low[0], high[0] + 1), np.arange(low[1], high[1] + 1))
    return step_deg * np.column_stack([yaws.ravel(), tilts.ravel()]).astype(np.float32)


def _local_means(grid: Array, labels: Array, rows: Array, smoothing_deg: float) -> Array:
    """The rows' mean at each pose, by a local linear fit. A plain average would flatten at the rim."""
    means = []
    for poses in np.array_split(grid, -(-len(grid) // 64)):
        apart = (labels.T[None] - poses[:, :, None]).astype(np.float32) / smoothing_deg
        squares = (apart**2).sum(axis=1)
        weights = np.exp(np.maximum(squares.min(axis=1, keepdims=True) - squares, -40) / 2)
        weights /= weights.sum(axis=1, keepdims=True)
        middle = apart @ weights[..., None]
        apart -= middle
        spread = (apart * weights[:, None]) @ apart.transpose(0, 2, 1) + 0.15 * np.eye(2, dtype=np.float32)
        slope = np.linalg.solve(spread, np.clip(middle, -2, 2)).transpose(0, 2, 1)
        means.append((weights * (1 - (slope @ apart)[:, 0])) @ rows)
    return np.concatenate(means)


def _fisher_axes(means: Array, residues: Array, count: int, shrinkage: float) -> Array:
    """Directions of most spread between the means, scaled so that residues have unit variance."""
    within = (residues.T @ residues).astype(float) / len(residues)
    within += (shrinkage * within.diagonal().mean() + 1e-9) * np.eye(len(within))
    return scipy.linalg.eigh(np.cov(means.T), within)[1][:, -count:].astype(np.float32)
