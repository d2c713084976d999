"""Puts tracklets together into a span's tracks, and spans into a video's analysis."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from ..protocol.messages import Findings, SpanAnalysis
from ..protocol.records import Array
from ..protocol.records.analysis import Analysis, DescribedFace, Sound, Track, VideoInfo
from .geometry import box_overlaps
from .point_tracks import best_joins

MAX_FACES_PER_TRACK = 12


@dataclass
class SpanAssembly:
    """Feed it a span's findings in order."""

    _frame_times_s: list[Array] = field(default_factory=list)
    _between_s: list[float] = field(default_factory=list)
    _cuts_s: list[float] = field(default_factory=list)
    _sounds: list[Sound] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _pieces: defaultdict[int | None, list[Track]] = field(default_factory=lambda: defaultdict(list))
    _tracks: list[Track] = field(default_factory=list)

    def feed(self, findings: Findings) -> float:
        """Returns how many seconds of video the findings add."""
        info = findings.info
        since_s = self._frame_times_s[-1][-1:] if self._frame_times_s else info.times_s[:1]
        self._frame_times_s.append(info.times_s)
        self._between_s += info.between_s
        self._sounds.append(info.sound)
        self._notes += info.notes
        if info.starts_shot:
            self._cuts_s.append(float(info.times_s[0]))
        for tracklet in findings.tracklets:
            self._pieces[tracklet.track].append(tracklet.as_track(info, shot=len(self._cuts_s)))
        for numbers in findings.settled:
            pieces = [piece for number in numbers for piece in self._pieces.pop(number)]
            self._tracks.append(join_pieces(pieces))
        for number in findings.false:
            del self._pieces[number]
        return float((info.times_s[-1:] - since_s).sum())

    def finish(self, span: str) -> SpanAnalysis:
        frame_times_s = np.unique(np.concatenate([*self._frame_times_s, self._between_s]))
        # A face that appears within a shot is as likely as not to be in the skipped frame before.
        skipped = np.isin(frame_times_s[:-1], self._between_s) & ~np.isin(frame_times_s[1:], self._cuts_s)
        sooner_s = dict(zip(frame_times_s[1:][skipped], frame_times_s[:-1][skipped], strict=True))
        return SpanAnalysis(
            span=span,
            frame_times_s=frame_times_s,
            cuts_s=np.array(self._cuts_s),
            tracks=[_without_gaps(track, frame_times_s, sooner_s) for track in self._tracks],
            sound=_join_sounds(self._sounds),
            notes=self._notes,
        )


def join_spans(video: VideoInfo, spans: Sequence[SpanAnalysis], models: dict[str, str]) -> Analysis:
    """Joins a video's spans, given in order. Neighbours share a frame, where their tracks meet."""
    chains: list[list[Track]] = []
    reaching: list[list[Track]] = []  # The chains that reach the last frame so far.
    shot = 0
    for span in (span for span in spans if len(span.frame_times_s)):
        first_s, last_s = span.frame_times_s[[0, -1]]
        reaching = [chain for chain in reaching if chain[-1].times_s[-1] == first_s]
        starting = [index for index, track in enumerate(span.tracks) if track.times_s[0] == first_s]
        overlaps = box_overlaps(
            np.array([chain[-1].boxes[-1] for chain in reaching]).reshape(-1, 4),
            np.array([span.tracks[index].boxes[0] for index in starting]).reshape(-1, 4),
        )
        continued = {starting[column]: reaching[row] for row, column in best_joins(overlaps)}
        reaching = []
        for index, track in enumerate(span.tracks):
            chain = continued.get(index, [])
            if not chain:
                chains.append(chain)
            chain.append(replace(track, shot=shot + track.shot))
            if track.times_s[-1] == last_s:
                reaching.append(chain)
        shot += len(span.cuts_s)
    tracks = sorted(map(join_pieces, chains), key=lambda track: (track.times_s[0], track.boxes[0, 0]))
    return Analysis(
        video=video,
        frame_times_s=np.unique(np.concatenate([span.frame_times_s for span in spans])),
        shot_starts_s=np.concatenate([[0.0], *(span.cuts_s for span in spans)]),
        tracks=[replace(track, id=index) for index, track in enumerate(tracks)],
        sound=_join_sounds([span.sound for span in spans]),
        models=models,
        notes=list(dict.fromkeys(note for span in spans for note in span.notes)),
    )


def join_pieces(pieces: list[Track]) -> Track:
    """One track from its pieces, in order. Of a shared frame, the earlier piece has seen the lips move."""
    if len(pieces) == 1:
        return pieces[0]
    kept = np.unique(np.concatenate([piece.times_s for piece in pieces]), return_index=True)[1]
    series = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])[kept] for name in pieces[0].series()
    }
    faces = _most_varied([face for piece in pieces for face in piece.faces])
    return replace(pieces[0], faces=faces, **series)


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
    """Fills the frames that were in no run, and those between the pieces of a track that was broken."""
    start_s, end_s = map(float, track.times_s[[0, -1]])
    first, last = frame_times_s.searchsorted([sooner_s.get(start_s, start_s), end_s])
    times_s = frame_times_s[first : last + 1]
    if len(times_s) == len(track.times_s):
        return track

    def filled(values: Array) -> Array:
        return np.interp(times_s, track.times_s, values).astype(np.float32)

    # A measure of the lips covers the time since the last. A piece starts with none, so a break gets none.
    next_seen = track.times_s.searchsorted(times_s)
    return replace(
        track,
        times_s=times_s,
        boxes=np.column_stack([filled(column) for column in track.boxes.T]),
        yaw_deg=filled(track.yaw_deg),
        tilt_deg=None if track.tilt_deg is None else filled(track.tilt_deg),
        lips=track.lips[next_seen],
        speaking=track.speaking[next_seen],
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
