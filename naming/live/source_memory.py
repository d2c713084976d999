"""One live source's share of the memory, kept to a bounded size however long it runs.

A memory files its portraits under names, which it also calls sources. A live source uses these:

    KEY#person-…       one for each person, so that saving rewrites only those who were seen
    KEY#scales         how far apart its faces lie
    KEY#until-SECONDS  the open window, which may still change, and how far the source was watched
"""

import math
import secrets
from collections.abc import Mapping

from msgspec.structs import replace

from ...protocol.live import Opening
from ...protocol.people import Known, Portrait, Scales
from ..cast import whole_portrait
from ..joint import video_of
from .knowledge import Knowledge, likeliest_name, pooled_scales

MOST_STRANGERS = 48
MOST_NAMED = 1000
_FADE = 0.99  # At each window, of a person's claim to stay.
_LOOK_FADE = 0.9  # So that today's clothes and light can displace last month's.
_KEPT_LOOKS, _STRANGERS_LOOKS = 10, 4
_KEPT_NAMES = 24


class SourceMemory:
    """`counted_s` is how much of a file the memory holds already. That part teaches nothing again."""

    def __init__(self, knowledge: Knowledge, opening: Opening) -> None:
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

    def learn(self, portraits: Mapping[int, Portrait], scales: Scales) -> None:
        """Takes in a stretch that will not be named again."""
        own, knowledge = self._take_over(), self._knowledge
        self._claims = {number: claim * _FADE for number, claim in self._claims.items()}
        for number, portrait in portraits.items():
            source = own.setdefault(number, f"{self._key}#person-{secrets.token_hex(4)}")
            person = knowledge.cast.people.get(number)
            folded = _folded(person.portraits.get(source) if person else None, portrait)
            knowledge.put(source, {number: folded}, Scales(), saved=self._saved)
            self._claims[number] = self._claims.get(number, 0.0) + portrait.seconds
        source = f"{self._key}#scales"
        pooled = pooled_scales([knowledge.scales.get(source, Scales()), scales])
        knowledge.put(source, {}, pooled, saved=self._saved)
        self._thin_out(own)

    def save_window(self, portraits: Mapping[int, Portrait], scales: Scales, until_s: float) -> None:
        """Has the open window saved, in place of its last state."""
        self._take_over()
        if self._saved:
            if self._latest:
                self._knowledge.withdraw(self._latest, saved=True)
            self._latest = f"{self._key}#until-{math.ceil(until_s + 1e-3)}"
            trimmed = {number: _folded(None, portrait) for number, portrait in portraits.items()}
            self._knowledge.pass_on(self._latest, trimmed, scales)

    def finish(self, portraits: Mapping[int, Portrait], scales: Scales, until_s: float) -> None:
        """Learns the last window, and leaves a mark of how far the source was watched."""
        self.learn(portraits, scales)
        self.save_window({}, Scales(), until_s)
        if self._latest:
            self._knowledge.put(self._latest, {}, Scales(), saved=True)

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

    def _shown_by(self, source: str) -> dict[int, Portrait]:
        people = self._knowledge.cast.people.values()
        return {person.id: person.portraits[source] for person in people if source in person.portraits}


def _reach_s(source: str) -> float:
    """`onscreen name` numbers its sections, and sees all of a video."""
    section = source.rpartition("#")[2]
    if section.startswith("until-"):
        return float(section.removeprefix("until-"))
    return math.inf if section.isdigit() else 0.0


def _folded(old: Portrait | None, new: Portrait) -> Portrait:
    """Both in one, with only the most telling names and the longest looks."""
    parts = {"new": new}
    if old:
        faded = [replace(look, seconds=look.seconds * _LOOK_FADE) for look in old.looks]
        parts["old"] = replace(old, looks=faded)
    whole = whole_portrait(Known(id=0, portraits=parts))
    telling = sorted(whole.evidence.items(), key=lambda item: (item[1] < 1, -abs(item[1])))[:_KEPT_NAMES]
    looks = whole.looks[: _KEPT_LOOKS if likeliest_name(whole, 1.0) else _STRANGERS_LOOKS]
    return replace(whole, evidence=dict(telling), looks=looks)
