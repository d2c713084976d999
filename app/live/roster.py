"""The cast so far: who has been seen, for how long, and their best face."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...protocol.live_messages import LiveReport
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
        self.name = other.name or self.name
        if other.quality > self.quality:
            self.quality, self.thumbnail = other.quality, other.thumbnail


class Roster:
    """Any thread may read it."""

    def __init__(self) -> None:
        self._tracks: dict[tuple[str, int], RosterEntry] = {}  # Least lately seen first.
        self._settled: dict[int, RosterEntry] = {}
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
                del self._settled[least.person]

    def members(self) -> list[RosterEntry]:
        """The named, and then the rest, by falling screen time."""
        with self._lock:
            people = _gather([*self._settled.values(), *self._tracks.values()], {})
        return sorted(people.values(), key=lambda member: (not member.name, -member.seconds))

    def sights(self, people: set[int]) -> dict[int, Sight]:
        with self._lock:
            found = _gather((track for track in self._tracks.values() if track.person in people), {})
        return {number: Sight(each.name, each.thumbnail, each.quality) for number, each in found.items()}


def _gather(parts: Iterable[RosterEntry], people: dict[int, RosterEntry]) -> dict[int, RosterEntry]:
    for part in parts:
        if part.person in people:
            people[part.person].include(part)
        else:
            people[part.person] = replace(part)
    return people
