"""The trackers' side of the protocol, with no I/O: commands in, replies and records out.

Each starts as it leaves the factory: inches, ASCII, polled, position and angles, the front hemisphere.
Filters, boresight and alignment are accepted and have no effect.
"""

import struct
from collections.abc import Callable

import numpy as np

from ...protocol.rig import Sample
from ..polhemus.devices import Device
from . import records


class Firmware:
    """What the two families share."""

    def __init__(self, device: Device, sensors: int, measure: Callable[[int], Sample]) -> None:
        self.device = device
        self.overwritten = False  # Whether a command has destroyed the lab's saved set-up.
        self.flag = b" "  # The error letter to put in records.
        self.distortion = 0
        self.cycle = self._turn = 0
        self._sensors = range(1, sensors + 1)
        self._measure = measure
        self.reset()

    def reset(self) -> None:
        self.streaming = self.binary = self.paused = False
        self.inches = True
        self.rate_hz = self.device.rate_hz
        stations = range(1, self.device.stations + 1)
        self.items = {station: [2, 4, 1] for station in stations}
        self._hemispheres = {station: np.array([1.0, 0, 0]) for station in stations}
        self._following: set[int] = set()
        self._active = list(self._sensors)
        self._line = b""

    def receive(self, sent: bytes) -> bytes:
        return b"".join(self._take(bytes([byte])) for byte in sent)

    def stream(self) -> bytes:
        """The records of the present cycle."""
        if not self.streaming or self.paused or not self._active:
            return b""
        self._turn += 1
        due = self._active if self.device.modern else [self._active[self._turn % len(self._active)]]
        return b"".join(self._record(self._sample(station), b"C") for station in due)

    def _poll(self) -> bytes:
        return b"".join(self._record(self._sample(station), b"P") for station in self._active)

    def _sample(self, station: int) -> Sample:
        sample = self._measure(station)
        if self._hemispheres[station] @ sample.position_cm < 0:
            x, y, z = sample.position_cm
            sample.position_cm = (-x, -y, -z)
        if station in self._following:
            self._hemispheres[station] = np.array(sample.position_cm)
        sample.cycle = self.cycle
        return sample

    def _stations(self, field: bytes) -> list[int]:
        if field == b"*" and self.device.modern:
            return list(self.items)
        if int(field) not in self.items:
            raise ValueError
        return [int(field)]

    def _set_list(self, stations: list[int], fields: list[bytes], known: set[int]) -> None:
        items = [int(field) for field in fields]
        if not items or not known.issuperset(items):
            raise ValueError
        self.items.update(dict.fromkeys(stations, items))

    def _set_hemisphere(self, fields: list[bytes]) -> None:
        vector = np.array([float(field) for field in fields[1:]]).reshape(3)
        for station in self._stations(fields[0]):
            (self._following.discard if vector.any() else self._following.add)(station)
            if vector.any():
                self._hemispheres[station] = vector

    def _switch(self, fields: list[bytes]) -> None:
        stations, active = set(self._stations(fields[0])), set(self._active)
        self._active = sorted((active | stations if int(fields[1]) else active - stations) & {*self._sensors})

    def _take(self, byte: bytes) -> bytes:
        raise NotImplementedError

    def _record(self, sample: Sample, command: bytes) -> bytes:
        raise NotImplementedError


