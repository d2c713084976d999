"""Gives each followed head a person's number, and a name if it has one."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import count

from ..protocol.records import Array
from .colours import colour_changes, colouring
from .enrolled_people import EnrolledPeople
from .evidence import Evidence
from .heads import Head

_RETURNING_LIKENESS = 0.6  # A new head this like one that has gone gets its number back,
_RETURNING_COLOUR_CHANGE = 0.015  # unless its colours differ by more than this.
_REMEMBERED = 64
_LEARN_EVERY_S = 0.3


@dataclass(eq=False)
class Who:
    person: int
    evidence: Evidence
    # As the head arrived, and as it was last seen: someone may come back either way.
    sightings: list[tuple[Array, Array]]
    name: str | None = None
    confidence: float = 0.0


class IdentityAssignment:
    """`enrolling` is a name for the first head to appear, which stays with that person."""

    def __init__(self, known: EnrolledPeople, enrolling: str | None = None, first_person: int = 1) -> None:
        self._known, self._enrolling = known, enrolling
        self._enrolled: int | None = None
        self._learning_due_s = -math.inf
        self._persons = count(first_person)
        self._person_of: dict[str, int] = {}
        self._present: dict[Head, Who] = {}
        self._gone: deque[Who] = deque(maxlen=_REMEMBERED)

    def call(self, visible: list[Head]) -> list[tuple[Head, Who]]:
        for head in visible:
            if head not in self._present:
                sighting = _sighting(head)
                self._present[head] = Who(self._person_for(*sighting), self._known.evidence(), [sighting])
            self._present[head].evidence.weigh(head)
        if self._enrolling and self._enrolled is None and visible:
            self._enrolled = self._present[max(visible, key=lambda head: head.face.box_px[3])].person
        called = [self._present[head] for head in visible]
        for who in called:
            self._name(who, called)
        for head, who in zip(visible, called, strict=True):
            if who.person == self._enrolled and head.seen_s >= self._learning_due_s:
                self._learn(head)
        return list(zip(visible, called, strict=True))

    def leave(self, head: Head) -> Who:
        who = self._present.pop(head)
        who.sightings.append(_sighting(head))
        self._gone.append(who)
        return who

    def _learn(self, head: Head) -> None:
        """Only from the first head, so that a mistake cannot feed itself."""
        if self._known.embedded and self._enrolling:
            self._known.embedded.learn(self._enrolling, head.face)
            self._learning_due_s = head.seen_s + _LEARN_EVERY_S

    def _person_for(self, signature: Array, colours: Array) -> int:
        present = {who.person for who in self._present.values()}
        alike = [
            (float(old_signature @ signature), who.person)
            for who in self._gone
            for old_signature, old_colours in who.sightings
            if who.person not in present
            and sum(colour_changes(colours, old_colours)) < _RETURNING_COLOUR_CHANGE
        ]
        likeness, person = max(alike, default=(0, 0))
        return person if likeness >= _RETURNING_LIKENESS else next(self._persons)

    def _name(self, who: Who, called: list[Who]) -> None:
        if who.person == self._enrolled:
            who.name, who.confidence = self._enrolling, 1.0
            return
        name = who.evidence.name
        if name and any(
            rival.evidence.name == name and rival.evidence.odds > who.evidence.odds for rival in called
        ):
            name = None  # Nobody is in two places.
        if name and name != who.name:
            if name not in self._person_of:
                taken = who.person in self._person_of.values()
                self._person_of[name] = next(self._persons) if taken else who.person
            who.person = self._person_of[name]
        elif not name and any(rival is not who and rival.person == who.person for rival in called):
            who.person = next(self._persons)
        who.name, who.confidence = name, who.evidence.chances[name] if name else 0.0


def _sighting(head: Head) -> tuple[Array, Array]:
    return head.look.signature, colouring(head.face, head.look.pose_deg[0])
