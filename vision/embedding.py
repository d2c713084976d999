"""Face embeddings: a face is aligned by its five points and passed through a network."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..protocol.errors import InputError
from ..protocol.wire import Array
from .geometry import similarity_transform
from .inference import open_session

_BATCH = 8


@dataclass(frozen=True)
class _Kind:
    side_px: int
    template: Array  # (5, 2): where the eyes, the nose and the mouth corners belong
    rgb: bool
    unit_length: bool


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
    ),
    # dlib's mean face, with the margin of a quarter that its network was trained with.
    "dlib": _Kind(
        side_px=150,
        template=np.array([[47.7, 47.1], [100.3, 47.1], [74.0, 76.6], [50.4, 103.0], [97.6, 103.0]]),
        rgb=False,
        unit_length=False,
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
        source = self._session.get_inputs()[0]
        self._input_name: str = source.name
        self._batch = 1 if source.shape[0] == 1 else _BATCH
        self.length: int = self._session.get_outputs()[0].shape[-1]

    def embed(self, pictures: list[Array], points: list[Array]) -> Array:
        """(n, length) float32 for BGR pictures, each with YuNet's (5, 2) points in pixels."""
        faces = [self.align(picture, five) for picture, five in zip(pictures, points, strict=True)]
        embeddings = np.empty((len(faces), self.length), np.float32)
        for first in range(0, len(faces), self._batch):
            batch = slice(first, first + self._batch)
            blob = cv2.dnn.blobFromImages(faces[batch], swapRB=self._kind.rgb)
            embeddings[batch] = self._session.run(None, {self._input_name: blob})[0]
        if self._kind.unit_length:
            embeddings /= np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        return embeddings

    def align(self, picture: Array, points: Array) -> Array:
        """The square BGR picture that the network sees."""
        transform = similarity_transform(points.astype(np.float64), self._kind.template)
        return cv2.warpAffine(picture, transform, (self._kind.side_px, self._kind.side_px))
