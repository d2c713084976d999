"""Gives samples the times at which they were taken, although they arrive late and in bursts."""

from collections import deque

from ...protocol.rig import Sample

_WINDOW_S = 2.0
_CREEP = 1.05  # How much slower than the measured rate the times may run, to follow a real delay.
_MOST_BEHIND_S = 0.25


class StationClock:
    """A record can be late but never early, so the earliest arrivals show the tracker's steady beat."""

    def __init__(self, rate_hz: float) -> None:
        self.lost = 0  # Known only from trackers that count their cycles.
        self._period_s = 1 / rate_hz
        self._beats = 0
        self._cycle: int | None = None
        self._stride = 2**32  # The fewest cycles yet between two records.
        self._last_s: float | None = None
        self._arrivals: deque[tuple[float, int]] = deque()

    def stamp(self, samples: list[Sample], arrived_s: float) -> None:
        """Sets `time_s` in the samples of this station that arrived together."""
        steps = [self._step(sample.cycle) for sample in samples]
        self._beats += sum(steps)
        self._measure_period(arrived_s)
        to_come = sum(steps)
        for sample, step in zip(samples, steps, strict=True):
            to_come -= step
            time_s = arrived_s - to_come * self._period_s
            if self._last_s is not None:
                on_beat_s = self._last_s + step * self._period_s * _CREEP
                # With no count, lost records look like lateness: believe only a beat or two of it.
                behind_s = _MOST_BEHIND_S if sample.cycle is not None else 2.5 * self._period_s
                time_s = on_beat_s if 0 < time_s - on_beat_s < behind_s else time_s
                time_s = max(time_s, self._last_s + 1e-5)
            sample.time_s = self._last_s = time_s

    def _step(self, cycle: int | None) -> int:
        before, self._cycle = self._cycle, cycle
        step = 0 if before is None or cycle is None else (cycle - before) % 2**32
        if not 0 < step < 2**16:
            return 1
        self._stride = min(self._stride, step)
        self.lost += step // self._stride - 1
        return step

    def _measure_period(self, arrived_s: float) -> None:
        """Several stations, or a slow line, lower the rate."""
        self._arrivals.append((arrived_s, self._beats))
        while arrived_s - self._arrivals[0][0] > _WINDOW_S:
            self._arrivals.popleft()
        first_s, first_beats = self._arrivals[0]
        if arrived_s - first_s > _WINDOW_S / 8:
            self._period_s = (arrived_s - first_s) / (self._beats - first_beats)
