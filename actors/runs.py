"""Reduces pictures, finds the cuts, and groups the frames into runs, each with its key frames and sound."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import floor, inf

import numpy as np
from av import VideoFrame

from ..drivers.frame_skipping import Skipped
from ..drivers.picture import Reducer
from ..drivers.sound import Loudness
from ..drivers.video_decoding import Decoded, Picture
from ..drivers.video_spans import SOUND_LAG_S
from ..protocol.messages import Pictures, Run, RunInfo
from ..protocol.records import Array
from ..protocol.records.analysis import SOUND_RATE_HZ
from ..vision.cuts import LOOK_AHEAD, CutDetector

RUN_S = 2.0
KEY_EVERY_S = 0.5
_SOUND_LEAD_S = 0.25  # Lips lead the sound, so it is worth having a little more.
_ROUNDING_S = 0.002  # Matroska keeps whole milliseconds.


@dataclass(slots=True)
class ReducedFrame:
    time_s: float
    grey: Array
    # Until it is made, this holds the whole decoded frame, so only possible keys should keep it.
    colour: VideoFrame | Array | None
    reducer: Reducer
    resized: bool = False  # Its pictures differ in size from those before.
    follows_cut: bool = False
    skipped_s: float | None = None  # The time of the frame before it, if that is not decoded.

    def make_colour(self) -> Array:
        if isinstance(self.colour, VideoFrame):
            self.colour = self.reducer.colour(self.colour)
        assert self.colour is not None
        return self.colour


class FrameReducer:
    """Feed it pictures in order. Their frames come back as late as the cut detector's `look_ahead`."""

    def __init__(self, look_ahead: int) -> None:
        self.latest_s = -inf  # Of the last picture fed.
        self._reducer: Reducer | None = None
        self._cuts = CutDetector(look_ahead)
        self._undecided: deque[ReducedFrame] = deque()

    def feed(self, picture: Picture) -> list[ReducedFrame]:
        frame, skipped, fetch = self._reduce(picture), picture.skipped, None
        # A skipped frame is not ours if it comes before the span's first, or the clock has been mended.
        if skipped and -inf < self.latest_s < skipped.time_s < frame.time_s and not frame.resized:
            frame.skipped_s, fetch = skipped.time_s, partial(self._recover, skipped)
        self.latest_s = frame.time_s
        self._undecided.append(frame)
        return self._decided(self._cuts.feed(frame.grey, fetch))

    def flush(self) -> list[ReducedFrame]:
        return self._decided(self._cuts.flush())

    def _decided(self, answers: list[bool]) -> list[ReducedFrame]:
        frames = [self._undecided.popleft() for _ in answers]
        for frame, follows_cut in zip(frames, answers, strict=True):
            frame.follows_cut = follows_cut
        return frames

    def _reduce(self, picture: Picture) -> ReducedFrame:
        before = reducer = self._reducer
        if reducer is None or not reducer.fits(picture.frame, picture.pixel_aspect):
            reducer = self._reducer = Reducer(picture.frame, picture.pixel_aspect)
        resized = before is not None and before.sizes != reducer.sizes
        return ReducedFrame(picture.time_s, reducer.grey(picture.frame), picture.frame, reducer, resized)

    def _recover(self, skipped: Skipped) -> Array | None:
        """Puts a skipped frame in its place, for the cut detector to say which shot it is in."""
        place = [each.skipped_s for each in self._undecided].index(skipped.time_s)
        after = self._undecided[place]
        reducer, decoded = after.reducer, skipped.decode()
        if decoded is None or not reducer.fits(decoded, reducer.pixel_aspect):
            return None
        after.skipped_s = None
        self._undecided.insert(place, ReducedFrame(skipped.time_s, reducer.grey(decoded), decoded, reducer))
        return self._undecided[place].grey


class Runs:
    """Feed it one span's decoded frames, of picture and sound, each kind in order of time.

    A run closes once it lasts `run_s`, or `opening_run_s` if it follows a cut, and then waits for its
    sound until the picture is `sound_wait_s` further on. If that is None, a run takes what sound there is,
    and later runs bring the rest. A frame is left out where those round it are within `step_s` of each other.
    `look_ahead` is the cut detector's. Whatever is appended to `notes` leaves with the next run.
    With `samples`, runs carry the sound itself, and not only its loudness.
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
        samples: bool = False,
    ) -> None:
        self.notes: list[str] = []
        self._span = span
        self.run_s = run_s
        self._opening_run_s = run_s if opening_run_s is None else opening_run_s
        self._step_s = step_s
        self._sound_wait_s = sound_wait_s
        self._source = FrameReducer(look_ahead)
        self._loudness = Loudness(samples)
        self._frames: list[ReducedFrame] = []  # The open run
        self._keys: list[int] = []
        self._between_s: list[float] = []
        self._starts_shot = self._paused = False
        self._has_news = False  # False while the open run is only the last frame of the one before.
        self._closed: deque[tuple[list[ReducedFrame], list[int], bool]] = deque()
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

    def _add(self, frame: ReducedFrame) -> None:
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
        return Run(
            info=info, pictures=Pictures(grey=[frame.grey for frame in frames], keys=keys, colour=colour)
        )

    def _sound_so_far(self, first: int, start_s: float, end_s: float) -> tuple[int, int]:
        """A multiplex sends sound up to a second after its picture. After an outage, the gap is left out."""
        first = max(first, floor((start_s - 2 * SOUND_LAG_S) * SOUND_RATE_HZ))
        heard_s = min(max(self._loudness.reached_s, end_s - SOUND_LAG_S), end_s + _SOUND_LEAD_S)
        return first, max(first, floor(heard_s * SOUND_RATE_HZ) - 1)
