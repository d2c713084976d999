"""Gives each camera frame the sensor's pose at the moment when it was taken. There is no I/O here."""

from collections import deque
from collections.abc import Iterable, Iterator

from ...protocol.rig import CameraFrame, Reading, RigFrame, RigMessage, RigStatus, Samples
from .camera_delay import DelayMeter
from .pose_history import PoseHistory

# How much earlier and later than we think a picture may have been taken. Hold-ups only make it earlier.
_DOUBT_S = (0.12, 0.03)
_DOUBT_UNMEASURED_S = (0.45, 0.0)
_LONGEST_WAIT_S = 0.3
_FAULT_LASTS_S = 1.0


class Synchroniser:
    def __init__(self, station: int | None = None, delay_s: float | None = None) -> None:
        self._station = station
        self._history = PoseHistory()
        self._meter = DelayMeter(self._history, delay_s)
        self._waiting: deque[CameraFrame] = deque()
        self._flagged_s: float | None = None

    def feed(self, reading: Reading) -> Iterator[RigMessage]:
        """Passes samples and statuses on. A frame follows once the samples round it have come."""
        if isinstance(reading, CameraFrame):
            self._meter.see(reading.arrived_s, reading.picture)
            self._waiting.append(reading)
        else:
            yield reading
        if isinstance(reading, Samples) and reading.samples:
            yield from self._take(reading)
        while self._waiting and self._is_ready(self._waiting[0]):
            yield self._posed(self._waiting.popleft())

    def run(self, readings: Iterable[Reading]) -> Iterator[RigMessage]:
        for reading in readings:
            yield from self.feed(reading)
        yield from self.flush()

    def flush(self) -> Iterator[RigFrame]:
        while self._waiting:
            yield self._posed(self._waiting.popleft())

    def _take(self, batch: Samples) -> Iterator[RigStatus]:
        self._station = self._station or min(sample.station for sample in batch.samples)
        samples = [sample for sample in batch.samples if sample.station == self._station]
        self._history.add(samples)
        for sample in samples:
            if sample.fault:
                if self._flagged_s is None:
                    detail = f"the tracker flags its samples, which are left out ({sample.fault})"
                    yield RigStatus(part="sensor", working=False, detail=detail)
                self._flagged_s = sample.time_s
            elif self._flagged_s is not None and sample.time_s - self._flagged_s > _FAULT_LASTS_S:
                self._flagged_s = None
                yield RigStatus(part="sensor", working=True, detail="the tracker's samples are good again")

    def _is_ready(self, frame: CameraFrame) -> bool:
        covered = self._history.latest_s >= frame.arrived_s - (self._meter.delay_s or 0) + _DOUBT_S[1]
        return covered or self._waiting[-1].arrived_s - frame.arrived_s > _LONGEST_WAIT_S

    def _posed(self, frame: CameraFrame) -> RigFrame:
        delay_s = self._meter.delay_s
        time_s = frame.arrived_s - (delay_s or 0)
        return RigFrame(
            time_s=time_s,
            arrived_s=frame.arrived_s,
            wall_s=frame.wall_s,
            picture=frame.picture,
            sensor=self._history.pose_at(time_s, *(_DOUBT_UNMEASURED_S if delay_s is None else _DOUBT_S)),
            delay_s=delay_s,
        )
