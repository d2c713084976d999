"""A live stream's tracks, which grow run by run, and the events that tell of them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..naming.caption_lag import PAST_S, RecentLines, speakers_seen
from ..naming.live_gallery import LiveGallery, SourceShare
from ..naming.window import WindowNames, name_window
from ..protocol.events import Box, Face, Faces, Label, Shot, Speech
from ..protocol.live_messages import LiveFindings, LiveReport, ResumePoint, Stamp
from ..protocol.messages import Tracklet
from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.identities import TrackLabel
from ..vision.detection import FAIR_SCORE
from ..vision.geometry import box_overlaps
from ..vision.linking import CLEAR_SCORE, LEAST_FEATURE_CONFIDENCE
from ..vision.timeline import join_pieces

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

    def __init__(self, opening: ResumePoint, new_person: Callable[[], int]) -> None:
        self.recent: list[LiveTrack] = []
        self.stamp = Stamp(opening.source, -float("inf"), 0.0, 0.0)  # Of the last frame.
        self._new_person = new_person
        self._next_track, self._shot = opening.first_track, opening.first_shot - 1
        self._open: dict[int | None, LiveTrack] = {}  # By the linker's number.

    def feed(self, findings: LiveFindings) -> LiveReport:
        info, source = findings.info, self.stamp.source
        seen = LiveReport(span=info.span, info=info)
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


class Window(NamedTuple):
    """A window that passes either limit is cut down to its newer part. The rest is learnt for good."""

    seconds: float
    tracks: int


WINDOW = Window(150.0, 64)
WIDE_WINDOW = Window(300.0, 128)  # Without an embedding, it takes longer to be sure who is who.
_KEPT_SHARE = 0.45  # Of a full window.
_YOUNG_S = 1.0  # Each face of a track this young may be the one that it is recognised by.
_PAUSES_S = 0.0, 1.0  # Between namings: for such a face, and otherwise.
_LATE_S, _LATE_PAUSES_S = 0.4, (0.4, 4.0)  # Labels that are this late are named less often.
_WEIGH_EVERY_S = 3.0  # The captions' lag.
_SAVE_EVERY_S = 5.0  # The open window.
_GONE_S = 2.0  # Without pictures for this long, every label ends.


class Watch:
    """Names a window of one source's latest tracks again and again, and learns what leaves the window."""

    def __init__(self, span: str, opening: ResumePoint, knowledge: LiveGallery, window: Window) -> None:
        self._span, self._knowledge, self._window = span, knowledge, window
        self._tracker = Tracker(opening, knowledge.new_person)
        self._lines = RecentLines()
        self._memory = SourceShare(knowledge, opening)
        self._start_s = opening.start_s  # Of the window.
        self._named_s = self._weighed_s = -math.inf
        self._saved_s = opening.start_s
        self._seen_steady_s = math.inf
        self._paced = opening.paced
        self._stale = False  # There is evidence that the names do not reflect yet.
        self._urgent = False  # It is about someone who has only just appeared.
        self._unsaved: WindowNames | None = None

    def see(self, findings: LiveFindings) -> Iterator[LiveReport]:
        """What the run shows goes out before any naming is done."""
        info, seen = findings.info, self._tracker.feed(findings)
        yield seen
        self._seen_steady_s = time.monotonic()
        self._lines.lag.hear(info.sound, seen.shots[0].time_s if seen.shots else None)
        if info.text:
            self._lines.hear(info.text, self._knowledge.spellings)
            if any(line.speaker for line in info.text.dialogue.lines):
                self._memory.hear_name()
        if math.isfinite(self._now_s):
            news = self._name_if_due(seen)
            if news.labels or news.speech or news.lag_s is not None:
                yield news

    def heed_edit(self) -> None:
        """After a user's edit of the gallery."""
        self._lines.respell(self._knowledge.spellings)
        self._stale = True

    def wait(self) -> Iterator[LiveReport]:
        """Nobody stays on screen while the pictures have stopped."""
        if time.monotonic() - self._seen_steady_s > _GONE_S:
            self._save_window()
            if labels := self._tracker.end_all():
                yield LiveReport(span=self._span, labels=labels)

    def finish(self) -> LiveReport:
        """The last names and lines. All that is left is learnt."""
        news = LiveReport(span=self._span)
        if math.isfinite(self._now_s):
            self._leave_what_was_counted()
            outcome = self._name(news)
            self._tell_speech(news, math.inf)
            if self._start_s >= self._memory.counted_s:
                self._memory.finish(outcome.portraits, outcome.scales, self._now_s)
        news.labels += self._tracker.end_all()
        return news

    @property
    def _now_s(self) -> float:
        return self._tracker.stamp.time_s

    def _name_if_due(self, seen: LiveReport) -> LiveReport:
        news, now_s, lines = LiveReport(span=self._span), self._now_s, self._lines
        if now_s >= self._weighed_s + _WEIGH_EVERY_S and lines.lag.is_due(lines.captioned, now_s):
            lines.lag.weigh(lines.captioned, [track.frames.whole() for track in self._tracker.recent], now_s)
            self._weighed_s, news.lag_s, self._stale = now_s, lines.lag.lag_s, True
        described = {piece.id for piece in seen.pieces if piece.faces}
        speaking = bool(lines.captioned) and lines.captioned[-1].end_s > self._named_s
        self._stale |= bool(described) or speaking
        self._urgent |= any(
            track.number in described and not track.label.name and track.frames.start_s > now_s - _YOUNG_S
            for track in self._tracker.recent
        )
        late = self._paced and time.time() - self._tracker.stamp.wall_s > _LATE_S
        urgent_s, usual_s = _LATE_PAUSES_S if late else _PAUSES_S
        if self._stale and now_s >= self._named_s + (urgent_s if self._urgent else usual_s):
            self._unsaved = self._name(news)
        self._tell_speech(news, now_s)
        self._slide_window(news)
        return news

    def _name(self, news: LiveReport) -> WindowNames:
        recent = self._tracker.recent
        tracks, told = [track.frames.whole() for track in recent], [track.label for track in recent]
        outcome = name_window(tracks, told, self._lines.dialogue(self._memory.counted_s), self._knowledge)
        changed = [track for track, label in zip(recent, outcome.labels, strict=True) if track.relabel(label)]
        news.labels += [track.event("update", self._tracker.stamp) for track in changed]
        self._named_s, self._stale, self._urgent = self._now_s, False, False
        return outcome

    def _tell_speech(self, news: LiveReport, until_s: float) -> None:
        news.lines = [line for line in self._lines.take_finished(until_s) if line.spoken]
        if not news.lines:
            return
        recent = [track for track in self._tracker.recent if track.frames.end_s > news.lines[0].start_s]
        names = [track.label.name for track in recent]
        speakers = speakers_seen(news.lines, [track.frames.whole() for track in recent], names)
        news.speech = [
            Speech(
                **self._tracker.stamp._asdict(),
                start_s=round(line.spoken_s[0], 3),
                end_s=round(line.spoken_s[1], 3),
                speaker=line.speaker,
                text=line.text,
                track=None if index is None else recent[index].number,
            )
            for line, index in zip(news.lines, speakers, strict=True)
        ]

    def _slide_window(self, news: LiveReport) -> None:
        self._leave_what_was_counted()
        now_s, recent = self._now_s, self._tracker.recent
        most_s, most_tracks = self._window
        until_s = now_s - _KEPT_SHARE * most_s if now_s > self._start_s + most_s else self._start_s
        if len(recent) > most_tracks:
            ends_s = sorted(track.frames.end_s for track in recent)
            until_s = max(until_s, ends_s[-round(_KEPT_SHARE * most_tracks)] + 1e-3)
        learning = self._start_s >= self._memory.counted_s
        # A crowd on screen fills the window by itself, and must not be learnt again at every run.
        if min(now_s - _YOUNG_S, until_s) > self._start_s + _YOUNG_S:
            released = self._tracker.release(until_s := min(now_s - _YOUNG_S, until_s))
            if learning:
                tracks, told = [track for track, _ in released], [label for _, label in released]
                outcome = name_window(
                    tracks, told, self._lines.dialogue(self._memory.counted_s), self._knowledge
                )
                self._memory.learn(outcome.portraits, outcome.scales)
                self._unsaved, self._saved_s = self._name(news), -math.inf
            self._start_s = until_s
            self._lines.forget(until_s - PAST_S)
        if now_s >= self._saved_s + _SAVE_EVERY_S:
            self._save_window()

    def _save_window(self) -> None:
        if self._unsaved and self._start_s >= self._memory.counted_s:
            self._memory.save_window(self._unsaved.portraits, self._unsaved.scales, self._named_s)
            self._unsaved, self._saved_s = None, self._now_s

    def _leave_what_was_counted(self) -> None:
        """Where a replayed file runs past what was learnt from it before, the window starts afresh."""
        if self._start_s < self._memory.counted_s < self._now_s:
            self._tracker.release(self._memory.counted_s)
            self._start_s, self._unsaved = self._memory.counted_s, None
