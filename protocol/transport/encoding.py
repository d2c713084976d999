"""Typed records to and from frames: one msgpack map, then the raw buffers of its arrays.

An array stands in the map as `{"dtype", "shape", "buffer"}`, where `buffer` counts the frames after
the map. Pictures are thus never copied into the map. Nothing is ever unpickled.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import msgpack
import msgspec
import numpy as np

from ..errors import ProtocolError
from ..records import Array

Frame: TypeAlias = bytes | memoryview
T = TypeVar("T")

_DTYPES = frozenset({"|b1", "|u1", "|i1", "<u2", "<i2", "<i4", "<i8", "<f2", "<f4", "<f8"})


def encode(record: msgspec.Struct) -> list[Frame]:
    buffers: list[Frame] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.str not in _DTYPES:
            raise TypeError(f"cannot encode {value!r}")
        buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return {"dtype": value.dtype.str, "shape": value.shape, "buffer": len(buffers) - 1}

    fields = msgspec.to_builtins(record, builtin_types=(bytes,), enc_hook=set_aside)
    # File names need not be valid UTF-8.
    head: Any = msgpack.packb(fields, unicode_errors="surrogateescape")
    return [head, *buffers]


def decode(frames: Sequence[Frame], kind: type[T] | Any) -> T:
    """Checks the frames against `kind`, a record type or a union of tagged ones.

    Arrays are read-only views of the frames.
    """

    def fetch(_: type, place: Any) -> Array:
        if place["dtype"] not in _DTYPES or place["buffer"] < 0:
            raise ValueError("not an array of numbers")
        buffer = memoryview(frames[1 + place["buffer"]]).toreadonly()
        array = np.frombuffer(buffer, place["dtype"]).reshape(place["shape"])
        if list(array.shape) != place["shape"]:  # NumPy would fill in a nil or a negative size.
            raise ValueError("not the shape of an array")
        return array

    try:
        fields = msgpack.unpackb(frames[0], unicode_errors="surrogateescape", strict_map_key=False)
        return msgspec.convert(fields, kind, builtin_types=(bytes,), dec_hook=fetch)
    except (msgspec.MsgspecError, msgpack.UnpackException, ValueError, TypeError, LookupError) as error:
        raise ProtocolError(f"malformed message: {error}") from error
