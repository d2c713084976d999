"""How alike two tracks look, as the log-likelihood ratio of being one person.

Each descriptor is scaled by the programme itself: faces of one track show how far apart one person
lies, and tracks on screen together how far apart two people do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..protocol.analysis import Track
from ..protocol.wire import Array


class _Trust(NamedTuple):
    slope: float  # Log-likelihood ratio between the typical distances of one person and of two.
    usual_ratio: float  # Of those two squared distances, for a programme that shows too little.
    lasts_s: float = np.inf


_TRUST = {
    "embedding": _Trust(12, 0.35),
    "hog_frontal": _Trust(3, 0.6),
    "hog_profile": _Trust(2, 0.7),
    "hair": _Trust(3, 0.25),
    "clothes": _Trust(7, 0.2, lasts_s=120),
}
_EVEN_AT = 0.45  # From 0, the distance of two people, to 1, that within a track.


def on_screen_together(tracks: Sequence[Track]) -> Array:
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks]).T
    together = (starts_s[:, None] < ends_s) & (ends_s[:, None] > starts_s)
    np.fill_diagonal(together, False)
    return together


def likeness(tracks: Sequence[Track], together: Array) -> Array:
    total = np.zeros(together.shape, np.float32)
    for kind, trust in _TRUST.items():
        faces = [
            [face.descriptors[kind] for face in track.faces if kind in face.descriptors] for track in tracks
        ]
        having = np.flatnonzero([len(own) for own in faces])
        if len(having) < 2:
            continue
        stacks = [np.array(faces[index], np.float32) for index in having]
        means = np.array([stack.mean(axis=0) for stack in stacks])
        squares = np.array([(stack**2).sum(axis=1).mean() for stack in stacks])
        distances = squares[:, None] + squares - 2 * means @ means.T
        pairs = np.ix_(having, having)
        others = distances[~np.eye(len(having), dtype=bool)]
        apart = _blend(distances[together[pairs]], float(np.quantile(others, 0.7)))
        counts = np.array([len(stack) for stack in stacks])
        within = _blend(
            (distances.diagonal() * counts / np.maximum(counts - 1, 1))[counts > 1], trust.usual_ratio * apart
        )
        closeness = (apart - distances) / max(apart - within, 0.2 * apart, 1e-9)
        times_s = np.array([tracks[index].times_s[0] for index in having])
        fading = np.exp(-np.abs(times_s[:, None] - times_s) / trust.lasts_s)
        total[pairs] += trust.slope * (closeness.clip(-0.2, 1.2) - _EVEN_AT) * fading
    return total


def _blend(samples: Array, usual: float) -> float:
    return float((samples.sum() + 4 * usual) / (len(samples) + 4))
