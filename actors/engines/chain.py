"""The stages in their order, by import path, so that a process loads only the stages it hosts."""

from typing import NamedTuple, TypeAlias


class Link(NamedTuple):
    path: str  # "module:Class"
    several: bool = False  # One copy for each core may share the work.

    @property
    def name(self) -> str:
        return self.path.rpartition(":")[2]


# Span jobs go to the first stage, and naming jobs to the last.
Chain: TypeAlias = tuple[Link, ...]

CHAIN: Chain = (
    Link("onscreen.actors.frame_source:FrameSource", several=True),
    Link("onscreen.actors.detector_shard:DetectorShard", several=True),
    Link("onscreen.actors.track_linker:TrackLinker"),
    Link("onscreen.actors.feature_locator:FeatureLocator"),
    Link("onscreen.actors.speaker_detector:SpeakerDetector"),
    Link("onscreen.actors.classifier:Classifier"),
)
