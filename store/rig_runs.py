"""A recorded run of the rig: what the tracker and the camera gave, in the order in which it came.

After a header come records, each a size, a CRC-32 and one msgpack map. Pictures are JPEG. The file is
only ever appended to, so a run that was cut short plays up to there.
"""

import logging
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import msgspec
import numpy as np

from ..protocol.errors import InputError, OnscreenError
from ..protocol.messages import Tagged
from ..protocol.rig import CameraFrame, Reading, RigStatus, Samples

log = logging.getLogger(__name__)

VERSION = 1
_MAGIC = b"OSRIGRUN"
_HEADER = struct.Struct("<8sIi")  # Then the station, or 0.
_RECORD = struct.Struct("<II")
_LARGEST_RECORD_BYTES = 2**26


class _Jpeg(Tagged, kw_only=True):
    arrived_s: float
    wall_s: float
    jpeg: bytes


_DECODER = msgspec.msgpack.Decoder(Samples | RigStatus | _Jpeg)


class RunWriter:
    def __init__(self, path: Path, station: int | None) -> None:
        self._path, self.frames = path, 0
        try:
            # Faces are personal data.
            self._file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        except OSError as error:
            raise InputError(path, f"cannot be made as a new file ({error.strerror})") from error
        self._append(_HEADER.pack(_MAGIC, VERSION, station or 0))

    def write(self, reading: Reading) -> None:
        record = reading
        if isinstance(reading, CameraFrame):
            jpeg = cv2.imencode(".jpg", reading.picture)[1].tobytes()
            record = _Jpeg(arrived_s=reading.arrived_s, wall_s=reading.wall_s, jpeg=jpeg)
            self.frames += 1
        body = msgspec.msgpack.encode(record)
        self._append(_RECORD.pack(len(body), zlib.crc32(body)) + body)

    def close(self) -> None:
        with suppress(OSError):  # Only what `_append` has already failed to write is left.
            self._file.close()

    def _append(self, content: bytes) -> None:
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise OnscreenError(f"{self._path}: {error.strerror}. The run is kept up to here") from error


def is_run(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_run(path: Path) -> tuple[int | None, Iterator[Reading]]:
    """The station that was followed, and the readings."""
    if not is_run(path):
        raise InputError(path, "is not a recorded run" if path.exists() else "no such file")
    with path.open("rb") as file:
        _, version, station = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    if version > VERSION:
        raise InputError(path, f"was written by a newer onscreen (format {version}): upgrade")
    return station or None, _readings(path)


def _readings(path: Path) -> Iterator[Reading]:
    with path.open("rb") as file:
        file.seek(_HEADER.size)
        while head := file.read(_RECORD.size):
            size, checksum = _RECORD.unpack(head.ljust(_RECORD.size, b"\xff"))
            body = file.read(min(size, _LARGEST_RECORD_BYTES))
            if not body or len(body) != size or zlib.crc32(body) != checksum:
                log.warning("%s is cut short or damaged from here on.", path)
                return
            record = _DECODER.decode(body)
            if not isinstance(record, _Jpeg):
                yield record
            elif (
                picture := cv2.imdecode(np.frombuffer(record.jpeg, np.uint8), cv2.IMREAD_COLOR)
            ) is not None:
                yield CameraFrame(arrived_s=record.arrived_s, wall_s=record.wall_s, picture=picture)
