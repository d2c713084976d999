"""The enrolled people, and the odds that a head is one of them and not a stranger.

The paper only chooses among known people (eq. 5). To turn strangers away, a head must also be like the
person by the shipped model's signature, by its colours and, where there is one, by the face embedding.
Each is interpolated to the head's pose by eq. 6.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..protocol.records import Array
from ..vision.embedding import Embedder
from .colours import colour_changes, colouring
from .faces import FoundFace
from .identity import KnownPerson
from .reading import Reader, Reading


class _Scale(NamedTuple):
    even: float  # The score at which a head is as likely to be the person as not.
    step: float  # The score that multiplies the odds by e.
    distance: float  # The weights of the embedding's distance, and of the two changes in colour.
    skin: float
    hair: float
    # Where enrolled people resemble each other, strangers will too. The bar goes this far above them.
    margin_steps: float


# Set so that about one stranger in a hundred passes for a given person, on Pointing'04, QMUL and CFP.
# An embedding carries over from one day's light to another's, so it is not held back by the skin's hue.
_PLAIN = _Scale(even=0.53, step=0.025, distance=0, skin=3, hair=3, margin_steps=4)
_WITH_EMBEDDING = _Scale(even=-0.30, step=0.04, distance=2, skin=0, hair=8, margin_steps=8)
_MOST_FOR_COLOUR = 0.3
# A few photographs are seldom from today's camera. With an embedding to go by, their colours are ignored
# and less is asked.
_FEW_VIEWS, _FEW_VIEWS_STEPS = 9, 3
# To dlib's distances, by the ratio of their makers' thresholds. SFace's scale has not been measured.
_DISTANCE_SCALES = {"dlib": 1.0, "sface": 0.6 / 1.128, "mobilefacenet": 0.6 / 1.128}
_MOST_SAMPLES, _EMBEDDING_SMOOTHING_DEG = 16, 40.0


@dataclass
class Acquaintance:
    looks: KnownPerson
    colours: KnownPerson | None
    embeddings: KnownPerson | None
    by_model: KnownPerson
    samples: tuple[Array, Array, Array, Array | None]  # Some views' poses, looks, colours and embeddings.
    scale: _Scale
    raised_steps: float

    def likeness(self, pose_deg: Array, signature: Array, colours: Array) -> Array:
        """For one view, or for several as rows."""
        expected = self.looks.signature_at(pose_deg)
        likeness = (expected * signature).sum(axis=-1) / (np.linalg.norm(expected, axis=-1) + 1e-9)
        if self.colours is None:
            return likeness
        skin, hair = colour_changes(colours, self.colours.signature_at(pose_deg))
        return likeness - np.minimum(self.scale.skin * skin + self.scale.hair * hair, _MOST_FOR_COLOUR)

    def distance(self, pose_deg: Array, embedding: Array | None) -> Array:
        if self.embeddings is None or embedding is None:
            return np.zeros(())
        return np.linalg.norm(self.embeddings.signature_at(pose_deg) - embedding, axis=-1)

    def log_odds(self, likeness: float, distance: float) -> float:
        return (
            likeness - self.scale.distance * distance - self.scale.even
        ) / self.scale.step - self.raised_steps

    def beware_of(self, other: "Acquaintance") -> None:
        poses_deg, signatures, colours, embeddings = other.samples
        if (embeddings is None) == (self.embeddings is None):
            likeness, distance = (
                self.likeness(poses_deg, signatures, colours),
                self.distance(poses_deg, embeddings),
            )
            rise = max(self.log_odds(likeness.mean(), distance.mean()) + self.scale.margin_steps, 0)
            # Limited, as one person may be enrolled under two names.
            self.raised_steps = min(self.raised_steps + rise, 1.5 * self.scale.margin_steps)


class EnrolledPeople:
    def __init__(self, shipped: Reader, reader: Reader) -> None:
        self.shipped, self.reader = shipped, reader
        self.embedding: tuple[Embedder, str] | None = None  # With its kind: `dlib` or `sface`.
        self.people: dict[str, Acquaintance] = {}

    def enrol(self, name: str, faces: Sequence[FoundFace], labels_deg: Array) -> None:
        readings = [self.shipped.read(face) for face in faces]
        looks = by_model = KnownPerson(readings)
        if self.reader is not self.shipped:
            by_model = KnownPerson([self.reader.enrol(*view) for view in zip(faces, labels_deg, strict=True)])
        poses_deg, signatures, _ = map(np.array, zip(*readings, strict=True))
        colours = np.array([colouring(face, yaw) for face, yaw in zip(faces, poses_deg[:, 0], strict=True)])

        located = [view for view in poses_deg[:, 0].argsort() if faces[view].points_px is not None]
        some = located[:: math.ceil(len(located) / _MOST_SAMPLES)] if located else [0]
        embeddings = (
            np.array([self.embed(faces[view]) for view in some]) if self.embedding and located else None
        )
        few = len(faces) < _FEW_VIEWS and embeddings is not None
        known = Acquaintance(
            looks=looks,
            colours=None if few else KnownPerson(list(map(Reading, poses_deg, colours))),
            embeddings=None
            if embeddings is None
            else KnownPerson(list(map(Reading, poses_deg[some], embeddings)), _EMBEDDING_SMOOTHING_DEG),
            by_model=by_model,
            samples=(poses_deg[some], signatures[some], colours[some], embeddings),
            scale=_PLAIN if embeddings is None else _WITH_EMBEDDING,
            raised_steps=-_FEW_VIEWS_STEPS if few else 0,
        )
        for other in self.people.values():
            other.beware_of(known)
            known.beware_of(other)
        self.people[name] = known

    def embed(self, face: FoundFace) -> Array:
        assert self.embedding and face.points_px is not None
        embedder, kind = self.embedding
        picture = face.picture if face.picture.ndim == 3 else cv2.cvtColor(face.picture, cv2.COLOR_GRAY2BGR)
        return embedder.embed([picture], [face.points_px])[0] * _DISTANCE_SCALES[kind]
