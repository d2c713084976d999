"""Which face speaks: mouth motion, checked against the sound. It uses only the past, so it serves live too."""

import numpy as np

from ..protocol.analysis import SOUND_RATE_HZ, Sound
from ..protocol.wire import Array

# Lips lead the sound a little, and a file's own offset adds to that. All faces vote on the lag.
_LAGS_S = np.arange(-0.08, 0.21, 0.04)
_USUAL_LAG_S = 0.04
_HISTORY_S = 1.5  # Of a jaw's movement, so that short runs have enough to compare with the sound.
_SOUND_MEMORY_S = 10
_SPEECH_RANGE_DB = 30
_SILENCE_DB = -75

_STILL_LIPS = 1.15  # The change in the mouth that says nothing either way.
_LIPS_WEIGHT = 5.0
_SYNC_WEIGHT = 4.0


class SpeakingJudge:
    """Keeps what one span has heard lately, and how each of its faces has moved."""

    def __init__(self) -> None:
        self._level_db = np.empty(0, np.float32)
        self._sound_times_s = np.empty(0)
        self._loudness: Array | None = None  # 0 to 1, None without sound
        self._lag_votes = -20 * np.abs(_LAGS_S - _USUAL_LAG_S)
        self._jaws: dict[int | None, Array] = {}

    def hear(self, sound: Sound) -> None:
        self._level_db = np.concatenate([self._level_db[-_SOUND_MEMORY_S * SOUND_RATE_HZ :], sound.level_db])
        stop = sound.first + len(sound.level_db)
        self._sound_times_s = (np.arange(stop - len(self._level_db), stop) + 0.5) / SOUND_RATE_HZ
        heard = np.sort(self._level_db[self._level_db > _SILENCE_DB])
        if len(heard) < 5:
            self._loudness = None
            return
        loudness = (
            1 + (np.nan_to_num(self._level_db, nan=-200) - heard[int(0.95 * len(heard))]) / _SPEECH_RANGE_DB
        )
        self._loudness = _smoothed(loudness.clip(0, 1.2), (1, 3, 4, 3, 1))

    def judge(self, track: int | None, times_s: Array, lips: Array, jaw_px: Array) -> Array:
        """For each frame, the log-odds that the face speaks. They are noisy: average them over a line."""
        log_odds = _LIPS_WEIGHT * np.log(lips / _STILL_LIPS).clip(-1, 1)
        seen = ~np.isnan(jaw_px)
        history = self._jaws.get(track, np.empty((2, 0)))
        history = history[:, history[0] > times_s[0] - _HISTORY_S]
        history = self._jaws[track] = np.hstack([history, [times_s[seen], jaw_px[seen]]])
        if self._loudness is not None:
            log_odds += _SYNC_WEIGHT * self._synchrony(*history, self._loudness, times_s[-1] - times_s[0])
            # While nobody is heard, a mouth says nothing about who has the line.
            log_odds *= (2 * np.interp(times_s + _USUAL_LAG_S, self._sound_times_s, self._loudness)).clip(
                0, 1
            )
        return np.nan_to_num(log_odds).astype(np.float32)

    def forget(self, track: int) -> None:
        self._jaws.pop(track, None)

    def _synchrony(self, times_s: Array, jaw_px: Array, loudness: Array, new_s: float) -> float:
        """The correlation of the jaw's dropping with the sound's rising, shrunk when it rests on little."""
        if len(times_s) < 8:
            return 0
        rises = np.diff(np.interp(times_s + _LAGS_S[:, None], self._sound_times_s, loudness))
        drops = _smoothed(jaw_px, (1, 2, 1))[1:]
        correlations = rises @ drops / (np.linalg.norm(rises, axis=1) * np.linalg.norm(drops) + 1e-6)
        correlations *= min(1, (times_s[-1] - times_s[0]) / 2)
        self._lag_votes += correlations * new_s
        return float(correlations[self._lag_votes.argmax()])


def _smoothed(values: Array, weights: tuple[int, ...]) -> Array:
    return np.convolve(values, np.array(weights) / sum(weights), "same")
