"""How alike faces are, on scales that the programme itself supplies.

Faces of one track show how close one person can be, and tracks on screen together how far apart two
people lie. Distances enter by their logarithm, so no constant depends on a model's units.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.identities import DistanceStatistics, Spread


class Kind(NamedTuple):
    """What is assumed of a descriptor until a programme shows otherwise. Ratios are of squared distances."""

    within: float  # Of one track's faces, over two people's.
    same: float  # Of two good looks of one person, over two people's.
    scatter: float  # Of the logarithm of two people's distance.
    looseness: float  # How much more one person's scatters, for each unit that it lies lower.
    frailty: float  # How fast its noise grows as faces get small, turned or blurred.
    trust: float  # Under 1 where it repeats what another kind says.
    look_weight: float  # Its say in whether two tracks show one look.
    apart: float | None = None  # Of two people. Only a model's own descriptor has unknown units.


# In the order of the fields above. Tuned on two episodes with stand-in faces, and on the real scenes.
_HOG = Kind(0.45, 0.97, 0.14, 0.4, 0.3, 0.45, 4.5, apart=62)
KINDS = {
    "embedding": Kind(0.2, 0.36, 0.21, 0.22, 2.2, 1.1, 8),
    "hog_frontal": _HOG,
    "hog_profile": _HOG,
    "hair": Kind(0.15, 0.45, 0.58, 0.25, 0.1, 0.8, 1, apart=0.9),
    "skin": Kind(0.15, 0.45, 0.45, 0.25, 0.1, 0.5, 1, apart=0.45),
    "clothes": Kind(0.1, 0.38, 0.25, 0.45, 0.1, 1, 2, apart=1.3),
}
GOOD_QUALITY = 0.8

_PRIOR_PAIRS = 8  # What an assumption is worth against pairs that were seen,
_USUAL_WORTH = 3.0  # and the usual distance between two people,
_GUESS_WORTH = 0.3  # and a guess at it from the spread within tracks.
_FLOOR = 0.07  # The share of a look's noise that no averaging removes.
_POOR_ALIKE = 0.8  # How much closer two people lie when both faces are as poor as can be.
# Means of many looks lie closer together than their noise explains, and their distances scatter more:
_SHRINK = 1.6
_TWO_AVERAGED = 0.3  # for two people,
_ONE_AVERAGED = 0.15  # and for one.
_TAILS = 8.0  # The degrees of freedom in `_log_density`.


class Support(NamedTuple):
    """What some means rest on."""

    weight: Array  # How many good looks each is worth.
    looks: Array  # How many looks it has.


@dataclass(frozen=True)
class ScoreCalibration:
    kind: Kind
    apart: float  # The squared distance between two people.
    within: float  # As in `Kind`.
    same: float

    def closeness(self, squared: Array) -> Array:
        """0 at the distance between two people, and 1 at that within a track."""
        return np.log(np.maximum(squared / self.apart, 1e-6)) / np.log(self.within)

    def one_person(self, squared: Array, first: Support, second: Support) -> Array:
        """The log-likelihood ratio that two means, this far apart, are of one person."""
        (noise_a, poor_a), (noise_b, poor_b) = _noise(first), _noise(second)
        # Averaging takes noise out of both distances. A poor face loses identity, but lies no farther out.
        two = 1 - self.same ** (1 / _SHRINK) * (1 - (np.minimum(noise_a, 1) + np.minimum(noise_b, 1)) / 2)
        two = two * (1 - _POOR_ALIKE * poor_a * poor_b)  # They may have only their poorness in common.
        one = np.minimum(self.same * (noise_a + noise_b) / 2, 0.95 * two)
        gap = np.log(two / one)
        averaged = (gap + np.log(self.same)).clip(0)
        two_scatter = self.kind.scatter + _TWO_AVERAGED * averaged
        one_scatter = self.kind.scatter + self.kind.looseness * (gap - averaged) + _ONE_AVERAGED * averaged
        below = np.log(two * self.apart / np.maximum(squared, 1e-9)).clip(-two_scatter, gap + one_scatter)
        ratio = _log_density(below - gap, one_scatter) - _log_density(below, two_scatter)
        return np.where((first.looks > 0.5) & (second.looks > 0.5), self.kind.trust * ratio, 0)


def _noise(support: Support) -> tuple[Array, Array]:
    """A mean's noise, in that of one good look; and how poor its looks are, from 0 to 1."""
    count = np.maximum(support.looks, 1)
    quality = np.maximum(support.weight / count, 1e-3)
    return (_FLOOR + (1 - _FLOOR) / count) / quality, (1 - quality).clip(0)


