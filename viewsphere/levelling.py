"""Gives any model roll. A face that leans is turned upright to be read, and its pose is turned back."""

import math
from collections.abc import Callable

import numpy as np

from ..protocol.records import Array
from ..protocol.records.poses import angles_from_rotation, rotation_from_angles
from .faces import FaceFinder, FoundFace
from .network import PoseNetwork
from .reading import Reader, Reading

_LEAST_LEAN_DEG = 9.0  # Every model bears this much, and most faces are then read as they are.
_MOST_LEAN_DEG, _MOST_TURNS = 60.0, 2
_NETWORK_LIMITS_DEG = np.array([100, 50])


class Leveller:
    def __init__(
        self, network: PoseNetwork, describe: Callable[[FoundFace], Array], finder: FaceFinder
    ) -> None:
        self._network, self._describe, self._upright = network, describe, finder.upright

    def level(self, face: FoundFace, lean_deg: float = 0.0) -> tuple[FoundFace, float, Array]:
        """From a guess at the lean: the face upright, how far it leant, and its three angles once upright."""
        upright = self._upright(face, lean_deg)
        angles_deg = self._network.angles_deg(self._describe(upright))
        for _ in range(_MOST_TURNS):
            wanted_deg = lean_of(turned(angles_deg, lean_deg))
            if abs(wanted_deg - lean_deg) < _LEAST_LEAN_DEG:
                break
            upright, lean_deg = self._upright(face, wanted_deg), wanted_deg
            angles_deg = self._network.angles_deg(self._describe(upright))
        return upright, lean_deg, angles_deg


class LevelledReader:
    """With `by_network`, yaw and tilt are the network's too, and `reader` gives only the signature.

    A reader that `needs_crop` compares heads as a rig frames them. Where only the face's box is known, it
    places that crop by the pose at which its search starts, so one wrong reading would lead to the next.
    Its search then starts from the network's pose, and not as in the paper from the last one.
    """

    def __init__(self, reader: Reader, leveller: Leveller, *, by_network: bool, needs_crop: bool) -> None:
        self._reader, self._leveller = reader, leveller
        self._by_network, self._needs_crop = by_network, needs_crop
        self.continuity = reader.continuity

    def read(self, face: FoundFace, last: Reading | None = None) -> Reading:
        upright, lean_deg, angles_deg = self._leveller.level(face, lean_of(last.angles_deg) if last else 0)
        if last:
            is_guided = self._needs_crop and upright.crop_px is None
            last = last._replace(
                pose_deg=(angles_deg if is_guided else turned(last.angles_deg, -lean_deg))[:2]
            )
        reading = self._reader.read(upright, last)
        if not self._by_network:
            angles_deg[:2] = reading.pose_deg
        angles_deg = turned(angles_deg, lean_deg)
        return Reading(angles_deg[:2], reading.signature, float(angles_deg[2]))

    def enrol(self, face: FoundFace, labelled_deg: Array) -> Reading:
        return self.read(face) if self._by_network else self._reader.enrol(face, labelled_deg)

    def likeness(self, signature: Array, others: Array) -> Array:
        return self._reader.likeness(signature, others)

    def remembered(self, earlier: Array | None, seen: Array, recognised: Array) -> Array:
        return self._reader.remembered(earlier, seen, recognised)

    def own_zero(self, front_deg: Array) -> Array:
        return self._reader.own_zero(front_deg)

    def reported(self, pose_deg: Array) -> Array:
        return within_limits(pose_deg) if self._by_network else self._reader.reported(pose_deg)


def within_limits(pose_deg: Array) -> Array:
    """Yaw and tilt, kept to what the network has learnt."""
    return np.minimum(np.maximum(pose_deg, -_NETWORK_LIMITS_DEG), _NETWORK_LIMITS_DEG)


def turned(angles_deg: Array, by_deg: float) -> Array:
    """Yaw, tilt and roll once the picture is turned clockwise."""
    if not by_deg:
        return angles_deg
    rotation = rotation_from_angles(0, 0, by_deg) @ rotation_from_angles(*angles_deg)
    return np.array(angles_from_rotation(rotation))


def lean_of(angles_deg: Array) -> float:
    """The part of the roll that turning the picture undoes. In profile, there is none."""
    lean_deg = float(angles_deg[2]) * max(math.cos(math.radians(angles_deg[0])), 0)
    return min(max(lean_deg, -_MOST_LEAN_DEG), _MOST_LEAN_DEG) if abs(lean_deg) >= _LEAST_LEAN_DEG else 0.0
