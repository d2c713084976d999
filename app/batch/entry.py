"""One video on its way through a run. Its analysis waits on disk, so a season does not fill the memory."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ...actors.analysing import Work, fingerprint
from ...protocol.analysis import Analysis, VideoInfo
from ...protocol.dialogue import Dialogue
from ...protocol.errors import InputError, OnscreenError
from ...protocol.labels import Labels
from ...store.checkpoints import Checkpoints
from ...store.results import load_analysis


@dataclass(eq=False)
class Entry:
    path: Path  # As the user gave it.
    video: VideoInfo
    key: str
    folder: Path
    dialogue: Dialogue
    models: dict[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    work: Work | None = None  # None when a saved result has the analysis.
    labels: Labels = field(default_factory=lambda: Labels(tracks=[], line_tracks=[]))
    told: set[str] = field(default_factory=set)  # The notes that the user has been shown.

    def plan(self, models: dict[str, str]) -> None:
        """Finds out what is left to decode."""
        self.models = models
        self.fingerprint = fingerprint(self.video, self.key, models)
        if load_analysis(self.folder, self.fingerprint) is None:
            self.work = Work(self.video, Checkpoints(self.folder, self.fingerprint))

    def analysis(self) -> Analysis:
        if self.work:
            try:
                return self.work.analysis(self.models)
            except InputError:
                # Another run may have finished this video meanwhile, and cleared its spans.
                if load_analysis(self.folder, self.fingerprint) is None:
                    raise
        if stored := load_analysis(self.folder, self.fingerprint):
            return replace(stored, video=self.video)
        raise OnscreenError(f"{self.folder}: changed while {self.path.name} was being named: run again")
