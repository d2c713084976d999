"""The people met so far, over all videos."""

from collections.abc import Iterable

import numpy as np

from ..protocol.records.identities import Identity, Prototype

_USERS_NAME_EVIDENCE = 1e4  # More than all the lines of one video can give.
_COMPARED_LOOKS = 16  # A person's longest-seen, over all their portraits.


class Identities:
    """A working copy of a memory's people. A source is one section of one video."""

    def __init__(self, people: Iterable[Identity]) -> None:
        self.people = {p.id: Identity(id=p.id, portraits=dict(p.portraits), name=p.name) for p in people}
        self._wholes: dict[int, Prototype] = {}

    def withdraw(self, source: str) -> None:
        """Takes back what a source showed, except where that alone ties a user's name to a face."""
        for person in list(self.people.values()):
            if source in person.portraits and (len(person.portraits) > 1 or not person.name):
                del person.portraits[source]
                self._wholes.pop(person.id, None)
                if not person.portraits:
                    del self.people[person.id]

    def add(self, number: int | None, source: str, portrait: Prototype) -> int:
        """Adds to a known person, or to a new one for None. Returns the person's number."""
        number = number or max(self.people, default=0) + 1
        self.people.setdefault(number, Identity(id=number, portraits={})).portraits[source] = portrait
        self._wholes.pop(number, None)
        return number

    def whole(self, number: int) -> Prototype:
        if number not in self._wholes:
            self._wholes[number] = whole_prototype(self.people[number])
        return self._wholes[number]


def whole_prototype(person: Identity) -> Prototype:
    """The sum of a person's portraits."""
    whole = Prototype(descriptors={}, weights={}, counts={}, seconds=0, evidence={})
    for part in person.portraits.values():
        whole.seconds += part.seconds
        for kind, mean in part.descriptors.items():
            weighted = part.weights[kind] * mean.astype(np.float32)
            whole.descriptors[kind] = whole.descriptors.get(kind, 0) + weighted
            whole.weights[kind] = whole.weights.get(kind, 0) + part.weights[kind]
            whole.counts[kind] = whole.counts.get(kind, 0) + part.counts[kind]
        for name, evidence in part.evidence.items():
            whole.evidence[name] = whole.evidence.get(name, 0) + evidence
    whole.descriptors = {kind: total / whole.weights[kind] for kind, total in whole.descriptors.items()}
    looks = [look for part in person.portraits.values() for look in part.looks]
    whole.looks = sorted(looks, key=lambda look: -look.seconds)[:_COMPARED_LOOKS]
    if person.name:
        whole.evidence = {person.name: _USERS_NAME_EVIDENCE}
    return whole
