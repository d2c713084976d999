"""Scores every track for every character, from the exemplars (Sivic et al. 2009, section 5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...protocol.records import Array
from ...protocol.records.analysis import Track
from .kernels import FaceSets, Kernels, mean_distances
from .learning import Grams, fit_machines
from .recipes import KernelRecipe

_BATCH_TRACKS = 250


class Scores(NamedTuple):
    values: Array  # (tracks, characters); -inf where a track has nothing to compare.
    weights: list[dict[str, list[float]]]  # Each character's, where they were learnt.


def svm_scores(
    tracks: Sequence[Track], exemplars: Sequence[Track], members: Array, recipe: KernelRecipe
) -> Scores:
    """`members` is (characters, exemplars) booleans, for two characters or more."""
    kernels = []
    for kind, parts in recipe.kinds.items():
        if any(kind in face.descriptors for track in exemplars for face in track.faces):
            means = mean_distances([*tracks, *exemplars], kind, parts)
            gammas = means / 5 if recipe.sharpness is None else recipe.sharpness / means**2
            kernels.append(Kernels(kind, exemplars, gammas))
    grams = [Grams(each.exemplars.having, each.among_exemplars()) for each in kernels]
    machines = fit_machines(grams, members, recipe)
    del grams

    scores, compared = np.tile(machines.biases, (len(tracks), 1)), np.zeros(len(tracks), bool)
    weights = np.split(machines.weights, np.cumsum([each.parts for each in kernels])[:-1], axis=1)
    for each, own in zip(kernels, weights, strict=True):
        duals = machines.duals[:, each.exemplars.having].T.astype(np.float32)
        for first in range(0, len(tracks), _BATCH_TRACKS):
            batch = FaceSets(tracks[first : first + _BATCH_TRACKS], each.kind, each.parts)
            compared[first + batch.having] = True
            for part in np.flatnonzero(own.any(axis=0)).tolist():
                scores[first + batch.having] += each.values(batch, part) @ duals * own[:, part]
    scores[~compared] = -np.inf
    learnt = [
        {each.kind: (own[row] / total).round(5).tolist() for each, own in zip(kernels, weights, strict=True)}
        for row, total in enumerate(machines.weights.sum(axis=1))
        if recipe.learns_weights
    ]
    return Scores(scores, learnt)


def nearest_scores(
    tracks: Sequence[Track], exemplars: Sequence[Track], members: Array, recipe: KernelRecipe
) -> Scores:
    """Minus the min-min distance to each character's nearest exemplar, in mean distances.

    This is the method of Everingham et al. 2006. Of the recipe's kinds, a track uses the first that it can.
    """
    scores = np.full((len(tracks), len(members)), -np.inf)
    for kind in recipe.kinds:
        known, mean = FaceSets(exemplars, kind, 1), mean_distances([*tracks, *exemplars], kind, 1)[0]
        waiting = np.flatnonzero(np.isinf(scores).all(axis=1))
        for first in range(0, len(waiting), _BATCH_TRACKS):
            rows = waiting[first : first + _BATCH_TRACKS]
            batch = FaceSets([tracks[row] for row in rows], kind, 1)
            distances = np.sqrt(batch.squared_distances(known, 0)) / mean
            for column, own in enumerate(members[:, known.having]):
                scores[rows[batch.having], column] = -distances[:, own].min(axis=1, initial=np.inf)
    return Scores(scores, [])
