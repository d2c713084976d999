"""The enrolled people, and the odds that a head is one of them and not a stranger.

The paper only chooses among known people (eq. 5). To turn strangers away, a head must also be like the
person: by the face embedding where that serves, and else by the shipped model's signature and by its
colours, which are interpolated to the head's pose by eq. 6.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..protocol.records import Array
from .colours import colour_changes, colouring
from .embedded_people import EmbeddedPeople, EmbeddingWitness
from .evidence import Evidence, Witness
from .faces import FoundFace
from .heads import Head
from .identity import KnownPerson
from .reading import Reader, Reading

# Set so that about one stranger in a hundred passes for a given person, on Pointing'04, QMUL and CFP.
_EVEN = 0.545  # The likeness at which a head is as likely to be the person as not.
_STEP = 0.025  # The likeness that multiplies the odds by e.
_COLOUR_WEIGHT, _MOST_FOR_COLOUR = 3, 0.3
# Where enrolled people resemble each other, strangers will too. The bar goes this far above them.
_MARGIN_STEPS = 4
_MOST_SAMPLES = 16
_MEMORY_S = 0.6
_TELLING_DEG, _LEAST_WORTH = 18.0, 0.1


class Acquaintance:
    """Someone known by their looks and colours."""

    def __init__(self, faces: Sequence[FoundFace], readings: Sequence[Reading]) -> None:
        poses_deg, signatures, _ = map(np.array, zip(*readings, strict=True))
        colours = np.array([colouring(face, yaw) for face, yaw in zip(faces, poses_deg[:, 0], strict=True)])
        self.looks = KnownPerson(readings)
        self._colours = KnownPerson(list(map(Reading, poses_deg, colours)))
        self._samples = poses_deg, signatures, colours
        self._raised_steps = 0.0

    def likeness(self, pose_deg: Array, signature: Array, colours: Array) -> Array:
        """For one view, or for several as rows."""
        expected = self.looks.signature_at(pose_deg)
        likeness = (expected * signature).sum(axis=-1) / (np.linalg.norm(expected, axis=-1) + 1e-9)
        skin, hair = colour_changes(colours, self._colours.signature_at(pose_deg))
        return likeness - np.minimum(_COLOUR_WEIGHT * (skin + hair), _MOST_FOR_COLOUR)

    def log_odds(self, likeness: float) -> float:
        return (likeness - _EVEN) / _STEP - self._raised_steps

    def beware_of(self, other: "Acquaintance") -> None:
        rise = max(self.log_odds(self.likeness(*other._samples).mean()) + _MARGIN_STEPS, 0)
        # Limited, as one person may be enrolled under two names.
        self._raised_steps = min(self._raised_steps + rise, 1.5 * _MARGIN_STEPS)


class _LookWitness:
    def __init__(self, people: dict[str, Acquaintance]) -> None:
        self._people, self._seen_s = dict(people), -math.inf
        self._means, self._worth = np.zeros((2, len(people)))

    def testify(self, head: Head) -> dict[str, float]:
        pose_deg, signature, _ = head.look
        colours, people = colouring(head.face, pose_deg[0]), self._people.values()
        likenesses = np.array([known.likeness(pose_deg, signature, colours) for known in people])
        # A pose far from all of a person's views says little of them, for or against.
        apart_deg = np.array([known.looks.distances_deg(pose_deg).min() for known in people])
        worth = np.maximum(np.exp(-((apart_deg / _TELLING_DEG) ** 2)), _LEAST_WORTH)
        # Weighted means that forget, once they hold enough.
        share, self._seen_s = min((head.seen_s - self._seen_s) / _MEMORY_S, 0.5), head.seen_s
        self._worth += worth
        self._means += np.maximum(worth / self._worth, share * worth) * (likenesses - self._means)
        means = zip(self._people.items(), self._means.tolist(), strict=True)
        return {name: known.log_odds(mean) for (name, known), mean in means}


class EnrolledPeople:
    def __init__(self, shipped: Reader, reader: Reader, embedded: EmbeddedPeople | None = None) -> None:
        self.shipped, self.reader, self.embedded = shipped, reader, embedded
        self.names: list[str] = []
        self.other_witnesses: list[Callable[[], Witness]] = []
        self._by_look: dict[str, Acquaintance] = {}
        self._by_model: dict[str, KnownPerson] = {}

    def spelt(self, name: str) -> str:
        """Lists the name. One that is there already, in any case, is the same person."""
        if same := [each for each in self.names if each.casefold() == name.casefold()]:
            return same[0]
        self.names.append(name)
        return name

    def enrol(self, name: str, faces: Sequence[FoundFace], labels_deg: Array) -> None:
        self.names += [name] * (name not in self.names)
        if self.reader is not self.shipped:
            views = zip(faces, labels_deg, strict=True)
            self._by_model[name] = KnownPerson([self.reader.enrol(*view) for view in views])
        readings = [self.shipped.read(face) for face in faces]
        by_yaw = sorted(zip(readings, faces, strict=True), key=lambda view: view[0].pose_deg[0])
        located = [face for _, face in by_yaw if face.points_px is not None]
        if self.embedded and located:
            some = located[:: math.ceil(len(located) / _MOST_SAMPLES)]
            if self.embedded.add(name, self.embedded.embed(some).mean(axis=0)):
                return
        known = Acquaintance(faces, readings)
        for other in self._by_look.values():
            other.beware_of(known)
            known.beware_of(other)
        self._by_look[name] = known

    def evidence(self) -> Evidence:
        """For a new head."""
        witnesses = [make() for make in self.other_witnesses]
        if self._by_look:
            witnesses.append(_LookWitness(self._by_look))
        if self.embedded and self.embedded.names:
            witnesses.append(EmbeddingWitness(self.embedded))
        return Evidence(witnesses, dict(self._by_model))
