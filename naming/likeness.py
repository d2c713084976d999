"""How alike faces are, on scales that the programme itself supplies.

Faces of one track show how close one person can be, and tracks on screen together how far apart two
people lie. Distances enter by their logarithm, so no constant depends on a model's units.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..protocol.people import Scales, Spread
from ..protocol.wire import Array


class Kind(NamedTuple):
    """What is assumed of a descriptor until a programme shows otherwise. Ratios are of squared distances."""

    within: float  # Of one track's faces, over two people's.
    same: float  # Of two good looks of one person, over two people's.
    scatter: float  # Of the logarithm of two people's distance.
    looseness: float  # How much more one person's scatters, for each unit that it lies lower.
    frailty: float  # How fast its noise grows as faces get small, turned or blurred.
    trust: float  # Under 1 where it repeats what another kind says.
    look_weight: float  # Its say in whether two tracks show one look.
    apart: float | None = None  # Of two people. Only a model's own descriptor has unknown units.


# In the order of the fields above. Tuned on two episodes with stand-in faces, and on the real scenes.
_HOG = Kind(0.45, 0.97, 0.14, 0.4, 0.3, 0.45, 4.5, apart=62)
KINDS = {
    "embedding": Kind(0.2, 0.36, 0.21, 0.22, 2.2, 1.1, 8),
    "hog_frontal": _HOG,
    "hog_profile": _HOG,
    "hair": Kind(0.15, 0.45, 0.58, 0.25, 0.1, 0.8, 1, apart=0.9),
    "skin": Kind(0.15, 0.45, 0.45, 0.25, 0.1, 0.5, 1, apart=0.45),
    "clothes": Kind(0.1, 0.38, 0.25, 0.45, 0.1, 1, 2, apart=1.3),
}
GOOD_QUALITY = 0.8

_PRIOR_PAIRS = 8  # What an assumption is worth against pairs that were seen,
_USUAL_WORTH = 3.0  # and the usual distance between two people,
_GUESS_WORTH = 0.3  # and a guess at it from the spread within tracks.
_FLOOR = 0.07  # The share of a look's noise that no averaging removes.
_POOR_ALIKE = 0.8  # How much closer two people lie when both faces are as poor as can be.
# Means of many looks lie closer together than their noise explains, and their distances scatter more:
_SHRINK = 1.6
_TWO_AVERAGED = 0.3  # for two people,
_ONE_AVERAGED = 0.15  # and for one.
_TAILS = 8.0  # The degrees of freedom in `_log_density`.


class Support(NamedTuple):
    """What some means rest on."""

    weight: Array  # How many good looks each is worth.
    looks: Array  # How many looks it has.


@dataclass(frozen=True)
class Scale:
    kind: Kind
    apart: float  # The squared distance between two people.
    within: float  # As in `Kind`.
    same: float

    def closeness(self, squared: Array) -> Array:
        """0 at the distance between two people, and 1 at that within a track."""
        return np.log(np.maximum(squared / self.apart, 1e-6)) / np.log(self.within)

    def one_person(self, squared: Array, first: Support, second: Support) -> Array:
        """The log-likelihood ratio that two means, this far apart, are of one person."""
        (noise_a, poor_a), (noise_b, poor_b) = _noise(first), _noise(second)
        # Averaging takes noise out of both distances. A poor face loses identity, but lies no farther out.
        two = 1 - self.same ** (1 / _SHRINK) * (1 - (np.minimum(noise_a, 1) + np.minimum(noise_b, 1)) / 2)
        two = two * (1 - _POOR_ALIKE * poor_a * poor_b)  # They may have only their poorness in common.
        one = np.minimum(self.same * (noise_a + noise_b) / 2, 0.95 * two)
        gap = np.log(two / one)
        averaged = (gap + np.log(self.same)).clip(0)
        two_scatter = self.kind.scatter + _TWO_AVERAGED * averaged
        one_scatter = self.kind.scatter + self.kind.looseness * (gap - averaged) + _ONE_AVERAGED * averaged
        below = np.log(two * self.apart / np.maximum(squared, 1e-9)).clip(-two_scatter, gap + one_scatter)
        ratio = _log_density(below - gap, one_scatter) - _log_density(below, two_scatter)
        return np.where((first.looks > 0.5) & (second.looks > 0.5), self.kind.trust * ratio, 0)


def _noise(support: Support) -> tuple[Array, Array]:
    """A mean's noise, in that of one good look; and how poor its looks are, from 0 to 1."""
    count = np.maximum(support.looks, 1)
    quality = np.maximum(support.weight / count, 1e-3)
    return (_FLOOR + (1 - _FLOOR) / count) / quality, (1 - quality).clip(0)


def _log_density(offset: Array, scatter: Array) -> Array:
    """Student's t, whose long tails keep one odd descriptor from overruling the rest."""
    return -(_TAILS + 1) / 2 * np.log1p((offset / scatter) ** 2 / _TAILS) - np.log(scatter)


def spread_of(squared: Array) -> Spread:
    return Spread(count=len(squared), total=float(np.log(np.maximum(squared, 1e-9)).sum()))


def settle_scales(seen: Iterable[Scales]) -> dict[str, Scale]:
    """Pools what some videos showed. An embedding is left out until it has been seen twice."""
    seen, scales = list(seen), {}
    for name, kind in KINDS.items():
        within, same, apart = (
            np.sum(
                [(0, 0), *((s.count, s.total) for each in seen if (s := getattr(each, part).get(name)))],
                axis=0,
            )
            for part in ("within", "same", "apart")
        )
        if kind.apart and any(name in each.within for each in seen):
            log_apart = _blend(apart, np.log(kind.apart), _USUAL_WORTH)
        elif within[0]:  # With few people seen, the spread within tracks says how far apart they would be.
            log_apart = _blend(apart, within[1] / within[0] - np.log(kind.within), _GUESS_WORTH)
        elif apart[0]:
            log_apart = apart[1] / apart[0]
        else:
            continue
        log_within = _blend(within, log_apart + np.log(kind.within), _PRIOR_PAIRS)
        scales[name] = Scale(
            kind,
            apart=float(np.exp(log_apart)),
            within=float(np.exp(log_within - log_apart).clip(kind.within / 3, 0.8)),
            same=float(np.exp(_blend(same, np.log(kind.same), _PRIOR_PAIRS)).clip(kind.within, 0.99)),
        )
    return scales


def squared_distances(first: Array, second: Array) -> Array:
    lengths = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    return np.maximum(lengths - 2 * first @ second.T, 0)


def _blend(seen: Array, assumed: float, worth: float) -> float:
    """The mean of what was seen, as (count, total), and of `worth` more values that are `assumed`."""
    return float((seen[1] + worth * assumed) / (seen[0] + worth))
