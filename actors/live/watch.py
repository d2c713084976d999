"""One source as the classifier sees it: its tracks, its lines, and when to name and to learn."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from ...naming.live.knowledge import Knowledge
from ...naming.live.lag import PAST_S
from ...naming.live.lines import RecentLines, speakers_seen
from ...naming.live.source_memory import SourceMemory
from ...naming.live.window import Outcome, name_window
from ...protocol.events import Speech
from ...protocol.live import LiveFindings, Opening, Seen
from .tracks import Tracker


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

    def __init__(self, span: str, opening: Opening, knowledge: Knowledge, window: Window) -> None:
        self._span, self._knowledge, self._window = span, knowledge, window
        self._tracker = Tracker(opening, knowledge.new_person)
        self._lines = RecentLines()
        self._memory = SourceMemory(knowledge, opening)
        self._start_s = opening.start_s  # Of the window.
        self._named_s = self._weighed_s = -math.inf
        self._saved_s = opening.start_s
        self._seen_steady_s = math.inf
        self._paced = opening.paced
        self._stale = False  # There is evidence that the names do not reflect yet.
        self._urgent = False  # It is about someone who has only just appeared.
        self._unsaved: Outcome | None = None

    def see(self, findings: LiveFindings) -> Iterator[Seen]:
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

    def wait(self) -> Iterator[Seen]:
        """Nobody stays on screen while the pictures have stopped."""
        if time.monotonic() - self._seen_steady_s > _GONE_S:
            self._save_window()
            if labels := self._tracker.end_all():
                yield Seen(span=self._span, labels=labels)

    def finish(self) -> Seen:
        """The last names and lines. All that is left is learnt."""
        news = Seen(span=self._span)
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

    def _name_if_due(self, seen: Seen) -> Seen:
        news, now_s, lines = Seen(span=self._span), self._now_s, self._lines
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

    def _name(self, news: Seen) -> Outcome:
        recent = self._tracker.recent
        tracks, told = [track.frames.whole() for track in recent], [track.label for track in recent]
        outcome = name_window(tracks, told, self._lines.dialogue(self._memory.counted_s), self._knowledge)
        changed = [track for track, label in zip(recent, outcome.labels, strict=True) if track.relabel(label)]
        news.labels += [track.event("update", self._tracker.stamp) for track in changed]
        self._named_s, self._stale, self._urgent = self._now_s, False, False
        return outcome

    def _tell_speech(self, news: Seen, until_s: float) -> None:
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

    def _slide_window(self, news: Seen) -> None:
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
