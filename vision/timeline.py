"""The timeline gathers tracks and observations as they come, for a file, a live window and the as-run log.

It is fed stretches in order. A stretch may be a run or a whole span, and may hold only a piece of a track.
Pieces that have one number are one track, and so are the series that are observed on it. Consecutive
stretches share a frame, and of that frame the earlier piece is kept, since it has seen the face move.

Pieces are joined only when somebody asks for the whole, so adding costs the same however long a track is.
`as_analysis` finally numbers the tracks and the shots, and fills the frames that nobody looked at.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from math import inf

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.analysis import (
    SOUND_RATE_HZ,
    Analysis,
    DescribedFace,
    Observation,
    Sound,
    Stretch,
    Track,
    VideoInfo,
)
from .geometry import box_overlaps
from .point_tracks import best_joins

MAX_FACES_PER_TRACK = 12


class Timeline:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._frame_times_s: list[Array] = [np.empty(0)]
        self._between_s: list[float] = []
        self._cuts_s: list[float] = []
        self._sounds: list[Sound] = []
        self._pieces: dict[int, list[Track]] = {}
        self._observations: defaultdict[int | None, list[Observation]] = defaultdict(list)  # By track.

    def add(self, stretch: Stretch) -> None:
        self._frame_times_s.append(stretch.frame_times_s)
        self._between_s += stretch.between_s
        self._cuts_s += stretch.cuts_s
        self._sounds.append(stretch.sound)
        self.notes += stretch.notes
        for piece in sorted(stretch.tracks, key=lambda piece: piece.times_s[0]):
            self._pieces.setdefault(piece.id, []).append(piece)
        for observation in sorted(stretch.observations, key=lambda each: each.start_s):
            if observation.track is None or observation.track in self._pieces:
                self._observations[observation.track].append(observation)

    def start_s(self, track: int) -> float:
        return float(self._pieces[track][0].times_s[0])

    def end_s(self, track: int) -> float:
        return float(self._pieces[track][-1].times_s[-1])

    def last_box(self, track: int) -> Array:
        return self._pieces[track][-1].boxes[-1]

    def track(self, number: int) -> Track:
        self._pieces[number] = [_joined_pieces(self._pieces[number])]
        return self._pieces[number][0]

    def observations(self, tracks: Iterable[int | None]) -> list[Observation]:
        """Those on these tracks. None stands for the observations that are on no track."""
        found = []
        for track in tracks:
            self._observations[track] = _joined_series(self._observations[track])
            found += self._observations[track]
        return found

    def stretch(self, tracks: Iterable[int] | None = None, from_s: float = -inf) -> Stretch:
        """All that it holds, or only these tracks, or only from this time on."""
        numbers = [n for n in (self._pieces if tracks is None else tracks) if self.end_s(n) >= from_s]
        self._frame_times_s = [np.unique(np.concatenate(self._frame_times_s))]
        self._sounds = [_join_sounds(self._sounds)]
        return Stretch(
            frame_times_s=self._frame_times_s[0][self._frame_times_s[0] >= from_s],
            between_s=[time_s for time_s in self._between_s if time_s >= from_s],
            cuts_s=[time_s for time_s in self._cuts_s if time_s >= from_s],
            tracks=[track_from(self.track(number), from_s) for number in numbers],
            observations=self.observations([None, *numbers]),
            sound=self._sounds[0],
            notes=list(dict.fromkeys(self.notes)),
        )

    def drop(self, track: int) -> None:
        self._pieces.pop(track, None)
        self._observations.pop(track, None)

    def split(self, number: int, time_s: float) -> tuple[Track, list[Observation]]:
        """Gives up a track's frames before this time. It keeps its last frame, and faces to be known by."""
        track = self.track(number)
        at = int(track.times_s.searchsorted(time_s))
        earlier = [face for face in track.faces if face.time_s < time_s]
        later = track.faces[max(min(len(earlier), len(track.faces) - 2), 0) :]
        self._pieces[number] = [
            replace(_frames(track, slice(min(at, len(track.times_s) - 1), None)), faces=later)
        ]
        given = replace(_frames(track, slice(max(at, 1))), faces=earlier or track.faces[:1])
        return given, self.split_observations(number, time_s)

    def split_observations(self, track: int | None, time_s: float) -> list[Observation]:
        """Gives up what was observed on a track, or on none, before this time."""
        given, kept = [], []
        for each in self.observations([track]):
            if each.times_s is None or each.values is None:
                (given if each.end_s < time_s else kept).append(each)
            else:  # A row covers the time since the one before, so both sides need the first one after.
                at = min(int(each.times_s.searchsorted(time_s)), len(each.times_s) - 1)
                given.append(_series(each, each.times_s[: at + 1], each.values[: at + 1]))
                kept.append(_series(each, each.times_s[at:].copy(), each.values[at:].copy()))
        self._observations[track] = kept
        return given

    def forget(self, until_s: float) -> None:
        """Lets go of the frames, cuts, sound and notes before this time. The tracks stay."""
        times_s = np.concatenate(self._frame_times_s)
        self._frame_times_s, self.notes = [times_s[times_s >= until_s]], []
        self._between_s = [time_s for time_s in self._between_s if time_s >= until_s]
        self._cuts_s = [time_s for time_s in self._cuts_s if time_s >= until_s]
        first = round(until_s * SOUND_RATE_HZ)
        self._sounds = [
            Sound(first=max(first, sound.first), level_db=sound.level_db[max(first - sound.first, 0) :])
            for sound in self._sounds
            if sound.first + len(sound.level_db) > first
        ]


