"""A tracker as a stream of samples that outlives unplugging."""

import time
from contextlib import suppress

from ...protocol.errors import InputError
from ...protocol.rig import RigStatus, Sample, Samples, SensorSetup
from .clock import StationClock
from .devices import BAUD_RATES, DEVICES, Device, settings
from .identify import identify
from .layouts import RecordLayout
from .parser import RecordParser
from .port import Port

_SETTING_S = 0.05  # The trackers ignore what comes while they apply a setting.
_FIRST_RECORD_S = 3.0
_SILENCE_S = 1.5
_RETRY_S = 0.3


class Tracker:
    """Opening raises `InputError`, with what to check. After that, `read` reconnects by itself."""

    def __init__(self, setup: SensorSetup) -> None:
        self._setup = setup
        self._link: _Link | None = _Link(setup, None)
        self._baud = self._link.port.baud
        self._news = [self._link.status()]
        self._lost_before = 0
        self.station = setup.station or min(self._link.clocks)

    @property
    def lost(self) -> int:
        """Records that the tracker counted and we did not get, while it was connected."""
        return self._lost_before + (self._link.lost if self._link else 0)

    def read(self) -> list[Samples | RigStatus]:
        """Waits a moment at most, or some seconds while it looks for a lost tracker. May be empty."""
        news: list[Samples | RigStatus] = [*self._news]
        self._news.clear()
        if self._link is None:
            time.sleep(_RETRY_S)
            with suppress(InputError):
                self._link = _Link(self._setup, self._baud)
                news.append(self._link.status())
            return news
        try:
            if samples := self._link.read():
                news.append(Samples(samples=samples))
        except OSError as error:
            self.close()
            what = "has fallen silent" if isinstance(error, TimeoutError) else "was unplugged"
            detail = f"the tracker on {self._setup.port} {what}; check its cable and power. Waiting for it"
            news.append(RigStatus(part="sensor", working=False, detail=detail))
        return news

    def close(self) -> None:
        if self._link:
            self._lost_before += self._link.lost
            self._link.close()
            self._link = None


class _Link:
    """One connection to a tracker that is set up and streaming."""

    def __init__(self, setup: SensorSetup, first_guess: int | None) -> None:
        self.port = Port(setup.port, setup.baud or first_guess or BAUD_RATES[0])
        self.clocks: dict[int, StationClock] = {}
        self._stop = b""
        self._held: list[Sample] = []
        try:
            self.device = _agreed(identify(self.port, setup.baud, first_guess), setup)
            layout = RecordLayout(self.device, self.device.output_list(setup.binary), setup.binary)
            self._parser = RecordParser(layout)
            self._start(setup)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise InputError(setup.port, f"the port failed ({error}). Check its cable") from error
            raise

    @property
    def lost(self) -> int:
        return sum(clock.lost for clock in self.clocks.values())

    def status(self) -> RigStatus:
        stations = ", ".join(map(str, sorted(self.clocks)))
        detail = f"{self.device.title} on {self.port.name} at {self.port.baud} baud, station {stations}"
        return RigStatus(part="sensor", working=True, detail=detail)

    def read(self) -> list[Sample]:
        held, self._held = self._held, []
        samples = self._take()
        if not samples and time.monotonic() - self._heard_s > _SILENCE_S:
            # It may be we who slept, and not the tracker.
            samples = self._take() or self._take()
            if not samples and not held:
                raise TimeoutError
        return held + samples

    def close(self) -> None:
        with suppress(OSError):
            self.port.write(self._stop)
        self.port.close()

    def _start(self, setup: SensorSetup) -> None:
        for command in settings(self.device, setup.binary, setup.hemisphere, setup.follow_hemisphere):
            self.port.write(command)
            time.sleep(_SETTING_S + 10 * len(command) / self.port.baud)
        self.port.reply(0)  # Complaints about stations that have no sensor.
        self._stop = self.device.stop
        self.port.write(self.device.start)
        self._heard_s = time.monotonic()
        deadline_s = self._heard_s + _FIRST_RECORD_S
        # A few records of each station show that all have had their turn.
        while len(self._held) < 3 * len(self.clocks) + 1 and time.monotonic() < deadline_s:
            self._held += self._take()
        if not self.clocks:
            raise InputError(
                setup.port,
                f"the {self.device.title} answers, but sends no records that we can read. Check that a "
                "sensor and the transmitter were plugged in before it was switched on, and `--device`",
            )
        if setup.station and setup.station not in self.clocks:
            raise InputError(
                setup.port,
                f"station {setup.station} sends nothing ({self.status().detail}). Check which socket the "
                "sensor is in, and switch the tracker off and on after moving it",
            )

    def _take(self) -> list[Sample]:
        chunk, now_s = self.port.read(), time.monotonic()
        samples = self._parser.feed(chunk)
        for station in {sample.station for sample in samples}:
            clock = self.clocks.setdefault(station, StationClock(self.device.rate_hz))
            clock.stamp([sample for sample in samples if sample.station == station], now_s)
            self._heard_s = now_s
        return samples


def _agreed(found: Device, setup: SensorSetup) -> Device:
    """Within a family the user knows best, as the replies that tell its members apart are unconfirmed."""
    named = DEVICES[setup.device] if setup.device else found
    if named.modern != found.modern:
        cause = f"answers like a {found.title}, not a {named.title}. Correct `--device`, or leave it out"
        raise InputError(setup.port, cause)
    return named
