"""GentleBoost (Friedman, Hastie and Tibshirani 2000) over scikit-learn's regression trees."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ...protocol.records import Array
from ..haar import KIND_COUNT, REACH_PX

_SAMPLES_PER_TREE = 1500
_FEATURES_PER_TREE = 220
_SHRINKAGE = 0.5


def boost(
    responses: Array, places: Array, positive: Array, trees: int, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """One point's features, thresholds and leaves, as `BoostedTrees` holds them.

    `responses` is (canvases, kinds, side, side). Each of the (n, 3) `places` is a canvas, a row and a column.
    """
    flat, side = responses.ravel(), responses.shape[-1]
    starts: Array = places @ np.array([KIND_COUNT * side * side, side, 1])
    signs = np.where(positive, 1.0, -1.0)
    weights = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
    features, thresholds = np.zeros((3, trees, 3), np.int16), np.zeros((3, trees), np.uint8)
    leaves = np.zeros((4, trees), np.float32)
    for tree in range(trees):
        weights /= weights.sum()
        offsets = random.normal(0, REACH_PX / 2, (_FEATURES_PER_TREE, 2)).round().clip(-REACH_PX, REACH_PX)
        pool = np.column_stack([random.integers(KIND_COUNT, size=len(offsets)), offsets]).astype(int)
        steps: Array = pool @ np.array([side * side, side, 1])
        # A draw by weight chooses the tests. All the examples then set the leaves.
        drawn = np.sort(random.choice(len(starts), _SAMPLES_PER_TREE, p=weights))
        chosen, thresholds[:, tree] = _tests(flat[starts[drawn, None] + steps], signs[drawn])
        features[:, tree] = pool[chosen]
        root, low, high = (flat[starts[:, None] + steps[chosen]] > thresholds[:, tree]).T
        leaf = 2 * root + np.where(root, high, low)
        values = _SHRINKAGE * np.bincount(leaf, weights * signs, 4) / (np.bincount(leaf, weights, 4) + 1e-4)
        weights *= np.exp(-signs * values[leaf])
        leaves[:, tree] = 2 * values  # Boosting estimates half the log odds.
    return features, thresholds, leaves


def _tests(values: Array, signs: Array) -> tuple[Array, Array]:
    """The columns and thresholds of a tree's root and branches. One that did not split never passes."""
    # Coarse values sort faster, and give thresholds enough.
    tree = DecisionTreeRegressor(max_depth=2, random_state=0).fit(values >> 3, signs).tree_
    nodes = [0, max(tree.children_left[0], 0), max(tree.children_right[0], 0)]
    columns = tree.feature[nodes]
    return columns.clip(0), np.where(columns < 0, 255, np.floor(tree.threshold[nodes]) * 8 + 7)
