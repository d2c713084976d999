"""Reads pose and identity off a face with the default model."""

from collections.abc import Callable

import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import Discriminant
from .faces import FoundFace
from .reading import Reading

_TEMPERATURE = 2.0
# As in eq. 4 of BMVC 1998, poses near the last one are preferred. The preference is capped, so that it
# only settles a doubt and the tracker can never be trapped.
_NEAR_DEG, _MOST_PREFERENCE = 30.0, 4.0
_FRONT_NOISE_DEG = np.array([3.5, 4.0])  # How far one frontal reading strays from the person's zero.
_MOST_ZERO_DEG = 33.0


class DiscriminantReader:
    continuity = 0.8

    def __init__(self, model: Discriminant, describe: Callable[[FoundFace], Array]) -> None:
        self._model = model
        self._describe = describe
        self._pose_axes, self._person_axes = (
            np.ascontiguousarray(axes.T, np.float32) for axes in (model.pose_axes, model.person_axes)
        )
        self._pose_means = model.pose_means.astype(np.float32)
        self._person_means = model.person_means.astype(np.float32)
        self._poses_deg = np.asfortranarray(model.poses_deg + model.zero_deg)
        self._offsets = -(self._pose_means**2).sum(axis=1) / 2

    def pose(self, descriptor: Array, near_deg: Array | None = None) -> Array:
        scores = self._pose_means @ (self._pose_axes @ (descriptor - self._model.centre)) + self._offsets
        if near_deg is not None:
            squares = ((self._poses_deg - near_deg.astype(np.float32)) ** 2).sum(axis=1)
            scores -= _TEMPERATURE * np.minimum(squares / (2 * _NEAR_DEG**2), _MOST_PREFERENCE)
        return expected_poses(scores, self._poses_deg)

    def read(self, face: FoundFace, last: Reading | None = None) -> Reading:
        descriptor, *mirrored = self._describe(face)
        pose_deg = self.pose(descriptor, last.pose_deg if last else None)
        if mirrored:
            other_deg = self.pose(mirrored[0], self._mirror(last.pose_deg) if last else None)
            pose_deg = (pose_deg + self._mirror(other_deg)) / 2
        signature = self._person_axes @ (descriptor - self._model.centre)
        signature -= self._person_means[nearest(self._poses_deg, pose_deg)]
        return Reading(pose_deg, signature / (np.linalg.norm(signature) + 1e-9))

    def enrol(self, face: FoundFace, labelled_deg: Array) -> Reading:
        return self.read(face)  # A person's views are later found by our readings, not by their labels.

    def likeness(self, signature: Array, others: Array) -> Array:
        return others @ signature / (np.linalg.norm(others, axis=-1) + 1e-9)

    def remembered(self, earlier: Array | None, seen: Array, recognised: Array) -> Array:
        # What was seen, and not as in the paper who was recognised, so that a mistake does not feed itself.
        return seen if earlier is None else self.continuity * earlier + (1 - self.continuity) * seen

    def own_zero(self, front_deg: Array) -> Array:
        """Trusted as far as the prototypes' zeros differed, and not at all if the head is plainly turned."""
        own = self._model.zero_spread_deg**2
        whole = own + _FRONT_NOISE_DEG**2
        return (
            front_deg
            * own
            / whole
            * (np.abs(front_deg) < np.minimum(5 * np.sqrt(whole), _MOST_ZERO_DEG)).all()
        )

    def reported(self, pose_deg: Array) -> Array:
        return np.minimum(np.maximum(pose_deg, self._model.limits_deg[0]), self._model.limits_deg[1])

    def _mirror(self, pose_deg: Array) -> Array:
        return np.array([2 * self._model.zero_deg[0] - pose_deg[0], pose_deg[1]])


def expected_poses(scores: Array, grid: Array) -> Array:
    """The mean of the grid's poses, weighted by (..., g) log likelihoods, so it may fall between them."""
    weights = np.exp(np.maximum((scores - scores.max(axis=-1, keepdims=True)) / _TEMPERATURE, -40))
    return weights @ grid / weights.sum(axis=-1, keepdims=True)


def nearest(grid: Array, poses_deg: Array) -> Array:
    return (poses_deg @ grid.T - (grid**2).sum(axis=1) / 2).argmax(axis=-1)
