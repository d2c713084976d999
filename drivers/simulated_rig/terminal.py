"""A simulated tracker behind a real pseudo-terminal, at the pace of its cycles and of its serial line."""

import os
import random
import select
import termios
import threading
import time
import tty
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...protocol.rig import Sample
from ..polhemus.devices import DEVICES
from .firmware import Classic, Modern
from .world import World

_BITS_PER_BYTE = 10
_UNPLUGGED_S = 2.0


@dataclass
class Faults:
    """They may be changed while the rig runs."""

    lost_bytes: float = 0.0  # The chance that a byte is lost on the line.
    flagged: float = 0.0  # The chance that a record has an error letter, and a wrong position.
    unplug_every_s: float | None = None


class SimulatedTracker:
    """`link` is a symbolic link to the terminal, and outlasts unplugging, as a udev name does."""

    def __init__(
        self, world: World, link: Path, device: str, baud: int, sensors: int, faults: Faults
    ) -> None:
        self.faults = faults
        self.plugged = True  # Set it to unplug the tracker, which then forgets its settings.
        kind = Modern if DEVICES[device].modern else Classic
        self.firmware = kind(DEVICES[device], sensors, self._measure)
        self._world, self._link, self._baud = world, link, baud
        self._random = random.Random(world.seed)
        self._cycle_s = self._line_free_s = time.monotonic()
        self._ends: tuple[int, int] | None = None
        self._plug()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="simulated tracker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._unplug()

    def _measure(self, station: int) -> Sample:
        sample = self._world.sample(self._cycle_s, station)
        flagged = self._random.random() < self.faults.flagged
        self.firmware.flag = b"a" if flagged else b" "
        if flagged:
            sample = self._world.sample(self._cycle_s + self._random.uniform(1, 60), station)
        return sample

    def _serve(self) -> None:
        began_s = time.monotonic()
        while not self._closing.is_set():
            every_s = self.faults.unplug_every_s
            due = every_s is not None and (time.monotonic() - began_s) % (every_s + _UNPLUGGED_S) > every_s
            if due or not self.plugged:
                self._unplug()
                self._closing.wait(0.02)
                continue
            master = self._ends[0] if self._ends else self._plug()
            period_s = 1 / self.firmware.rate_hz
            wait_s = self._cycle_s + period_s - time.monotonic() if self.firmware.streaming else 0.05
            asked = select.select([master], [], [], max(wait_s, 0))[0]
            self._send(master, self._cycles(period_s))
            if asked:
                self._send(master, self.firmware.receive(self._as_heard(master, os.read(master, 4096))))

    def _cycles(self, period_s: float) -> bytes:
        sent = b""
        while self._cycle_s + period_s <= time.monotonic():
            self._cycle_s += period_s
            self.firmware.cycle += 1
            # A tracker drops the cycles during which its line is still busy.
            if self._line_free_s <= self._cycle_s and (records := self.firmware.stream()):
                self._line_free_s = self._cycle_s + len(records) * _BITS_PER_BYTE / self._baud
                sent += records
        return sent

    def _send(self, master: int, sent: bytes) -> None:
        if self.faults.lost_bytes:
            sent = bytes(byte for byte in sent if self._random.random() >= self.faults.lost_bytes)
        if sent:
            with suppress(BlockingIOError):  # Nobody reads, so the bytes fall off the end of the line.
                os.write(master, self._as_heard(master, sent))

    def _as_heard(self, master: int, sent: bytes) -> bytes:
        """Rubbish, when the two ends disagree about the rate."""
        if termios.tcgetattr(master)[5] == getattr(termios, f"B{self._baud}"):
            return sent
        return bytes(self._random.randrange(0xE0, 0x100) for _ in sent)

    def _plug(self) -> int:
        master, slave = self._ends = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        self._link.symlink_to(os.ttyname(slave))
        return master

    def _unplug(self) -> None:
        if self._ends:
            self._link.unlink(missing_ok=True)
            for end in self._ends:
                os.close(end)
            self._ends = None
            self.firmware.reset()
