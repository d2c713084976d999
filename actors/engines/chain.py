"""The stages in their order, by import path, so that a process loads only the stages it hosts."""

from typing import NamedTuple, TypeAlias

from msgspec import Struct

# Each copy is a source and a shard, so four keep eight cores busy, and all actors stay under 2.5 GB.
_MOST_COPIES = 4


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

MESSAGES = "onscreen.protocol.messages:Message"


class Layout(Struct, kw_only=True):
    """All that an engine must know of a chain in order to host it."""

    chain: Chain
    messages: str = MESSAGES  # "module:Name" of a union of tagged records that includes `Failure`.
    sources: int | None = None  # Copies of the first stage. None goes by the cores, as for later stages.

    def copies(self, cores: int) -> list[int]:
        """How many of each stage suit a machine."""
        first, *rest = (min(cores, _MOST_COPIES) if link.several else 1 for link in self.chain)
        return [self.sources or first, *rest]
