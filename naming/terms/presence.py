"""The presence term: whoever is seen in a scene probably speaks in it, at some point.

A sub-cluster counts once for each scene's length that it is seen in. This evidence repeats itself from
scene to scene, and would outweigh the lips of a lead who is often silent, so it has a limit for each person.
"""

from collections.abc import Sequence

import numpy as np

from ...protocol.records import Array
from . import Term


class PresenceTerm(Term):
    key = "presence"
    is_direct = False

    def for_names(self, names: Sequence[str]) -> Array:
        scope, p, evidence = self.scope, self.scope.parameters, super().for_names(names)
        lines = [line for line in scope.heard.lines if line.speaker and not line.off_screen]
        if not lines:
            return evidence
        starts_s, ends_s = scope.spans_s
        line_starts_s, line_ends_s = np.array([(line.start_s, line.end_s) for line in lines], np.float32).T
        gaps_s = np.maximum(line_starts_s - ends_s[:, None], starts_s[:, None] - line_ends_s).clip(0)
        speakers = np.array([line.speaker for line in lines])
        nearest_s = np.array([gaps_s[:, speakers == name].min(axis=1, initial=1e4) for name in names]).T
        casts = [scope.heard.scene_casts[line.scene] if line.scene is not None else () for line in lines]
        listed = np.array([[name in cast for name in names] for cast in casts])[gaps_s.argmin(axis=1)]
        present = np.exp(-nearest_s / p.presence_fade_s) + p.presence_listed * listed + p.presence_silent
        ratios = np.log(present / present.mean(axis=0))
        # A bit part is seen in one scene only, but so is every extra there.
        part = np.minimum(1, np.array([(speakers == name).sum() for name in names]) / p.bit_part_lines)
        ratios = np.minimum(ratios, ratios * part)
        scenes = (starts_s // p.scene_s).astype(int) * len(evidence) + scope.subcluster_of
        _, scene_of, repeats = np.unique(scenes, return_inverse=True, return_counts=True)
        np.add.at(evidence, scope.subcluster_of, ratios / repeats[scene_of, None])
        return evidence

    def bounded(self, sums: Array) -> Array:
        most = self.scope.parameters.max_presence
        return most * np.tanh(sums / most)