def renumbered(stretch: Stretch, new_number: Callable[[int], int | None]) -> Stretch:
    """The same, with other numbers for its tracks. One that gets None is left out."""
    tracks = [replace(t, id=number) for t in stretch.tracks if (number := new_number(t.id)) is not None]
    observations = [
        replace(each, track=None if each.track is None else new_number(each.track))
        for each in stretch.observations
        if each.track is None or new_number(each.track) is not None
    ]
    return replace(stretch, tracks=tracks, observations=observations)


def join_spans(spans: Iterable[Stretch]) -> Stretch:
    """Joins a video's spans, given in order. Neighbours share a frame, where their tracks meet."""
    timeline, unused = Timeline(), count()
    numbers: dict[int, int] = {}
    for span in spans:
        if len(span.frame_times_s):
            first_s = span.frame_times_s[0]
            reaching = [number for number in numbers.values() if timeline.end_s(number) == first_s]
            starting = [track for track in span.tracks if track.times_s[0] == first_s]
            overlaps = box_overlaps(
                np.array([timeline.last_box(number) for number in reaching]).reshape(-1, 4),
                np.array([track.boxes[0] for track in starting]).reshape(-1, 4),
            )
            numbers = {track.id: next(unused) for track in span.tracks}
            numbers |= {starting[column].id: reaching[row] for row, column in best_joins(overlaps)}
        timeline.add(renumbered(span, numbers.get))
    return timeline.stretch()


def as_analysis(
    stretch: Stretch, video: VideoInfo, models: dict[str, str], zero_s: float = 0.0
) -> tuple[Analysis, list[int]]:
    """With its times counted from `zero_s`. Also returns the number that each track had in the stretch."""
    frame_times_s = np.union1d(stretch.frame_times_s, stretch.between_s)
    cuts_s = np.unique([time_s for time_s in stretch.cuts_s if time_s > frame_times_s[0]])
    # A face that appears within a shot is as likely as not to be in the skipped frame before.
    skipped = np.isin(frame_times_s[:-1], stretch.between_s) & ~np.isin(frame_times_s[1:], cuts_s)
    sooner_s = dict(zip(frame_times_s[1:][skipped], frame_times_s[:-1][skipped], strict=True))
    filled = [_without_gaps(track, frame_times_s, sooner_s) for track in stretch.tracks]
    filled.sort(key=lambda track: (track.times_s[0], track.boxes[0, 0]))
    places = {track.id: place for place, track in enumerate(filled)}
    ordered = renumbered(replace(stretch, tracks=filled), places.get)

    def moved(track: Track) -> Track:
        shot = int(cuts_s.searchsorted(track.times_s[0], "right"))
        faces = [replace(face, time_s=face.time_s - zero_s) for face in track.faces]
        return replace(track, shot=shot, times_s=track.times_s - zero_s, faces=faces)

    def shifted(each: Observation) -> Observation:
        times_s = None if each.times_s is None else each.times_s - zero_s
        return replace(each, start_s=each.start_s - zero_s, end_s=each.end_s - zero_s, times_s=times_s)

    analysis = Analysis(
        video=video,
        frame_times_s=frame_times_s - zero_s,
        shot_starts_s=np.concatenate([[0.0], cuts_s - zero_s]),
        tracks=list(map(moved, ordered.tracks)),
        observations=list(map(shifted, ordered.observations)),
        sound=replace(stretch.sound, first=stretch.sound.first - round(zero_s * SOUND_RATE_HZ)),
        models=models,
        notes=stretch.notes,
    )
    return analysis, list(places)


