"""One record in one versioned file.

The file is a header (magic, format version, CRC-32 of the rest), the number of frames, their sizes,
and then the frames of `protocol.wire`. Numbers are little-endian. Each frame is padded to 8 bytes, so
that arrays are aligned views of the file's bytes.
"""

import struct
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec

from ..protocol.errors import InputError, ProtocolError
from ..protocol.transport import encoding
from ..protocol.whole_file import writing_whole

T = TypeVar("T")
Upgrade: TypeAlias = tuple[type, Callable[[Any], T]]

_MAGIC = b"ONSCREEN"
_HEADER = struct.Struct("<8sII")


class DamagedFileError(InputError):
    """The file does not hold what was written. Unlike a newer file, it is safe to make again."""


def write_record(path: Path, record: msgspec.Struct, version: int) -> None:
    """Replaces `path` at one stroke: a reader sees the old file or the new one."""
    frames = encoding.encode(record)
    parts: list[encoding.Frame] = [struct.pack(f"<{1 + len(frames)}Q", len(frames), *map(len, frames))]
    for frame in frames:
        parts += frame, bytes(-len(frame) % 8)
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)

    with writing_whole(path) as file:
        file.write(_HEADER.pack(_MAGIC, version, checksum))
        file.writelines(parts)


def read_record(path: Path, kind: type[T], version: int, older: Mapping[int, Upgrade[T]] | None = None) -> T:
    """`older` has, for each earlier format that is still read, its type and what brings that up to date."""
    content = memoryview(_read(path))
    body = content[_HEADER.size :]
    found, checksum = _check_header(path, content, version)
    if found < version and found not in (older or {}):
        raise DamagedFileError(path, f"has format {found}, and this onscreen reads {version}")
    if checksum != zlib.crc32(body):
        raise DamagedFileError(path, "is damaged (its checksum does not match)")
    try:
        (count,) = struct.unpack_from("<Q", body)
        frames, at = [], 8 * (1 + count)
        for size in struct.unpack_from(f"<{count}Q", body, 8):
            frames.append(body[at : at + size])
            at += size + -size % 8
        if older and found in older:
            return older[found][1](encoding.decode(frames, older[found][0]))
        return encoding.decode(frames, kind)
    except (struct.error, ProtocolError) as error:
        raise DamagedFileError(path, f"does not hold the expected record ({error})") from error


def check_record(path: Path, version: int) -> None:
    """Refuses a foreign or newer file from its header alone."""
    _check_header(path, _read(path, _HEADER.size), version)


def _read(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error


def _check_header(path: Path, content: encoding.Frame, version: int) -> tuple[int, int]:
    """Returns the format and the checksum."""
    if len(content) < _HEADER.size or content[: len(_MAGIC)] != _MAGIC:
        raise DamagedFileError(path, "is damaged, or was not written by onscreen")
    _, found, checksum = _HEADER.unpack_from(content)
    if found > version:
        cause = f"was written by a newer onscreen (format {found}; this one reads {version}): upgrade"
        raise InputError(path, cause)
    return found, checksum
