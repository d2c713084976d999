"""The speaker detector: turns each tracklet's mouth crops into evidence that it speaks."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..protocol.messages import Failure, Findings, Message, Settings
from ..vision.speaking import SpeakingJudge, frames_to_measure, measure_lips


class SpeakerDetector:
    def __init__(self, settings: Settings) -> None:
        self._judges: defaultdict[str | None, SpeakingJudge] = defaultdict(SpeakingJudge)

    def feed(self, message: Message) -> Iterator[Message]:
        if isinstance(message, Findings):
            self._judge(message)
        elif isinstance(message, Failure):
            self._judges.pop(message.span, None)
        yield message

    def _judge(self, findings: Findings) -> None:
        judge = self._judges[findings.info.span]
        judge.hear(findings.info.sound)
        for tracklet in findings.tracklets:
            assert tracklet.mouths is not None
            times_s = findings.info.times_s[tracklet.frames]
            frames = frames_to_measure(times_s)
            lips, jaw_px = measure_lips(tracklet.mouths[frames], tracklet.yaw_deg[frames])
            speaking = judge.judge(tracklet.track, times_s[frames], lips, jaw_px)
            next_measured = frames.searchsorted(np.arange(len(times_s)))
            tracklet.lips, tracklet.speaking = lips[next_measured], speaking[next_measured]
            tracklet.mouths = None
        for track in findings.ended:
            judge.forget(track)
        if findings.info.ends_span:
            del self._judges[findings.info.span]
