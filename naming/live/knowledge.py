"""All the people that a live classifier knows, and the few of them that a window is compared with."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ...protocol.analysis import Track
from ...protocol.live import Amend, Lesson, Recall
from ...protocol.people import Known, Memory, Portrait, Scales, Spread
from ..cast import Cast
from ..likeness import KINDS, settle_scales
from ..looks import Described, closeness, stacked

_SHORTLIST = 24
_NEAREST = 3  # To each track.
_KNOWN = "known#0"


class Knowledge:
    """Changes go through `put` and `withdraw`, so that `take_lesson` can pass them on to be saved."""

    def __init__(self, recall: Recall) -> None:
        self.cast = Cast(recall.memory.people)
        self.scales = dict(recall.memory.scales)
        self.spellings = recall.spellings
        self._next_person = max(recall.first_person, max(self.cast.people, default=0) + 1)
        self._taught: dict[str, tuple[Mapping[int, Portrait], Scales] | None] = {}
        self._index: tuple[Scales, dict[str, Described]] | None = None

    def new_person(self) -> int:
        self._next_person += 1
        return self._next_person - 1

    def put(self, source: str, portraits: Mapping[int, Portrait], scales: Scales, *, saved: bool) -> None:
        for number, portrait in portraits.items():
            self.cast.add(number, source, portrait)
        self.scales[source], self._index = scales, None
        if saved:
            self.pass_on(source, portraits, scales)

    def pass_on(self, source: str, portraits: Mapping[int, Portrait], scales: Scales) -> None:
        """Has it saved, without recognising anybody by it."""
        self._taught[source] = portraits, scales

    def withdraw(self, source: str, *, saved: bool) -> None:
        if self.scales.pop(source, None) is not None:
            self.cast.withdraw(source)
            self._index = None
        if saved:
            self._taught[source] = None

    def amend(self, change: Amend) -> None:
        people = {number: each for number, each in self.cast.people.items() if number not in change.forgotten}
        people |= {each.id: replace(people.get(each.id, each), name=each.name) for each in change.named}
        held = {source for person in people.values() for source in person.portraits}
        self.cast, self.spellings, self._index = Cast(people.values()), change.spellings, None
        for name, photos in change.photos.items():
            if fresh := sorted(photos.keys() - held):
                number = (
                    next((each.id for each in people.values() if each.name == name), None)
                    or self.new_person()
                )
                for source in fresh:
                    self.put(source, {number: photos[source]}, Scales(), saved=True)
                self.cast.people[number].name = name

    def take_lesson(self) -> Lesson | None:
        taught, self._taught = self._taught, {}
        cast = Cast(())
        for source, each in taught.items():
            for number, portrait in each[0].items() if each else ():
                cast.add(number, source, portrait)
        scales = {source: each[1] for source, each in taught.items() if each}
        withdrawn = [source for source, each in taught.items() if each is None]
        memory = Memory(people=list(cast.people.values()), scales=scales)
        return Lesson(memory=memory, withdrawn=withdrawn) if taught else None

    def shortlist(self, tracks: Sequence[Track], held: Sequence[int], names: Collection[str]) -> Memory:
        """Those whom the tracks are `held` to be, the owners of the names heard, and the nearest others."""
        numbers = list(self.cast.people)
        if self._index is None:
            means = [self.cast.whole(number).descriptors for number in numbers]
            self._index = pooled_scales(self.scales.values()), stacked(means, KINDS)
        scales, described = self._index
        if len(numbers) > _SHORTLIST:
            # Those who are not known yet choose first, and of them the newest.
            order = sorted(range(len(tracks)), key=lambda index: (held[index] in self.cast.people, -index))
            choosers = [tracks[index].faces for index in order if tracks[index].faces][:_SHORTLIST]
            faces = [max(each, key=lambda face: face.quality).descriptors for each in choosers]
            near = closeness(
                stacked(faces, KINDS), described, settle_scales([scales]), (len(faces), len(numbers))
            )
            ranked = np.argsort(-near, axis=1)[:, :_NEAREST]
            likely = [numbers[index] for index in (*ranked[:2].ravel(), *ranked.T.ravel())]
            needed = {n for n in numbers if n in held or likeliest_name(self.cast.whole(n)) in names}
            others = [number for number in dict.fromkeys(likely) if number not in needed]
            numbers = sorted([*needed, *others[:_SHORTLIST]])
        people = [
            Known(id=number, portraits={_KNOWN: self.cast.whole(number)}, name=self.cast.people[number].name)
            for number in numbers
        ]
        return Memory(people=people, scales={_KNOWN: scales})


def likeliest_name(portrait: Portrait, least_evidence: float = 3.0) -> str | None:
    name = max(portrait.evidence, key=portrait.evidence.__getitem__, default=None)
    return name if name and portrait.evidence[name] >= least_evidence else None


def pooled_scales(seen: Iterable[Scales]) -> Scales:
    pooled = Scales()
    for scales in seen:
        for part in Scales.__struct_fields__:
            for kind, spread in getattr(scales, part).items():
                total = getattr(pooled, part).setdefault(kind, Spread())
                total.count += spread.count
                total.total += spread.total
    return pooled


def with_lesson(memory: Memory, lesson: Lesson) -> Memory:
    """The memory that the lesson brings up to date. Unchanged portraits are shared."""
    cast = Cast(memory.people)
    for person in lesson.memory.people:
        for source, portrait in person.portraits.items():
            cast.add(person.id, source, portrait)
    gone = set(lesson.withdrawn).union(lesson.memory.scales)
    taught = {person.id: person.portraits for person in lesson.memory.people}
    for person in cast.people.values():
        stale = gone.difference(taught.get(person.id, ()))
        kept = {source: each for source, each in person.portraits.items() if source not in stale}
        person.portraits = kept or (person.portraits if person.name else {})
    scales = {source: each for source, each in memory.scales.items() if source not in gone}
    people = [person for person in cast.people.values() if person.portraits]
    return Memory(people=people, scales=scales | lesson.memory.scales)
