"""The gallery as a live classifier holds it, kept to a bounded size however long it runs.

`LiveGallery` has everyone, and picks the few that a window is compared with. Its changes leave as deltas,
which the caller saves. `SourceShare` is one live source's part of it. A gallery files its prototypes under
keys that it also calls sources, and a live source uses these:

    KEY#person-…       one for each person, so that saving rewrites only those who were seen
    KEY#scales         how far apart its faces lie
    KEY#until-SECONDS  the open window, which may still change, and how far the source was watched
"""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ..protocol.live_messages import GalleryDelta, GalleryEdit, LoadGallery, ResumePoint
from ..protocol.records.analysis import Track
from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Identity,
    Prototype,
    Spread,
    combined,
)
from .appearance import Described, calibrate, similarity, stacked
from .identities import Identities, likeliest_name, video_of
from .namer import Namer
from .parameters import Parameters

_SHORTLIST = 24
_NEAREST = 3  # To each track.
_KNOWN = "known#0"

MOST_STRANGERS = 48
MOST_NAMED = 1000
_FADE = 0.99  # At each window, of a person's claim to stay.
_SUBCLUSTER_FADE = 0.9  # So that today's clothes and light can displace last month's.
_KEPT_SUBCLUSTERS, _STRANGERS_SUBCLUSTERS = 10, 4
_KEPT_NAMES = 24


class LiveGallery:
    """Changes go through `put` and `withdraw`, so that `take_delta` can pass them on to be saved."""

    def __init__(self, load: LoadGallery, namer: Namer) -> None:
        self.namer = namer
        self.identities = Identities(load.gallery.people)
        self.scales = dict(load.gallery.scales)
        self.spellings = load.spellings
        self._next_person = max(load.first_person, max(self.identities.people, default=0) + 1)
        self._taught: dict[str, tuple[Mapping[int, Prototype], DistanceStatistics] | None] = {}
        self._index: tuple[DistanceStatistics, dict[str, Described]] | None = None

    def spelt(self, name: str) -> str:
        """As the gallery has it."""
        return self.spellings.get(name.casefold(), name)

    def name_of(self, number: int) -> str | None:
        return likeliest_name(
            self.identities.whole(number), self.namer.parameters, self.namer.parameters.has_name
        )

    def new_person(self) -> int:
        self._next_person += 1
        return self._next_person - 1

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

    def withdraw(self, source: str, *, saved: bool) -> None:
        if self.scales.pop(source, None) is not None:
            self.identities.withdraw(source)
            self._index = None
        if saved:
            self._taught[source] = None

    def amend(self, change: GalleryEdit) -> None:
        people = {
            number: each for number, each in self.identities.people.items() if number not in change.forgotten
        }
        people |= {each.id: replace(people.get(each.id, each), name=each.name) for each in change.named}
        held = {source for person in people.values() for source in person.prototypes}
        self.identities, self.spellings, self._index = Identities(people.values()), change.spellings, None
        for name, photos in change.photos.items():
            if fresh := sorted(photos.keys() - held):
                number = (
                    next((each.id for each in people.values() if each.name == name), None)
                    or self.new_person()
                )
                for source in fresh:
                    self.put(source, {number: photos[source]}, DistanceStatistics(), saved=True)
                self.identities.people[number].name = name

    def take_delta(self) -> GalleryDelta | None:
        taught, self._taught = self._taught, {}
        identities = Identities(())
        for source, each in taught.items():
            for number, prototype in each[0].items() if each else ():
                identities.add(number, source, prototype)
        scales = {source: each[1] for source, each in taught.items() if each}
        withdrawn = [source for source, each in taught.items() if each is None]
        gallery = Gallery(people=list(identities.people.values()), scales=scales)
        return GalleryDelta(gallery=gallery, withdrawn=withdrawn) if taught else None

    def shortlist(
        self, tracks: Sequence[Track], held: Sequence[int], names: Collection[str | None]
    ) -> Gallery:
        """Those whom the tracks are `held` to be, the owners of the names heard, and the nearest others."""
        numbers, kinds = list(self.identities.people), self.namer.parameters.descriptors
        if self._index is None:
            means = [self.identities.whole(number).descriptors for number in numbers]
            self._index = pooled_scales(self.scales.values()), stacked(means, kinds)
        scales, described = self._index
        if len(numbers) > _SHORTLIST:
            # Those who are not known yet choose first, and of them the newest.
            order = sorted(
                range(len(tracks)), key=lambda index: (held[index] in self.identities.people, -index)
            )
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
            needed = {n for n in numbers if n in held or self.name_of(n) in names}
            others = [number for number in dict.fromkeys(likely) if number not in needed]
            numbers = sorted([*needed, *others[:_SHORTLIST]])
        people = [
            Identity(
                id=number,
                prototypes={_KNOWN: self.identities.whole(number)},
                name=self.identities.people[number].name,
            )
            for number in numbers
        ]
        return Gallery(people=people, scales={_KNOWN: scales})


def pooled_scales(seen: Iterable[DistanceStatistics]) -> DistanceStatistics:
    pooled = DistanceStatistics()
    for scales in seen:
        for part in DistanceStatistics.__struct_fields__:
            for kind, spread in getattr(scales, part).items():
                total = getattr(pooled, part).setdefault(kind, Spread())
                total.count += spread.count
                total.total += spread.total
    return pooled


def with_delta(gallery: Gallery, delta: GalleryDelta) -> Gallery:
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
    people = [person for person in identities.people.values() if person.prototypes]
    return Gallery(people=people, scales=scales | delta.gallery.scales)


