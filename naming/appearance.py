"""How alike faces are, on scales that the programme itself supplies, and which tracks are near copies.

Faces of one track show how close one person can be, and tracks on screen together how far apart two
people lie. `calibrate` pools those distances with what is assumed of each descriptor. Distances enter by
their logarithm, so nothing depends on a model's units.

A calibration gives two scores. `similarity` is 0 for two people and 1 within a track, and average linkage
on it groups tracks into sub-clusters: one person in one pose and light, as when a shot returns to its
camera. A sub-cluster's tracks pool what the terms say, yet count once as evidence of a face. `one_person`
is the log-likelihood ratio that two means of sub-clusters are the same person, given how many stand
behind each.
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
from .parameters import DescriptorPrior, Parameters


class Support(NamedTuple):
    """What some means rest on."""

    weight: Array  # How many good sub-clusters each is worth.
    subclusters: Array  # How many sub-clusters it has.


@dataclass(frozen=True)
class ScoreCalibration:
    name: str
    parameters: Parameters
    apart: float  # The squared distance between two people.
    within: float  # As in `DescriptorPrior`.
    same: float

    @property
    def prior(self) -> DescriptorPrior:
        return self.parameters.descriptors[self.name]

    def similarity(self, squared: Array) -> Array:
        """0 at the distance between two people, and 1 at that within a track."""
        return np.log(np.maximum(squared / self.apart, 1e-6)) / np.log(self.within)

    def one_person(self, squared: Array, first: Support, second: Support) -> Array:
        """The log-likelihood ratio that two means, this far apart, are of one person."""
        p = self.parameters
        (noise_a, poor_a), (noise_b, poor_b) = _noise(first, p.noise_floor), _noise(second, p.noise_floor)
        # Averaging takes noise out of both distances. A poor face loses identity, but lies no farther out.
        two = 1 - self.same ** (1 / p.shrink) * (1 - (np.minimum(noise_a, 1) + np.minimum(noise_b, 1)) / 2)
        two = two * (1 - p.poor_alike * poor_a * poor_b)  # They may have only their poorness in common.
        one = np.minimum(self.same * (noise_a + noise_b) / 2, 0.95 * two)
        gap = np.log(two / one)
        averaged = (gap + np.log(self.same)).clip(0)
        two_scatter = self.prior.scatter + p.two_averaged * averaged
        one_scatter = self.prior.scatter + self.prior.looseness * (gap - averaged) + p.one_averaged * averaged
        below = np.log(two * self.apart / np.maximum(squared, 1e-9)).clip(-two_scatter, gap + one_scatter)
        ratio = _log_density(below - gap, one_scatter, p.tails) - _log_density(below, two_scatter, p.tails)
        return np.where((first.subclusters > 0.5) & (second.subclusters > 0.5), self.prior.trust * ratio, 0)


def _noise(support: Support, floor: float) -> tuple[Array, Array]:
    """A mean's noise, in that of one good sub-cluster; and how poor its sub-clusters are, from 0 to 1."""
    count = np.maximum(support.subclusters, 1)
    quality = np.maximum(support.weight / count, 1e-3)
    return (floor + (1 - floor) / count) / quality, (1 - quality).clip(0)


def _log_density(offset: Array, scatter: Array, tails: float) -> Array:
    """Student's t, whose long tails keep one odd descriptor from overruling the rest."""
    return -(tails + 1) / 2 * np.log1p((offset / scatter) ** 2 / tails) - np.log(scatter)


def spread_of(squared: Array) -> Spread:
    return Spread(count=len(squared), total=float(np.log(np.maximum(squared, 1e-9)).sum()))


