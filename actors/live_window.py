"""One live source as the classifier sees it: a window of its latest tracks and lines, named again and again.

Each run goes onto the timeline, and its events go out at once, with the names that the tracks have so far.
The window is then named afresh by the ordinary namer if there is new evidence: at once for a face that has
only just appeared, and otherwise about once a second. Labels that change are sent as updates.

When the window is full, its older part is named one last time, learnt into the gallery, and let go. So the
cost of a naming does not grow with the time on air. The open window is saved now and then as well, so that
a crash loses only seconds.
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..naming.association import associate, speakers_seen
from ..naming.caption_lag import PAST_S, RecentLines
from ..naming.live_gallery import LiveGallery
from ..naming.source_share import SourceShare
from ..naming.speakers import with_speakers
from ..naming.window import WindowNames, answer, name_window
from ..protocol.event_builder import Stamp, is_news
from ..protocol.events import Label
from ..protocol.live_messages import LiveFindings, LiveReport, ResumePoint, TrackAnswer, TrackQuestion
from ..protocol.lower_thirds import LOWER_THIRD_FRAME
from ..protocol.records import Array
from ..protocol.records.analysis import Observation, Track, VideoInfo
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import Programme, TrackLabel, TurnLabel
from ..vision.timeline import Timeline, as_analysis, renumbered


class WindowLimits(NamedTuple):
    """A window that passes either limit is cut down to its newer part."""

    seconds: float
    tracks: int


WINDOW = WindowLimits(150.0, 64)
WIDE_WINDOW = WindowLimits(300.0, 128)  # Without an embedding, it takes longer to be sure who is who.
_KEPT_SHARE = 0.45  # Of a full window.
_YOUNG_S = 1.0  # Each face of a track this young may be the one that it is recognised by.
_PAUSES_S = 0.0, 1.0  # Between namings: for such a face, and otherwise.
_LATE_S, _LATE_PAUSES_S = 0.4, (0.4, 4.0)  # Labels that are this late are named less often.
_WEIGH_EVERY_S = 3.0  # The captions' lag.
_SAVE_EVERY_S = 5.0  # The open window.
_GONE_S = 2.0  # Without pictures for this long, every label ends.
_DOUBTFUL_S = 2.0  # This much is kept of a track that is not yet a face. A poster may stay so for weeks.


@dataclass
class _OnAir:
    """What subscribers have been told of a track."""

    number: int  # Unlike the linker's numbers, these skip no false track, and go on after a restart.
    label: TrackLabel
    showing: bool = True
    name: str | None = None  # Also while it is kept off air by the least confidence.


class LiveWindow:
    def __init__(self, span: str, start: ResumePoint, gallery: LiveGallery, limits: WindowLimits) -> None:
        self._span, self._gallery, self._limits, self._paced = span, gallery, limits, start.paced
        self._timeline, self._lines, self._share = Timeline(), RecentLines(), SourceShare(gallery, start)
        self._on_air: dict[int, _OnAir] = {}  # The window's faces, by the linker's number.
        self._stamp = Stamp(start.source, -math.inf, 0.0, 0.0)  # Of the last frame.
        self._next_track, self._next_shot = start.first_track, start.first_shot
        self._start_s = self._saved_s = self._trimmed_s = start.start_s
        self._named_s = self._weighed_s = -math.inf
        self._seen_steady_s = math.inf
        self._stale = False  # There is evidence that the names do not reflect yet.
        self._urgent = False  # It is about someone who has only just appeared.
        self._unsaved: WindowNames | None = None
        self._speakers: Sequence[TurnLabel] = ()
        self._key, self._least_confidence = start.key, 0.0

    @property
    def source(self) -> str:
        return self._stamp.source

    def set_least_confidence(self, confidence: float) -> None:
        self._stale |= confidence != self._least_confidence
        self._least_confidence = confidence

    def see(self, findings: LiveFindings) -> Iterator[LiveReport]:
        """What the run shows goes out before any naming is done."""
        yield self._report(findings)
        self._seen_steady_s, text = time.monotonic(), findings.info.text
        if text:
            self._lines.hear(text)
        if Programme("", [], text.dialogue if text else Dialogue(), findings.observations).offers_names:
            self._share.hear_name()
        if math.isfinite(self._now_s):
            news = self._name_if_due(findings)
            if news.labels or news.speech or news.lag_s is not None:
                yield news

    def names(self) -> dict[int, str]:
        """By person, with those that are kept off air only by the least confidence."""
        return {each.label.person: each.name for each in self._on_air.values() if each.name}

    def answer(self, question: TrackQuestion, names: Mapping[int, str]) -> TrackAnswer | None:
        for number, told in self._on_air.items():
            if (self.source, told.number) == (question.source, question.track):
                found = answer(
                    question, self._timeline.track(number), told.label.person, names, self._gallery
                )
                return replace(found, key=self._key)
        return None

    def standing(self) -> list[object]:
        """All that users have said of the window's tracks, people and names."""
        rulings, names = self._gallery.rulings, self._gallery.names()
        said: list[object] = [each.step for each in rulings.ledger.renames]
        for told in self._on_air.values():
            person, pin = rulings.heir(told.label.person), rulings.pin(self.source, told.number)
            allowed = not told.name or rulings.allows(person, told.name)
            said.append((person, names.get(person), allowed, pin and replace(pin, step=0)))
        return said

    def is_pinned(self) -> bool:
        return any(self._gallery.rulings.pin(self.source, each.number) for each in self._on_air.values())

    def heed_edit(self, before: list[object]) -> Iterator[LiveReport]:
        """If a user's decision changes its `standing`, it does not wait for the next picture."""
        self._stale = True
        if self.standing() != before and math.isfinite(self._now_s):
            news = LiveReport(span=self._span)
            self._unsaved, self._saved_s = self._name(news), -math.inf
            if news.labels:
                yield news

    def wait(self) -> Iterator[LiveReport]:
        """Nobody stays on screen while the pictures have stopped."""
        if time.monotonic() - self._seen_steady_s > _GONE_S:
            self._save_window()
            if labels := self._end(self._on_air, self._stamp):
                yield LiveReport(span=self._span, labels=labels)

    def finish(self) -> LiveReport:
        """The last names and lines. All that is left is learnt."""
        news = LiveReport(span=self._span)
        if math.isfinite(self._now_s):
            self._leave_what_was_counted()
            named = self._name(news)
            self._tell_speech(news, math.inf)
            if self._start_s >= self._share.counted_s:
                self._share.finish(named.prototypes, named.scales, self._now_s)
        news.labels += self._end(self._on_air, self._stamp)
        return news

    @property
    def _now_s(self) -> float:
        return self._stamp.time_s

    def _report(self, findings: LiveFindings) -> LiveReport:
        """Puts a run on the timeline, and makes its events."""
        info, stretch, timeline = findings.info, findings.stretch(), self._timeline
        report = LiveReport(span=info.span, info=replace(info, sound=stretch.sound))
        times = zip(info.times_s.tolist(), info.pts_s, info.wall_s, strict=True)
        stamps = [Stamp(self._stamp.source, *each) for each in times]
        fresh = int(bool(stamps) and stamps[0].time_s <= self._now_s)  # Past the frame that two runs share.
        timeline.add(stretch)
        if info.starts_shot and stamps:
            report.shots.append(stamps[0].shot(self._next_shot))
            report.labels += self._end(self._on_air, stamps[0])
            self._next_shot += 1
        boxes: list[list[tuple[int, Array]]] = [[] for _ in stamps]
        for tracklet in findings.tracklets:
            track, first = tracklet.track, max(fresh - tracklet.first, 0)
            known = self._on_air.get(track)
            if not (known and known.showing) and tracklet.is_face and first < len(tracklet.boxes):
                if not known:  # Its frames from before it was sure are news too.
                    stretch.tracks = [
                        *(each for each in stretch.tracks if each.id != track),
                        timeline.track(track),
                    ]
                    others = [each for each in stretch.observations if each.track != track]
                    stretch.observations = others + timeline.observations([track])
                label = known.label if known else TrackLabel(person=self._gallery.new_person())
                known = self._on_air[track] = _OnAir(self._next_track, label)
                self._next_track += 1
                stamp = stamps[tracklet.first + first]
                report.labels.append(stamp.label("new", known.number, label, tracklet.boxes[first]))
            if known and known.showing:
                for frame, box in enumerate(tracklet.boxes, tracklet.first):
                    boxes[frame].append((known.number, box))
            elif not known:
                timeline.split(track, timeline.end_s(track) - _DOUBTFUL_S)
        report.faces = [stamps[at].faces(boxes[at]) for at in range(fresh, len(stamps))]
        report.stretch = renumbered(stretch, lambda n: self._on_air[n].number if n in self._on_air else None)
        self._stamp = stamps[-1] if stamps else self._stamp
        report.labels += self._end(findings.ended, self._stamp)
        for track in findings.ended:
            if track not in self._on_air:
                timeline.drop(track)
        return report

    def _end(self, tracks: Iterable[int], stamp: Stamp) -> list[Label]:
        showing = [track for track in tracks if track in self._on_air and self._on_air[track].showing]
        for track in showing:
            self._on_air[track].showing = False
        return [self._event("end", track, stamp) for track in showing]

    def _event(self, state: Literal["update", "end"], track: int, stamp: Stamp) -> Label:
        told = self._on_air[track]
        return stamp.label(state, told.number, told.label, self._timeline.last_box(track))

    def _name_if_due(self, findings: LiveFindings) -> LiveReport:
        news, now_s, lines = LiveReport(span=self._span), self._now_s, self._lines
        if now_s >= self._weighed_s + _WEIGH_EVERY_S and lines.lag.is_due(lines.captioned, now_s):
            zero_s = max(now_s - PAST_S, 0.0)
            self._timeline.forget(zero_s)
            past = self._timeline.stretch(self._on_air, zero_s)
            analysis, _ = as_analysis(past, VideoInfo(path="", duration_s=now_s - zero_s), {}, zero_s)
            lines.lag.weigh(lines.captioned, analysis, zero_s)
            self._weighed_s, news.lag_s, self._stale = now_s, lines.lag.lag_s, True
        described = {each.track for each in findings.tracklets if each.faces} & self._on_air.keys()
        speaking = bool(lines.captioned) and lines.captioned[-1].end_s > self._named_s
        # A series grows with every run, and so is no news by itself.
        observed = any(each.times_s is None for each in findings.observations)
        self._stale |= bool(described) or speaking or observed
        self._urgent |= any(
            not self._on_air[track].label.name and self._timeline.start_s(track) > now_s - _YOUNG_S
            for track in described
        )
        self._urgent |= any(each.kind == LOWER_THIRD_FRAME for each in findings.observations)
        late = self._paced and time.time() - self._stamp.wall_s > _LATE_S
        urgent_s, usual_s = _LATE_PAUSES_S if late else _PAUSES_S
        if self._stale and now_s >= self._named_s + (urgent_s if self._urgent else usual_s):
            self._unsaved = self._name(news)
        self._tell_speech(news, now_s)
        self._slide(news)
        return news

    def _in_order(self) -> list[int]:
        return sorted(self._on_air, key=self._timeline.start_s)

    def _name(self, news: LiveReport) -> WindowNames:
        tracks = self._in_order()
        whole, observations = (
            list(map(self._timeline.track, tracks)),
            self._timeline.observations([None, *tracks]),
        )
        named = self._name_tracks(whole, observations, [self._on_air[track] for track in tracks])
        for track, label in zip(tracks, named.labels, strict=True):
            self._on_air[track].name = label.name
            label = replace(label, accepted=label.accepted and label.confidence >= self._least_confidence)
            old = self._on_air[track].label
            if is_news(old, label) or (old.confidence == 1) != (label.confidence == 1):  # An operator's word.
                self._on_air[track].label = label
                news.labels.append(self._event("update", track, self._stamp))
        self._named_s, self._stale, self._urgent = self._now_s, False, False
        self._speakers = named.speakers
        return named

    def _name_tracks(
        self, tracks: list[Track], observations: list[Observation], told: list[_OnAir]
    ) -> WindowNames:
        dialogue = self._lines.dialogue(self._share.counted_s)
        pins = [self._gallery.rulings.pin(self.source, each.number) for each in told]
        labels = [each.label for each in told]
        return name_window(Programme("", tracks, dialogue, observations), labels, self._gallery, pins)

    def _tell_speech(self, news: LiveReport, until_s: float) -> None:
        spoken = [line for line in self._lines.take_finished(until_s) if line.spoken]
        news.lines = list(map(self._gallery.rulings.line, with_speakers(spoken, self._speakers)))
        if not news.lines:
            return
        tracks = [track for track in self._in_order() if self._timeline.end_s(track) > news.lines[0].start_s]
        whole, observations = list(map(self._timeline.track, tracks)), self._timeline.observations(tracks)
        associations = associate(
            Programme("", whole, Dialogue(lines=news.lines), observations), self._gallery.namer.parameters
        )
        speakers = speakers_seen(
            associations, news.lines, [self._on_air[track].label.name for track in tracks]
        )
        news.speech = [
            self._stamp.speech(line, None if index is None else self._on_air[tracks[index]].number)
            for line, index in zip(news.lines, speakers, strict=True)
        ]

    def _slide(self, news: LiveReport) -> None:
        self._leave_what_was_counted()
        now_s, (most_s, most_tracks) = self._now_s, self._limits
        until_s = now_s - _KEPT_SHARE * most_s if now_s > self._start_s + most_s else self._start_s
        if len(self._on_air) > most_tracks:
            ends_s = sorted(map(self._timeline.end_s, self._on_air))
            until_s = max(until_s, ends_s[-round(_KEPT_SHARE * most_tracks)] + 1e-3)
        learning = self._start_s >= self._share.counted_s
        # A crowd on screen fills the window by itself, and must not be learnt again at every run.
        if (until_s := min(now_s - _YOUNG_S, until_s)) > self._start_s + _YOUNG_S:
            released = self._release(until_s)
            if learning:
                named = self._name_tracks(*released)
                self._share.learn(named.prototypes, named.scales)
                self._unsaved, self._saved_s = self._name(news), -math.inf
            self._lines.forget(until_s - PAST_S)
        if now_s >= self._trimmed_s + PAST_S:
            self._timeline.forget(now_s - PAST_S)
            self._trimmed_s = now_s
        if now_s >= self._saved_s + _SAVE_EVERY_S:
            self._save_window()

    def _release(self, until_s: float) -> tuple[list[Track], list[Observation], list[_OnAir]]:
        """Gives up all before this time, with the tracks' labels. The window then starts there."""
        timeline, self._start_s = self._timeline, until_s
        tracks, observations, told = [], timeline.split_observations(None, until_s), []
        for number in self._in_order():
            if timeline.start_s(number) < until_s:
                track, observed = timeline.split(number, until_s)
                tracks.append(track)
                observations += observed
                told.append(self._on_air[number])
                if not self._on_air[number].showing and timeline.end_s(number) < until_s:
                    del self._on_air[number]
                    timeline.drop(number)
        return tracks, observations, told

    def _save_window(self) -> None:
        if self._unsaved and self._start_s >= self._share.counted_s:
            self._share.save_window(self._unsaved.prototypes, self._unsaved.scales, self._named_s)
            self._unsaved, self._saved_s = None, self._now_s

    def _leave_what_was_counted(self) -> None:
        """Where a replayed file runs past what was learnt from it before, the window starts afresh."""
        if self._start_s < self._share.counted_s < self._now_s:
            self._release(self._share.counted_s)
            self._unsaved = None
