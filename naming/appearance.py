"""How alike two faces are, as the log-odds that they are one person.

The odds are a weighted sum of the features in `link_features`, with weights that `fit.py` learns. Embeddings
enter as the cosine between them, in standard deviations of what two strangers show, so nothing depends on a
model's units. Where there is no embedding, the frontal HOG takes its place. That cosine is taken about the
programme's own centre once enough people have been seen, with the axes of pose and light damped. Poor faces
drift toward a centre of their own, which would make them all alike, so the centre moves with quality.
Colours enter by their distance, against that between people who are on screen together. They say
most within a scene, where the light and the clothes stay the same.

Average linkage on these odds groups tracks into sub-clusters: one person in one pose and light, as when a
shot returns to its camera. A sub-cluster's tracks pool what the terms say, yet count once as a face.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.identities import DistanceStatistics, Spread
from .parameters import Parameters

EMBEDDING, HOG, PROFILE_HOG = "embedding", "hog_frontal", "hog_profile"
# The statistics of an embedding's directions. Those within tracks are kept only if it is not of unit length.
_CONE = "cone"
_GOOD_QUALITY = 0.8  # A face of this quality is worth one face.
# What each assumed distance is worth against pairs that were seen.
_GUESS_PAIRS, _RIGHT_ANGLE_PAIRS, _USUAL_PAIRS = 0.3, 0.5, 3.0
_SPREAD, _CONE_SPREAD = 0.09, 0.2  # Of the cosine between strangers, until a programme shows its own.
_ENOUGH_PEOPLE = 12.0  # With this many, the programme's own centre counts for half.
_NEIGHBOURS, _NUISANCE_AXES, _MOST_NUISANCE_FACES = 3, 64, 1000
_SURE_SPREADS = 4.0
_HOG_WHITENING = 0.5


class Described(NamedTuple):
    """One kind of descriptor for each of some tracks, sub-clusters or people."""

    means: Array  # (n, length) float32
    weights: Array  # (n,) how many good faces each is worth; 0 where it is missing


class Scales(NamedTuple):
    apart: dict[str, float]  # By kind, the squared distance between two people.
    parameters: Parameters


def calibrate(seen: Iterable[DistanceStatistics], p: Parameters) -> Scales:
    """Pools what some videos showed with what is assumed."""
    seen, apart = list(seen), {}

    def blended(part: str, kind: str, assumed: float, worth: float) -> float:
        spreads = [spread for each in seen if (spread := getattr(each, part).get(kind))]
        total = sum(each.total for each in spreads) + worth * np.log(assumed)
        return float(np.exp(total / (sum(each.count for each in spreads) + worth)))

    for kind, usual in p.descriptors.items():
        if usual:
            apart[kind] = blended("apart", kind, usual, _USUAL_PAIRS)
    # Strangers' unit vectors lie at right angles, unless the network finds the faces odd, as drawn ones.
    guess, worth = 2.0, _RIGHT_ANGLE_PAIRS
    if any(_CONE in each.within for each in seen):
        # With few people seen, the spread within tracks says how far apart they would be.
        guess, worth = blended("within", _CONE, 0.04, 1e-3) / p.within_track, _GUESS_PAIRS
    return Scales(apart | {EMBEDDING: min(blended("apart", _CONE, guess, worth), 2)}, p)


def describe_tracks(
    tracks: Sequence[Track], together: Array, p: Parameters
) -> tuple[dict[str, Described], DistanceStatistics]:
    """Each track's mean descriptors, and what these tracks show of their scales."""
    described, scales = {}, DistanceStatistics()
    for kind in p.descriptors:
        faces = [
            (n, face) for n, track in enumerate(tracks) for face in track.faces if kind in face.descriptors
        ]
        if not faces:
            continue
        owners = np.array([number for number, _ in faces])
        values = np.array([face.descriptors[kind] for _, face in faces], np.float32)
        worth = (np.array([max(face.quality, 0.05) for _, face in faces]) / _GOOD_QUALITY) ** 2
        means, weights = described[kind] = pooled(Described(values, worth), owners, len(tracks))
        if kind == EMBEDDING:
            kind, means = _CONE, directions(means)
            if not np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01):
                values, neighbours = directions(values), np.flatnonzero(owners[1:] == owners[:-1])
                scales.within[kind] = _spread(values[neighbours] - values[neighbours + 1])
        first, second = together[:, (weights[together] > 0).all(axis=0)]
        scales.apart[kind] = _spread(means[first] - means[second])
    return described, scales


def _spread(differences: Array) -> Spread:
    squared = (differences**2).sum(axis=1)
    squared = squared[squared > 1e-6]  # A frozen picture says nothing of scale.
    return Spread(count=len(squared), total=float(np.log(squared).sum()))