def calibrate(seen: Iterable[DistanceStatistics], p: Parameters) -> dict[str, ScoreCalibration]:
    """Pools what some videos showed. An embedding is left out until it has been seen twice."""
    seen, scales = list(seen), {}
    for name, kind in p.descriptors.items():
        within, same, apart = (
            np.sum(
                [(0, 0), *((s.count, s.total) for each in seen if (s := getattr(each, part).get(name)))],
                axis=0,
            )
            for part in ("within", "same", "apart")
        )
        if kind.apart and any(name in each.within for each in seen):
            log_apart = _blend(apart, np.log(kind.apart), p.usual_worth)
        elif within[0]:  # With few people seen, the spread within tracks says how far apart they would be.
            log_apart = _blend(apart, within[1] / within[0] - np.log(kind.within), p.guess_worth)
        elif apart[0]:
            log_apart = apart[1] / apart[0]
        else:
            continue
        log_within = _blend(within, log_apart + np.log(kind.within), p.prior_pairs)
        scales[name] = ScoreCalibration(
            name,
            p,
            apart=float(np.exp(log_apart)),
            within=float(np.exp(log_within - log_apart).clip(kind.within / 3, 0.8)),
            same=float(np.exp(_blend(same, np.log(kind.same), p.prior_pairs)).clip(kind.within, 0.99)),
        )
    return scales


def squared_distances(first: Array, second: Array) -> Array:
    lengths = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    return np.maximum(lengths - 2 * first @ second.T, 0)


def _blend(seen: Array, assumed: float, worth: float) -> float:
    """The mean of what was seen, as (count, total), and of `worth` more values that are `assumed`."""
    return float((seen[1] + worth * assumed) / (seen[0] + worth))


class Described(NamedTuple):
    """One kind of descriptor for each of some tracks, sub-clusters or people."""

    means: Array  # (n, length) float32
    weights: Array  # (n,) how many good faces each is worth; 0 where it is missing


def describe_tracks(
    tracks: Sequence[Track], together: Array, p: Parameters
) -> tuple[dict[str, Described], DistanceStatistics]:
    """Each track's mean descriptors, and what these tracks show of their scales."""
    described, scales = {}, DistanceStatistics()
    for name, kind in p.descriptors.items():
        faces = [
            (n, face) for n, track in enumerate(tracks) for face in track.faces if name in face.descriptors
        ]
        if not faces:
            continue
        owners = np.array([number for number, _ in faces])
        values = np.array([face.descriptors[name] for _, face in faces], np.float32)
        worth = (np.array([max(face.quality, 0.05) for _, face in faces]) / p.good_quality) ** kind.frailty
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


def find_subclusters(
    described: dict[str, Described],
    scales: dict[str, ScoreCalibration],
    together: Array,
    count: int,
    p: Parameters,
) -> Array:
    """Each track's sub-cluster."""
    if count < 2:
        return np.zeros(count, int)
    distances = 2 - similarity(described, described, scales, (count, count))
    distances += in_other_clothes(described, described, scales, p.same_clothes)
    distances[*together] = 1e6
    tree = linkage(squareform(distances, checks=False), "average")
    return fcluster(tree, 2 - p.same_subcluster, "distance") - 1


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
    """Which pairs have clothes of under this `similarity`. They are not copies, however alike their faces."""
    dressed = both_dressed(first, second)
    if not dressed.any():
        return dressed
    return dressed & (similarity({"clothes": first["clothes"]}, second, scales, dressed.shape) < least)


def similarity(
    first: dict[str, Described],
    second: dict[str, Described],
    scales: dict[str, ScoreCalibration],
    shape: tuple[int, int],
) -> Array:
    """`ScoreCalibration.similarity` over all the kinds that each pair has."""
    # Starting from a doubt keeps one weak descriptor from deciding alone.
    total, say = np.zeros(shape, np.float32), np.full(shape, 0.5, np.float32)
    for name, scale in scales.items():
        if name in first and name in second:
            rows, columns = np.flatnonzero(first[name].weights), np.flatnonzero(second[name].weights)
            near = scale.similarity(squared_distances(first[name].means[rows], second[name].means[columns]))
            total[np.ix_(rows, columns)] += scale.prior.say * near.clip(-0.3, 1.1)
            say[np.ix_(rows, columns)] += scale.prior.say
    return total / say


def stacked(descriptors: Sequence[dict[str, Array]], kinds: Iterable[str]) -> dict[str, Described]:
    """Stored sub-clusters in the form that `similarity` takes."""
    described = {}
    for kind in kinds:
        having = np.array([kind in each for each in descriptors])
        if present := [each[kind] for each in descriptors if kind in each]:
            described[kind] = Described(np.zeros((len(having), len(present[0])), np.float32), having)
            described[kind].means[having] = present
    return described
