"""Measures loudness in the speech band, on the step grid of `time_s`, and resamples the sound if asked."""

from math import ceil

import numpy as np
from av import AudioFifo, AudioFrame, AudioResampler

from ..protocol.records import Array
from ..protocol.records.analysis import SAMPLE_RATE_HZ, SOUND_RATE_HZ, Sound

SPEECH_BAND_HZ = (250, 3500)
SILENCE_DB = -100.0
# A frame stamped further than this from where the samples before it end starts a new stretch.
_SLIP_S = 0.03
_MAX_QUEUE_S = 5  # Sound may go on long after the last picture, with nobody taking it.


def _mono(frame: AudioFrame) -> Array:
    """Full scale is 1. Surround mixes keep dialogue in the centre, and music in the rest."""
    names = [channel.name for channel in frame.layout.channels]
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(-1, len(names)).T
    weights = np.ones(len(names), np.float32)
    if "FC" in names:
        weights[:] = [{"FC": 1.0, "FL": 0.15, "FR": 0.15}.get(name, 0.0) for name in names]
    weights /= weights.sum()
    if samples.dtype.kind != "f":
        weights /= 2.0 ** (8 * samples.itemsize - 1)
    # Unsigned samples keep their offset, which lies below the band.
    return weights @ np.nan_to_num(samples.astype(np.float32, copy=False), copy=False, posinf=0, neginf=0)


def _band_level_db(steps: Array, rate_hz: int) -> Array:
    length = steps.shape[1]
    window = np.hanning(length).astype(np.float32)
    low, high = (round(edge_hz * length / rate_hz) for edge_hz in SPEECH_BAND_HZ)
    band = np.fft.rfft(steps * window)[:, low : high + 1]
    power = (band.real**2 + band.imag**2).sum(axis=1) * 2 / (length * (window @ window))
    return 10 * np.log10(np.maximum(power, 10 ** (SILENCE_DB / 10)))


class _Resampled:
    """Mono sound at `SAMPLE_RATE_HZ`, placed by its time. Where there was none, it is silent."""

    def __init__(self) -> None:
        self._pieces: list[tuple[int, Array]] = []  # Each with the number of its first sample.
        self.restart(0.0)

    def restart(self, time_s: float) -> None:
        self._resampler, self._next = (
            AudioResampler("s16", "mono", SAMPLE_RATE_HZ),
            round(time_s * SAMPLE_RATE_HZ),
        )

    def feed(self, mono: Array, rate_hz: int) -> None:
        frame = AudioFrame.from_ndarray(mono[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = rate_hz
        for resampled in self._resampler.resample(frame):
            self._pieces.append((self._next, resampled.to_ndarray()[0]))
            self._next += resampled.samples

    def take(self, first_step: int, stop_step: int) -> Array:
        first, stop = (step * SAMPLE_RATE_HZ // SOUND_RATE_HZ for step in (first_step, stop_step))
        samples = np.zeros(max(stop - first, 0), np.int16)
        for start, piece in self._pieces:
            low, high = max(start, first), min(start + len(piece), stop)
            if low < high:
                samples[low - first : high - first] = piece[low - start : high - start]
        self._pieces = [(start, piece) for start, piece in self._pieces if start + len(piece) > stop]
        return samples


class Loudness:
    """Feed it audio frames, and take their levels. Frames are only queued until then."""

    def __init__(self, samples: bool = False) -> None:
        self._resampled = _Resampled() if samples else None
        self.reached_s = -np.inf  # Where the last frame fed ends.
        self._queue = AudioFifo()
        self._rate_hz = 0
        self._samples = np.empty(0, np.float32)  # Read from the queue, but short of a whole step.
        self._samples_start_s = 0.0
        self._levels: dict[int, float] = {}

    def feed(self, time_s: float, frame: AudioFrame) -> None:
        frame.pts = None  # The queue refuses timestamps that a container has rounded.
        if abs(time_s - self.reached_s) > _SLIP_S:
            self._restart(time_s, frame)
        try:
            self._queue.write(frame)
        except ValueError:  # The rate or the channels changed, as they do at advert breaks.
            self._restart(time_s, frame)
            self._queue.write(frame)
        self.reached_s += frame.samples / self._rate_hz
        if self._queue.samples > _MAX_QUEUE_S * self._rate_hz:
            self._measure()

    def take(self, first: int, stop: int) -> Sound:
        """The levels of steps `first` to `stop - 1`. All before `stop` is then forgotten."""
        self._measure()
        level_db = np.array([self._levels.get(step, np.nan) for step in range(first, stop)], np.float32)
        self._levels = {step: level for step, level in self._levels.items() if step >= stop}
        samples = self._resampled.take(first, stop) if self._resampled else None
        return Sound(first=first, level_db=level_db, samples=samples)

    def _restart(self, time_s: float, frame: AudioFrame) -> None:
        self._measure()
        self._queue, self._rate_hz = AudioFifo(), frame.sample_rate
        self._samples = self._samples[:0]
        if self._resampled:
            self._resampled.restart(time_s)
        self._samples_start_s = self.reached_s = time_s

    def _measure(self) -> None:
        batch = self._queue.read()
        if batch is None:
            return
        mono = _mono(batch)
        if self._resampled:
            self._resampled.feed(mono, self._rate_hz)
        samples = np.concatenate([self._samples, mono])
        length = self._rate_hz // SOUND_RATE_HZ
        first = ceil((self._samples_start_s - 0.5 / self._rate_hz) * SOUND_RATE_HZ)
        steps = np.arange(first, first + len(samples) // length + 2)
        starts = np.rint((steps / SOUND_RATE_HZ - self._samples_start_s) * self._rate_hz).astype(int).clip(0)
        whole = int(np.count_nonzero(starts + length <= len(samples)))
        if whole:
            windows = np.lib.stride_tricks.sliding_window_view(samples, length)[starts[:whole]]
            levels = _band_level_db(windows, self._rate_hz)
            self._levels.update(zip(steps[:whole].tolist(), levels.tolist(), strict=True))
        used = min(int(starts[whole]), len(samples))
        self._samples = samples[used:]
        self._samples_start_s += used / self._rate_hz
