"""Groups frames into runs within a shot, and gives each run its key frames and its sound."""

from collections import deque
from collections.abc import Iterator
from math import floor

import numpy as np

from ..drivers.sound import Loudness
from ..drivers.video_decoding import Decoded, Picture
from ..drivers.video_spans import SOUND_LAG_S
from ..protocol.analysis import SOUND_RATE_HZ
from ..protocol.messages import Run, RunInfo
from ..vision.cuts import LOOK_AHEAD
from .frames import Frame, Frames

RUN_S = 2.0
KEY_EVERY_S = 0.5
_SOUND_LEAD_S = 0.25  # Lips lead the sound, so it is worth having a little more.
_ROUNDING_S = 0.002  # Matroska keeps whole milliseconds.


class Runs:
    """Feed it one span's decoded frames, of picture and sound, each kind in order of time.

    A run closes once it lasts `run_s`, or `opening_run_s` if it follows a cut, and then waits for its
    sound until the picture is `sound_wait_s` further on. If that is None, a run takes what sound there is,
    and later runs bring the rest. A frame is left out where those round it are within `step_s` of each other.
    `look_ahead` is the cut detector's. Whatever is appended to `notes` leaves with the next run.
    """

    def __init__(
        self,
        span: str,
        *,
        run_s: float = RUN_S,
        opening_run_s: float | None = None,
        step_s: float = 0.0,
        sound_wait_s: float | None = SOUND_LAG_S,
        look_ahead: int = LOOK_AHEAD,
    ) -> None:
        self.notes: list[str] = []
        self._span = span
        self.run_s = run_s
        self._opening_run_s = run_s if opening_run_s is None else opening_run_s
        self._step_s = step_s
        self._sound_wait_s = sound_wait_s
        self._source = Frames(look_ahead)
        self._loudness = Loudness()
        self._frames: list[Frame] = []  # The open run
        self._keys: list[int] = []
        self._between_s: list[float] = []
        self._starts_shot = self._paused = False
        self._has_news = False  # False while the open run is only the last frame of the one before.
        self._closed: deque[tuple[list[Frame], list[int], bool]] = deque()
        self._index = 0
        self._next_step: int | None = None

    def feed(self, decoded: Decoded) -> Iterator[Run]:
        if isinstance(decoded, Picture):
            for frame in self._source.feed(decoded):
                self._add(frame)
        else:
            self._loudness.feed(decoded.time_s, decoded.frame)
        while self._closed and self._is_due(self._closed[0][0][-1].time_s):
            yield self._release(ends_span=False)

    def pause(self) -> Iterator[Run]:
        """Yields every frame so far, for a stream that has stopped or skipped. A new shot follows."""
        self._decide_the_rest()
        if self._has_news:
            self._close()
        self._paused = True
        while self._closed:
            yield self._release(ends_span=False)

    def flush(self) -> Iterator[Run]:
        """Yields at least one run, and the last ends the span."""
        self._decide_the_rest()
        if self._has_news or not self._closed:
            self._close()
        while self._closed:
            yield self._release(ends_span=len(self._closed) == 1)

    def _decide_the_rest(self) -> None:
        for frame in self._source.flush():
            self._add(frame)

    def _add(self, frame: Frame) -> None:
        if frame.resized:
            self.notes.append(f"The picture changes size at {frame.time_s:.1f} s, which starts a new shot.")
        if frame.skipped_s is not None:
            self._between_s.append(frame.skipped_s)
        if frame.follows_cut or frame.resized or self._paused:
            if self._has_news:
                self._close()
            self._frames, self._keys, self._starts_shot, self._paused = [], [], True, False
        frames, keys = self._frames, self._keys
        if frames and keys[-1] != len(frames) - 1:
            frames[-1].colour = None
            if frame.time_s - frames[-2].time_s <= self._step_s:
                self._between_s.append(frames.pop().time_s)
        frames.append(frame)
        self._has_news = True
        age_s = frame.time_s - frames[0].time_s + _ROUNDING_S
        last_key_age_s = frames[keys[-1]].time_s - frames[0].time_s + _ROUNDING_S if keys else -np.inf
        if not keys or age_s // KEY_EVERY_S > last_key_age_s // KEY_EVERY_S:
            keys.append(len(frames) - 1)
        if age_s >= (self._opening_run_s if self._starts_shot else self.run_s):
            self._close()

    def _close(self) -> None:
        frames, keys = self._frames, self._keys
        if frames and keys[-1] != len(frames) - 1:
            # The last frame is always a key, and stands in for one just before it.
            if len(keys) > 1 and frames[-1].time_s - frames[keys[-1]].time_s < KEY_EVERY_S / 3:
                frames[keys.pop()].colour = None
            keys.append(len(frames) - 1)
        for key in keys:
            frames[key].make_colour()
        self._closed.append((frames, keys, self._starts_shot))
        self._frames, self._keys = frames[-1:], [0]
        self._starts_shot = self._has_news = False

    def _is_due(self, end_s: float) -> bool:
        heard = self._loudness.reached_s >= end_s + 1.5 / SOUND_RATE_HZ
        return heard or self._source.latest_s >= end_s + (self._sound_wait_s or 0.0)

    def _release(self, ends_span: bool) -> Run:
        frames, keys, starts_shot = self._closed.popleft()
        first = stop = 0
        if frames:
            first = floor(frames[0].time_s * SOUND_RATE_HZ) if self._next_step is None else self._next_step
            stop = floor((frames[-1].time_s + 1e-6) * SOUND_RATE_HZ) + 1
            if self._sound_wait_s is None:
                first, stop = self._sound_so_far(first, frames[0].time_s, frames[-1].time_s)
            self._next_step = stop
        info = RunInfo(
            span=self._span,
            index=self._index,
            times_s=np.array([frame.time_s for frame in frames], np.float64),
            starts_shot=starts_shot,
            ends_span=ends_span,
            sound=self._loudness.take(first, stop),
            notes=self.notes.copy(),
            between_s=self._between_s.copy(),
        )
        self._index += 1
        self.notes.clear()
        self._between_s.clear()
        colour = [frames[key].make_colour() for key in keys]
        return Run(info=info, grey=[frame.grey for frame in frames], keys=keys, colour=colour)

    def _sound_so_far(self, first: int, start_s: float, end_s: float) -> tuple[int, int]:
        """A multiplex sends sound up to a second after its picture. After an outage, the gap is left out."""
        first = max(first, floor((start_s - 2 * SOUND_LAG_S) * SOUND_RATE_HZ))
        heard_s = min(max(self._loudness.reached_s, end_s - SOUND_LAG_S), end_s + _SOUND_LEAD_S)
        return first, max(first, floor(heard_s * SOUND_RATE_HZ) - 1)
