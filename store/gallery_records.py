"""Prototypes and scales as the gallery stores them: each kind of descriptor is marked with its maker."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import msgpack
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..protocol.errors import ProtocolError
from ..protocol.records.identities import DistanceStatistics, Prototype, combined
from ..protocol.transport import encoding

T = TypeVar("T")
Record = TypeVar("Record", Prototype, DistanceStatistics)

# The maker of every kind that needs no model file. Raised whenever those descriptors change.
_BUILT_IN = "onscreen-1"
_BY_KIND = {Prototype: ("descriptors", "weights", "counts"), DistanceStatistics: ("within", "apart")}


def pack(record: Struct) -> bytes:
    return msgpack.packb(encoding.encode(record)) or b""


def unpack(blob: bytes, kind: type[T]) -> T:
    try:
        return encoding.decode(msgpack.unpackb(blob), kind)
    except (ValueError, TypeError) as error:
        raise ProtocolError(str(error)) from error


class Makers:
    """The models of one run. Only what they made is ever handed to it."""

    def __init__(self, models: Mapping[str, str]) -> None:
        self._models = models

    def marked(self, record: Record) -> Record:
        if isinstance(record, Prototype):
            return _rekeyed(_halved(record), self._mark)  # pyright: ignore[reportReturnType]
        return _rekeyed(record, self._mark)

    def usable(self, record: Record) -> Record:
        """What these models made, without its marks."""
        return _rekeyed(record, lambda mark: mark.partition("@")[0] if self.made(mark) else None)

    def made(self, mark: str) -> bool:
        return mark == self._mark(mark.partition("@")[0])

    def keeping_others(self, record: Record, old: Record | None) -> Record:
        """A marked record, with what other models made of the same source."""
        if old is None:
            return record
        others = _rekeyed(old, lambda mark: None if self.made(mark) else mark)
        fields = _BY_KIND[type(record)]
        fields_now = {field: getattr(others, field) | getattr(record, field) for field in fields}
        if isinstance(record, Prototype) and isinstance(others, Prototype):
            fields_now["subclusters"] = record.subclusters + others.subclusters
        return replace(record, **fields_now)

    def _mark(self, kind: str) -> str:
        return f"{kind}@{self._models.get(kind, 'unknown' if kind in ('embedding', 'voice') else _BUILT_IN)}"


def _rekeyed(record: Record, new_key: Callable[[str], str | None]) -> Record:
    def rekeyed(values: dict[str, T]) -> dict[str, T]:
        return {new: value for key, value in values.items() if (new := new_key(key))}

    fields: dict[str, object] = {field: rekeyed(getattr(record, field)) for field in _BY_KIND[type(record)]}
    if isinstance(record, Prototype):
        subclusters = (
            replace(subcluster, descriptors=rekeyed(subcluster.descriptors))
            for subcluster in record.subclusters
        )
        fields["subclusters"] = [subcluster for subcluster in subclusters if subcluster.descriptors]
    return replace(record, **fields)


def joined(first: Prototype | None, second: Prototype) -> Prototype:
    """Two prototypes from one source that turned out to show one person."""
    return second if first is None else _halved(combined([first, second]))


def _halved(prototype: Prototype) -> Prototype:
    return replace(
        prototype, descriptors={k: mean.astype(np.float16) for k, mean in prototype.descriptors.items()}
    )
