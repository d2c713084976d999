"""Groups tracks into looks: one person in one pose and light, as when a shot returns to its camera.

A look's tracks are near copies. So they pool what the lines say, yet count once as evidence of a face.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from ..protocol.analysis import Track
from ..protocol.people import Scales
from ..protocol.wire import Array
from .likeness import GOOD_QUALITY, KINDS, Scale, spread_of, squared_distances

# On the scale of `Scale.closeness`: the least for tracks of one look, and for their clothes alone.
_SAME_LOOK = 0.5
_SAME_CLOTHES = 0.25


class Described(NamedTuple):
    """One kind of descriptor for each of some tracks, looks or people."""

    means: Array  # (n, length) float32
    weights: Array  # (n,) how many good faces each is worth; 0 where it is missing


def describe_tracks(tracks: Sequence[Track], together: Array) -> tuple[dict[str, Described], Scales]:
    """Each track's mean descriptors, and what these tracks show of their scales."""
    described, scales = {}, Scales()
    for name, kind in KINDS.items():
        faces = [
            (n, face) for n, track in enumerate(tracks) for face in track.faces if name in face.descriptors
        ]
        if not faces:
            continue
        owners = np.array([number for number, _ in faces])
        values = np.array([face.descriptors[name] for _, face in faces], np.float32)
        worth = (np.array([max(face.quality, 0.05) for _, face in faces]) / GOOD_QUALITY) ** kind.frailty
        means, weights = described[name] = pooled(Described(values, worth), owners, len(tracks))
        neighbours = np.flatnonzero(owners[1:] == owners[:-1])
        scales.within[name] = spread_of(((values[neighbours] - values[neighbours + 1]) ** 2).sum(axis=1))
        first, second = together[:, (weights[together] > 0).all(axis=0)]
        scales.apart[name] = spread_of(((means[first] - means[second]) ** 2).sum(axis=1))
    return described, scales


def pooled(parts: Described, owners: Array, count: int) -> Described:
    """Each owner's weighted mean. Its parts are near copies, so it is worth only as much as the best."""
    totals, best = np.bincount(owners, parts.weights, count), np.zeros(count)
    np.maximum.at(best, owners, parts.weights)
    shares = (parts.weights / np.maximum(totals[owners], 1e-9)).astype(np.float32)
    return Described(
        csr_array((shares, (owners, np.arange(len(owners)))), (count, len(owners))) @ parts.means, best
    )


def on_screen_together(tracks: Sequence[Track]) -> Array:
    """(2, pairs) indices of the tracks that share a frame."""
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks]).T
    return np.array(np.triu((starts_s[:, None] < ends_s) & (ends_s[:, None] > starts_s), 1).nonzero())


def find_looks(
    described: dict[str, Described], scales: dict[str, Scale], together: Array, count: int
) -> Array:
    """Each track's look."""
    if count < 2:
        return np.zeros(count, int)
    distances = 2 - closeness(described, described, scales, (count, count))
    distances += in_other_clothes(described, described, scales, _SAME_CLOTHES)
    distances[*together] = 1e6
    tree = linkage(squareform(distances, checks=False), "average")
    return fcluster(tree, 2 - _SAME_LOOK, "distance") - 1


def both_dressed(first: dict[str, Described], second: dict[str, Described]) -> Array:
    """Which pairs have clothes to compare."""
    if "clothes" not in first or "clothes" not in second:
        return np.array(False)
    return np.outer(first["clothes"].weights > 0, second["clothes"].weights > 0)


def in_other_clothes(
    first: dict[str, Described], second: dict[str, Described], scales: dict[str, Scale], least: float
) -> Array:
    """Which pairs have clothes of under this `closeness`. They are not copies, however alike their faces."""
    dressed = both_dressed(first, second)
    if not dressed.any():
        return dressed
    return dressed & (closeness({"clothes": first["clothes"]}, second, scales, dressed.shape) < least)


def closeness(
    first: dict[str, Described],
    second: dict[str, Described],
    scales: dict[str, Scale],
    shape: tuple[int, int],
) -> Array:
    """`Scale.closeness` over all the kinds that each pair has."""
    # Starting from a doubt keeps one weak descriptor from deciding alone.
    total, say = np.zeros(shape, np.float32), np.full(shape, 0.5, np.float32)
    for name, scale in scales.items():
        if name in first and name in second:
            rows, columns = np.flatnonzero(first[name].weights), np.flatnonzero(second[name].weights)
            near = scale.closeness(squared_distances(first[name].means[rows], second[name].means[columns]))
            total[np.ix_(rows, columns)] += scale.kind.look_weight * near.clip(-0.3, 1.1)
            say[np.ix_(rows, columns)] += scale.kind.look_weight
    return total / say


def stacked(descriptors: Sequence[dict[str, Array]], kinds: Iterable[str]) -> dict[str, Described]:
    """Stored looks in the form that `closeness` takes."""
    described = {}
    for kind in kinds:
        having = np.array([kind in each for each in descriptors])
        if present := [each[kind] for each in descriptors if kind in each]:
            described[kind] = Described(np.zeros((len(having), len(present[0])), np.float32), having)
            described[kind].means[having] = present
    return described
