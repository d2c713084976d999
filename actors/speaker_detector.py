"""The speaker detector: turns each tracklet's mouth crops into an observation of whether it speaks."""

from collections.abc import Iterator

import numpy as np

from ..protocol.evidence import MOUTH
from ..protocol.messages import Findings
from ..protocol.records.analysis import Observation
from ..vision.speaking import SpeakingJudge, frames_to_measure, measure_lips
from .stage import RunStage


class SpeakerDetector(RunStage[SpeakingJudge]):
    def new_state(self) -> SpeakingJudge:
        return SpeakingJudge()

    def observe(self, findings: Findings, state: SpeakingJudge) -> Iterator[Observation]:
        state.hear(findings.info.sound)
        for tracklet in findings.tracklets:
            assert tracklet.mouths is not None
            frames = frames_to_measure(findings.info.times_s[tracklet.frames])
            times_s = findings.info.times_s[tracklet.frames][frames]
            motion, jaw_px = measure_lips(tracklet.mouths[frames], tracklet.yaw_deg[frames])
            values = np.column_stack(
                [motion, state.judge(tracklet.track, times_s, motion, jaw_px, tracklet.piece)]
            )
            tracklet.mouths = None
            start_s, end_s = times_s[[0, -1]].tolist()
            yield Observation(
                kind=MOUTH, start_s=start_s, end_s=end_s, track=tracklet.track, times_s=times_s, values=values
            )
        for track in findings.ended:
            state.forget(track)
