"""One SVM for each character, and the weights of its kernels (Sivic et al. 2009, section 5).

The weights b >= 0 minimise the SVM's objective plus `sparsity` times their sum, by projected gradient
descent around an SVM solver (Varma and Ray 2007). The characters step together, so that the base kernels
are read once for all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from ...protocol.records import Array
from .recipes import KernelRecipe

_STEPS = 30
_SETTLED = 0.05  # How much more than those in use a kernel may still promise.
_USUAL_CLASS = 100  # Exemplars.
_TOGETHER = 24  # Characters whose combined kernels are in memory at once.


class Grams(NamedTuple):
    """Some base kernels, among the exemplars that have their descriptor."""

    having: Array  # (n,)
    values: Array  # (kernels, n, n)


class Machines(NamedTuple):
    """A row for each character."""

    weights: Array  # (characters, kernels)
    duals: Array  # (characters, exemplars), signed
    biases: Array  # (characters,)


def fit_machines(grams: Sequence[Grams], members: Array, recipe: KernelRecipe) -> Machines:
    """`members` is (characters, exemplars) booleans."""
    count = sum(len(each.values) for each in grams)
    parts = []
    for first in range(0, len(members), _TOGETHER):
        some = members[first : first + _TOGETHER]
        machines = _solve(grams, np.full((len(some), count), 1 / count), some, recipe)
        parts.append(_descend(grams, machines, some, recipe) if recipe.learns_weights else machines)
    return Machines(*map(np.concatenate, zip(*parts, strict=True)))


def _descend(grams: Sequence[Grams], best: Machines, members: Array, recipe: KernelRecipe) -> Machines:
    sparsity = recipe.sparsity or 0
    gains, rates = _gains(grams, best.duals), np.full(len(members), 1.0)
    objectives = _objectives(best, gains, sparsity)
    for _ in range(_STEPS):
        totals = best.weights.sum(axis=1, keepdims=True)
        # Min-min kernels need not be positive definite, so gains can be negative and cancel out.
        least = 0.01 * np.abs(gains).max(axis=1, keepdims=True) + 1e-30
        usual = np.maximum((best.weights * gains).sum(axis=1, keepdims=True) / totals, least)
        # The weights' sum has a best value in closed form, and the gradient then only shares it out.
        growth = np.sqrt(usual / sparsity).clip(0.5, 1e4) if sparsity else np.ones_like(usual)
        unsettled = np.maximum((gains / usual).max(axis=1) - 1, np.abs(growth[:, 0] - 1)) > _SETTLED
        moving = np.flatnonzero(unsettled & (rates > 1e-3))
        if len(moving) == 0:
            break
        steps = rates[:, None] * gains / usual / np.count_nonzero(best.weights, axis=1, keepdims=True)
        weights = _onto_simplex(best.weights / totals + steps) * totals * growth
        tried = _solve(grams, weights[moving], members[moving], recipe)
        tried_gains = _gains(grams, tried.duals)
        tried_objectives = _objectives(tried, tried_gains, sparsity)
        better = tried_objectives < objectives[moving]
        for kept, new in zip(
            (*best, gains, objectives), (*tried, tried_gains, tried_objectives), strict=True
        ):
            kept[moving[better]] = new[better]
        rates[moving] *= np.where(better, 1.4, 0.35)
    return best


def _solve(grams: Sequence[Grams], weights: Array, members: Array, recipe: KernelRecipe) -> Machines:
    count = members.shape[1]
    # Scaling the kernel is the same as scaling the cost, and keeps the solver's numbers near 1.
    totals = weights.sum(axis=1)
    shares = np.split((weights / totals[:, None]).astype(np.float32), _borders(grams), axis=1)
    combined = [np.tensordot(share, each.values, 1) for share, each in zip(shares, grams, strict=True)]
    duals, biases = np.zeros(members.shape), np.zeros(len(members))
    for row, positive in enumerate(members):
        kernel = np.zeros((count, count))
        for each, values in zip(grams, combined, strict=True):
            kernel[np.ix_(each.having, each.having)] += values[row]
        sizes = np.where(positive, positive.sum(), count - positive.sum())
        costs = recipe.cost * totals[row] * (_USUAL_CLASS / sizes) ** recipe.balance
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(kernel="precomputed").fit(kernel, positive, sample_weight=costs)
        duals[row, svm.support_], biases[row] = svm.dual_coef_[0] / totals[row], svm.intercept_[0]
    return Machines(weights, duals, biases)


def _gains(grams: Sequence[Grams], duals: Array) -> Array:
    """(characters, kernels) how fast each SVM's objective falls as each weight grows."""
    gains = []
    for having, values in grams:
        own = duals[:, having].T.astype(np.float32)
        products = (values.reshape(-1, len(having)) @ own).reshape(len(values), *own.shape)
        gains.append(np.einsum("knc,nc->ck", products, own) / 2)
    return np.hstack(gains).astype(float)


def _objectives(machines: Machines, gains: Array, sparsity: float) -> Array:
    return np.abs(machines.duals).sum(axis=1) + (machines.weights * (sparsity - gains)).sum(axis=1)


def _onto_simplex(points: Array) -> Array:
    """For each row, the nearest point that has no negative value and a sum of 1."""
    falling = -np.sort(-points, axis=1)
    levels = (falling.cumsum(axis=1) - 1) / np.arange(1, points.shape[1] + 1)
    return np.maximum(points - levels.max(axis=1, keepdims=True), 0)


def _borders(grams: Sequence[Grams]) -> Array:
    return np.cumsum([len(each.values) for each in grams])[:-1]
