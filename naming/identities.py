"""The people met so far, over all videos, and the numbers that they go by."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import TypeVar

from ..protocol.records.identities import Identity, Prototype, combined
from .parameters import Parameters

Group = TypeVar("Group", bound=Hashable)

_COMPARED_SUBCLUSTERS = 16  # A person's longest-seen, over all their prototypes.


class Identities:
    """A working copy of a gallery's people. A source is one chunk of one video."""

    def __init__(self, people: Iterable[Identity]) -> None:
        self.people = {p.id: Identity(id=p.id, prototypes=dict(p.prototypes), name=p.name) for p in people}
        self._wholes: dict[int, Prototype] = {}

    def withdraw(self, source: str) -> None:
        """Takes back what a source showed, except where that alone ties a user's name to a face."""
        for person in list(self.people.values()):
            if source in person.prototypes and (len(person.prototypes) > 1 or not person.name):
                del person.prototypes[source]
                self._wholes.pop(person.id, None)
                if not person.prototypes:
                    del self.people[person.id]

    def add(self, number: int | None, source: str, prototype: Prototype) -> int:
        """Adds to a known person, or to a new one for None. Returns the person's number."""
        number = number or max(self.people, default=0) + 1
        self.people.setdefault(number, Identity(id=number, prototypes={})).prototypes[source] = prototype
        self._wholes.pop(number, None)
        return number

    def whole(self, number: int) -> Prototype:
        if number not in self._wholes:
            self._wholes[number] = whole_prototype(self.people[number])
        return self._wholes[number]


def whole_prototype(person: Identity) -> Prototype:
    """The sum of a person's prototypes."""
    whole = combined(person.prototypes.values())
    whole.name, whole.subclusters = person.name or whole.name, whole.subclusters[:_COMPARED_SUBCLUSTERS]
    return whole


def likeliest_name(person: Prototype, parameters: Parameters, least_evidence: float) -> str | None:
    evidence = {} if person.name else person.total_evidence(parameters.weights)
    name = max(evidence, key=evidence.__getitem__, default=None)
    return person.name or (name if name and evidence[name] >= least_evidence else None)


def is_established(person: Prototype, parameters: Parameters) -> bool:
    """Whether they claim their name in every video."""
    return bool(likeliest_name(person, parameters, parameters.established))


def video_of(source: str) -> str:
    """The programme's key, from that of one of its sources, which is KEY#PART."""
    return source.rpartition("#")[0]


def keep_numbers(
    votes: Mapping[Group, Counter[int]],
    settled: Mapping[Group, int],
    new_number: Callable[[], int],
    barred: Container[int] = (),
) -> dict[Group, int]:
    """Numbers for people who have been grouped afresh, so that as few faces as possible change theirs.

    `votes` says how much of each group had each old number. The strongest claim to a number wins it,
    unless the number is `settled` on another group or `barred`. A group that wins none gets a new one.
    """
    numbers, taken = dict(settled), set(settled.values())
    claims = [(weight, group, number) for group, each in votes.items() for number, weight in each.items()]
    for _, group, number in sorted(claims, key=lambda claim: -claim[0]):
        if group not in numbers and number not in taken and number not in barred:
            numbers[group] = number
            taken.add(number)
    return numbers | {group: new_number() for group in votes if group not in numbers}
