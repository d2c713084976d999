"""A toy kind of evidence: everyone wears a badge that says where they stand, and the left one is Quill's."""

from math import inf

import numpy as np

from onscreen.actors.stage import RunStage
from onscreen.naming.terms import Term
from onscreen.protocol.records.analysis import Observation


class BadgeReader(RunStage):
    def observe(self, findings, state):
        for tracklet in findings.tracklets:
            if tracklet.crops and tracklet.boxes[0, 0] < 0.4:
                start_s, end_s = findings.info.times_s[tracklet.frames][[0, -1]].tolist()
                yield Observation(
                    kind="badge", start_s=start_s, end_s=end_s, track=tracklet.track, name="Quill"
                )


class BadgeTerm(Term):
    key = "badge"

    def candidates(self):
        return {each.name: inf for _, each in self.scope.observed("badge")}

    def for_names(self, names):
        evidence = super().for_names(names)
        for subcluster, each in self.scope.observed("badge"):
            evidence[subcluster, names.index(each.name)] += 3
        return evidence


class Listener(RunStage):
    def observe(self, findings, state):
        sound = findings.info.sound
        start_s, end_s = sound.first / 50, (sound.first + len(sound.level_db)) / 50
        yield Observation(kind="heard", start_s=start_s, end_s=end_s, values=sound.samples)


class Watcher(RunStage):
    def observe(self, findings, state):
        start_s, end_s = findings.info.times_s[[0, -1]].tolist()
        yield Observation(
            kind="watched", start_s=start_s, end_s=end_s, values=np.array(findings.pictures.colour[0].shape)
        )
