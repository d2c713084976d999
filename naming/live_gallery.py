"""All the people that a live classifier knows, and the few of them that a window is compared with."""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ..protocol.live_messages import GalleryDelta, GalleryEdit, LoadGallery, ResumePoint
from ..protocol.records.analysis import Track
from ..protocol.records.identities import DistanceStatistics, Gallery, Identity, Prototype, Spread
from .appearance import KINDS, Described, calibrate, closeness, stacked
from .identities import Identities, whole_prototype
from .namer import video_of

_SHORTLIST = 24
_NEAREST = 3  # To each track.
_KNOWN = "known#0"


class LiveGallery:
    """Changes go through `put` and `withdraw`, so that `take_lesson` can pass them on to be saved."""

    def __init__(self, recall: LoadGallery) -> None:
        self.cast = Identities(recall.memory.people)
        self.scales = dict(recall.memory.scales)
        self.spellings = recall.spellings
        self._next_person = max(recall.first_person, max(self.cast.people, default=0) + 1)
        self._taught: dict[str, tuple[Mapping[int, Prototype], DistanceStatistics] | None] = {}
        self._index: tuple[DistanceStatistics, dict[str, Described]] | None = None

    def new_person(self) -> int:
        self._next_person += 1
        return self._next_person - 1

    def put(
        self, source: str, portraits: Mapping[int, Prototype], scales: DistanceStatistics, *, saved: bool
    ) -> None:
        for number, portrait in portraits.items():
            self.cast.add(number, source, portrait)
        self.scales[source], self._index = scales, None
        if saved:
            self.pass_on(source, portraits, scales)

    def pass_on(self, source: str, portraits: Mapping[int, Prototype], scales: DistanceStatistics) -> None:
        """Has it saved, without recognising anybody by it."""
        self._taught[source] = portraits, scales

    def withdraw(self, source: str, *, saved: bool) -> None:
        if self.scales.pop(source, None) is not None:
            self.cast.withdraw(source)
            self._index = None
        if saved:
            self._taught[source] = None

    def amend(self, change: GalleryEdit) -> None:
        people = {number: each for number, each in self.cast.people.items() if number not in change.forgotten}
        people |= {each.id: replace(people.get(each.id, each), name=each.name) for each in change.named}
        held = {source for person in people.values() for source in person.portraits}
        self.cast, self.spellings, self._index = Identities(people.values()), change.spellings, None
        for name, photos in change.photos.items():
            if fresh := sorted(photos.keys() - held):
                number = (
                    next((each.id for each in people.values() if each.name == name), None)
                    or self.new_person()
                )
                for source in fresh:
                    self.put(source, {number: photos[source]}, DistanceStatistics(), saved=True)
                self.cast.people[number].name = name

    def take_lesson(self) -> GalleryDelta | None:
        taught, self._taught = self._taught, {}
        cast = Identities(())
        for source, each in taught.items():
            for number, portrait in each[0].items() if each else ():
                cast.add(number, source, portrait)
        scales = {source: each[1] for source, each in taught.items() if each}
        withdrawn = [source for source, each in taught.items() if each is None]
        memory = Gallery(people=list(cast.people.values()), scales=scales)
        return GalleryDelta(memory=memory, withdrawn=withdrawn) if taught else None

    def shortlist(self, tracks: Sequence[Track], held: Sequence[int], names: Collection[str]) -> Gallery:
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
                stacked(faces, KINDS), described, calibrate([scales]), (len(faces), len(numbers))
            )
            ranked = np.argsort(-near, axis=1)[:, :_NEAREST]
            likely = [numbers[index] for index in (*ranked[:2].ravel(), *ranked.T.ravel())]
            needed = {n for n in numbers if n in held or likeliest_name(self.cast.whole(n)) in names}
            others = [number for number in dict.fromkeys(likely) if number not in needed]
            numbers = sorted([*needed, *others[:_SHORTLIST]])
        people = [
            Identity(
                id=number, portraits={_KNOWN: self.cast.whole(number)}, name=self.cast.people[number].name
            )
            for number in numbers
        ]
        return Gallery(people=people, scales={_KNOWN: scales})


def likeliest_name(portrait: Prototype, least_evidence: float = 3.0) -> str | None:
    name = max(portrait.evidence, key=portrait.evidence.__getitem__, default=None)
    return name if name and portrait.evidence[name] >= least_evidence else None


def pooled_scales(seen: Iterable[DistanceStatistics]) -> DistanceStatistics:
    pooled = DistanceStatistics()
    for scales in seen:
        for part in DistanceStatistics.__struct_fields__:
            for kind, spread in getattr(scales, part).items():
                total = getattr(pooled, part).setdefault(kind, Spread())
                total.count += spread.count
                total.total += spread.total
    return pooled


def with_delta(memory: Gallery, lesson: GalleryDelta) -> Gallery:
    """The memory that the lesson brings up to date. Unchanged portraits are shared."""
    cast = Identities(memory.people)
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
    return Gallery(people=people, scales=scales | lesson.memory.scales)


MOST_STRANGERS = 48
MOST_NAMED = 1000
_FADE = 0.99  # At each window, of a person's claim to stay.
_LOOK_FADE = 0.9  # So that today's clothes and light can displace last month's.
_KEPT_LOOKS, _STRANGERS_LOOKS = 10, 4
_KEPT_NAMES = 24


