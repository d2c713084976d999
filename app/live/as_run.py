"""The as-run log: ordinary result folders, one for every ten minutes of each source."""

import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count, groupby
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ...actors.live_window import WIDE_WINDOW
from ...protocol.live_messages import LiveInfo, LiveReport, StreamJob
from ...protocol.records.analysis import Analysis, Stretch, VideoInfo
from ...protocol.records.dialogue import Dialogue, Line
from ...protocol.records.identities import Labels, TrackLabel
from ...vision.timeline import Timeline, as_analysis, track_from
from ..results.folder import save_result

SAVE_EVERY_S = 2.0
_LENGTH_OVER_PAUSE = 50  # A folder is rewritten whole, so a long one is saved less often.
_GAP_S = 1.5  # A longer wait for a picture is noted in the log.
_UNSAVED_S = 6 * 3600.0  # How much is held in memory while the disk is full.


@dataclass(eq=False)
class _Part:
    """One folder's worth."""

    folder: Path
    video: VideoInfo
    zero_s: float  # The source's time at the folder's time zero.
    timeline: Timeline = field(default_factory=Timeline)
    times_s: list[float] = field(default_factory=list)
    labels: dict[int, TrackLabel] = field(default_factory=dict)
    lines: list[tuple[Line, int | None]] = field(default_factory=list)
    changes: int = 0
    saved_changes: int = 0
    due_steady_s: float = 0.0
    closed: bool = False  # Its source has stopped or changed since.

    def add(self, stretch: Stretch, times_s: list[float]) -> None:
        """`times_s` are those of its frames that are new."""
        notes = []
        if len(self.times_s) > 1 and times_s[0] - self.times_s[-1] > max(_GAP_S, 3 * self._step_s):
            last_s = self.times_s[-1]
            notes = [f"No pictures from {last_s - self.zero_s:.1f} s to {times_s[0] - self.zero_s:.1f} s."]
            times_s = [last_s + self._step_s, *times_s]  # An empty frame, or the last faces would stay up.
        self.times_s += times_s
        tracks = [
            track_from(each, self.times_s[0])
            for each in stretch.tracks
            if each.times_s[-1] >= self.times_s[0]
        ]
        self.timeline.add(replace(stretch, frame_times_s=np.array(times_s), tracks=tracks, notes=notes))
        self.changes += 1

    @property
    def _step_s(self) -> float:
        return float(np.median(np.diff(self.times_s[-10:])))

    def contents(self, models: dict[str, str]) -> tuple[Analysis, Dialogue, Labels]:
        rate = round(1000 / float(np.median(np.diff(self.times_s)))) if len(self.times_s) > 1 else 25000
        duration_s = self.times_s[-1] - self.zero_s + 1000 / rate
        video = replace(self.video, duration_s=duration_s, frame_rate=_ratio(rate))
        analysis, numbers = as_analysis(self.timeline.stretch(), video, models, self.zero_s)
        analysis.shot_starts_s[0], analysis.notes = analysis.frame_times_s[0], analysis.notes[:100]
        places = {number: place for place, number in enumerate(numbers)}
        spoken = sorted(self.lines, key=lambda each: each[0].start_s)
        lines = [
            replace(line, cue=cue, start_s=max(start_s - self.zero_s, 0), end_s=max(end_s - self.zero_s, 0))
            for cue, ((start_s, end_s), parts) in enumerate(
                groupby(spoken, lambda s: (s[0].start_s, s[0].end_s))
            )
            for line, _ in parts
        ]
        labels = Labels(
            tracks=[self.labels[number] for number in numbers],
            line_tracks=[None if track is None else places.get(track) for _, track in spoken],
        )
        return analysis, Dialogue(lines=lines), labels


def _ratio(frames_in_1000_s: int) -> tuple[int, int]:
    """Timestamps are rounded, so a rate near a standard one is that one."""
    standard = [(24000, 1001), (24, 1), (25, 1), (30000, 1001), (30, 1), (50, 1), (60000, 1001), (60, 1)]
    nearest = min(standard, key=lambda rate: abs(1000 * rate[0] / rate[1] - frames_in_1000_s))
    close = abs(1000 * nearest[0] / nearest[1] / frames_in_1000_s - 1) < 0.025
    return nearest if close else (frames_in_1000_s, 1000)


