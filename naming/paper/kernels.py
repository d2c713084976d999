"""Min-min distances between tracks, and the base kernels on them (Sivic et al. 2009, section 5)."""

from collections.abc import Sequence

import numpy as np

from ...protocol.records import Array
from ...protocol.records.analysis import Track

_MAX_FACES = 6  # Of one track in one view. The cost grows with its square.
_SAMPLE_TRACKS = 150


class FaceSets:
    """One kind of descriptor for the faces of some tracks, cut into equal parts.

    Rows hold every track's first face, then the second faces, and so on, with the tracks that have most
    in front. A least distance over a track's faces then takes a few slices and no gathering.
    """

    def __init__(self, tracks: Sequence[Track], kind: str, parts: int) -> None:
        sets = [[face.descriptors[kind] for face in t.faces if kind in face.descriptors] for t in tracks]
        sets = [_thinned(faces) for faces in sets]
        counts = np.array([len(faces) for faces in sets], int)
        self.having: Array = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.layers = [int((counts > rank).sum()) for rank in range(counts.max(initial=0))]
        rows = [sets[track][rank] for rank, size in enumerate(self.layers) for track in self.having[:size]]
        self._values = np.array(rows).reshape(len(rows), parts, -1) if rows else np.empty((0, parts, 0))

    def squared_distances(self, other: "FaceSets", part: int) -> Array:
        """The least between any face of each of `self.having` and any of each of `other.having`."""
        if not self.layers or not other.layers:
            return np.empty((len(self.having), len(other.having)), np.float32)
        ours, theirs = (sets._values[:, part].astype(np.float32) for sets in (self, other))
        # With lengths as further columns, one product gives the whole distance.
        ours = np.column_stack([ours, (ours**2).sum(axis=1), np.ones(len(ours), np.float32)])
        theirs = np.column_stack([-2 * theirs, np.ones(len(theirs), np.float32), (theirs**2).sum(axis=1)])
        least = np.full((len(self.having), len(theirs)), np.inf, np.float32)
        for layer in np.split(ours, np.cumsum(self.layers)[:-1]):
            np.minimum(least[: len(layer)], layer @ theirs.T, out=least[: len(layer)])
        first, *rest = np.split(least, np.cumsum(other.layers)[:-1], axis=1)
        for layer in rest:
            np.minimum(first[:, : layer.shape[1]], layer, out=first[:, : layer.shape[1]])
        return np.maximum(first, 0)


def mean_distances(tracks: Sequence[Track], kind: str, parts: int) -> Array:
    """For each part, the mean min-min distance between two tracks, from an even sample of them."""
    having = [track for track in tracks if any(kind in face.descriptors for face in track.faces)]
    if len(having) < 2:
        return np.ones(parts)
    sample = FaceSets(having[:: -(-len(having) // _SAMPLE_TRACKS)], kind, parts)
    pairs = np.triu_indices(len(sample.having), 1)
    means = [np.sqrt(sample.squared_distances(sample, part)[pairs]).mean() for part in range(parts)]
    return np.maximum(means, 1e-2)


class Kernels:
    """The base kernels of one kind of descriptor, against the exemplars. A track that lacks it gets 0."""

    def __init__(self, kind: str, exemplars: Sequence[Track], gammas: Array) -> None:
        self.kind, self.parts = kind, len(gammas)
        self._gammas = gammas.tolist()
        self.exemplars = FaceSets(exemplars, kind, self.parts)

    def values(self, tracks: FaceSets, part: int) -> Array:
        """(`tracks.having`, `self.exemplars.having`)"""
        exponents = -self._gammas[part] * tracks.squared_distances(self.exemplars, part)
        return np.exp(exponents.clip(-50))  # Smaller floats are slow.

    def among_exemplars(self) -> Array:
        """(parts, n, n) for the n exemplars that have this kind."""
        count = len(self.exemplars.having)
        grams = np.empty((self.parts, count, count), np.float32)
        for part in range(self.parts):
            grams[part] = self.values(self.exemplars, part)
        return grams


def _thinned(faces: list[Array]) -> list[Array]:
    count = min(len(faces), _MAX_FACES)
    return [faces[index * len(faces) // count] for index in range(count)]
