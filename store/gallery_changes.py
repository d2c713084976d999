"""What differs between two galleries, and who in the later is who in the earlier."""

from collections.abc import Mapping

import numpy as np

from ..protocol.records.identities import Gallery, Prototype, summed
from .gallery_records import pack

_BEYOND_DOUBT = 15.0  # Evidence for a name that only a main part gathers.
_CLEARLY_NEAREST = 0.3  # Of the squared distance to anyone else.
_UNCHANGED = 0.02  # Of a descriptor's squared length: how far it may move when there is nobody else.


def by_source(gallery: Gallery) -> dict[str, dict[int, Prototype]]:
    sources: dict[str, dict[int, Prototype]] = {source: {} for source in gallery.scales}
    for person in gallery.people:
        for source, prototype in person.prototypes.items():
            sources.setdefault(source, {})[person.id] = prototype
    return sources


def _same(first: Prototype, second: Prototype | None) -> bool:
    return first is second or (second is not None and pack(first) == pack(second))


def differ(old: dict[int, Prototype] | None, new: dict[int, Prototype] | None) -> bool:
    if old is None or new is None or len(old) != len(new):
        return True
    return not all(_same(prototype, new.get(number)) for number, prototype in old.items())


def carried_over(before: Gallery, after: Gallery) -> dict[int, int]:
    """Those whose number still means the same person. Naming may hand on that of someone it took out."""
    earlier = {person.id: person for person in before.people}
    return {
        person.id: person.id
        for person in after.people
        if (old := earlier.get(person.id))
        and (
            (old.name and old.name == person.name)
            or any(_same(part, person.prototypes.get(source)) for source, part in old.prototypes.items())
        )
    }


def name_evidence(prototypes: dict[str, Prototype]) -> dict[str, float]:
    return summed(prototype.total_evidence({}) for prototype in prototypes.values())


def undoubted_name(prototypes: dict[str, Prototype]) -> str | None:
    if given := [prototype.name for prototype in prototypes.values() if prototype.name]:
        return given[0]
    evidence = name_evidence(prototypes)
    name = max(evidence, key=evidence.__getitem__, default=None)
    return name if name and evidence[name] >= _BEYOND_DOUBT else None


def successors(old: Mapping[int, Prototype], new: Mapping[int, Prototype]) -> dict[int, int]:
    """For each of a source's new prototypes that is plainly one of its old ones again, that one's number."""
    if not old or not new:
        return {}
    distances = np.array([[_distance(a, b) for b in old.values()] for a in new.values()])
    found = {}
    for row, (number, column) in enumerate(zip(new, distances.argmin(axis=1).tolist(), strict=True)):
        rivals = np.concatenate([np.delete(distances[row], column), np.delete(distances[:, column], row)])
        rivals = rivals[np.isfinite(rivals)]
        if distances[row, column] < (_CLEARLY_NEAREST * rivals.min() if len(rivals) else _UNCHANGED):
            found[number] = list(old)[column]
    return found


def _distance(first: Prototype, second: Prototype) -> float:
    ratios = []
    for kind in first.descriptors.keys() & second.descriptors.keys():
        a, b = first.descriptors[kind].astype(np.float32), second.descriptors[kind].astype(np.float32)
        ratios.append(float((a - b) @ (a - b)) / max(float(a @ a + b @ b) / 2, 1e-9))
    return sum(ratios) / len(ratios) if ratios else np.inf
