"""One video's result, as the Python API hands it out."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np

from ...naming.straps import LowerThird, find_straps
from ...protocol.errors import InputError
from ...protocol.lower_thirds import LOWER_THIRD
from ...protocol.names import folded
from ...protocol.records import Array
from ...protocol.records.analysis import PROFILE_YAW_DEG, Analysis
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import NOT_A_FACE, Labels, Programme
from ...store.archive import gallery_of, root_of
from ...store.corrections import read_corrections
from ...store.gallery import GalleryFile
from ...store.results import REPORT, Names, find_results, read_stored
from .cast import Company, Interval, NamedTrack, Person, find_company, gather_people, summarise
from .corrections import Decider, concerning, is_applied
from .erasure import erased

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
    relative_video: str = field(default="", repr=False)  # The path from the folder to the video.
    records: dict[int, dict[str, str]] = field(default_factory=dict, repr=False)  # By person.
    extras: frozenset[int] = field(default=frozenset(), repr=False)  # Those said in review to have no name.
    season_link: str = field(default="", repr=False)  # From the report to the season's, if there is one.
    stored_timecode: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, folder: Path, analysis: Analysis, names: Names) -> "Result":
        shown = names.corrected or names
        records, extras = (names.corrected.records, names.corrected.extras) if names.corrected else ((), ())
        return cls(
            *(folder, analysis, shown.dialogue, shown.labels, names.relative_video),
            records=dict(records),
            extras=frozenset(extras),
            season_link=names.basis.season if names.basis else "",
            stored_timecode=names.timecode,
        )

    @property
    def video_file(self) -> Path | None:
        """Where the video was named, unless it has moved with the result. None for a stream or a camera."""
        path = Path(self.analysis.video.path)
        if not path.is_absolute():
            return None
        with suppress(OSError):  # Where it was may be closed to this user.
            if path.exists():
                return None if path.is_char_device() else path
        moved = os.path.normpath(self.folder.resolve() / self.relative_video)
        return Path(moved) if os.path.isfile(moved) else path  # noqa: PTH113 (never raises)

    @cached_property
    def timecode(self) -> str | None:
        """That of the first picture. It is empty if the video has none, and None if that is not known."""
        if self.stored_timecode is None and self.video_file:
            from ...drivers.video import start_timecode  # Reading a result should not wait for FFmpeg.

            with suppress(InputError):
                return start_timecode(self.video_file) or ""
        return self.stored_timecode

    @property
    def title(self) -> str:
        """The video's file name. An address may hold a password, so a stream goes by its folder."""
        path = self.analysis.video.path
        return self.folder.name if "://" in path else Path(path).name or self.folder.name

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def cast(self) -> list[Person]:
        """The named people who were seen, by falling screen time."""
        return [person for person in self._people if person.name and person.tracks]

    @property
    def unnamed(self) -> list[Person]:
        return [person for person in self._people if person.tracks and not person.name]

    @property
    def unseen(self) -> list[Person]:
        """Those who are only heard, with or without a name."""
        return [person for person in self._people if not person.tracks]

    @property
    def everyone(self) -> list[Person]:
        return [*self.cast, *self.unnamed, *self.unseen]

    @cached_property
    def lower_thirds(self) -> dict[str, list[LowerThird]]:
        """By a person's name, the lower thirds that it rests on."""
        labels, found = self.labels.tracks, {}
        for strap in find_straps(
            Programme.of(self.analysis, self.dialogue), [each.person for each in labels]
        ):
            label = labels[strap.track]
            if strap.is_sure and label.name and label.reasons.get(LOWER_THIRD, 0) > 0:
                found.setdefault(label.name, []).append(strap)
        return found

    @cached_property
    def roles(self) -> dict[str, str]:
        """By name, what a lower third says that each person is: the first here, or else the gallery's."""
        known = {label.name: label.role for label in self.labels.tracks if label.name and label.role}
        given = ((name, [each.role for each in own if each.role]) for name, own in self.lower_thirds.items())
        return known | {name: roles[0] for name, roles in given if roles}

    @cached_property
    def company(self) -> list[Company]:
        """Which of the cast appear together, longest first."""
        return find_company(self.cast)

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
        """Without those that an editor marked as not a face. `id` is the place in `analysis.tracks`."""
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
            if label.person != NOT_A_FACE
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
        starts_s, ends_s = self._track_spans_s
        for index in np.flatnonzero((starts_s <= frame_s + 1e-6) & (frame_s + 1e-6 < ends_s)):
            named = self.tracks[index]
            track = self.analysis.tracks[named.id]
            at = int(np.abs(track.times_s - frame_s).argmin())
            view, box = str(views(track.yaw_deg[at])), tuple(track.boxes[at].tolist())
            sightings.append(
                Sighting(frame_s, named.id, named.person, named.name, named.confidence, view, box)
            )
        return sorted(sightings, key=lambda sighting: sighting.box)

    def appearances(self, name: str) -> list[Interval]:
        """When this person is on screen. Case is ignored, and a name that no face got gives nothing."""
        matches = [person for person in self.cast if folded(person.title) == folded(name)]
        return list(min(matches, key=lambda person: person.name != name).appearances) if matches else []

    def summary(self) -> str:
        """The cast and their screen time, for a terminal."""
        table = summarise(self.title, self.duration_s, len(self.shots), self.cast, self.unnamed, self.unseen)
        return f"{table}\n  {self.caveat}" if self.caveat else table

    @property
    def caveat(self) -> str | None:
        """What a reader must know before trusting the names."""
        if "embedding" in self.analysis.models:
            return None
        return "Named without a face embedding, so fewer faces have names. See: onscreen models"

    @cached_property
    def _track_spans_s(self) -> Array:
        return np.array([(track.start_s, track.end_s) for track in self.tracks]).reshape(-1, 2).T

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


