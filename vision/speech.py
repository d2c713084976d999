"""Finds speech in sound as it comes, and cuts it into pieces that are likely to have one speaker.

Speech has a pitch, changes its timbre several times a second, and is among the loudest things of the last
two seconds. A laughing audience and noise have no pitch, and music holds its timbre. This needs no model.
"""

from typing import NamedTuple

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ..protocol.records import Array
from ..protocol.records.analysis import SAMPLE_RATE_HZ, SOUND_RATE_HZ

STEP = SAMPLE_RATE_HZ // SOUND_RATE_HZ  # In samples. The lengths below are in steps.
_LONGEST, _SHORTEST = 100, 15  # Of a piece.
_PAUSE = 8  # The shortest that ends a piece.
_PAST, _AHEAD = 100, 12  # What a step's verdict depends on.

_WINDOW = np.hanning(2 * STEP).astype(np.float32)
_FFT = 1024
_BAND_EDGES = [6, 20, 40, 64, 100, 160, 256, 400]  # In bins of 16 Hz.
_PITCH_BINS, _PITCH_LAGS = slice(4, 129), slice(18, 130)  # Harmonics up to 2 kHz; pitches of 60 to 440 Hz.
_TAPER = fft.irfft(np.abs(fft.rfft(_WINDOW, _FFT))[: _PITCH_BINS.stop] ** 2, _FFT // 2)
# A logistic regression on the verdicts of Silero's detector: pitch, change of timbre, level in dB, and 1.
_WEIGHTS = 5.5, 4.1, 0.09, -3.8
_SILENT_DB = -70.0
_STEADY_DB = 3.0  # A tone or a held note varies less than this in half a second.


class SpeechPiece(NamedTuple):
    start_s: float
    end_s: float
    samples: Array  # int16


def speech_log_odds(samples: Array) -> tuple[Array, Array]:
    """For each step, the log-odds of speech and the level in dB."""
    padded = np.pad(samples.astype(np.float32) / 32768, STEP // 2)
    spectra = np.abs(fft.rfft(sliding_window_view(padded, 2 * STEP)[::STEP] * _WINDOW, _FFT))
    level_db = 10 * np.log10((spectra[:, 6:230] ** 2).sum(axis=1) / 1e5 + 1e-10)

    harmonics = np.pad(spectra[:, _PITCH_BINS], ((0, 0), (_PITCH_BINS.start, 0)))
    echoes = fft.irfft(harmonics, _FFT // 2)
    pitch = (echoes[:, _PITCH_LAGS] / np.sqrt(_TAPER[_PITCH_LAGS] / _TAPER[0])).max(axis=1)
    pitch = uniform_filter1d(maximum_filter1d(uniform_filter1d(pitch / (echoes[:, 0] + 1e-9), 3), 11), 9)

    bands = uniform_filter1d(np.log(np.add.reduceat(spectra**2, _BAND_EDGES, axis=1) + 1e-6), 2, axis=0)
    timbre = bands - bands.mean(axis=1, keepdims=True)
    change = uniform_filter1d(np.abs(timbre - timbre[(np.arange(len(timbre)) - 3).clip(0)]).mean(axis=1), 15)

    loudest_db = maximum_filter1d(level_db, _PAST + 1, origin=_PAST // 2 - _AHEAD)
    near_db = uniform_filter1d(level_db, 9)
    log_odds = np.dot(_WEIGHTS, [pitch, change, (near_db - loudest_db).clip(-40), np.ones(len(pitch))])
    swing_db = maximum_filter1d(level_db, 2 * _AHEAD + 1) + maximum_filter1d(-level_db, 2 * _AHEAD + 1)
    return np.where((loudest_db > _SILENT_DB) & (swing_db > _STEADY_DB), log_odds, -10.0), level_db


class SpeechFinder:
    """Feed it one span's sound in order. It keeps a few seconds at most."""

    def __init__(self) -> None:
        self._samples = np.empty(0, np.int16)
        self._first = 0  # The step at which those start,
        self._done = 0  # and how many of their steps have been dealt with.

    def feed(self, first: int, samples: Array, last: bool = False) -> list[SpeechPiece]:
        """`first` is the step at which the samples start. Returns the pieces that are now complete."""
        pieces = []
        if len(samples) and first != self._first + len(self._samples) // STEP:  # A stream has skipped.
            pieces = self._take(last=True)
            self._samples, self._first, self._done = self._samples[:0], first, 0
        self._samples = np.concatenate([self._samples, samples])
        # A live run is a few frames, and is not worth a look of its own.
        if last or len(self._samples) // STEP - self._done >= _LONGEST // 2:
            pieces += self._take(last)
        return pieces

    def _take(self, last: bool) -> list[SpeechPiece]:
        count = len(self._samples) // STEP
        if count - self._done < _SHORTEST:
            return []
        log_odds, level_db = speech_log_odds(self._samples)
        known = count if last else count - _AHEAD
        steps = self._done + np.flatnonzero(log_odds[self._done : known] > 0)
        stretches = np.split(steps, np.flatnonzero(np.diff(steps) > _PAUSE) + 1) if len(steps) else []
        bounds, self._done = [], known
        for stretch in stretches:
            start, stop = int(stretch[0]), int(stretch[-1]) + 1
            while stop - start > _LONGEST:  # Speakers change at a dip more often than not.
                low, high = start + _LONGEST // 2, min(start + _LONGEST, stop - _SHORTEST)
                bounds.append((start, start := low + int(uniform_filter1d(level_db, 5)[low:high].argmin())))
            if last or stop + _PAUSE <= known:
                bounds.append((start, stop))
            else:
                self._done = start
        pieces = [
            SpeechPiece(
                (self._first + start) / SOUND_RATE_HZ,
                (self._first + stop) / SOUND_RATE_HZ,
                self._samples[start * STEP : stop * STEP],
            )
            for start, stop in bounds
            if stop - start >= _SHORTEST
        ]
        dropped = max(self._done - _PAST, 0)
        self._samples = self._samples[dropped * STEP :]
        self._first, self._done = self._first + dropped, self._done - dropped
        return pieces