def directions(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def squared_distances(first: Array, second: Array) -> Array:
    lengths = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    return np.maximum(lengths - 2 * first @ second.T, 0)


class Cosines:
    """Compares descriptors of one kind in the light of a `cohort`: all of that kind that are at hand."""

    def __init__(self, kind: str, cohort: Described, scales: Scales) -> None:
        self.kind, self._apart = kind, scales.apart[kind]
        cohort = Described(*(part[cohort.weights > 0] for part in cohort))
        vectors = directions(cohort.means)
        if kind != EMBEDDING:
            self._apart /= float(np.mean((cohort.means**2).sum(axis=1)))
        # Each person counts about once, however often they are seen.
        shares = 1 / (self._plain(vectors, vectors).clip(0) ** 2).sum(axis=1)
        self._trust = float(shares.sum() ** 2 / (shares.sum() ** 2 + _ENOUGH_PEOPLE**2))
        shares = shares / max(shares.sum(), 1)
        self._quality = shares @ np.sqrt(cohort.weights)
        offsets = np.sqrt(cohort.weights) - self._quality
        self._centre = shares @ vectors
        self._drift = (shares * offsets) @ (vectors - self._centre) / (shares @ offsets**2 + 1e-3)
        self._nuisance = np.zeros((0, vectors.shape[1]), np.float32)
        self._nuisance = _nuisance(self._centred(cohort), kind)
        centred = self._centred(cohort)
        own = _strangers_spread(centred @ centred.T)
        assumed = (
            np.interp(self._apart, (0.5, 1.5), (_CONE_SPREAD, _SPREAD)) if kind == EMBEDDING else _SPREAD
        )
        assumed = max(assumed, 1.2 / vectors.shape[1] ** 0.5)  # Short vectors agree more by chance.
        self.spread = float(
            self._trust * np.clip(own, assumed / 2, 1.5 * assumed) + (1 - self._trust) * assumed
        )

    def between(self, first: Described, second: Described) -> Array:
        """About 0 for strangers, and 1 for copies. It is 0 where either is missing."""
        cosines = self._trust * (self._centred(first) @ self._centred(second).T)
        if self.kind == EMBEDDING:  # Without a centre, all HOGs point one way.
            plain = self._plain(directions(first.means), directions(second.means))
            cosines += (1 - self._trust) * plain.clip(-self.spread)
        return (cosines * np.outer(first.weights > 0, second.weights > 0)).astype(np.float32)

    def _plain(self, first: Array, second: Array) -> Array:
        return 1 - (1 - first @ second.T) * (2 / self._apart)

    def _centred(self, faces: Described) -> Array:
        offsets = np.sqrt(faces.weights.clip(0, 1.1)) - self._quality
        centred = (directions(faces.means) - self._centre - np.outer(offsets, self._drift)).astype(np.float32)
        return directions(centred - centred @ self._nuisance.T @ self._nuisance)


def _strangers_spread(cosines: Array) -> float:
    """Nearly all the pairs that point away from each other are strangers."""
    away = cosines[cosines < 0]
    return float(np.sqrt(np.mean(away**2))) if len(away) else 0.0


def _nuisance(vectors: Array, kind: str) -> Array:
    """Axes of pose and light, each scaled so that taking it out whitens the differences within a person.

    Two embeddings count as one person's if strangers are hardly ever so alike. Being nearest is not enough:
    next to someone who is seen once lies a look-alike, and to damp what parts those two would make them one.
    HOGs are never that sure, so their nearest must do, and the axes on which all differ much are damped too.
    """
    if len(vectors) <= 2 * _NEIGHBOURS:
        return vectors[:0]
    vectors = vectors[:: len(vectors) // _MOST_NUISANCE_FACES + 1]
    cosines, identity = vectors @ vectors.T, np.eye(len(vectors), dtype=np.float32)
    if kind == EMBEDDING:
        least = _SURE_SPREADS * _strangers_spread(cosines)
    else:
        least = np.partition(cosines, -_NEIGHBOURS - 1, axis=1)[:, -_NEIGHBOURS - 1, None]
    pairs = (cosines >= least) * (1 - identity)
    pairs /= pairs.sum(axis=1, keepdims=True).clip(1)  # Each face counts once.
    # With this Laplacian, `vectors.T @ mixing @ vectors` is the scatter of the pairs' differences.
    mixing = np.diag((pairs + pairs.T).sum(axis=1)) - pairs - pairs.T
    mixing /= max(float(np.vdot(mixing, cosines)), 1e-3)
    if kind != EMBEDDING:
        mixing += _HOG_WHITENING**2 / len(vectors) * identity
    # A randomised decomposition, since only the longest axes matter.
    shape = vectors.shape[1], min(len(vectors), _NUISANCE_AXES)
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(3 if kind == EMBEDDING else 1):  # HOGs are long, and gain nothing from more.
        basis = np.linalg.qr(vectors.T @ (mixing @ (vectors @ basis)))[0]
    variances, axes = np.linalg.eigh((reduced := vectors @ basis).T @ mixing @ reduced)
    usual = variances @ variances / max(float(np.vdot(mixing, cosines)), 1e-9) + 1e-9
    return (basis @ axes * np.sqrt(1 - np.sqrt(usual / (usual + variances.clip(0))))).T.astype(np.float32)


def cosines_among(cohort: dict[str, Described], scales: Scales) -> Cosines | None:
    """For the kind of descriptor that says most about a face."""
    kind = EMBEDDING if EMBEDDING in cohort else HOG
    return Cosines(kind, cohort[kind], scales) if kind in cohort else None


def is_embedded(cosines: Cosines | None) -> bool:
    return cosines is not None and cosines.kind == EMBEDDING


def link_features(
    first: dict[str, Described],
    second: dict[str, Described],
    scales: Scales,
    cosines: Cosines | None,
    same_scene: Array | float = 0.0,
) -> Iterator[tuple[str, Array | float]]:
    """Each is 0 for a pair that lacks what it needs. `same_scene` runs from 0 to 1."""
    yield "prior", 1.0
    shared = first.keys() & second.keys()
    if cosines and cosines.kind in shared:
        yield "cosine", cosines.between(first[cosines.kind], second[cosines.kind]) / cosines.spread

    def closeness(kind: str) -> Array:
        """0 at the distance between two people, or beyond, and 1 for copies."""
        if kind not in shared:
            return np.zeros((1, 1), np.float32)
        (one, has_one), (other, has_other) = first[kind], second[kind]
        found = np.zeros((len(one), len(other)), np.float32)
        squared = squared_distances(one[has_one > 0], other[has_other > 0])
        found[np.ix_(has_one > 0, has_other > 0)] = (1 - squared / scales.apart[kind]).clip(0)
        return found

    yield "hair", (hair := closeness("hair"))
    if not is_embedded(cosines):  # An embedding says all that these would.
        hog = np.maximum(closeness(HOG), closeness(PROFILE_HOG))
        yield "hog", hog**2
    colours = ((hair + closeness("skin") + 2 * closeness("clothes")) / 4) ** 4
    yield "colours", colours
    yield "colours_in_scene", colours * same_scene


def link_odds(
    first: dict[str, Described],
    second: dict[str, Described],
    scales: Scales,
    cosines: Cosines | None,
    same_scene: Array | float = 0.0,
) -> Array:
    weights = scales.parameters.grouping(is_embedded(cosines)).links
    odds = np.zeros((1, 1), np.float32)
    for name, values in link_features(first, second, scales, cosines, same_scene):
        odds = odds + np.float32(weights.get(name, 0)) * values
    return odds


def similarity(
    first: dict[str, Described], second: dict[str, Described], scales: Scales, shape: tuple[int, int]
) -> Array:
    """`link_odds` between faces that are far apart in time."""
    cosines = cosines_among({kind: each for kind, each in second.items() if kind in first}, scales)
    return np.broadcast_to(link_odds(first, second, scales, cosines), shape)


def find_subclusters(odds: Array, together: Array, least_odds: float) -> Array:
    """Each track's sub-cluster, from the `link_odds` between tracks."""
    if len(odds) < 2:
        return np.zeros(len(odds), int)
    distances = odds.max() - odds.astype(float)
    distances[*together] = 1e6
    tree = linkage(squareform(distances, checks=False), "average")
    return fcluster(tree, odds.max() - least_odds, "distance") - 1


def pooled(parts: Described, owners: Array, count: int, gain: float = 0) -> Described:
    """Each owner's weighted mean. Its parts are much alike, so it is worth little more than the best."""
    totals, best = np.bincount(owners, parts.weights, count), np.zeros(count)
    np.maximum.at(best, owners, parts.weights)
    shares = (parts.weights / np.maximum(totals[owners], 1e-9)).astype(np.float32)
    return Described(
        csr_array((shares, (owners, np.arange(len(owners)))), (count, len(owners))) @ parts.means,
        best ** (1 - gain) * totals**gain,
    )


def on_screen_together(tracks: Sequence[Track]) -> Array:
    """(2, pairs) indices of the tracks that share a frame, and are not one face that was followed twice."""
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks]).T
    pairs = np.array(np.triu((starts_s[:, None] < ends_s) & (ends_s[:, None] > starts_s), 1).nonzero())
    middles_s = (starts_s[pairs].max(axis=0) + ends_s[pairs].min(axis=0)) / 2
    boxes = np.empty((*pairs.shape, 4), np.float32)
    for number in np.unique(pairs).tolist():
        track, own = tracks[number], np.nonzero(pairs == number)
        boxes[own] = track.boxes[track.times_s[:-1].searchsorted(middles_s[own[1]])]
    centres, sizes = boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:].min(axis=0)
    return pairs[:, (np.abs(centres[0] - centres[1]) >= sizes / 2).any(axis=1)]


def stacked(descriptors: Sequence[dict[str, Array]], kinds: Iterable[str]) -> dict[str, Described]:
    """Stored descriptors in the form that `link_odds` takes. Each counts as one good face."""
    described = {}
    for kind in kinds:
        having = np.array([kind in each for each in descriptors], float)
        if present := [each[kind] for each in descriptors if kind in each]:
            described[kind] = Described(np.zeros((len(having), len(present[0])), np.float32), having)
            described[kind].means[having > 0] = present
    return described


def joined(first: Described, second: Described | None) -> Described:
    return Described(*map(np.concatenate, zip(first, second, strict=True))) if second else first
