"""Names the videos of one run against the archive's gallery, a few at a time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...naming import season
from ...protocol.errors import InputError
from ...protocol.records.analysis import Analysis
from ...store.results import Basis, Names, read_names
from ..results.archive import Archive
from ..results.automatic_names import name_together
from ..results.derivation import Derivation
from ..results.folder import JOINT
from ..results.result import relative_path
from ..terminal import progress_bar

_SETTLING_ROUNDS = 2


@dataclass(eq=False)
class NewVideo:
    """Its analysis waits on disk, so that a season does not fill the memory."""

    folder: Path
    analysis: Callable[[], Analysis]
    fingerprint: str
    names: Names  # Until it is named, with the labels that it had before, if any.
    basis: Basis
    track_count: int
    guard: Callable[[], AbstractContextManager[object]]  # Its block deals with this video's failure.
    original: "NewVideo | None" = None  # If it is a copy.
    failed: bool = False

    def succeed(self, archive: Archive) -> None:
        """Takes its numbers from the folder's last result. If another video made that, it is unlearnt."""
        with suppress(InputError):
            if (old := read_names(self.folder)).basis and old.basis.gallery == archive.gallery.log.id:
                if old.basis.key == self.basis.key:
                    self.names = replace(self.names, labels=old.labels, corrected=old.corrected)
                    self.basis.moved = old.basis.moved
                elif len(archive.index.copies(old.basis.key)) < 2:
                    archive.gallery.withdraw(old.basis.key)

    def derivation(self) -> Derivation:
        analysis = self.analysis()
        self.names.relative_video = relative_path(Path(analysis.video.path), self.folder)
        return Derivation(self.folder, analysis, self.names, self.basis, self.fingerprint)

    def decided(self, archive: Archive) -> Derivation:
        derivation = self.derivation()
        derivation.decide(archive.gallery)
        derivation.teach(archive.gallery)
        return derivation


def name_videos(archive: Archive, videos: Sequence[NewVideo], *, progress: bool) -> None:
    """Groups with text are named twice, so that the first has weighed its lines against those of the last.

    Of several copies of one video only one is learnt from, and a video that fails does not stop the rest.
    """
    originals: dict[str, NewVideo] = {}
    for video in sorted(
        videos, key=lambda each: -sum(bool(line.speaker) for line in each.names.dialogue.lines)
    ):
        if (original := originals.setdefault(video.basis.key, video)) is not video:
            video.original, video.basis.learnt = original, False
    learnt = [video for video in videos if not video.original]
    groups = _groups(archive, learnt)
    groups += [group for group in groups[:-1] if any(map(_gains_from_others, group))]
    is_large = sum(video.track_count for video in videos) > season.GROUP_TRACKS
    with progress_bar("Naming", len(groups), progress and is_large, timed=False) as advance:
        for group in groups:
            _name_sparing_the_rest(archive, group)
            advance(1)
    for _ in range(_SETTLING_ROUNDS):
        now = archive.gallery.standings()
        behind = [v for v in learnt if any(now.get(person, "") != then for person, then in v.basis.standings)]
        for group in _groups(archive, [video for video in behind if video.basis.method == JOINT]):
            _name_sparing_the_rest(archive, group)
    for video in videos:
        if video.original:
            video.names.labels = video.original.names.labels  # Its people take their numbers from these.
            if _is_twin(video, video.original):
                own, theirs = video.basis, video.original.basis
                own.gallery, own.standings = theirs.gallery, list(theirs.standings)
                own.named_at = own.taught_at = theirs.named_at
            else:
                _name_sparing_the_rest(archive, [video])


def _is_twin(copy: NewVideo, original: NewVideo) -> bool:
    """Whether naming the copy would only repeat the original's labels."""
    if original.failed or any(each.names.corrected or each.names.adopted for each in (copy, original)):
        return False
    return (
        copy.track_count == original.track_count
        and copy.names.dialogue.lines == original.names.dialogue.lines
    )


def _gains_from_others(video: NewVideo) -> bool:
    """One with no text needs only their names, and is named again when those change."""
    return video.basis.method == JOINT and bool(video.names.dialogue.lines)


def _groups(archive: Archive, videos: Sequence[NewVideo]) -> list[list[NewVideo]]:
    """A corrected video comes first and alone, so that the others hear what the editor said of it."""
    corrected = archive.gallery.log.changed_at()
    rest = [video for video in videos if video.basis.key not in corrected]
    alone = [[video] for video in videos if video.basis.key in corrected]
    return [*alone, *season.groups(rest, lambda video: video.track_count)]


def _name_sparing_the_rest(archive: Archive, group: list[NewVideo]) -> None:
    group = [video for video in group if not video.failed]
    if len(group) > 1:
        with suppress(Exception):  # Alone, the video at fault raises it again.
            return _name(archive, group)
    for video in group:
        video.failed = True
        with video.guard():
            _name(archive, [video])
            video.failed = False
    return None


def _name(archive: Archive, group: list[NewVideo]) -> None:
    derivations = [video.derivation() for video in group]
    keeps_text = not archive.has_own_gallery or any(
        copy.folder != archive.name_of(video.folder)
        for video in group
        for copy in archive.index.copies(video.basis.key)
    )
    name_together(archive.gallery, derivations, keeps_text=keeps_text)
    for video, derivation in zip(group, derivations, strict=True):
        video.names, video.basis = derivation.names, derivation.basis