class SourceShare:
    """`counted_s` is how much of a file the memory holds already. That part teaches nothing again."""

    def __init__(self, knowledge: LiveGallery, opening: ResumePoint) -> None:
        self._knowledge, self._saved = knowledge, not opening.is_copy
        self._key = f"{opening.key}-{opening.source}" if opening.is_copy else opening.key
        earlier = [source for source in knowledge.scales if video_of(source) == opening.key]
        self.counted_s = max(map(_reach_s, earlier), default=0.0) if opening.is_file else 0.0
        self._had_text = any(part.evidence for source in earlier for part in self._shown_by(source).values())
        self._own: dict[int, str] | None = None  # Each person's source.
        self._claims: dict[int, float] = {}  # To be kept: each person's screen time, fading.
        self._latest: str | None = None  # The source of the open window.

    def hear_name(self) -> None:
        """A pass with text is worth more than the one without, and replaces it."""
        if self.counted_s and not self._had_text:
            for source in self._sources():
                self._knowledge.withdraw(source, saved=self._saved)
            self.counted_s, self._own = 0.0, None
        self._had_text = True

    def learn(self, portraits: Mapping[int, Prototype], scales: DistanceStatistics) -> None:
        """Takes in a stretch that will not be named again."""
        own, knowledge = self._take_over(), self._knowledge
        self._claims = {number: claim * _FADE for number, claim in self._claims.items()}
        for number, portrait in portraits.items():
            source = own.setdefault(number, f"{self._key}#person-{secrets.token_hex(4)}")
            person = knowledge.cast.people.get(number)
            folded = _folded(person.portraits.get(source) if person else None, portrait)
            knowledge.put(source, {number: folded}, DistanceStatistics(), saved=self._saved)
            self._claims[number] = self._claims.get(number, 0.0) + portrait.seconds
        source = f"{self._key}#scales"
        pooled = pooled_scales([knowledge.scales.get(source, DistanceStatistics()), scales])
        knowledge.put(source, {}, pooled, saved=self._saved)
        self._thin_out(own)

    def save_window(
        self, portraits: Mapping[int, Prototype], scales: DistanceStatistics, until_s: float
    ) -> None:
        """Has the open window saved, in place of its last state."""
        self._take_over()
        if self._saved:
            if self._latest:
                self._knowledge.withdraw(self._latest, saved=True)
            self._latest = f"{self._key}#until-{math.ceil(until_s + 1e-3)}"
            trimmed = {number: _folded(None, portrait) for number, portrait in portraits.items()}
            self._knowledge.pass_on(self._latest, trimmed, scales)

    def finish(self, portraits: Mapping[int, Prototype], scales: DistanceStatistics, until_s: float) -> None:
        """Learns the last window, and leaves a mark of how far the source was watched."""
        self.learn(portraits, scales)
        self.save_window({}, DistanceStatistics(), until_s)
        if self._latest:
            self._knowledge.put(self._latest, {}, DistanceStatistics(), saved=True)

    def _take_over(self) -> dict[int, str]:
        """Carries on from an earlier run, whose last window is now final."""
        if self._own is None:
            self._own = {}
            for source in sorted(self._sources(), key=_reach_s):
                portraits = self._shown_by(source)
                if "#person-" in source:
                    self._own |= dict.fromkeys(portraits, source)
                    self._claims |= {number: portrait.seconds for number, portrait in portraits.items()}
                elif "#until-" in source:
                    self.learn(portraits, self._knowledge.scales[source])
                    self._knowledge.withdraw(source, saved=self._saved)
        return self._own

    def _thin_out(self, own: dict[int, str]) -> None:
        """Drops those with the least claim to stay, but nobody whom a user has named."""
        cast = self._knowledge.cast
        people = sorted(own.keys() & cast.people.keys(), key=lambda number: -self._claims.get(number, 0))
        named = {number for number in people if likeliest_name(cast.whole(number))}
        kept = [number for number in people if number in named][:MOST_NAMED]
        kept += [number for number in people if number not in named][:MOST_STRANGERS]
        kept += [number for number in named if cast.people[number].name]
        for number in own.keys() - kept:
            self._knowledge.withdraw(own.pop(number), saved=self._saved)
            self._claims.pop(number, None)

    def _sources(self) -> list[str]:
        return [source for source in self._knowledge.scales if video_of(source) == self._key]

    def _shown_by(self, source: str) -> dict[int, Prototype]:
        people = self._knowledge.cast.people.values()
        return {person.id: person.portraits[source] for person in people if source in person.portraits}


def _reach_s(source: str) -> float:
    """`onscreen name` numbers its sections, and sees all of a video."""
    section = source.rpartition("#")[2]
    if section.startswith("until-"):
        return float(section.removeprefix("until-"))
    return math.inf if section.isdigit() else 0.0


def _folded(old: Prototype | None, new: Prototype) -> Prototype:
    """Both in one, with only the most telling names and the longest looks."""
    parts = {"new": new}
    if old:
        faded = [replace(look, seconds=look.seconds * _LOOK_FADE) for look in old.looks]
        parts["old"] = replace(old, looks=faded)
    whole = whole_prototype(Identity(id=0, portraits=parts))
    telling = sorted(whole.evidence.items(), key=lambda item: (item[1] < 1, -abs(item[1])))[:_KEPT_NAMES]
    looks = whole.looks[: _KEPT_LOOKS if likeliest_name(whole, 1.0) else _STRANGERS_LOOKS]
    return replace(whole, evidence=dict(telling), looks=looks)
