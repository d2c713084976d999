"""The term for names that are spoken. It can be weighed only for whole people, so it waits for clusters."""

from collections.abc import Mapping, Sequence
from math import inf

import numpy as np

from ...protocol.records import Array
from ..hints import spoken_names, weigh_mentions
from . import Term


class SpokenNamesTerm(Term):
    key = "spoken"
    is_direct = False

    def candidates(self) -> Mapping[str, float]:
        lines = self.scope.heard.lines
        return dict.fromkeys(set(spoken_names(lines)) - {line.speaker for line in lines}, inf)

    def for_clusters(self, names: Sequence[str], cluster_of: Array) -> Array | None:
        scope, lines, seen = self.scope, self.scope.programme.dialogue.lines, self.scope.associations
        if not (names and any(line.spoken and line.mentions for line in scope.heard.lines)):
            return None
        clusters = np.unique(cluster_of[: scope.count], return_inverse=True)[1]
        owners = clusters[scope.subcluster_of]
        speaks = np.zeros((len(lines), clusters.max() + 1))
        np.add.at(speaks, (seen.line, owners[seen.track]), seen.weight * seen.speaks)
        heard = set(map(id, scope.heard.lines))
        rows = [row for row, line in enumerate(lines) if line.spoken and id(line) in heard]
        evidence = weigh_mentions(
            [lines[r] for r in rows], names, speaks[rows].clip(0, 1), scope.spans_s, owners
        )
        # Each sub-cluster carries its share into the gallery, where a season's hints add up.
        seconds = np.bincount(scope.subcluster_of, scope.spans_s[1] - scope.spans_s[0] + 0.04)
        return evidence[clusters] * (seconds / np.bincount(clusters, seconds)[clusters])[:, None]

    def in_view(self, names: Sequence[str], evidence: Array) -> Array:
        return (evidence > 0) * 1.0
