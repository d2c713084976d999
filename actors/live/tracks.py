"""A live stream's tracks, which grow run by run, and the events that tell of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ...protocol.analysis import Track
from ...protocol.events import Box, Face, Faces, Label, Shot
from ...protocol.labels import TrackLabel
from ...protocol.live import LiveFindings, Opening, Seen, Stamp
from ...protocol.messages import Tracklet
from ...protocol.wire import Array
from ...vision.detection import FAIR_SCORE
from ...vision.geometry import box_overlaps
from ...vision.linking import CLEAR_SCORE, LEAST_FEATURE_CONFIDENCE
from ..assembly import join_pieces

# The linker judges a track when it is over. A label cannot wait for that, and takes one clear
# detection, or more fair ones than the linker does, since live detections lie closer together.
_FAIR_COUNT = 3
_LOST_S = 0.5  # A face that is found in the same place sooner keeps its track.
_SAME_PLACE_OVERLAP = 0.5
_MOST_PIECES = 32
_CONFIDENCE_STEP = 0.1  # A smaller change is not worth an event.


class GrowingTrack:
    def __init__(self) -> None:
        self._pieces: list[Track] = []

    def add(self, piece: Track) -> None:
        self._pieces.append(piece)
        if len(self._pieces) > _MOST_PIECES:
            self.whole()

    @property
    def start_s(self) -> float:
        return float(self._pieces[0].times_s[0])

    @property
    def end_s(self) -> float:
        return float(self._pieces[-1].times_s[-1])

    @property
    def last_box(self) -> Array:
        return self._pieces[-1].boxes[-1]

    def whole(self) -> Track:
        self._pieces = [join_pieces(self._pieces)]
        return self._pieces[0]

    def cut(self, time_s: float) -> Track:
        """Gives up its frames before `time_s`. It keeps its last frame, and enough faces to be known by."""
        track = self.whole()
        at = int(track.times_s.searchsorted(time_s))
        earlier = [face for face in track.faces if face.time_s < time_s]
        later = track.faces[max(min(len(earlier), len(track.faces) - 2), 0) :]
        self._pieces = [replace(part_of(track, slice(min(at, len(track.times_s) - 1), None)), faces=later)]
        return replace(part_of(track, slice(max(at, 1))), faces=earlier or track.faces[:1])


def part_of(track: Track, frames: slice) -> Track:
    return replace(track, **{name: values[frames].copy() for name, values in track.series().items()})


@dataclass(eq=False)
class LiveTrack:
    frames: GrowingTrack = field(default_factory=GrowingTrack)
    number: int | None = None  # None until it is surely a face.
    label: TrackLabel = field(default_factory=lambda: TrackLabel(person=0))  # As last told.
    fair_scores: list[float] = field(default_factory=list)
    feature_confidences: list[float] = field(default_factory=list)

    def is_face(self, tracklet: Tracklet, first: int) -> bool:
        """Weighs the tracklet's detections from its frame `first` on, with those before."""
        self.fair_scores += [score for score in tracklet.scores[first:].tolist() if score >= FAIR_SCORE]
        self.feature_confidences += tracklet.feature_confidences
        del self.fair_scores[:-_FAIR_COUNT], self.feature_confidences[:-_MOST_PIECES]
        if sum(self.feature_confidences) < LEAST_FEATURE_CONFIDENCE * len(self.feature_confidences):
            return False
        return len(self.fair_scores) == _FAIR_COUNT or max(self.fair_scores, default=0) >= CLEAR_SCORE

    def event(self, state: Literal["new", "update", "end"], stamp: Stamp, box: Array | None = None) -> Label:
        assert self.number is not None
        label = self.label
        return Label(
            **stamp._asdict(),
            track=self.number,
            person=label.person,
            state=state,
            name=label.name,
            confidence=round(label.confidence, 3) if label.name else 0.0,
            box=_rounded(self.frames.last_box if box is None else box),
        )

    def relabel(self, label: TrackLabel) -> bool:
        """Takes the label if it is news."""
        old = self.label
        moved = bool(label.name) and abs(label.confidence - old.confidence) >= _CONFIDENCE_STEP
        if is_news := moved or (label.person, label.name) != (old.person, old.name):
            self.label = label
        return is_news


