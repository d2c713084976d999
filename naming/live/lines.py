"""A stream's recent lines, moved back to when they were spoken."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ...protocol.analysis import Track
from ...protocol.dialogue import Dialogue, Line
from ...protocol.live import Text
from ..sightings import find_sightings, speaking_tracks
from .lag import CaptionLag

_MOST_LINES = 400
_SURELY_SPEAKS = 0.5


class RecentLines:
    def __init__(self) -> None:
        self.lag = CaptionLag()
        self.captioned: list[Line] = []  # At their captions' times.
        self._scene_casts: list[list[str]] = []
        self._growing_s: float | None = None
        self._told: set[float] = set()

    def hear(self, text: Text, spellings: Mapping[str, str]) -> None:
        self.lag.expect(text.origin)
        kept = [line for line in self.captioned if line.start_s < text.from_s]
        self.captioned, self._growing_s = (kept + text.dialogue.lines)[-_MOST_LINES:], text.growing_s
        self._scene_casts = text.dialogue.scene_casts or self._scene_casts
        self.respell(spellings)

    def respell(self, spellings: Mapping[str, str]) -> None:
        """Gives the speakers the names that they have in the gallery."""

        def spelt(name: str) -> str:
            return spellings.get(name.casefold(), name)

        self.captioned = [
            replace(line, speaker=line.speaker and spelt(line.speaker)) for line in self.captioned
        ]
        self._scene_casts = [[spelt(name) for name in cast] for cast in self._scene_casts]

    def forget(self, until_s: float) -> None:
        self.captioned = [line for line in self.captioned if line.end_s >= until_s]
        self._told.intersection_update(line.start_s for line in self.captioned)

    def dialogue(self, from_s: float) -> Dialogue:
        """The lines from this time on. While the lag is in doubt, so are they."""
        lines = [self._spoken(line) for line in self.captioned if line.start_s >= from_s]
        return Dialogue(lines=lines, scene_casts=self._scene_casts)

    def take_finished(self, now_s: float) -> list[Line]:
        """Each line once, when it is over and its caption is complete."""
        finished = [
            line
            for line in self.captioned
            if line.start_s not in self._told
            and line.end_s - self.lag.lag_s <= now_s
            and (line.start_s != self._growing_s or now_s == float("inf"))
        ]
        self._told.update(line.start_s for line in finished)
        return [replace(self._spoken(line), confidence=line.confidence, scene=None) for line in finished]

    def _spoken(self, line: Line) -> Line:
        lag_s = min(self.lag.lag_s, line.start_s)
        return replace(
            line,
            start_s=line.start_s - lag_s,
            end_s=line.end_s - lag_s,
            confidence=line.confidence * self.lag.sureness,
        )


def speakers_seen(
    lines: Sequence[Line], tracks: Sequence[Track], names: Sequence[str | None]
) -> list[int | None]:
    """Which track speaks each line: the one with the speaker's name, or else one whose lips say so."""
    sightings = find_sightings(tracks, lines)
    found = speaking_tracks(sightings, lines, names)
    for row in (-sightings.weight * sightings.speaks).argsort().tolist():
        line, track = int(sightings.line[row]), int(sightings.track[row])
        could_be = names[track] is None or lines[line].speaker is None
        if found[line] is None and could_be and sightings.speaks[row] > _SURELY_SPEAKS:
            found[line] = track
    return found