def _log_density(offset: Array, scatter: Array) -> Array:
    """Student's t, whose long tails keep one odd descriptor from overruling the rest."""
    return -(_TAILS + 1) / 2 * np.log1p((offset / scatter) ** 2 / _TAILS) - np.log(scatter)


def spread_of(squared: Array) -> Spread:
    return Spread(count=len(squared), total=float(np.log(np.maximum(squared, 1e-9)).sum()))


def calibrate(seen: Iterable[DistanceStatistics]) -> dict[str, ScoreCalibration]:
    """Pools what some videos showed. An embedding is left out until it has been seen twice."""
    seen, scales = list(seen), {}
    for name, kind in KINDS.items():
        within, same, apart = (
            np.sum(
                [(0, 0), *((s.count, s.total) for each in seen if (s := getattr(each, part).get(name)))],
                axis=0,
            )
            for part in ("within", "same", "apart")
        )
        if kind.apart and any(name in each.within for each in seen):
            log_apart = _blend(apart, np.log(kind.apart), _USUAL_WORTH)
        elif within[0]:  # With few people seen, the spread within tracks says how far apart they would be.
            log_apart = _blend(apart, within[1] / within[0] - np.log(kind.within), _GUESS_WORTH)
        elif apart[0]:
            log_apart = apart[1] / apart[0]
        else:
            continue
        log_within = _blend(within, log_apart + np.log(kind.within), _PRIOR_PAIRS)
        scales[name] = ScoreCalibration(
            kind,
            apart=float(np.exp(log_apart)),
            within=float(np.exp(log_within - log_apart).clip(kind.within / 3, 0.8)),
            same=float(np.exp(_blend(same, np.log(kind.same), _PRIOR_PAIRS)).clip(kind.within, 0.99)),
        )
    return scales


def squared_distances(first: Array, second: Array) -> Array:
    lengths = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    return np.maximum(lengths - 2 * first @ second.T, 0)


def _blend(seen: Array, assumed: float, worth: float) -> float:
    """The mean of what was seen, as (count, total), and of `worth` more values that are `assumed`."""
    return float((seen[1] + worth * assumed) / (seen[0] + worth))


# On the scale of `ScoreCalibration.closeness`: the least for tracks of one look, and for their clothes alone.
_SAME_LOOK = 0.5
_SAME_CLOTHES = 0.25


class Described(NamedTuple):
    """One kind of descriptor for each of some tracks, looks or people."""

    means: Array  # (n, length) float32
    weights: Array  # (n,) how many good faces each is worth; 0 where it is missing


def describe_tracks(
    tracks: Sequence[Track], together: Array
) -> tuple[dict[str, Described], DistanceStatistics]:
    """Each track's mean descriptors, and what these tracks show of their scales."""
    described, scales = {}, DistanceStatistics()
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
    described: dict[str, Described], scales: dict[str, ScoreCalibration], together: Array, count: int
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
    first: dict[str, Described],
    second: dict[str, Described],
    scales: dict[str, ScoreCalibration],
    least: float,
) -> Array:
    """Which pairs have clothes of under this `closeness`. They are not copies, however alike their faces."""
    dressed = both_dressed(first, second)
    if not dressed.any():
        return dressed
    return dressed & (closeness({"clothes": first["clothes"]}, second, scales, dressed.shape) < least)


def closeness(
    first: dict[str, Described],
    second: dict[str, Described],
    scales: dict[str, ScoreCalibration],
    shape: tuple[int, int],
) -> Array:
    """`ScoreCalibration.closeness` over all the kinds that each pair has."""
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
