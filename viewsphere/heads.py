"""Follows every head's position, scale and pose from frame to frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from ..protocol.records import Array
from ..vision.geometry import box_overlaps
from .colours import colour_changes, colouring
from .faces import FaceFinder, FoundFace, centre_of, moved
from .levelling import lean_of
from .reading import Follower, Reader, Reading
from .search import HeadSearch

MOST_HEADS = 24
# Hands and hair score up to 0.8. Once followed, a head is held at the detector's own lower limit.
_STARTING_SCORE = 0.83
_PATIENCE_S = 0.8  # A head that is hidden for less keeps its track.
_RESUMING_REACH = 2.0  # In face heights.
_SAME_FACE_OVERLAP = 0.4
# A face in the old place that is less like the last frame's than this is someone else, as after a cut.
_SAME_PERSON_LIKENESS = 0.3
_SURE_LIKENESS, _SAME_PERSON_COLOUR_CHANGE = 0.75, 0.05  # In between, the colours decide.


@dataclass(eq=False)
class Head:
    track: int
    follower: Follower
    face: FoundFace
    look: Reading  # By the shipped model, whose likenesses have a known scale.
    seen_s: float
    pose_deg: Array = field(default_factory=lambda: np.zeros(2))
    shift_px: Array = field(default_factory=lambda: np.zeros(2))  # Since the frame before.
    visible: bool = True
    size_px: Array = field(init=False)

    def __post_init__(self) -> None:
        self.size_px = self.face.box_px[2:]

    @property
    def box_px(self) -> Array:
        """With its size evened out: the detector's own changes by a few per cent from frame to frame."""
        return np.concatenate([centre_of(self.face.box_px) - self.size_px / 2, self.size_px])


class Heads:
    """`shipped` reads looks, and `follower` makes what follows one head's pose with the model in use."""

    def __init__(
        self, finder: FaceFinder, shipped: Reader, follower: Callable[[], Follower], first_track: int = 1
    ) -> None:
        self._finder, self._shipped, self._new_follower = finder, shipped, follower
        self._search = HeadSearch(finder)
        self._tracks = count(first_track)
        self.current: list[Head] = []  # Oldest first, with those that are briefly out of sight.

    def step(self, picture: Array, time_s: float) -> list[Head]:
        """Moves `current` on to this BGR frame. Returns the heads whose tracks have ended."""
        were_visible = {head for head in self.current if head.visible}
        ended = [head for head in self.current if not head.visible and time_s - head.seen_s > _PATIENCE_S]
        self.current = [head for head in self.current if head not in ended]
        for head in self.current:
            head.visible = False
        unclaimed: list[FoundFace] = []
        # Heads in sight choose first, so that a hidden one cannot take the face that hides it.
        for head in sorted(self.current, key=lambda head: head not in were_visible):
            expected_px = head.face.box_px + np.append(head.shift_px, (0, 0))
            face = self._finder.near_leaning(picture, expected_px, lean_of(head.look.angles_deg))
            if face and self._is_free(face) and not self._resume(head, face, time_s):
                unclaimed.append(face)
            if not head.visible:
                head.shift_px = np.zeros(2)

        followed = [head.face.box_px for head in self.current if head.visible]
        urgent = any(not head.visible for head in were_visible)
        for found in unclaimed + self._search.candidates(picture, time_s, followed, urgent):
            face = self._finder.near(picture, found.box_px) if self._is_free(found) else None
            if face and self._is_free(face):
                self._adopt(face, time_s)
        return ended

    def _is_free(self, face: FoundFace) -> bool:
        taken = np.array([head.face.box_px for head in self.current if head.visible]).reshape(-1, 4)
        return not len(taken) or box_overlaps(face.box_px[None], taken).max() < _SAME_FACE_OVERLAP

    def _adopt(self, face: FoundFace, time_s: float) -> None:
        hidden = {head: moved(head.face.box_px, face.box_px) for head in self.current if not head.visible}
        for head in sorted(hidden, key=hidden.__getitem__):
            if hidden[head] < _RESUMING_REACH and self._resume(head, face, time_s, stricter=0.15):
                head.shift_px = np.zeros(2)
                return
        if face.score >= _STARTING_SCORE and len(self.current) < MOST_HEADS:
            head = Head(next(self._tracks), self._new_follower(), face, self._shipped.read(face), time_s)
            head.pose_deg = head.follower.step(face)
            self.current.append(head)

    def _resume(self, head: Head, face: FoundFace, time_s: float, stricter: float = 0.0) -> bool:
        look = self._shipped.read(face, head.look)
        likeness = look.signature @ head.look.signature
        if likeness < _SAME_PERSON_LIKENESS + stricter:
            return False
        if likeness < _SURE_LIKENESS:
            colours = colouring(face, look.pose_deg[0]), colouring(head.face, head.look.pose_deg[0])
            if sum(colour_changes(*colours)) > _SAME_PERSON_COLOUR_CHANGE:
                return False
        head.shift_px = 0.7 * (centre_of(face.box_px) - centre_of(head.face.box_px))
        head.size_px = 0.65 * head.size_px + 0.35 * face.box_px[2:]
        head.face, head.look, head.seen_s, head.visible = face, look, time_s, True
        head.pose_deg = head.follower.step(face, look if head.follower.reader is self._shipped else None)
        return True