class Tracker:
    """`recent` holds the tracks that may still get another name, in order of their start."""

    def __init__(self, opening: Opening, new_person: Callable[[], int]) -> None:
        self.recent: list[LiveTrack] = []
        self.stamp = Stamp(opening.source, -float("inf"), 0.0, 0.0)  # Of the last frame.
        self._new_person = new_person
        self._next_track, self._shot = opening.first_track, opening.first_shot - 1
        self._open: dict[int | None, LiveTrack] = {}  # By the linker's number.

    def feed(self, findings: LiveFindings) -> Seen:
        info, source = findings.info, self.stamp.source
        seen = Seen(span=info.span, info=info)
        stamps = [
            Stamp(source, *each) for each in zip(info.times_s.tolist(), info.pts_s, info.wall_s, strict=True)
        ]
        fresh = int(bool(stamps) and stamps[0].time_s <= self.stamp.time_s)  # Past the shared frame.
        if info.starts_shot and stamps:
            self._shot += 1
            seen.shots.append(Shot(**stamps[0]._asdict(), shot=self._shot))
            seen.labels += self._end(self._open, stamps[0])
        faces: list[list[Face]] = [[] for _ in stamps]
        for tracklet in findings.tracklets:
            track = self._open.get(tracklet.track) or self._take_up(tracklet, findings)
            first = min(max(fresh - tracklet.first, 0), len(tracklet.boxes))
            piece = tracklet.as_track(info, self._shot)
            track.frames.add(piece)
            if track.number is None and first < len(tracklet.boxes) and track.is_face(tracklet, first):
                self._confirm(track)
                seen.labels.append(track.event("new", stamps[tracklet.first + first], tracklet.boxes[first]))
                piece = track.frames.whole()
            if track.number is None:
                track.frames.cut(track.frames.end_s - _LOST_S)  # A poster may stay doubtful for weeks.
                continue
            seen.pieces.append(replace(piece, id=track.number))
            for frame, box in enumerate(tracklet.boxes, tracklet.first):
                faces[frame].append(Face(track.number, _rounded(box)))
        seen.faces = [Faces(**stamps[at]._asdict(), faces=faces[at]) for at in range(fresh, len(stamps))]
        self.stamp = stamps[-1] if stamps else self.stamp
        lost = [key for key, track in self._open.items() if track.frames.end_s < self.stamp.time_s - _LOST_S]
        seen.labels += self._end(lost, self.stamp)
        return seen

    def end_all(self) -> list[Label]:
        return self._end(self._open, self.stamp)

    def release(self, until_s: float) -> list[tuple[Track, TrackLabel]]:
        """Gives up all frames before this time, with their labels."""
        earlier = [track for track in self.recent if track.frames.start_s < until_s]
        showing = set(self._open.values())
        self.recent = [track for track in self.recent if track in showing or track.frames.end_s >= until_s]
        return [(track.frames.cut(until_s), track.label) for track in earlier]

    def _take_up(self, tracklet: Tracklet, findings: LiveFindings) -> LiveTrack:
        """The track that was lost in this place a moment ago, or a new one."""
        start_s, going_on = findings.info.times_s[tracklet.first], {each.track for each in findings.tracklets}
        for key, track in self._open.items():
            broken = key not in going_on and track.frames.end_s <= start_s
            if broken and box_overlaps(track.frames.last_box[None], tracklet.boxes[:1]) > _SAME_PLACE_OVERLAP:
                return self._open.setdefault(tracklet.track, self._open.pop(key))
        return self._open.setdefault(tracklet.track, LiveTrack())

    def _confirm(self, track: LiveTrack) -> None:
        track.number, track.label = self._next_track, TrackLabel(person=self._new_person())
        self._next_track += 1
        self.recent.append(track)
        self.recent.sort(key=lambda each: each.frames.start_s)

    def _end(self, keys: Iterable[int | None], stamp: Stamp) -> list[Label]:
        ended = [self._open.pop(key) for key in list(keys)]
        return [track.event("end", stamp) for track in ended if track.number is not None]


def _rounded(box: Array) -> Box:
    x, y, width, height = box.tolist()
    return round(x, 4), round(y, 4), round(width, 4), round(height, 4)