class AsRunLog:
    """One source's log. One thread may `save` while another adds to it."""

    def __init__(self, out: Path, job: StreamJob, models: dict[str, str], roll_s: float) -> None:
        self._out, self._job, self._models, self._roll_s = out, job, models, roll_s
        self._parts: list[_Part] = []  # The last is open, and the rest may still be corrected.
        self._showing: dict[int, TrackLabel] = {}
        self._lock = threading.RLock()

    @property
    def is_saved(self) -> bool:
        """All is on disk, and none of it can change."""
        return not self._parts

    def close_folders(self, next_job: StreamJob | None = None) -> None:
        """Whatever is added from now on starts a new folder."""
        with self._lock:
            self._job = next_job or self._job
            for part in self._parts:
                part.closed = True

    def add(self, seen: LiveReport) -> None:
        with self._lock:
            labels = {
                each.track: TrackLabel(
                    person=each.person,
                    guess=each.name,
                    confidence=each.confidence,
                    accepted=bool(each.name),
                    role=each.role or "",
                )
                for each in seen.labels
            }
            self._showing |= {each.track: labels[each.track] for each in seen.labels if each.state == "new"}
            self._showing |= {track: label for track, label in labels.items() if track in self._showing}
            if seen.info and seen.stretch and seen.faces:
                part = self._part_for(seen, seen.info)
                part.labels |= {
                    t.id: self._showing[t.id] for t in seen.stretch.tracks if t.id not in part.labels
                }
                part.add(seen.stretch, [faces.time_s for faces in seen.faces])
            for part in self._parts:
                if corrected := labels.keys() & part.labels.keys():
                    part.labels |= {track: labels[track] for track in corrected}
                    part.changes += 1
            for label in seen.labels:
                if label.state == "end":
                    self._showing.pop(label.track, None)
            for line, speech in zip(seen.lines, seen.speech, strict=True):
                parts = [each for each in self._parts if not each.closed]
                begun = [each for each in parts if each.times_s[0] <= line.start_s]
                for part in begun[-1:] or parts[:1]:
                    part.lines.append((line, speech.track))
                    part.changes += 1

    def save(self, everything: bool = False) -> None:
        try:
            for part in list(self._parts):
                # Flat out, a folder may be final before its pause is over.
                if not (everything or self._is_final(part) or time.monotonic() >= part.due_steady_s):
                    continue
                with self._lock:
                    changes = part.changes
                    contents = part.contents(self._models) if changes != part.saved_changes else None
                if contents:
                    save_result(part.folder, *contents, "live")
                    part.saved_changes = changes
                    length_s = min(part.times_s[-1] - part.times_s[0], 600)
                    part.due_steady_s = time.monotonic() + length_s / _LENGTH_OVER_PAUSE
        finally:
            self._let_go()

    def _is_final(self, part: _Part) -> bool:
        with self._lock:
            return part.closed or self._parts[-1].times_s[-1] - part.times_s[-1] >= WIDE_WINDOW.seconds

    def _let_go(self) -> None:
        """Of what is saved and final; and, while the disk is full, of all but the last six hours."""
        with self._lock:
            parts = [p for p in self._parts if not (self._is_final(p) and p.changes == p.saved_changes)]
            while sum(part.times_s[-1] - part.times_s[0] for part in parts[1:]) > _UNSAVED_S:
                del parts[0]
            self._parts = parts

    def _part_for(self, seen: LiveReport, info: LiveInfo) -> _Part:
        first, job = seen.faces[0], self._job
        last = self._parts[-1] if self._parts else None
        if last and not last.closed and first.time_s < last.times_s[0] + self._roll_s:
            return last
        moment = datetime.fromtimestamp(first.wall_s, UTC)
        stem = f"{first.source}-{moment:%Y%m%dT%H%M%SZ}"
        names = (self._out / (f"{stem}-{n:03}" if n else stem) for n in count())
        taken = {each.folder for each in self._parts}  # These may not be saved yet.
        folder = next(each for each in names if each not in taken and not each.exists())
        # A file's log keeps the file's times, so that it can be laid over the video.
        zero_s = 0.0 if job.resume_point.is_file else first.time_s
        video = VideoInfo(
            path=str(Path(job.location).absolute()) if job.resume_point.is_file else f"live://{first.source}",
            width_px=info.size_px[0],
            height_px=info.size_px[1],
            duration_s=0.0,
            start_pts_s=(first.pts_s or 0.0) - (first.time_s - zero_s),
        )
        arrival = moment.isoformat(" ", "milliseconds")
        note = f"Logged live. The frame at {first.time_s - zero_s:.3f} s arrived at {arrival}."
        self._parts.append(_Part(folder, video, zero_s))
        self._parts[-1].timeline.notes.append(note)
        return self._parts[-1]


class AsRunLogs:
    """Those of all sources, including any that was removed and is not saved yet."""

    def __init__(self, out: Path, models: dict[str, str], roll_s: float) -> None:
        self._out, self._models, self._roll_s = out, models, roll_s
        self._logs: dict[str, AsRunLog] = {}
        self._removed: set[str] = set()

    def begin(self, job: StreamJob) -> None:
        source = job.resume_point.source
        self._removed.discard(source)
        self._logs.setdefault(source, AsRunLog(self._out, job, self._models, self._roll_s)).close_folders(job)
        for done in [each for each in self._removed if self._logs[each].is_saved]:
            self._removed.remove(done)
            del self._logs[done]

    def add(self, source: str, seen: LiveReport) -> None:
        self._logs[source].add(seen)

    def remove(self, source: str) -> None:
        self._logs[source].close_folders()
        self._removed.add(source)

    def save(self, everything: bool = False) -> None:
        """One that cannot be saved does not keep the others from it."""
        with ExitStack() as saving:
            for each in list(self._logs.values()):
                saving.callback(each.save, everything)