def relative_path(video: Path, folder: Path) -> str:
    """From a result folder to its video. Empty for a stream, and on Windows for another drive."""
    with suppress(ValueError):
        if video.is_absolute():
            return Path(os.path.relpath(video, folder.resolve())).as_posix()
    return ""


def views(yaw_deg: Array) -> Array:
    return np.where(np.abs(yaw_deg) >= PROFILE_YAW_DEG, "profile", "frontal")


def load(folder: str | os.PathLike[str]) -> Result:
    """Opens a saved result: one video's folder, or a parent that holds only one."""
    found = find_results(Path(folder))
    if len(found) > 1:
        raise InputError(folder, f"holds {len(found)} results: choose one, such as {found[0]}")
    return _load(found[0])


def load_all(folder: str | os.PathLike[str]) -> list[Result]:
    """Opens every result in or below a folder, in order of name."""
    return [_load(found) for found in find_results(Path(folder))]


def _load(folder: Path) -> Result:
    """It writes nothing. Decisions that have not reached the result's files yet are applied in memory."""
    analysis, names, _ = read_stored(folder)
    decisions = read_corrections(folder)
    if names.basis and (path := gallery_of(root_of(folder))).is_file():
        with suppress(InputError), GalleryFile(path) as gallery:  # A reader may be barred from the gallery.
            if gallery.log.id == names.basis.gallery:
                decisions = concerning(gallery.log.ledger, gallery.log.read(names.basis.key), names)
                analysis, names, _ = erased(analysis, names, decisions)
                if not is_applied(names, decisions):
                    spare = count(gallery.last_number + 1).__next__
                    owner = partial(gallery.owner, but=names.basis.key if names.basis else "")
                    names = Decider(analysis, names).decided(names, decisions, owner, spare)
                return Result.of(folder, analysis, names)
    if not is_applied(names, decisions):
        names = Decider(analysis, names).decided(names, decisions)
    return Result.of(folder, analysis, names)
