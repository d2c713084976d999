"""Takes videos from their files to their saved results. One that fails does not stop the others."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from msgspec.structs import replace

from ...actors.engines.opening import has_ray, open_engine
from ...actors.engines.threads import usable_cores
from ...actors.file_pipeline import Work, analyse_videos, fingerprint
from ...dialogue.cast import read_aliases
from ...drivers.video import probe
from ...naming.paper.recipes import METHODS
from ...protocol.errors import InputError, OnscreenError
from ...protocol.records.analysis import Analysis, VideoInfo
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Labels
from ...store.checkpoints import Checkpoints, clear_checkpoints
from ...store.claims import claim_folder, release_folder
from ...store.gallery import GalleryFile
from ...store.results import load_analysis
from ...store.video_keys import video_key
from ...vision.models.finding import DetectorChoice, find_models
from ..events import Announcer, announcing
from ..results.folder import save_result
from ..results.result import Result
from ..terminal import counted, plain, progress_bar
from .pairing import Episode
from .season import Season, SeasonReport
from .text import TextOptions, VideoText, read_text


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


log = logging.getLogger(__name__)

EngineChoice: TypeAlias = Literal["auto", "inline", "ray"]

# Ray takes some seconds to start, which this much work pays back.
_RAY_FROM_PIXEL_SECONDS = 1280 * 720 * 600
_INLINE_CORES = 3  # As many as one process keeps busy.
_MOST_CORES = 256  # A span can use a core. Near 300 cores, the coordinator's one is the limit.


@dataclass(frozen=True, kw_only=True)
class Choices:
    out: Path
    text: TextOptions
    gallery: Path | None
    method: str
    retime: bool
    detector: DetectorChoice
    models: Path | None
    engine: EngineChoice
    cluster: str | None
    publish: str | None
    keys: Path | None
    progress: bool

    def __post_init__(self) -> None:
        for kind, chosen, known in (
            ("method", self.method, METHODS),
            ("engine", self.engine, get_args(EngineChoice)),
        ):
            if chosen not in known:
                raise InputError(chosen, f"no such {kind}: choose from {', '.join(known)}")
        if self.cluster is not None and self.engine == "inline":
            raise InputError(self.cluster, "a cluster needs the ray engine")
        if self.text.aliases:
            read_aliases(self.text.aliases)


class BatchJob:
    """With one video, its failure is raised. With several, each is logged and kept in `failures`."""

    def __init__(self, episodes: Sequence[Episode], choices: Choices) -> None:
        self._episodes, self._choices = episodes, choices
        self._announcer = Announcer(None)
        self.failures: dict[Path, OnscreenError] = {}

    def pair(self) -> Iterator[tuple[Entry, VideoText]]:
        """Reads each video's text, and says which it is. It writes nothing."""
        for episode in self._episodes:
            with self._apart(episode.video):
                video = probe(episode.video)
                text = read_text(episode, video, self._choices.text)
                entry = Entry(
                    episode.video, video, video_key(episode.video), self._choices.out, text.dialogue
                )
                yield entry, text

    def name(self, saved: Callable[[Result], object]) -> Season:
        choices, entries = self._choices, []
        with ExitStack() as stack:
            self._announcer = stack.enter_context(announcing(choices.publish, choices.keys))
            if choices.gallery:
                GalleryFile.check_writable(choices.gallery)
            for entry, text in self.pair():
                with self._apart(entry.path):
                    entry.folder = claim_folder(choices.out, entry.path, entry.key)
                    stack.callback(release_folder, entry.folder)
                    log.info("%s", _pairing(entry, text))
                    self._tell_notes(entry, entry.dialogue.notes)
                    entries.append(entry)
            if entries:
                gallery = choices.gallery and stack.enter_context(GalleryFile(choices.gallery, create=True))
                self._label(entries, gallery)
            return self._save(entries, saved)

    def _label(self, entries: list[Entry], gallery: GalleryFile | None) -> None:
        choices = self._choices
        models = find_models(choices.models, choices.detector)
        for entry in entries:
            with self._apart(entry.path, entry):
                entry.plan(models.identities)
                self._announcer.status(entry.folder, "analysing")
        works = [entry.work for entry in entries if entry.work and entry.work.missing]
        if resumed := sum(len(e.work.spans) - len(e.work.missing) for e in entries if e.work):
            log.info("Resuming: %s of video already analysed.", counted(resumed, "span"))

        kind = choices.engine if choices.engine != "auto" else "ray" if choices.cluster else _suited(works)
        with ExitStack() as stack:
            cores = min(max(sum(len(work.missing) for work in works), 1), _MOST_CORES)
            opened = open_engine(kind, models.settings(), cluster=choices.cluster, cores=cores)
            engine = stack.enter_context(opened)
            title = Path(works[0].video.path).name if len(works) == 1 else counted(len(works), "video")
            with progress_bar(
                title, sum(w.missing_s for w in works), choices.progress and bool(works)
            ) as advance:
                analyse_videos(engine, works, advance)
            from ...naming.season import Pool  # By now, SciPy has loaded beside the decoding.

            pool = Pool(choices.method, gallery, choices.retime, lambda e: self._apart(e.path, e))
            for entry in self._left(entries):
                with self._apart(entry.path, entry):
                    pool.add(entry)
            if kind == "ray" and not pool.is_small:
                # The season's people would travel to the classifier and back with every few videos.
                stack.close()
                engine = stack.enter_context(open_engine("inline", models.settings()))
            with progress_bar("Naming", 1, choices.progress and not pool.is_small, timed=False) as advance:
                pool.name(engine, models.identities, advance)

    def _save(self, entries: list[Entry], saved: Callable[[Result], object]) -> Season:
        report, folders = SeasonReport(), {}
        for entry in self._left(entries):
            result = None
            with self._apart(entry.path, entry):
                result = save_result(
                    entry.folder, entry.analysis(), entry.dialogue, entry.labels, entry.fingerprint
                )
            if result:
                clear_checkpoints(entry.folder)
                folders[entry.path] = entry.folder
                report.add(result)
                self._tell_notes(entry, result.notes)
                saved(result)
                self._announcer.result(result)
        page = report.write(self._choices.out, self.failures) if folders and len(self._episodes) > 1 else None
        return Season(folders, self.failures, page)

    def _left(self, entries: list[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.path not in self.failures]

    def _tell_notes(self, entry: Entry, notes: list[str]) -> None:
        for note in notes:
            if note not in entry.told:
                entry.told.add(note)
                log.warning("%s: %s", plain(str(entry.path)), plain(note))

    @contextmanager
    def _apart(self, video: Path, entry: Entry | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as raised:  # Even a fault of ours must not cost a night's other videos.
            error = raised if isinstance(raised, OnscreenError) else OnscreenError(repr(raised))
            log.debug("%s failed", video, exc_info=True)
            self._announcer.status(entry.folder if entry else Path(video.stem), "failed", str(error))
            if len(self._episodes) == 1:
                raise
            self.failures[video] = error
            log.error("Skipping %s", plain(_about(video, error)))


def _about(video: Path, error: OnscreenError) -> str:
    names_it = isinstance(error, InputError) and Path(error.subject).name == video.name
    return str(error) if names_it else f"{video}: {error}"


def _pairing(entry: Entry, text: VideoText) -> str:
    def shown(path: Path) -> str:
        home = entry.path.absolute().parent
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    parts = [shown(text.subtitles) if text.subtitles else text.inside or "no subtitles"]
    parts.append(shown(text.script) if text.script else "no script")
    return plain(f"{entry.path} + {' + '.join(parts)} -> {entry.folder}")


def _suited(works: Sequence[Work]) -> Literal["inline", "ray"]:
    """Ray uses more cores, and keeps a video that crashes its decoder from ending a whole batch."""
    size = sum(max(work.video.width_px * work.video.height_px, 960 * 540) * work.missing_s for work in works)
    gains = len(works) > 1 or usable_cores() > _INLINE_CORES
    return "ray" if has_ray() and gains and size >= _RAY_FROM_PIXEL_SECONDS else "inline"
