"""The rig's driver actor: the tracker's samples and the camera's frames, on one clock, with poses."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ..drivers.picture import Orientation
from ..drivers.polhemus.tracker import Tracker
from ..drivers.streams.items import Arrival, Notice
from ..drivers.streams.stream import Stream
from ..drivers.video_decoding import Picture
from ..protocol.errors import InputError
from ..protocol.rig import CameraFrame, Reading, RigEnd, RigFrame, RigSetup, RigStatus, Samples
from ..protocol.rig_channel import Outbox
from ..store.rig_runs import RunWriter, read_run
from ..viewsphere.rig.synchroniser import Synchroniser

_WAKE_S = 0.1
_MOST_WAITING = 200  # Readings, beyond which frames are shed.
_MOST_HELD_SAMPLES = 100_000


class RigDriver:
    """A listener that falls behind a live rig misses frames, but no samples. A replay waits for it."""

    def __init__(self, setup: RigSetup, outbox: Outbox, stopping: threading.Event) -> None:
        self._setup, self._outbox, self._stopping = setup, outbox, stopping
        self._held = Samples(samples=[])

    def serve(self) -> None:
        setup = self._setup
        with ExitStack() as stack:
            if setup.camera is None:
                station, recorded = read_run(Path(setup.sensor.port))
                readings = _paced(recorded) if setup.paced else recorded
            else:
                tracker = stack.enter_context(closing(Tracker(setup.sensor)))
                station = tracker.station
                readings = stack.enter_context(closing(self._live(tracker, setup.camera)))
            writer = setup.record and stack.enter_context(_recording(Path(setup.record), station))
            synchroniser = Synchroniser(setup.sensor.station or station, setup.delay_s)
            for reading in readings:
                if self._stopping.is_set():
                    return
                if writer:
                    writer.write(reading)
                for message in synchroniser.feed(reading):
                    self._send(message)
            for message in (*synchroniser.flush(), RigEnd()):
                self._send(message)

    def _send(self, message: Samples | RigFrame | RigStatus | RigEnd) -> None:
        if self._setup.camera is None or isinstance(message, RigStatus | RigEnd):
            while not self._outbox.offer(message, _WAKE_S) and not self._stopping.is_set():
                pass
        elif isinstance(message, RigFrame):
            self._outbox.offer(message, 0.02)
        else:
            self._held.samples = (self._held.samples + message.samples)[-_MOST_HELD_SAMPLES:]
            if self._outbox.offer(self._held):
                self._held = Samples(samples=[])

    def _live(self, tracker: Tracker, camera: str) -> Generator[Reading, None, None]:
        """Each device has a thread, so that nothing delays the reading of its clock."""
        arrived: queue.SimpleQueue[Reading | Exception] = queue.SimpleQueue()
        over = threading.Event()

        def pump(read: Callable[[], list]) -> None:
            try:
                while not over.is_set():
                    for reading in read():
                        if arrived.qsize() < _MOST_WAITING or not isinstance(reading, CameraFrame):
                            arrived.put(reading)
            except Exception as error:
                arrived.put(error)

        with Stream(camera, wait=False, caption_channel=None, most_delay_s=0.5) as stream:
            reads = (tracker.read, lambda: _camera_readings(stream))
            threads = [threading.Thread(target=pump, args=(read,), daemon=True) for read in reads]
            for thread in threads:
                thread.start()
            try:
                while not self._stopping.is_set() and not stream.ended:
                    try:
                        reading = arrived.get(timeout=_WAKE_S)
                    except queue.Empty:
                        continue
                    if isinstance(reading, Exception):
                        raise reading
                    yield reading
            finally:
                over.set()
                for thread in threads:
                    thread.join(2)
            while not arrived.empty():  # Why the camera's stream ended.
                if isinstance(last := arrived.get(), Exception):
                    raise last


@contextmanager
def _recording(path: Path, station: int | None) -> Iterator[RunWriter]:
    """A camera that cannot be opened leaves no file, which would stand in the way of the next try."""
    writer = RunWriter(path, station)
    try:
        with closing(writer):
            yield writer
    except InputError:
        if not writer.frames:
            path.unlink()
        raise


def _camera_readings(stream: Stream) -> list[Reading]:
    readings: list[Reading] = []
    for item in stream.read(_WAKE_S):
        if isinstance(item, Arrival) and isinstance(item.decoded, Picture):
            frame = item.decoded.frame
            arrived_s = time.monotonic() - (time.time() - item.wall_s)
            picture = Orientation.of(frame).apply(frame.to_ndarray(format="bgr24"))
            readings.append(CameraFrame(arrived_s=arrived_s, wall_s=item.wall_s, picture=picture))
        elif isinstance(item, Notice) and item.state in ("connected", "resumed", "stalled", "reconnecting"):
            working = item.state in ("connected", "resumed")
            readings.append(
                RigStatus(part="camera", working=working, detail=f"camera {item.state}: {item.detail}")
            )
    return readings


def _paced(readings: Iterator[Reading]) -> Iterator[Reading]:
    offset_s = None
    for reading in readings:
        if isinstance(reading, CameraFrame):
            offset_s = offset_s or time.monotonic() - reading.arrived_s
            time.sleep(min(max(reading.arrived_s + offset_s - time.monotonic(), 0), 1))
        yield reading