class SourceShare:
    """`counted_s` is how much of a file the gallery holds already. That part teaches nothing again."""

    def __init__(self, live: LiveGallery, resume_point: ResumePoint) -> None:
        self._live, self._saved = live, not resume_point.is_copy
        self._key = f"{resume_point.key}-{resume_point.source}" if resume_point.is_copy else resume_point.key
        earlier = [source for source in live.scales if video_of(source) == resume_point.key]
        self.counted_s = max(map(_reach_s, earlier), default=0.0) if resume_point.is_file else 0.0
        self._had_text = any(
            part.name or any(part.evidence.values())
            for source in earlier
            for part in self._shown_by(source).values()
        )
        self._own: dict[int, str] | None = None  # Each person's source.
        self._claims: dict[int, float] = {}  # To be kept: each person's screen time, fading.
        self._latest: str | None = None  # The source of the open window.

    def hear_name(self) -> None:
        """A pass with text is worth more than the one without, and replaces it."""
        if self.counted_s and not self._had_text:
            for source in self._sources():
                self._live.withdraw(source, saved=self._saved)
            self.counted_s, self._own = 0.0, None
        self._had_text = True

    def learn(self, prototypes: Mapping[int, Prototype], scales: DistanceStatistics) -> None:
        """Takes in a stretch that will not be named again."""
        own, live = self._take_over(), self._live
        self._claims = {number: claim * _FADE for number, claim in self._claims.items()}
        for number, prototype in prototypes.items():
            source = own.setdefault(number, f"{self._key}#person-{secrets.token_hex(4)}")
            person = live.identities.people.get(number)
            folded = _folded(
                person.prototypes.get(source) if person else None, prototype, self._live.namer.parameters
            )
            live.put(source, {number: folded}, DistanceStatistics(), saved=self._saved)
            self._claims[number] = self._claims.get(number, 0.0) + prototype.seconds
        source = f"{self._key}#scales"
        pooled = pooled_scales([live.scales.get(source, DistanceStatistics()), scales])
        live.put(source, {}, pooled, saved=self._saved)
        self._thin_out(own)

    def save_window(
        self, prototypes: Mapping[int, Prototype], scales: DistanceStatistics, until_s: float
    ) -> None:
        """Has the open window saved, in place of its last state."""
        self._take_over()
        if self._saved:
            if self._latest:
                self._live.withdraw(self._latest, saved=True)
            self._latest = f"{self._key}#until-{math.ceil(until_s + 1e-3)}"
            trimmed = {
                number: _folded(None, prototype, self._live.namer.parameters)
                for number, prototype in prototypes.items()
            }
            self._live.pass_on(self._latest, trimmed, scales)

    def finish(self, prototypes: Mapping[int, Prototype], scales: DistanceStatistics, until_s: float) -> None:
        """Learns the last window, and leaves a mark of how far the source was watched."""
        self.learn(prototypes, scales)
        self.save_window({}, DistanceStatistics(), until_s)
        if self._latest:
            self._live.put(self._latest, {}, DistanceStatistics(), saved=True)

    def _take_over(self) -> dict[int, str]:
        """Carries on from an earlier run, whose last window is now final."""
        if self._own is None:
            self._own = {}
            for source in sorted(self._sources(), key=_reach_s):
                prototypes = self._shown_by(source)
                if "#person-" in source:
                    self._own |= dict.fromkeys(prototypes, source)
                    self._claims |= {number: prototype.seconds for number, prototype in prototypes.items()}
                elif "#until-" in source:
                    self.learn(prototypes, self._live.scales[source])
                    self._live.withdraw(source, saved=self._saved)
        return self._own

    def _thin_out(self, own: dict[int, str]) -> None:
        """Drops those with the least claim to stay, but nobody whom a user has named."""
        identities = self._live.identities
        people = sorted(
            own.keys() & identities.people.keys(), key=lambda number: -self._claims.get(number, 0)
        )
        named = {number for number in people if self._live.name_of(number)}
        kept = [number for number in people if number in named][:MOST_NAMED]
        kept += [number for number in people if number not in named][:MOST_STRANGERS]
        kept += [number for number in named if identities.people[number].name]
        for number in own.keys() - kept:
            self._live.withdraw(own.pop(number), saved=self._saved)
            self._claims.pop(number, None)

    def _sources(self) -> list[str]:
        return [source for source in self._live.scales if video_of(source) == self._key]

    def _shown_by(self, source: str) -> dict[int, Prototype]:
        people = self._live.identities.people.values()
        return {person.id: person.prototypes[source] for person in people if source in person.prototypes}


def _reach_s(source: str) -> float:
    """`onscreen name` numbers its chunks, and sees all of a video."""
    chunk = source.rpartition("#")[2]
    if chunk.startswith("until-"):
        return float(chunk.removeprefix("until-"))
    return math.inf if chunk.isdigit() else 0.0


def _folded(old: Prototype | None, new: Prototype, parameters: Parameters) -> Prototype:
    """Both in one, with only the most telling names and the longest sub-clusters."""
    parts = [new]
    if old:
        faded = [replace(each, seconds=each.seconds * _SUBCLUSTER_FADE) for each in old.subclusters]
        parts.append(replace(old, subclusters=faded))
    whole = combined(parts)
    totals = whole.total_evidence(parameters.weights)
    telling = sorted(totals, key=lambda name: (totals[name] < 1, -abs(totals[name])))[:_KEPT_NAMES]
    evidence = {term: {n: each[n] for n in telling if n in each} for term, each in whole.evidence.items()}
    kept = _KEPT_SUBCLUSTERS if likeliest_name(whole, parameters, 1.0) else _STRANGERS_SUBCLUSTERS
    return replace(whole, evidence=evidence, subclusters=whole.subclusters[:kept])
