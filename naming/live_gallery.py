"""The gallery as a live classifier holds it.

`LiveGallery` has everyone, and picks the few that a window is compared with. Its changes leave as deltas,
which the caller saves.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..protocol.live_messages import ON_AIR_PREFIX, GalleryDelta, GalleryEdit, LoadGallery, evidence_against
from ..protocol.records.analysis import Track
from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Identity,
    Prototype,
    Spread,
)
from .appearance import Described, calibrate, similarity, stacked
from .identities import Identities, likeliest_name, whole_prototype
from .namer import Namer
from .rulings import Rulings

_SHORTLIST = 24
_NEAREST = 3  # To each track.
_KNOWN, _SPOKEN_OF = "known#0", "spoken-of#0"
_DECIDED = 8  # Of one person's faces that were decided on air, the latest so many are always compared.


class LiveGallery:
    """Changes go through `put` and `withdraw`, so that `take_delta` can pass them on to be saved.

    Someone forgotten stays in memory, and only there, so that they are neither named nor learnt again.
    """

    def __init__(self, load: LoadGallery, namer: Namer) -> None:
        self.namer = namer
        self.identities = Identities(load.gallery.people)
        self.scales = dict(load.gallery.scales)
        self.rulings = Rulings(load.edit)
        self.next_person = load.edit.first_person or max(self.identities.people, default=0) + 1
        self._taught: dict[str, tuple[Mapping[int, Prototype], DistanceStatistics] | None] = {}
        self._open: dict[str, Mapping[int, Prototype]] = {}  # Each open window, as it was last saved.
        self._index: _Index | None = None
        self.amend(load.edit)

    def name_of(self, number: int) -> str | None:
        return self._name_in(self.identities.whole(number))

    def names(self) -> dict[int, str]:
        """Of all who may go on air with one. The most seen come last."""
        return self._indexed().names

    def is_given(self, number: int) -> bool:
        """Whether a user gave this person their name."""
        whole = self._indexed().wholes.get(number)
        return bool(whole and whole.name)

    def new_person(self) -> int:
        self.next_person += 1
        return self.next_person - 1

    def put(
        self, source: str, prototypes: Mapping[int, Prototype], scales: DistanceStatistics, *, saved: bool
    ) -> None:
        for number, prototype in prototypes.items():
            self.identities.add(number, source, prototype)
        self.scales[source], self._index = scales, None
        if saved:
            self.pass_on(source, prototypes, scales)

    def pass_on(self, source: str, prototypes: Mapping[int, Prototype], scales: DistanceStatistics) -> None:
        """Has it saved, without recognising anybody by it."""
        self._taught[source] = prototypes, scales

    def hold_open(self, source: str, prototypes: Mapping[int, Prototype], scales: DistanceStatistics) -> None:
        """Has an open window saved. A user can then speak of its people."""
        self.pass_on(source, prototypes, scales)
        if prototypes:
            self._open[source] = prototypes

    def withdraw(self, source: str, *, saved: bool) -> None:
        if self.scales.pop(source, None) is not None:
            self.identities.withdraw(source)
            self._index = None
        self._open.pop(source, None)
        if saved:
            self._taught[source] = None

    def amend(self, edit: GalleryEdit) -> None:
        before, rulings = self.rulings, Rulings(edit)
        gallery = with_edit(
            Gallery(people=list(self.identities.people.values())), edit, before, rulings, forget=False
        )
        self.identities, self.rulings, self._index = Identities(gallery.people), rulings, None
        self.next_person = max(self.next_person, edit.first_person)
        named = {*rulings.names, *(each.person for each in edit.on_air if each.kind == "name")}
        # Someone who is only in an open window must be known, for what was said of them to hold.
        for prototypes in self._open.values():
            for number in prototypes.keys() & (named | rulings.joined | rulings.forgotten):
                held = self.identities.people.get(number)
                if not held or all(source.startswith(ON_AIR_PREFIX) for source in held.prototypes):
                    self.identities.add(number, _SPOKEN_OF, prototypes[number])
        for number, person in list(self.identities.people.items()):
            if number not in rulings.forgotten:
                person.name = rulings.names.get(number)
            elif (name := self.name_of(number)) and not rulings.is_forgotten(name):
                del self.identities.people[number]  # Someone else has the name, or it was given out again.

    def take_delta(self) -> GalleryDelta | None:
        taught, self._taught = self._taught, {}
        identities = Identities(())
        for source, each in taught.items():
            for number, prototype in each[0].items() if each else ():
                if not self._is_forgotten(number, prototype):
                    identities.add(number, source, prototype)
        scales = {source: each[1] for source, each in taught.items() if each}
        withdrawn = [source for source, each in taught.items() if each is None]
        gallery = Gallery(people=list(identities.people.values()), scales=scales)
        return GalleryDelta(gallery=gallery, withdrawn=withdrawn) if taught else None

    def shortlist(
        self, tracks: Sequence[Track], held: Sequence[int], names: Collection[str | None]
    ) -> Gallery:
        """Those whom the tracks are `held` to be, the owners of the names heard, and the nearest others."""
        wholes, _, scales, described = self._indexed()
        numbers, kinds = list(wholes), self.namer.parameters.descriptors
        if len(numbers) > _SHORTLIST:
            # Those who are not known yet choose first, and of them the newest.
            order = sorted(range(len(tracks)), key=lambda index: (held[index] in wholes, -index))
            choosers = [tracks[index].faces for index in order if tracks[index].faces][:_SHORTLIST]
            faces = [max(each, key=lambda face: face.quality).descriptors for each in choosers]
            near = similarity(
                stacked(faces, kinds),
                described,
                calibrate([scales], self.namer.parameters),
                (len(faces), len(numbers)),
            )
            ranked = np.argsort(-near, axis=1)[:, :_NEAREST]
            likely = [numbers[index] for index in (*ranked[:2].ravel(), *ranked.T.ravel())]
            needed = {n for n in numbers if n in held or self._name_in(wholes[n]) in names}
            others = [number for number in dict.fromkeys(likely) if number not in needed]
            numbers = sorted([*needed, *others[:_SHORTLIST]])
        people = [Identity(id=n, prototypes={_KNOWN: wholes[n]}, name=wholes[n].name) for n in numbers]
        return Gallery(people=people, scales={_KNOWN: scales})

    def _indexed(self) -> "_Index":
        if self._index is None:
            parts: defaultdict[int, list[Identity]] = defaultdict(list)
            for number, person in self.identities.people.items():
                parts[self.rulings.heir(number)].append(person)
            wholes = {number: self._whole(number, people) for number, people in parts.items()}
            described = stacked(
                [each.descriptors for each in wholes.values()], self.namer.parameters.descriptors
            )
            found = ((n, self._name_in(wholes[n])) for n in sorted(wholes, key=lambda n: wholes[n].seconds))
            names = {number: name for number, name in found if name and self.rulings.allows(number, name)}
            self._index = _Index(wholes, names, pooled_scales(self.scales.values()), described)
        return self._index

    def _whole(self, number: int, parts: list[Identity]) -> Prototype:
        """One person, with all who were merged into them and all that was said of them."""
        whole = self.identities.whole(parts[0].id)
        if len(parts) > 1:
            prototypes = {f"{each.id} {s}": p for each in parts for s, p in each.prototypes.items()}
            whole = whole_prototype(Identity(id=number, prototypes=prototypes))
        # However briefly it was seen, a face that was decided on must stay among those compared.
        decided = [p for each in parts for s, p in each.prototypes.items() if s.startswith(ON_AIR_PREFIX)]
        shown = [sub for each in decided[-_DECIDED:] for sub in each.subclusters]
        shown += [sub for sub in whole.subclusters if not any(sub is each for each in shown)]
        evidence = whole.evidence | evidence_against(self.rulings.refused(number))
        return replace(
            whole, subclusters=shown, evidence=evidence, name=self.rulings.names.get(number, whole.name)
        )

    def _name_in(self, prototype: Prototype) -> str | None:
        return likeliest_name(prototype, self.namer.parameters, self.namer.parameters.has_name)

    def _is_forgotten(self, number: int, prototype: Prototype) -> bool:
        if not self.rulings.ledger.forgettings:
            return False
        name = self.name_of(number) if number in self.identities.people else None
        return number in self.rulings.forgotten or self.rulings.is_forgotten(name or self._name_in(prototype))


class _Index(NamedTuple):
    wholes: dict[int, Prototype]
    names: dict[int, str]
    scales: DistanceStatistics
    described: dict[str, Described]


def pooled_scales(seen: Iterable[DistanceStatistics]) -> DistanceStatistics:
    pooled = DistanceStatistics()
    for scales in seen:
        for part in DistanceStatistics.__struct_fields__:
            for kind, spread in getattr(scales, part).items():
                total = getattr(pooled, part).setdefault(kind, Spread())
                total.count += spread.count
                total.total += spread.total
    return pooled


def with_delta(gallery: Gallery, delta: GalleryDelta, but: Container[int] = ()) -> Gallery:
    """The gallery that the delta brings up to date. Unchanged prototypes are shared."""
    identities = Identities(gallery.people)
    for person in delta.gallery.people:
        for source, prototype in person.prototypes.items():
            identities.add(person.id, source, prototype)
    gone = set(delta.withdrawn).union(delta.gallery.scales)
    taught = {person.id: person.prototypes for person in delta.gallery.people}
    for person in identities.people.values():
        stale = gone.difference(taught.get(person.id, ()))
        kept = {source: each for source, each in person.prototypes.items() if source not in stale}
        person.prototypes = kept or (person.prototypes if person.name else {})
    scales = {source: each for source, each in gallery.scales.items() if source not in gone}
    people = [person for person in identities.people.values() if person.prototypes and person.id not in but]
    return Gallery(people=people, scales=scales | delta.gallery.scales)


def with_edit(
    gallery: Gallery, edit: GalleryEdit, before: Rulings, after: Rulings, *, forget: bool = True
) -> Gallery:
    """With the edit's spellings and new faces, and without the faces of decisions that were undone."""
    respelt, decided = after.respeller(before), {each.face_source for each in edit.on_air}
    identities = Identities(gallery.people)
    for person in identities.people.values():
        person.prototypes = {
            source: respelt(prototype) if respelt else prototype
            for source, prototype in person.prototypes.items()
            if source in decided or not source.startswith(ON_AIR_PREFIX) or person.id in after.forgotten
        }
    for person in edit.faces:
        for source, prototype in person.prototypes.items():
            identities.add(person.id, source, prototype)
    people = [
        p for p in identities.people.values() if p.prototypes and not (forget and p.id in after.forgotten)
    ]
    return replace(gallery, people=people)
