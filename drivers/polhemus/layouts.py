"""What one record looks like, for a device and its settings: a pattern to find it, and a way to read it.

No format has a checksum or a safe delimiter. So a record counts only if its header, its length, every
fixed byte and every number's spelling are right, and its orientation is a rotation.
"""

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...protocol.rig import Quaternion, Sample
from .devices import Device
from .faults import describe_fault

_CM_PER_INCH = 2.54
_FARTHEST_CM = 1000.0
_ISOTRAK_FULL_SCALE = {"position": 166.32, "quaternion": 1.0}  # In cm whatever the units.
# Rounding to four decimals moves the squared length by up to 2e-4. Real FASTRAK records stay within 4e-4.
_NORM_SLACK = 4e-3


class _Item(NamedTuple):
    role: str
    values: int
    text: bytes  # The pattern of each value in ASCII, where fields may touch each other.
    code: str  # Its `struct` code in binary.


_FIXED = {0: b" ", 1: b"\r\n"}
_7_2, _7_4 = rb"([ +\-\d]{3}\d\.\d\d)", rb"([ +\-]\d\.\d{4})"
_8_3, _8_5 = rb"([ +\-\d]{3}\d\.\d{3}) ", rb"([ +\-]\d\.\d{5}) "
_EXPONENT = rb"([ +\-]\d\.\d{5,6}E[+\-]\d{2,3}) "
_CLASSIC = {
    2: _Item("position", 3, _7_2, "f"),
    4: _Item("angles", 3, _7_2, "f"),
    5: _Item("matrix", 3, _7_4, "f"),
    6: _Item("matrix", 3, _7_4, "f"),
    7: _Item("matrix", 3, _7_4, "f"),
    11: _Item("quaternion", 4, _7_4, "f"),
    16: _Item("button", 1, rb" ?([01])", "xB"),
}
_CLASSIC_TEXT_ONLY = {
    52: _Item("position", 3, _EXPONENT, ""),
    54: _Item("angles", 3, _EXPONENT, ""),
    61: _Item("quaternion", 4, _EXPONENT, ""),
}
_MODERN = {
    2: _Item("position", 3, _8_3, "f"),
    3: _Item("position", 3, _EXPONENT, "f"),
    4: _Item("angles", 3, _8_3, "f"),
    5: _Item("angles", 3, _EXPONENT, "f"),
    6: _Item("matrix", 9, rb"\s{0,8}?" + _8_5, "f"),
    7: _Item("quaternion", 4, _8_5, "f"),
    8: _Item("milliseconds", 1, rb" {0,9}(\d{1,10})", "I"),
    9: _Item("cycle", 1, rb" {0,9}(\d{1,10})", "I"),
    10: _Item("button", 1, rb"([01])", "i"),
    11: _Item("distortion", 1, rb"([012])", "i"),
    12: _Item("sync", 1, rb"([01])", "i"),
}


