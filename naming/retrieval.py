"""Search by photo: which of very many people's mean faces are one face, and how surely.

A person's mean over their tracks is compared, so a profile is found through the frontal views that naming
grouped it with. A sketch is a short form of that mean, by which a large archive is narrowed down first.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..protocol.records import Array
from ..protocol.records.analysis import Track

_SKETCH_LENGTH, _SKETCH_SCALE = 128, 300
# The mean and the deviation of the logarithm of the cosine distance between strangers: for embeddings of unit
# length, for those that all point one way, and for a HOG, which alone is never negative.
_UNIT_STRANGERS, _CONE_STRANGERS, _HOG_STRANGERS = (-0.07, 0.07), (-2.1, 0.25), (-0.73, 0.28)
_ASSUMED_WORTH = 20  # People, against those whom the archive itself has.
_EXPANDED_FROM, _EXPANSION = 20, 1.5  # The best matches, and their weight against the photo's.
_EVEN_ODDS = 3.3  # Deviations from strangers at which a match is as likely as not, among a hundred people.


def mean_face(tracks: Iterable[Track], kind: str) -> Array | None:
    faces = [face for track in tracks for face in track.faces if kind in face.descriptors]
    if not faces:
        return None
    vectors = _directions(np.array([face.descriptors[kind] for face in faces], np.float32))
    return np.array([max(face.quality, 0.05) for face in faces], np.float32) @ vectors


def quantised(vectors: Array) -> Array:
    """A byte for each value. Only their directions are kept."""
    return np.rint(127 * vectors / np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)).astype(np.int8)


def sketches_of(vectors: Array) -> Array:
    columns = np.arange(_SKETCH_LENGTH) * vectors.shape[1] // _SKETCH_LENGTH
    return np.rint(_SKETCH_SCALE * _directions(vectors[:, columns])).clip(-127, 127).astype(np.int8)


def nearest_sketches(
    sketch: Array, batches: Iterable[Sequence[tuple[int, bytes]]], most: int, sampled: int
) -> tuple[Array, int]:
    """The rows worth comparing, and how many there are in all. Of more than `most`, a sample comes first.

    A batch has, for some videos, the first of their consecutive rows and their sketches.
    """
    rows, scores = [np.empty(0, int)], [np.empty(0, np.float32)]
    for batch in batches:
        rows += [np.arange(first, first + len(blob) // _SKETCH_LENGTH) for first, blob in batch]
        theirs = np.frombuffer(b"".join(blob for _, blob in batch), np.int8).reshape(-1, _SKETCH_LENGTH)
        scores.append(theirs.astype(np.float32) @ sketch.astype(np.float32))
    every = np.concatenate(rows)
    if len(every) <= most:
        return every, len(every)
    nearest = np.sort(np.argpartition(-np.concatenate(scores), most)[:most])
    return every[np.append(np.linspace(0, len(every) - 1, sampled).astype(int), nearest)], len(every)


def match_confidences(
    query: Array, faces: Array, people: Array, sampled: int, count: int, seconds: Callable[[int], float]
) -> Array:
    """From 0 to 1, by how far each stands out from the crowd: the first `sampled`, or else all.

    The query is then expanded with its best matches, which finds the poor views that one photo cannot. No
    match is surer than the best was before that. `seconds` gives a face's screen time.
    """
    faces = _directions(faces.astype(np.float32))
    is_unit = abs(float(np.linalg.norm(query)) - 1) < 0.01
    assumed = _HOG_STRANGERS if query.min() >= 0 else _UNIT_STRANGERS if is_unit else _CONE_STRANGERS
    # Each person once, so that someone who is in every video does not pass for the crowd.
    crowd = np.unique(people[: sampled or None], return_index=True)[1]
    # Among more people, more strangers stand out by chance.
    chance = 0.8 * np.log10(max(count / 100, 1))
    first = _deviations(query, faces, crowd, assumed) - chance
    best = np.argsort(-first)[:_EXPANDED_FROM]
    # A face that is seen for long has a cleaner mean, and is likelier to be asked for.
    weights = np.exp(2 * (first[best] - first.max())) * np.square([seconds(n) + 0.1 for n in best.tolist()])
    expanded = _directions(query) + _EXPANSION * _directions(weights @ faces[best])
    return _sureness(first.max()) * _sureness(_deviations(expanded, faces, crowd, assumed) - chance)


def _deviations(query: Array, faces: Array, crowd: Array, assumed: tuple[float, float]) -> Array:
    """How much nearer than a stranger each face is."""
    distances = np.log((1 - faces @ _directions(query).astype(np.float32)).clip(1e-4))
    middle = float(np.median(others := distances[crowd]))
    spread = float(np.sqrt(np.mean((others[others >= middle] - middle) ** 2)))  # The far half are strangers.
    middle, spread = np.average([(middle, spread), assumed], axis=0, weights=[len(crowd), _ASSUMED_WORTH])
    return (middle - distances) / spread


def _sureness(deviations: Array) -> Array:
    odds = (np.maximum(deviations, 0) / _EVEN_ODDS) ** 4
    return odds / (1 + odds)


def _directions(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None].clip(1e-9)
