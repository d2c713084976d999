"""The best placement of a pictorial structure (Felzenszwalb and Huttenlocher 2005).

Positions follow a mixture of Gaussians with tree-structured covariances (Sivic et al. 2009, section 2.3):
in each, a point is its parent plus an offset and independent noise across and down.
"""

from dataclasses import dataclass

import numpy as np

from ..protocol.records import Array


@dataclass(frozen=True)
class TreeMixture:
    order: Array  # (points,) The root, then every point after its parent.
    parents: Array  # (points,)
    offsets_px: Array  # (components, points, 2) from the parent. The root's is from the origin.
    variances: Array  # (components, points, 2)
    log_weights: Array  # (components,)

    def place(self, scores: Array, corners_px: Array) -> tuple[Array, Array]:
        """The (points, 2) places that maximise score plus log prior, and the score of each.

        `scores` are (points, side, side) windows, whose top left corners are `corners_px`.
        """
        count, side, _ = scores.shape
        root = self.order[0]
        steps = np.arange(side, dtype=np.float32)
        origins = corners_px[self.parents]
        origins[root] = 0
        shifts = (corners_px - origins - self.offsets_px).astype(np.float32)
        # (components, points, axis, the child's place, the parent's place)
        costs = (steps[:, None] - steps + shifts[..., None, None]) ** 2 / (
            2 * self.variances[..., None, None]
        )

        beliefs = np.repeat(scores[:, None], len(self.log_weights), axis=1)
        for point in self.order[:0:-1]:
            beliefs[self.parents[point]] += distance_transform(beliefs[point], costs[:, point])
        at_root = beliefs[root] - costs[:, root, 0, None, :, 0] - costs[:, root, 1, :, None, 0]
        priors = self.log_weights - np.log(self.variances).sum(axis=(1, 2)) / 2
        best = int((at_root.max(axis=(1, 2)) + priors).argmax())

        given_parent = beliefs[:, best]
        rows, columns = np.zeros((2, count), int)
        for point in self.order:
            parent = self.parents[point]
            across, down = costs[best, point]
            given_parent[point] -= down[:, rows[parent], None] + across[:, columns[parent]]
            rows[point], columns[point] = divmod(int(given_parent[point].argmax()), side)
        return corners_px + _centres(given_parent), scores[np.arange(count), rows, columns]


def distance_transform(scores: Array, costs: Array) -> Array:
    """The generalised distance transform: for each place, the best of every score less its cost from there.

    `scores` is (n, side, side) and `costs` is (n, axis, from, to). It runs along one axis, then the other.
    At our sizes, trying every pair along a line at once is faster than the lower envelope of parabolas.
    """
    along_columns = (scores[:, :, :, None] - costs[:, 1, :, None, :]).max(axis=1)
    return (along_columns[:, :, :, None] - costs[:, 0, :, None, :]).max(axis=1)


def _centres(log_odds: Array) -> Array:
    """The mean place in each window, which is finer than a pixel."""
    weights = np.exp(log_odds - log_odds.max(axis=(1, 2), keepdims=True))
    steps = np.arange(log_odds.shape[1])
    sums = np.column_stack([weights.sum(axis=1) @ steps, weights.sum(axis=2) @ steps])
    return sums / weights.sum(axis=(1, 2))[:, None]
