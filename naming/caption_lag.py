"""A stream's recent lines, moved back to when they were spoken.

Live captions trail the speech by seconds. `CaptionLag` keeps a belief over that lag. Each finished line is
tried at every lag against the sound, the lips and the cuts (`speech_fit.py`), and the belief is updated by
Bayes' rule, with a small chance at each line that the lag has changed. While the lag is in doubt, the lines
count for less.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from ..protocol.live_messages import LineUpdate, Origin
from ..protocol.records.analysis import Analysis
from ..protocol.records.dialogue import Dialogue, Line
from .speech_fit import STEP_S, SpeechFit

_LAGS_S = np.arange(0, 15, STEP_S)
PAST_S = 40.0  # What a line is compared with. Sound and tracks must reach this far back.
_ON_TIME_S = 0.45
_ON_TIME = {"file": 0.995, "captions": 0.9, "typed": 0.3}  # Before any evidence.
_USUAL_LAG_S = 3.5
_JITTER_S = {"file": 0.1, "captions": 0.25, "typed": 0.4}  # Of one line's lag about the usual.
_CHANGE = 0.003  # The chance, at each line, that another programme or captioner has taken over.
_CLOSE_S = 0.8

_MOST_LINES = 400


class CaptionLag:
    def __init__(self) -> None:
        self.lag_s = 0.0
        self.sureness = 1.0  # That the true lag is close to `lag_s`.
        self._origin: Origin | None = None
        self._belief = _prior("file")
        self._weighed_s = -np.inf

    def expect(self, origin: Origin) -> None:
        if origin != self._origin:
            self._origin, self._belief = origin, _prior(origin)
            self._settle()

    def is_due(self, lines: Sequence[Line], now_s: float) -> bool:
        return any(self._weighed_s < line.start_s and line.end_s < now_s - 1 for line in lines)

    def weigh(self, lines: Sequence[Line], past: Analysis, zero_s: float) -> None:
        """Takes in the lines, at their captions' times, that have ended since the last call.

        `past` is the stream from `zero_s` until now.
        """
        now_s = zero_s + past.video.duration_s
        ended = [line for line in lines if line.start_s >= zero_s and line.end_s < now_s - 1]
        spoken = [line for line in ended if line.spoken and line.end_s > line.start_s]
        fresh = [index for index, line in enumerate(spoken) if line.start_s > self._weighed_s]
        self._weighed_s = max([self._weighed_s, zero_s, *(line.start_s for line in ended)])
        if not fresh or self._origin is None:
            return
        fit = SpeechFit(spoken, past)
        for index in fresh:
            place = round((spoken[index].spoken_s[0] - zero_s) / STEP_S)
            ratios = fit.at(index, place + 1 - len(_LAGS_S), place + 1)[::-1]
            likelihood = gaussian_filter1d(np.exp(ratios), _JITTER_S[self._origin] / STEP_S, mode="nearest")
            expected = (1 - _CHANGE) * self._belief + _CHANGE * _prior(self._origin)
            self._belief = softmax(np.log(expected * likelihood))
        self._settle()

    def _settle(self) -> None:
        close = np.abs(np.subtract.outer(_LAGS_S, _LAGS_S)) <= _CLOSE_S
        near = close[(close @ self._belief).argmax()]
        self.sureness = float(self._belief[near].sum())
        lag_s = float(self._belief[near] @ _LAGS_S[near]) / self.sureness
        self.lag_s = round(lag_s, 1) if lag_s > _ON_TIME_S else 0.0


def _prior(origin: Origin) -> np.ndarray:
    on_time = _LAGS_S <= _ON_TIME_S
    late = ~on_time * _LAGS_S**1.5 * np.exp(-1.5 * _LAGS_S / _USUAL_LAG_S)
    return _ON_TIME[origin] * on_time / on_time.sum() + (1 - _ON_TIME[origin]) * late / late.sum()


class RecentLines:
    def __init__(self) -> None:
        self.lag = CaptionLag()
        self.captioned: list[Line] = []  # At their captions' times.
        self._scene_casts: list[list[str]] = []
        self._growing_s: float | None = None
        self._told: set[tuple[float, float]] = set()  # The times of the cues that have been taken.

    def hear(self, text: LineUpdate) -> None:
        self.lag.expect(text.origin)
        kept = [line for line in self.captioned if line.start_s < text.from_s]
        self.captioned, self._growing_s = (kept + text.dialogue.lines)[-_MOST_LINES:], text.growing_s
        self._scene_casts = text.dialogue.scene_casts or self._scene_casts

    def forget(self, until_s: float) -> None:
        self.captioned = [line for line in self.captioned if line.end_s >= until_s]
        self._told.intersection_update((line.start_s, line.end_s) for line in self.captioned)

    def dialogue(self, from_s: float) -> Dialogue:
        """The lines from this time on. While the lag is in doubt, so are they."""
        lines = [self._spoken(line) for line in self.captioned if line.start_s >= from_s]
        return Dialogue(lines=lines, scene_casts=self._scene_casts)

    def take_finished(self, now_s: float) -> list[Line]:
        """Each line once, when it is over and its caption is complete."""
        finished = [
            line
            for line in self.captioned
            if (line.start_s, line.end_s) not in self._told
            and line.end_s - self.lag.lag_s <= now_s
            and (line.start_s != self._growing_s or now_s == float("inf"))
        ]
        self._told.update((line.start_s, line.end_s) for line in finished)
        return [replace(self._spoken(line), confidence=line.confidence, scene=None) for line in finished]

    def _spoken(self, line: Line) -> Line:
        lag_s = min(self.lag.lag_s, line.start_s)
        return replace(
            line,
            start_s=line.start_s - lag_s,
            end_s=line.end_s - lag_s,
            confidence=line.confidence * self.lag.sureness,
        )