def track_from(track: Track, time_s: float) -> Track:
    first = int(track.times_s.searchsorted(time_s))
    return _frames(track, slice(first, None)) if first else track


def _frames(track: Track, frames: slice) -> Track:
    return replace(track, **{name: values[frames].copy() for name, values in track.series().items()})


def _joined_pieces(pieces: list[Track]) -> Track:
    if len(pieces) == 1:
        return pieces[0]
    kept = np.unique(np.concatenate([piece.times_s for piece in pieces]), return_index=True)[1]
    series = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])[kept] for name in pieces[0].series()
    }
    faces = _most_varied([face for piece in pieces for face in piece.faces])
    return replace(pieces[0], faces=faces, **series)


def _joined_series(observations: Sequence[Observation]) -> list[Observation]:
    single, series = [], defaultdict(list)
    for each in observations:
        (single if each.times_s is None else series[each.kind]).append(each)
    for pieces in series.values():
        if len(pieces) > 1:
            times_s, kept = np.unique(np.concatenate([piece.times_s for piece in pieces]), return_index=True)
            pieces[0] = _series(pieces[0], times_s, np.concatenate([piece.values for piece in pieces])[kept])
    return single + [pieces[0] for pieces in series.values()]


def _series(like: Observation, times_s: Array, values: Array) -> Observation:
    return replace(like, start_s=float(times_s[0]), end_s=float(times_s[-1]), times_s=times_s, values=values)


def _most_varied(faces: list[DescribedFace]) -> list[DescribedFace]:
    """Keeps the best of each view, so that a long track costs no more to name than a short one."""
    if len(faces) <= MAX_FACES_PER_TRACK:
        return faces
    views: defaultdict[int, list[DescribedFace]] = defaultdict(list)
    for face in sorted(faces, key=lambda face: -face.quality):
        views[round(face.yaw_deg / 30)].append(face)
    ranked = sorted((pair for view in views.values() for pair in enumerate(view)), key=lambda pair: pair[0])
    return sorted((face for _, face in ranked[:MAX_FACES_PER_TRACK]), key=lambda face: face.time_s)


def _without_gaps(track: Track, frame_times_s: Array, sooner_s: dict[float, float]) -> Track:
    """Fills the frames that were in no run, and those in which the face was lost."""
    start_s, end_s = map(float, track.times_s[[0, -1]])
    first, last = frame_times_s.searchsorted([sooner_s.get(start_s, start_s), end_s])
    times_s = frame_times_s[first : last + 1]
    if len(times_s) <= len(track.times_s):
        return track

    def filled(values: Array) -> Array:
        return np.interp(times_s, track.times_s, values).astype(np.float32)

    return replace(
        track,
        times_s=times_s,
        boxes=np.column_stack([filled(column) for column in track.boxes.T]),
        yaw_deg=filled(track.yaw_deg),
        tilt_deg=None if track.tilt_deg is None else filled(track.tilt_deg),
    )


def _join_sounds(sounds: list[Sound]) -> Sound:
    sounds = [sound for sound in sounds if len(sound.level_db)]
    first = min((sound.first for sound in sounds), default=0)
    stop = max((sound.first + len(sound.level_db) for sound in sounds), default=0)
    level_db = np.full(stop - first, np.nan, np.float32)
    for sound in sounds:
        place = level_db[sound.first - first :][: len(sound.level_db)]
        np.fmax(place, sound.level_db, out=place)
    return Sound(first=first, level_db=level_db)