class RecordLayout:
    """Raises `ValueError` for an output list that cannot be read."""

    def __init__(self, device: Device, items: Sequence[int], binary: bool, inches: bool = False) -> None:
        self._device, self._binary = device, binary
        self._packed = binary and device.name == "isotrak"
        self._unit_cm = _CM_PER_INCH if inches and not self._packed else 1.0
        self._places: dict[str, slice] = {}
        body, codes = self._lay_out(items)
        self._numbers = struct.Struct("<" + codes)
        if self._packed:
            plain = 3 + self._numbers.size
            head, body = rb"\xb0([12])([ -~])", rb"[\x00-\x7f]{%d}" % (plain + -(-plain // 7) - 3)
        elif not device.modern:
            head = rb"0([1-%d])([ @*A-Za-z])" % device.stations
        elif binary:
            size = re.escape(struct.pack("<h", self._numbers.size))
            head = rb"(?:LY|PA|AP)([\x01-\x10])[PCpc]([\x00 A-Za-z])." + size
        else:
            head = rb"(0[1-9]|1[0-6])[PCpc]?([ A-Za-z]) "
        self.pattern = re.compile(head + body, re.DOTALL)

    def _lay_out(self, items: Sequence[int]) -> tuple[bytes, str]:
        known = _MODERN if self._device.modern else _CLASSIC | ({} if self._binary else _CLASSIC_TEXT_ONLY)
        body, codes, values = b"", "", 0
        for number in items:
            if number in _FIXED:
                body, codes = body + re.escape(_FIXED[number]), codes + "x" * len(_FIXED[number])
                continue
            item = known.get(number)
            if item is None or (self._packed and item.role not in _ISOTRAK_FULL_SCALE):
                raise ValueError(f"item {number} of a {self._device.title} cannot be read in this format")
            code = ("h" if self._packed else item.code) * item.values
            body += b".{%d}" % struct.calcsize("<" + code) if self._binary else item.text * item.values
            first = self._places[item.role].start if item.role in self._places else values
            codes, values = codes + code, values + item.values
            self._places[item.role] = slice(first, values)
        sizes = {(role, place.stop - place.start) for role, place in self._places.items()}
        if ("position", 3) not in sizes or not sizes & {("quaternion", 4), ("angles", 3), ("matrix", 9)}:
            raise ValueError("the output list needs one position and one orientation")
        if not self._binary and items[-1] not in _FIXED:
            raise ValueError("an output list in ASCII must end with item 0 or 1")
        return body, codes

    def read(self, found: re.Match[bytes]) -> Sample | None:
        """None if the bytes only looked like a record."""
        station, flag, *texts = found.groups()
        places, modern = self._places, self._device.modern
        try:
            values = self._unpack(found[0]) if self._binary else list(map(float, texts))
        except ValueError:
            return None
        distortion = int(values[places["distortion"].start]) if "distortion" in places else 0
        if not 0 <= distortion <= 2:
            return None
        fault = None if flag in b" \0@*" and not distortion else describe_fault(modern, flag, distortion)
        x, y, z = values[places["position"]]
        position = (x * self._unit_cm, y * self._unit_cm, z * self._unit_cm)
        quaternion = self._orientation(values)
        if quaternion is None or not math.hypot(*position) < _FARTHEST_CM:
            if fault is None:
                return None
            position, quaternion = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)  # The fault is the news.
        return Sample(
            station[0] if modern and self._binary else int(station),
            position,
            quaternion,
            fault,
            flag == b"@" or ("button" in places and values[places["button"].start] in (1, ord("1"))),
            int(values[places["cycle"].start]) if "cycle" in places else None,
        )

    def _unpack(self, record: bytes) -> Sequence[float]:
        if not self._packed:
            return self._numbers.unpack_from(record, len(record) - self._numbers.size)
        # Each seven bytes are followed by one that holds their top bits.
        plain = bytearray()
        for start in range(0, len(record), 8):
            *low, high = record[start : start + 8]
            plain += bytes(byte & 0x7F | (high >> place & 1) << 7 for place, byte in enumerate(low))
        values = list(self._numbers.unpack_from(plain, 3))
        for role, scale in _ISOTRAK_FULL_SCALE.items():
            values[self._places[role]] = [value * scale / 32768 for value in values[self._places[role]]]
        return values

    def _orientation(self, values: Sequence[float]) -> Quaternion | None:
        if place := self._places.get("quaternion"):
            w, x, y, z = values[place]
            return (w, x, y, z) if abs(w * w + x * x + y * y + z * z - 1) < _NORM_SLACK else None
        if place := self._places.get("angles"):
            return _from_angles(*values[place])
        matrix = np.reshape(values[self._places["matrix"]], (3, 3))
        if not np.abs(matrix @ matrix.T - np.eye(3)).max() < _NORM_SLACK or np.linalg.det(matrix) < 0:
            return None
        from scipy.spatial.transform import Rotation  # Slow to load, and few logs hold matrices.

        x, y, z, w = Rotation.from_matrix(matrix).as_quat().tolist()
        return w, x, y, z


def _from_angles(azimuth_deg: float, elevation_deg: float, roll_deg: float) -> Quaternion | None:
    """About z, then the new y, then the new x. Written out, as SciPy takes ten times a record's budget."""
    if not (abs(azimuth_deg) <= 180 and abs(elevation_deg) <= 90 and abs(roll_deg) <= 180):
        return None
    a, e, r = math.radians(azimuth_deg) / 2, math.radians(elevation_deg) / 2, math.radians(roll_deg) / 2
    ca, sa, ce, se, cr, sr = math.cos(a), math.sin(a), math.cos(e), math.sin(e), math.cos(r), math.sin(r)
    return (
        ca * ce * cr + sa * se * sr,
        ca * ce * sr - sa * se * cr,
        ca * se * cr + sa * ce * sr,
        sa * ce * cr - ca * se * sr,
    )
