"""The cast so far: who has been seen, for how long, and their best face."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ...naming.rulings import Rulings
from ...protocol.live_messages import GalleryEdit, LiveReport
from ...protocol.records.decisions import folded
from ...protocol.records.identities import Sight

_OPEN_TRACKS = 1000  # More than the classifier can still correct.
_MOST_PEOPLE = 300


@dataclass
class RosterEntry:
    person: int
    name: str | None = None
    seconds: float = 0.0
    last_seen_wall_s: float = 0.0
    quality: float = -1.0
    thumbnail: bytes = field(default=b"", repr=False)

    def include(self, other: "RosterEntry") -> None:
        self.seconds += other.seconds
        self.last_seen_wall_s = max(self.last_seen_wall_s, other.last_seen_wall_s)
        if other.quality > self.quality:
            self.quality, self.thumbnail = other.quality, other.thumbnail


_ByLabel: TypeAlias = dict[tuple[int, str | None], RosterEntry]  # By person and name.


class Roster:
    """Any thread may read it."""

    def __init__(self) -> None:
        self._tracks: dict[tuple[str, int], RosterEntry] = {}  # Least lately seen first.
        self._settled: _ByLabel = {}
        self._rulings = Rulings(GalleryEdit())
        self._lock = threading.Lock()

    def add(self, source: str, seen: LiveReport) -> None:
        with self._lock:
            for label in seen.labels:
                if label.state == "new":
                    self._tracks[source, label.track] = RosterEntry(label.person)
                if track := self._tracks.get((source, label.track)):
                    track.person, track.name = label.person, label.name
            for piece in seen.stretch.tracks if seen.stretch else ():
                if seen.info and (track := self._tracks.pop((source, piece.id), None)):
                    self._tracks[source, piece.id] = track
                    track.seconds += float(piece.times_s[-1] - piece.times_s[0])
                    track.last_seen_wall_s = seen.info.wall_s[-1]
                    for face in piece.faces:
                        track.include(RosterEntry(0, quality=face.quality, thumbnail=face.thumbnail))
            while len(self._tracks) > _OPEN_TRACKS:
                _gather([self._tracks.pop(next(iter(self._tracks)))], self._settled)
            if len(self._settled) > _MOST_PEOPLE:
                least = min(self._settled.values(), key=lambda each: (bool(each.name), each.last_seen_wall_s))
                del self._settled[least.person, least.name]

    def amend(self, renamed: Mapping[int, tuple[str, str | None]], rulings: Rulings) -> None:
        """After a user's decision. It also reaches the tracks that the classifier has let go."""
        with self._lock:
            self._rulings = rulings
            for entry in (*self._tracks.values(), *self._settled.values()):
                old, new = renamed.get(entry.person, (None, None))
                entry.name = new if entry.name == old else entry.name
            self._tracks = {key: e for key, e in self._tracks.items() if e.person not in rulings.forgotten}
            self._settled = _gather(
                (e for e in self._settled.values() if e.person not in rulings.forgotten), {}
            )

    def members(self) -> list[RosterEntry]:
        """The named, each once, and then the rest, by falling screen time."""
        with self._lock:
            rulings, parts = self._rulings, _gather([*self._settled.values(), *self._tracks.values()], {})
        people: dict[str | int, RosterEntry] = {}
        names: dict[int, str] = {}  # The one that each person bore longest.
        for part in sorted(parts.values(), key=lambda part: (not part.name, -part.seconds)):
            part.person = rulings.heir(part.person)
            if part.name:
                names.setdefault(part.person, folded(part.name))
            who = folded(part.name) if part.name else names.get(part.person, part.person)
            if who in people:
                people[who].include(part)
            elif part.person not in rulings.forgotten:
                people[who] = part
        return sorted(people.values(), key=lambda member: (not member.name, -member.seconds))

    def sights(self, people: set[int]) -> dict[int, Sight]:
        with self._lock:
            parts = _gather((track for track in self._tracks.values() if track.person in people), {})
        found: dict[int, RosterEntry] = {}
        for part in sorted(parts.values(), key=lambda part: (not part.name, -part.seconds)):
            if found.setdefault(part.person, part) is not part:
                found[part.person].include(part)
        return {number: Sight(each.name, each.thumbnail, each.quality) for number, each in found.items()}


def _gather(parts: Iterable[RosterEntry], people: _ByLabel) -> _ByLabel:
    for part in parts:
        if (part.person, part.name) in people:
            people[part.person, part.name].include(part)
        else:
            people[part.person, part.name] = replace(part)
    return people
