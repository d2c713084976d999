"""One video's result, as the Python API hands it out."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ..protocol.analysis import PROFILE_YAW_DEG, Analysis
from ..protocol.dialogue import Dialogue
from ..protocol.errors import InputError
from ..protocol.labels import Labels
from ..protocol.wire import Array
from ..store.results import REPORT, find_results, read_stored
from .cast import Interval, NamedTrack, Person, gather_people
from .summary import summarise

# The tables round times to milliseconds. Such a time must still find its own frame.
ROUNDING_S = 0.00051


@dataclass(frozen=True)
class Sighting:
    """A face in one frame."""

    time_s: float
    track: int
    person: int
    name: str | None
    confidence: float
    view: str  # "frontal" or "profile"
    box: tuple[float, float, float, float]  # x, y, w, h as fractions of the picture


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    analysis: Analysis = field(repr=False)
    dialogue: Dialogue = field(repr=False)
    labels: Labels = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def cast(self) -> list[Person]:
        """The named people who were seen, by falling screen time."""
        return [person for person in self._people if person.name and person.tracks]

    @property
    def unnamed(self) -> list[Person]:
        return [person for person in self._people if not person.name]

    @property
    def unseen(self) -> list[Person]:
        """Speakers in the text whose name no face got."""
        return [person for person in self._people if not person.tracks]

    @property
    def notes(self) -> list[str]:
        """What was skipped, corrected or repaired."""
        return list(dict.fromkeys([*self.analysis.notes, *self.dialogue.notes]))

    @property
    def duration_s(self) -> float:
        """When the last frame leaves the screen."""
        return float(self._frame_ends_s[-1]) if len(self._frame_ends_s) else 0.0

    @cached_property
    def tracks(self) -> list[NamedTrack]:
        frames = self._frames_at(np.array([track.times_s[-1] for track in self.analysis.tracks]), 1e-6)
        ends_s = self._frame_ends_s[frames].tolist()
        return [
            NamedTrack(
                id=track.id,
                shot=track.shot,
                start_s=float(track.times_s[0]),
                end_s=end_s,
                person=label.person,
                name=label.name,
                confidence=float(label.confidence) if label.name else 0.0,
            )
            for track, label, end_s in zip(self.analysis.tracks, self.labels.tracks, ends_s, strict=True)
        ]

    @cached_property
    def shots(self) -> list[Interval]:
        starts_s = self.analysis.shot_starts_s.tolist()
        return list(map(Interval, starts_s, [*starts_s[1:], self.duration_s]))

    def on_screen(self, time_s: float) -> list[Sighting]:
        """The faces in the frame that shows at `time_s`, from left to right."""
        frame = int(self._frames_at(time_s, ROUNDING_S))
        if frame < 0 or not time_s < self.duration_s:
            return []
        frame_s = float(self.analysis.frame_times_s[frame])
        sightings = []
        for named, track in zip(self.tracks, self.analysis.tracks, strict=True):
            if named.start_s <= frame_s + 1e-6 < named.end_s:
                at = int(np.abs(track.times_s - frame_s).argmin())
                view, box = str(views(track.yaw_deg[at])), tuple(track.boxes[at].tolist())
                sightings.append(
                    Sighting(frame_s, named.id, named.person, named.name, named.confidence, view, box)
                )
        return sorted(sightings, key=lambda sighting: sighting.box)

    def appearances(self, name: str) -> list[Interval]:
        """When this person is on screen. Case is ignored, and a name that no face got gives nothing."""
        matches = [person for person in self.cast if person.title.casefold() == name.casefold()]
        return list(min(matches, key=lambda person: person.name != name).appearances) if matches else []

    def summary(self) -> str:
        """The cast and their screen time, for a terminal."""
        title = Path(self.analysis.video.path).name
        return summarise(title, self.duration_s, len(self.shots), self.cast, self.unnamed, self.unseen)

    @cached_property
    def _people(self) -> list[Person]:
        return gather_people(self.tracks, self.dialogue, self.labels)

    @cached_property
    def _frame_ends_s(self) -> Array:
        """A frame shows until the next. The last gets a typical length, since the sound may outlast it."""
        times_s = self.analysis.frame_times_s
        if len(times_s) < 2:
            frames, seconds = self.analysis.video.frame_rate
            return times_s + (seconds / frames if frames else 0.04)
        return np.append(times_s[1:], times_s[-1] + np.median(np.diff(times_s)))

    def _frames_at(self, times_s: Array | float, slack_s: float) -> Array:
        return np.asarray(np.searchsorted(self.analysis.frame_times_s, times_s + slack_s, side="right") - 1)


def views(yaw_deg: Array) -> Array:
    return np.where(np.abs(yaw_deg) >= PROFILE_YAW_DEG, "profile", "frontal")


def load(folder: str | os.PathLike[str]) -> Result:
    """Opens a saved result: one video's folder, or a parent that holds only one."""
    found = find_results(Path(folder))
    if len(found) > 1:
        raise InputError(folder, f"holds {len(found)} results: choose one, such as {found[0]}")
    return Result(found[0], *read_stored(found[0]))
