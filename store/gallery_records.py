"""Portraits and scales as the gallery stores them: each kind of descriptor is marked with its maker."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgpack
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..protocol.errors import ProtocolError
from ..protocol.records.identities import DistanceStatistics, Prototype
from ..protocol.transport import encoding

T = TypeVar("T")
Record = TypeVar("Record", Prototype, DistanceStatistics)

# The maker of every kind that needs no model file. Raised whenever those descriptors change.
_BUILT_IN = "onscreen-1"
_BY_KIND = {Prototype: ("descriptors", "weights", "counts"), DistanceStatistics: ("within", "same", "apart")}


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
            halved = {kind: mean.astype(np.float16) for kind, mean in record.descriptors.items()}
            record = replace(record, descriptors=halved)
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
        joined = {field: getattr(others, field) | getattr(record, field) for field in fields}
        if isinstance(record, Prototype) and isinstance(others, Prototype):
            joined["looks"] = record.looks + others.looks
        return replace(record, **joined)

    def _mark(self, kind: str) -> str:
        return f"{kind}@{self._models.get(kind, 'unknown' if kind == 'embedding' else _BUILT_IN)}"


def _rekeyed(record: Record, new_key: Callable[[str], str | None]) -> Record:
    def rekeyed(values: dict[str, T]) -> dict[str, T]:
        return {new: value for key, value in values.items() if (new := new_key(key))}

    fields: dict[str, object] = {field: rekeyed(getattr(record, field)) for field in _BY_KIND[type(record)]}
    if isinstance(record, Prototype):
        looks = (replace(look, descriptors=rekeyed(look.descriptors)) for look in record.looks)
        fields["looks"] = [look for look in looks if look.descriptors]
    return replace(record, **fields)


def combined(first: Prototype | None, second: Prototype) -> Prototype:
    """Two portraits from one source that turned out to show one person."""
    if first is None:
        return second
    weights = summed([first.weights, second.weights])
    descriptors = {
        kind: np.average(
            np.array([part.descriptors[kind] for part in (first, second) if kind in part.weights], float),
            axis=0,
            weights=[part.weights[kind] for part in (first, second) if kind in part.weights],
        ).astype(np.float16)
        for kind in weights
    }
    return Prototype(
        descriptors=descriptors,
        weights=weights,
        counts={kind: int(count) for kind, count in summed([first.counts, second.counts]).items()},
        seconds=first.seconds + second.seconds,
        evidence=summed([first.evidence, second.evidence]),
        looks=first.looks + second.looks,
    )


def summed(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for part in parts:
        for key, value in part.items():
            totals[key] = totals.get(key, 0) + value
    return totals
