"""A term turns one kind of observation into evidence. `protocol/evidence.py` registers each.

Evidence is a log-likelihood ratio. For a name, it compares "this sub-cluster has that name" with "it has
no name". For a pair, it compares "these two are one person" with "they are two". Both add up over the
sub-clusters of a person, and over videos. The namer weighs each term by `Parameters.weights` and sums them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from ...protocol.records import Array
from ...protocol.records.analysis import Observation
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Programme, Prototype
from ..association import Associations
from ..parameters import Parameters


@dataclass(frozen=True)
class Scope:
    """What a term is given of one chunk."""

    programme: Programme  # With only the chunk's tracks.
    subcluster_of: Array  # For each of those tracks.
    associations: Associations  # Of those tracks, with the programme's lines.
    parameters: Parameters

    @property
    def count(self) -> int:
        """Of sub-clusters."""
        return int(self.subcluster_of.max()) + 1

    @cached_property
    def spans_s(self) -> Array:
        """(2, tracks) when each starts and ends."""
        return np.array([track.times_s[[0, -1]] for track in self.programme.tracks]).T

    @cached_property
    def heard(self) -> Dialogue:
        """The lines that are near enough in time to concern these tracks."""
        dialogue, reach_s = self.programme.dialogue, 3 * self.parameters.scene_s
        low_s, high_s = self.spans_s[0].min() - reach_s, self.spans_s[1].max() + reach_s
        return replace(dialogue, lines=[line for line in dialogue.lines if low_s < line.start_s < high_s])

    def observed(self, kind: str) -> list[tuple[int, Observation]]:
        """The observations of this kind on the chunk's tracks, each with its track's sub-cluster."""
        places = dict(
            zip((track.id for track in self.programme.tracks), self.subcluster_of.tolist(), strict=True)
        )
        found = (each for each in self.programme.observations if each.kind == kind)
        return [(places[each.track], each) for each in found if each.track in places]


class Term:
    """A subclass sets `key`, and overrides what it has evidence for. One is made for each scope."""

    key: ClassVar[str]  # Under which its weight is found, and its evidence is kept in the gallery.
    is_direct: ClassVar[bool] = True  # It points at a face, and not merely at everyone in a scene.

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def candidates(self) -> Mapping[str, float]:
        """The names that it puts in play, each with its number of lines. Infinity says nothing of that."""
        return {}

    def for_names(self, names: Sequence[str]) -> Array:
        """(sub-clusters, names) evidence, for all the names in play."""
        return np.zeros((self.scope.count, len(names)))

    def refined(self, names: Sequence[str], beliefs: Array) -> Array | None:
        """The same again, if it gains from every term's first word. `beliefs` is from `name_beliefs`."""
        return None

    def for_clusters(self, names: Sequence[str], cluster_of: Array) -> Array | None:
        """The same again, if it gains from knowing which sub-clusters have been grouped as one person."""
        return None

    def in_view(self, names: Sequence[str], evidence: Array) -> Array:
        """(sub-clusters, names) on how many occasions each was on screen when the name was given."""
        return (evidence > 0) * float(self.is_direct)

    def offers(self) -> Mapping[int, tuple[str, float]]:
        """By sub-cluster, a name too doubtful to be evidence, with its probability. Review suggests it."""
        return {}

    def roles(self) -> Mapping[int, str]:
        """By sub-cluster, what it is said to be."""
        return {}

    def bounded(self, sums: Array) -> Array:
        """What its weighted evidence counts for, once that is summed over a person."""
        return sums

    def for_pairs(self, known: Sequence[Prototype]) -> Array | None:
        """Symmetric evidence between the sub-clusters, followed by the people known from elsewhere."""
        return None
