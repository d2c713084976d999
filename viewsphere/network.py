"""A small network that reads a head's whole rotation off its descriptor, and how it is learnt."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from ..protocol.records import Array
from ..protocol.records.poses import angles_from_rotation
from .discriminant_learning import principal_components

_MIRRORED = np.array([[1, -1, -1], [-1, 1, 1], [-1, 1, 1]])
_COMPONENTS, _HIDDEN = 600, (256, 128)
_EPOCHS, _BATCH, _RATE, _DECAY, _DROPOUT = 16, 256, 2e-3, 0.3, 0.25


class PoseNetwork:
    """Each layer is a matrix whose last row is its bias. The output is a rotation's nine numbers."""

    def __init__(self, layers: Sequence[Array]) -> None:
        self._layers = [(np.ascontiguousarray(each[:-1].T, np.float32), each[-1]) for each in layers]

    def angles_deg(self, descriptors: Array) -> Array:
        """Yaw, tilt and roll from (1, d), or from (2, d) for a face and its mirror image."""
        direct, *mirrored = map(self._output, descriptors)
        _, left, right = cv2.SVDecomp(direct + mirrored_rotation(mirrored[0]) if mirrored else direct)
        return np.array(angles_from_rotation(left @ right))  # The nearest rotation.

    def _output(self, values: Array) -> Array:
        for weights, bias in self._layers[:-1]:
            values = np.maximum(weights @ values + bias, 0)
        weights, bias = self._layers[-1]
        return (weights @ values + bias).reshape(3, 3)


def mirrored_rotation(rotation: Array) -> Array:
    return rotation * _MIRRORED


def learn_network(descriptors: Array, rotations: Array, epochs: int = _EPOCHS) -> list[Array]:
    """The float16 layers, from (n, d) descriptors and (n, 3, 3) rotations."""
    centre, axes = principal_components(descriptors[:: -(-len(descriptors) // 8000)], _COMPONENTS)
    inputs = np.concatenate([(part - centre) @ axes for part in np.array_split(descriptors, 40)])
    # Half way to whitening: in full, it would make as much of the noise as of the pose.
    scales = 1 / np.sqrt(inputs.std(axis=0) * inputs.std(axis=0).mean())
    first, *rest = _descend(inputs * scales, rotations.reshape(-1, 9).astype(np.float32), epochs)
    folded = (axes * scales) @ first[:-1]
    return [each.astype(np.float16) for each in (np.vstack([folded, first[-1] - centre @ folded]), *rest)]


def _descend(inputs: Array, targets: Array, epochs: int) -> list[Array]:
    """AdamW with dropout. The loss is a distance and not its square, since many labels are rough."""
    random = np.random.default_rng(0)
    sizes = itertools.pairwise([inputs.shape[1], *_HIDDEN, targets.shape[1]])
    layers = [random.standard_normal((a + 1, b), np.float32) / a**0.5 for a, b in sizes]
    layers[-1] *= 0.1
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    steps = epochs * len(inputs) // _BATCH
    for step in range(1, steps + 1):
        rows = random.integers(len(inputs), size=_BATCH)
        kept = random.random((_BATCH, inputs.shape[1]), np.float32) > _DROPOUT
        values = [inputs[rows] * kept / (1 - _DROPOUT)]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        slope = values[-1] @ layers[-1][:-1] + layers[-1][-1] - targets[rows]
        slope /= np.sqrt((slope**2).sum(axis=1, keepdims=True) + 0.01)
        rate = _RATE * min(step / 50, 1) * (1 - step / steps)
        for layer, fed, mean, square in reversed(list(zip(layers, values, means, squares, strict=True))):
            gradient = np.vstack([fed.T @ slope, slope.sum(axis=0)])
            if layer is not layers[0]:
                slope = slope @ layer[:-1].T * (fed > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 + 1e-12 - square)
            layer -= rate * (_DECAY * layer + mean / np.sqrt(square / (1 - 0.99**step)))
    return layers
