"""The rig's driver actor: the tracker's samples and the camera's frames, on one clock, with poses."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..drivers.camera import Camera, CameraPicture
from ..drivers.polhemus.tracker import Tracker
from ..protocol.errors import InputError
from ..protocol.rig import (
    CameraFrame,
    Reading,
    RigEnd,
    RigFrame,
    RigJob,
    RigMessage,
    RigSettings,
    RigSetup,
    RigStageMessage,
    RigStatus,
    Samples,
)
from ..store.rig_runs import RunWriter, read_run
from ..viewsphere.rig.synchroniser import Synchroniser

_WAKE_S = 0.1
_MOST_WAITING = 200  # Readings, beyond which frames are shed.
_MOST_UNSENT = 16
_MOST_HELD_SAMPLES = 100_000


class RigDriver:
    """A listener that falls behind a live rig misses frames, but no samples. A replay waits for it."""

    def __init__(self, settings: RigSettings) -> None:
        self._setup = settings.setup

    def feed(self, message: RigStageMessage) -> Iterator[RigStageMessage]:
        if not isinstance(message, RigJob):
            yield message
            return
        # Devices cannot be asked to wait for the listener, so they are read and recorded on a thread.
        reader = _Reader(self._setup)
        reader.start()
        try:
            while not isinstance(news := reader.take(), RigEnd):
                if isinstance(news, Exception):
                    raise news
                yield news or message
        finally:
            reader.stopping.set()
            reader.join()
        yield news


class _Reader(threading.Thread):
    def __init__(self, setup: RigSetup) -> None:
        super().__init__(name="rig", daemon=True)
        self.stopping, self._setup = threading.Event(), setup
        self._outbox: queue.Queue[RigMessage | RigEnd | Exception] = queue.Queue(_MOST_UNSENT)
        self._held = Samples(samples=[])

    def take(self) -> RigMessage | RigEnd | Exception | None:
        with suppress(queue.Empty):
            return self._outbox.get(timeout=_WAKE_S)
        return None

    def run(self) -> None:
        try:
            self._serve()
            self._send(RigEnd())
        except Exception as error:
            self._send(error)

    def _serve(self) -> None:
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
                if self.stopping.is_set():
                    return
                if writer:
                    writer.write(reading)
                for message in synchroniser.feed(reading):
                    self._send(message)
            for message in synchroniser.flush():
                self._send(message)

    def _send(self, message: RigMessage | RigEnd | Exception) -> None:
        if self._setup.camera and isinstance(message, RigFrame):
            self._offer(message, 0.02)
        elif self._setup.camera and isinstance(message, Samples):
            self._held.samples = (self._held.samples + message.samples)[-_MOST_HELD_SAMPLES:]
            if self._offer(self._held, 0):
                self._held = Samples(samples=[])
        else:
            while not self._offer(message, _WAKE_S) and not self.stopping.is_set():
                pass

    def _offer(self, message: RigMessage | RigEnd | Exception, timeout_s: float) -> bool:
        with suppress(queue.Full):
            self._outbox.put(message, timeout=timeout_s)
            return True
        return False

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

        with Camera(camera, full_size=True, most_delay_s=0.5) as stream:
            reads = (tracker.read, lambda: _camera_readings(stream))
            threads = [threading.Thread(target=pump, args=(read,), daemon=True) for read in reads]
            for thread in threads:
                thread.start()
            try:
                while not self.stopping.is_set() and not stream.ended:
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


def _camera_readings(camera: Camera) -> list[Reading]:
    readings: list[Reading] = []
    for item in camera.read(_WAKE_S):
        if isinstance(item, CameraPicture):
            arrived_s = time.monotonic() - (time.time() - item.wall_s)
            readings.append(CameraFrame(arrived_s=arrived_s, wall_s=item.wall_s, picture=item.picture))
        elif item.state in ("connected", "resumed", "stalled", "reconnecting"):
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
