"""Face embeddings: a face is aligned by its five points and passed through a network."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..protocol.errors import InputError
from ..protocol.records import Array
from .detection import rough_yaw_deg
from .geometry import similarity_transform, transform_points
from .inference import open_session

# Between these turns of the head, the alignment passes from the frontal one to that for profiles.
_PROFILE_BLEND_DEG = (30.0, 60.0)
_FACELESS_AXES = 4
_FACELESS_COSINES = (0.1, 0.42)  # To the answer for no face: where clarity starts to fall, and is least.


@dataclass(frozen=True)
class _Kind:
    side_px: int
    template: Array  # (5, 2): where the eyes, the nose and the mouth corners belong
    rgb: bool
    unit_length: bool
    same_person_distance: float  # Faces this close are very probably one person's.
    # Pixels across and down for a profile's eye-to-mouth distance. None aligns profiles like any face.
    profile_scale_px: tuple[float, float] | None = None


_KINDS = {
    # The template of OpenCV's FaceRecognizerSF.
    "sface": _Kind(
        side_px=112,
        template=np.array(
            [
                [38.2946, 51.6963],
                [73.5318, 51.5014],
                [56.0252, 71.7366],
                [41.5493, 92.3655],
                [70.7299, 92.2041],
            ]
        ),
        rgb=True,
        unit_length=True,
        same_person_distance=1.128,  # As OpenCV gives it.
    ),
    # dlib's mean face, with the margin of a quarter that its network was trained with, enlarged by
    # 5% to suit YuNet's points.
    "dlib": _Kind(
        side_px=150,
        template=np.array([[46.3, 45.7], [101.6, 45.7], [74.0, 76.7], [49.2, 104.4], [98.7, 104.4]]),
        rgb=False,
        unit_length=False,
        same_person_distance=0.4,
        profile_scale_px=(70.0, 64.0),
    ),
}


class Embedder:
    """Runs a file that `find_models` prepared. Compare its embeddings by Euclidean distance."""

    def __init__(self, path: str) -> None:
        self._session = open_session(path)
        kind = self._session.get_modelmeta().custom_metadata_map.get("kind")
        if kind not in _KINDS:
            raise InputError(path, "not an embedding model that onscreen has prepared")
        self._kind = _KINDS[kind]
        self._input_name: str = self._session.get_inputs()[0].name
        self.length: int = self._session.get_outputs()[0].shape[-1]

    def embed(self, pictures: list[Array], points: list[Array]) -> Array:
        """(n, length) float32 for BGR pictures, each with YuNet's (5, 2) points in pixels."""
        embeddings = np.empty((len(pictures), self.length), np.float32)
        # One at a time, since a batch is no faster on a CPU and holds far more memory.
        for row, picture, five in zip(embeddings, pictures, points, strict=True):
            blob = cv2.dnn.blobFromImage(self.align(picture, five), swapRB=self._kind.rgb)
            row[:] = np.asarray(self._session.run(None, {self._input_name: blob})[0])[0]
        if self._kind.unit_length:
            embeddings /= np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        return embeddings

    def describe(self, pictures: list[Array], points: list[Array]) -> tuple[Array, Array]:
        """Embeddings for telling people apart, and how clear each face was to the network, from 0 to 1.

        A network gives much the same answer for all that it cannot recognise (Deng et al. 2021), so blurs
        and the backs of heads would pass for one person. That answer is measured, and taken out.
        """
        embeddings = self.embed(pictures, points)
        if not self._kind.unit_length:
            return embeddings, np.ones(len(embeddings))
        blank = embeddings @ self._faceless.T
        embeddings = embeddings - blank @ self._faceless
        embeddings /= np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        return embeddings, np.interp(blank[:, 0], _FACELESS_COSINES, (1, 0.2))

    def is_among(self, embedding: Array, others: list[Array]) -> bool:
        """Whether one of the others is very probably the same person's."""
        distances = np.linalg.norm(np.reshape(others, (-1, self.length)) - embedding, axis=1)
        return bool((distances < self._kind.same_person_distance).any())

    @cached_property
    def _faceless(self) -> Array:
        """The main directions of its answers for smooth noise in the colours of skin."""
        random, side_px = np.random.default_rng(0), self._kind.side_px
        blurs = []
        for cells in (4, 6, 8, 10) * 3:
            colour = random.normal((90, 110, 150), 1) * random.uniform(0.4, 1.2)
            noise = (colour + random.normal(0, 40, (cells, cells, 1))).clip(0, 255).astype(np.uint8)
            blurs.append(cv2.resize(noise, (side_px, side_px), interpolation=cv2.INTER_CUBIC))
        answers = self.embed(blurs, [self._kind.template] * len(blurs))
        axes = np.linalg.svd(answers, full_matrices=False)[2][:_FACELESS_AXES]
        return axes * np.sign(axes @ answers.sum(axis=0))[:, None]

    def align(self, picture: Array, points: Array) -> Array:
        """The square BGR picture that the network sees."""
        kind, points = self._kind, points.astype(np.float64)
        transform = similarity_transform(points, kind.template)
        if kind.profile_scale_px:
            share = np.interp(abs(rough_yaw_deg(points[None])[0]), _PROFILE_BLEND_DEG, (0, 1))
            transform += share * (_profile_transform(points, kind.profile_scale_px, kind.side_px) - transform)
        return cv2.warpAffine(picture, transform, (kind.side_px, kind.side_px))


def _profile_transform(points: Array, scale_px: tuple[float, float], side_px: int) -> Array:
    """Aligns by the line from eyes to mouth, which keeps its length as the head turns.

    A fit of all five points would follow the hidden eye and mouth corner, which are guesses.
    """
    axis = np.array([points[:2].mean(axis=0), points[3:].mean(axis=0)])
    transform = similarity_transform(axis, np.array([[0, -0.5], [0, 0.5]]))
    transform[0, 2] -= transform_points(transform, points)[2, 0] / 2  # Centre halfway to the nose tip.
    transform *= np.array(scale_px)[:, None]
    transform[:, 2] += (side_px - 1) / 2
    return transform
