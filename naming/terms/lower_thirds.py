"""The lower thirds' term: a face has the name that is written under it.

Only a strap that is sure, of both its name and its face, is evidence. The rest are offered in review.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf

import numpy as np

from ...protocol.lower_thirds import LOWER_THIRD
from ...protocol.records import Array
from ..straps import LowerThird, find_straps
from . import Term

# One strap says as much as many. So words that stand under two people name neither.
_EVIDENCE = 9.0
_WORTH_OFFERING = 0.2


class LowerThirdsTerm(Term):
    key = LOWER_THIRD

    def candidates(self) -> Mapping[str, float]:
        return {strap.name: inf for strap in self._straps if strap.is_sure}

    def for_names(self, names: Sequence[str]) -> Array:
        evidence = super().for_names(names)
        for strap in self._straps:
            if strap.is_sure:
                evidence[self.scope.subcluster_of[strap.track], names.index(strap.name)] = _EVIDENCE
        return evidence

    def bounded(self, sums: Array) -> Array:
        return np.minimum(sums, _EVIDENCE)

    def roles(self) -> Mapping[int, str]:
        """Each one's first."""
        said = (strap for strap in reversed(self._straps) if strap.is_sure and strap.role)
        return {int(self.scope.subcluster_of[strap.track]): strap.role for strap in said}

    def offers(self) -> Mapping[int, tuple[str, float]]:
        offered = sorted(
            (probability, int(self.scope.subcluster_of[track]), strap.name)
            for strap in self._straps
            for track, probability in strap.probabilities().items()
            if not strap.is_sure and probability > _WORTH_OFFERING
        )
        return {subcluster: (name, probability) for probability, subcluster, name in offered}

    @cached_property
    def _straps(self) -> list[LowerThird]:
        return find_straps(self.scope.programme, self.scope.subcluster_of.tolist())