class Classic(Firmware):
    """FASTRAK and ISOTRAK II. Commands are case sensitive, and those of one byte take no return."""

    def _take(self, byte: bytes) -> bytes:
        if self._line or byte in b"OHBbRlexvA":
            self._line += byte
            if byte != b"\r":
                return b""
            line, self._line = self._line[:-1], b""
            try:
                return self._obey(line[:1], line[1:].split(b","))
            except (ValueError, IndexError):
                return self._complaint(line, -3)
        for name, on, off in (
            ("streaming", b"C", b"c"),
            ("binary", b"f", b"F"),
            ("inches", b"U", b"u"),
            ("paused", b"\x13", b"\x11"),
        ):
            if byte in (on, off):
                setattr(self, name, byte == on)
                return b""
        self.overwritten |= byte in b"\x0bW"
        if byte in b"\x19W":
            self.reset()
        if byte in b"PS":
            return self._poll() if byte == b"P" else self._status()
        return b"" if byte in b"\r\n\x0b\x19W" else self._complaint(byte, -99)

    def _obey(self, letter: bytes, fields: list[bytes]) -> bytes:
        if letter == b"O" and self.device.name == "isotrak":
            self._set_list(list(self.items), fields, {0, 1, 2, 4, 11})
        elif letter == b"O":
            self._set_list(self._stations(fields[0]), fields[1:], records.CLASSIC_ITEMS)
        elif letter == b"H" and len(fields) == 1:
            (station,) = self._stations(fields[0])
            return b"2%dH%7.3f%7.3f%7.3f\r\n" % (station, *self._hemispheres[station])
        elif letter == b"H":
            self._set_hemisphere(fields)
        elif letter == b"l" and len(fields) == 1:
            return b"21l" + b"".join(b"%d" % (station in self._active) for station in self.items) + b"\r\n"
        elif letter == b"l":
            self._switch(fields)
        return b""

    def _status(self) -> bytes:
        flags = 0x3F0 | self.binary | (not self.inches) << 1 | self.streaming << 3
        if self.device.name == "isotrak":
            return (b"21S%03X  0" % flags).ljust(19) + b"\r\n"
        return (b"21S%03X  0 F31    1.00Simulated" % flags).ljust(53) + b"\r\n"

    def _complaint(self, command: bytes, code: int) -> bytes:
        return b"2 E*ERROR*%s*ERROR* EC%3d *PS  1 *FL  1 *ST  0\r\n" % (command, code)

    def _record(self, sample: Sample, command: bytes) -> bytes:
        items = self.items[sample.station]
        if self.binary and self.device.name == "isotrak":
            return records.packed_record(sample, items, self.flag)
        return records.classic_record(sample, items, self.binary, self.inches, self.flag)


class Modern(Firmware):
    """PATRIOT and LIBERTY. Commands ignore case, and all but `P` end in a return."""

    def _take(self, byte: bytes) -> bytes:
        if not self._line and byte in b"Pp":
            self.streaming = False
            return self._poll()
        if byte != b"\r":
            self._line += byte.upper()
            return b""
        line, self._line = self._line, b""
        try:
            return self._obey(line[:1], line[1:].split(b","))
        except (ValueError, IndexError):
            return self._complaint(3, b"Invalid Parameter")

    def _obey(self, letter: bytes, fields: list[bytes]) -> bytes:
        bare = fields == [b""]
        if letter == b"C" and bare:
            self.streaming = True
        elif letter in (b"F", b"U") and bare:
            value = self.binary if letter == b"F" else not self.inches
            return self._reply(0, letter, struct.pack("<i", value) if self.binary else b"%d\r\n" % value)
        elif letter == b"F":
            self.binary = bool(int(fields[0]))
        elif letter == b"U":
            self.inches = not int(fields[0])
        elif letter == b"O":
            self._set_list(self._stations(fields[0]), fields[1:], records.MODERN_ITEMS)
        elif letter == b"H":
            self._set_hemisphere(fields)
        elif letter == b"R" and self.device.name == "liberty":
            self.rate_hz = (120, 240)[(3, 4).index(int(fields[0]))]
        elif letter == b"\x15" and fields == [b"0"]:
            found, on = (sum(1 << s - 1 for s in stations) for stations in (self._sensors, self._active))
            body = struct.pack("<HH", on, found) if self.binary else b"%04X%04X\r\n" % (found, on)
            return self._reply(0, b"u", body)
        elif letter == b"\x15":
            self._switch(fields)
        elif letter == b"\x16":
            text = b"Polhemus %s\r\nSimulated\r\n" % self.device.title.encode()
            return self._reply(
                0, b"v", (bytes([len(self._sensors), 0, 0]) if self.binary else b"\r\n") + text
            )
        elif letter == b"\x19":
            self.reset()
            return b"%s Ready!\r\n" % self.device.title.encode()
        elif letter in (b"\x0b", b"\x17"):
            self.overwritten = True
        elif letter not in (b"B", b"\x02", b"\x12", b"L", b"X", b"Y", b"Q"):
            return self._complaint(1, b"Invalid Command")
        return b""

    def _complaint(self, code: int, text: bytes) -> bytes:
        return self._reply(0, b"\0", text, bytes([code])) if self.binary else text + b"\r\n"

    def _reply(self, station: int, command: bytes, body: bytes, flag: bytes = b" ") -> bytes:
        if not self.binary:
            return b"%02d%s%s %s" % (station, b"" if command in b"PC" else command, flag, body)
        tag = b"LY" if self.device.name == "liberty" else b"PA"
        return (
            struct.pack("<2sBccxh", tag, station, command, b"\0" if flag == b" " else flag, len(body)) + body
        )

    def _record(self, sample: Sample, command: bytes) -> bytes:
        items, milliseconds = self.items[sample.station], round(1000 * self.cycle / self.rate_hz)
        body = records.modern_body(sample, items, self.binary, self.inches, milliseconds, self.distortion)
        return self._reply(sample.station, command, body, self.flag)
