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

from ...protocol.wire import Array

_STEPS = 30
_SETTLED = 0.05  # How much more than `sparsity` a kernel may still promise.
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


def fit_machines(grams: Sequence[Grams], members: Array, cost: float, sparsity: float | None) -> Machines:
    """`members` is (characters, exemplars) booleans. Without `sparsity`, the weights stay equal."""
    count = sum(len(each.values) for each in grams)
    parts = []
    for first in range(0, len(members), _TOGETHER):
        some = members[first : first + _TOGETHER]
        machines = _solve(grams, np.full((len(some), count), 1 / count), some, cost)
        parts.append(machines if sparsity is None else _descend(grams, machines, some, cost, sparsity))
    return Machines(*map(np.concatenate, zip(*parts, strict=True)))


def _descend(
    grams: Sequence[Grams], best: Machines, members: Array, cost: float, sparsity: float
) -> Machines:
    gains, rates = _gains(grams, best.duals), np.full(len(members), 1.0)
    objectives = _objectives(best, gains, sparsity)
    for _ in range(_STEPS):
        moving = np.flatnonzero((gains.max(axis=1) > (1 + _SETTLED) * sparsity) & (rates > 1e-3))
        if len(moving) == 0:
            break
        weights, pulls = best.weights[moving], gains[moving]
        totals = weights.sum(axis=1, keepdims=True)
        usual = np.maximum((weights * pulls).sum(axis=1, keepdims=True) / totals, 1e-30)
        # The weights' sum has a best value in closed form, and the gradient then only shares it out.
        spread = np.count_nonzero(weights, axis=1, keepdims=True)
        shares = _onto_simplex(weights / totals + rates[moving, None] * pulls / usual / spread)
        tried = _solve(grams, shares * totals * np.sqrt(usual / sparsity), members[moving], cost)
        tried_gains = _gains(grams, tried.duals)
        tried_objectives = _objectives(tried, tried_gains, sparsity)
        better = tried_objectives < objectives[moving]
        for kept, new in zip(
            (*best, gains, objectives), (*tried, tried_gains, tried_objectives), strict=True
        ):
            kept[moving[better]] = new[better]
        rates[moving] *= np.where(better, 1.4, 0.35)
    return best


def _solve(grams: Sequence[Grams], weights: Array, members: Array, cost: float) -> Machines:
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
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(C=cost * totals[row], kernel="precomputed").fit(kernel, positive)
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
