"""Fits a mixture of tree-structured Gaussians to the places of facial features."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from sklearn.mixture import GaussianMixture

from ...protocol.records import Array
from ..pictorial import TreeMixture

_COMPONENTS = 4
# The search is on whole pixels, so no spring may be stiffer than that.
_LEAST_VARIANCE = 0.4


def fit_shapes(points_px: Array) -> TreeMixture:
    """From (faces, points, 2) places on the canvas."""
    # The tree of the stiffest springs is the most likely one (Chow and Liu 1968).
    spreads = (points_px[:, :, None] - points_px[:, None]).var(axis=0) + _LEAST_VARIANCE
    lengths = np.log(spreads / _LEAST_VARIANCE).sum(axis=2) + 1
    np.fill_diagonal(lengths, 0)
    root = int(lengths.sum(axis=1).argmin())
    order, parents = breadth_first_order(minimum_spanning_tree(lengths), root, directed=False)
    parents[root] = root
    # Given the tree, the offsets from parents are independent: a mixture with diagonal covariances.
    offsets = points_px - points_px[:, parents]
    mixture = GaussianMixture(
        _COMPONENTS, covariance_type="diag", reg_covar=_LEAST_VARIANCE, n_init=2, random_state=0
    ).fit(offsets.reshape(len(offsets), -1))
    means, variances = (
        np.asarray(values, np.float32).reshape(_COMPONENTS, -1, 2)
        for values in (mixture.means_, mixture.covariances_)
    )
    # The root's place is mostly the detector's error. Leaving it out lets the components follow pose.
    means[:, root], variances[:, root] = points_px[:, root].mean(axis=0), 2 * points_px[:, root].var(axis=0)
    return TreeMixture(order, parents, means, variances, np.log(np.asarray(mixture.weights_, np.float32)))
