"""One live source's part of the gallery, kept to a bounded size however long it runs.

A gallery files its prototypes under keys that it also calls sources, and a live source uses these:

    KEY#person-…       one for each person, so that saving rewrites only those who were seen
    KEY#scales         how far apart its faces lie
    KEY#until-SECONDS  the open window, which may still change, and how far the source was watched
"""

import math
import secrets
from collections.abc import Mapping

from msgspec.structs import replace

from ..protocol.live_messages import ResumePoint
from ..protocol.records.identities import DistanceStatistics, Prototype, combined
from .identities import likeliest_name, video_of
from .live_gallery import LiveGallery, pooled_scales
from .parameters import Parameters

MOST_STRANGERS = 48
MOST_NAMED = 1000
_FADE = 0.99  # At each window, of a person's claim to stay.
_SUBCLUSTER_FADE = 0.9  # So that today's clothes and light can displace last month's.
_KEPT_SUBCLUSTERS, _STRANGERS_SUBCLUSTERS = 10, 4
_KEPT_NAMES = 24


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
            self._live.hold_open(self._latest, trimmed, scales)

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
