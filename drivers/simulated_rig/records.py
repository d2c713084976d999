"""Spells samples as each tracker does. It shares no code with the parser, so each checks the other."""

import struct
from collections.abc import Sequence

from scipy.spatial.transform import Rotation

from ...protocol.rig import Sample

CLASSIC_ITEMS = {0, 1, 2, 4, 5, 6, 7, 11, 16}
MODERN_ITEMS = set(range(13))
_FIXED = {0: b" ", 1: b"\r\n"}


def classic_record(sample: Sample, items: Sequence[int], binary: bool, inches: bool, flag: bytes) -> bytes:
    record = b"0%d%s" % (sample.station, flag)
    for item in items:
        if item in _FIXED:
            record += _FIXED[item]
        elif item == 16:
            record += b" %d" % sample.button
        else:
            kind = {2: "position", 4: "angles", 11: "quaternion"}.get(item)
            values = _values(sample, kind, inches) if kind else _matrix(sample)[item - 5]
            record += _spelt(values, binary, b"%7.2f" if item <= 4 else b"%7.4f")
    return record


def packed_record(sample: Sample, items: Sequence[int], flag: bytes) -> bytes:
    """The ISOTRAK's binary. The scale of its angles is unconfirmed."""
    plain = b"0%d%s" % (sample.station, flag)
    for item in items:
        kind, scale = {2: ("position", 166.32), 4: ("angles", 180), 11: ("quaternion", 1)}.get(item, ("", 0))
        for value in _values(sample, kind, False) if kind else ():
            plain += struct.pack("<h", round(max(-1, min(value / scale, 1)) * 32767))
    sent = bytearray()
    for start in range(0, len(plain), 7):
        group = plain[start : start + 7]
        sent += bytes([*(byte & 0x7F for byte in group), sum(b >> 7 << j for j, b in enumerate(group))])
    sent[0] |= 0x80
    return bytes(sent)


def modern_body(
    sample: Sample, items: Sequence[int], binary: bool, inches: bool, milliseconds: int, distortion: int
) -> bytes:
    counts = {8: milliseconds, 9: sample.cycle or 0, 10: sample.button, 11: distortion, 12: 0}
    body = b""
    for item in items:
        if item in _FIXED:
            body += _FIXED[item]
        elif item in counts:
            body += struct.pack("<I", counts[item] % 2**32) if binary else b"%d" % (counts[item] % 2**32)
        elif item == 6:
            rows = [_spelt(row, binary, b"%8.5f ") for row in _matrix(sample)]
            body += (b"" if binary else b"\r\n    ").join(rows)
        else:
            kind = "position" if item <= 3 else "angles" if item <= 5 else "quaternion"
            spelling = {3: b"% .6E ", 5: b"% .6E ", 7: b"%8.5f "}.get(item, b"%8.3f ")
            body += _spelt(_values(sample, kind, inches), binary, spelling)
    return body


def _values(sample: Sample, kind: str, inches: bool) -> Sequence[float]:
    if kind == "position":
        return [value / 2.54 if inches else value for value in sample.position_cm]
    if kind == "angles":
        return _rotation(sample).as_euler("ZYX", degrees=True).tolist()
    return sample.quaternion


def _rotation(sample: Sample) -> Rotation:
    w, x, y, z = sample.quaternion
    return Rotation.from_quat([x, y, z, w])


def _matrix(sample: Sample) -> list[list[float]]:
    return _rotation(sample).as_matrix().tolist()


def _spelt(values: Sequence[float], binary: bool, spelling: bytes) -> bytes:
    if binary:
        return struct.pack(f"<{len(values)}f", *values)
    return b"".join(spelling % value for value in values)
