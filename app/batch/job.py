"""Takes videos from their files to their saved results. One that fails does not stop the others."""

import dataclasses
import hashlib
import logging
import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import langcodes
import msgspec
from msgspec.structs import replace

from ...actors.engines.opening import Kind, open_engine
from ...actors.engines.threads import usable_cores
from ...actors.file_pipeline import STAGES_VERSION, Work, analyse_videos, fingerprint
from ...dialogue.cast import read_aliases
from ...dialogue.mentions import read_cast
from ...drivers.video import probe
from ...naming.paper.recipes import METHODS
from ...naming.parameters import find_parameters, shipped_parameters
from ...protocol.errors import InputError, OnscreenError
from ...protocol.records.analysis import Analysis, VideoInfo
from ...protocol.records.identities import Labels
from ...protocol.transport.publisher import Publisher
from ...store.archive import ANALYSIS, is_archive, stamp_of
from ...store.checkpoints import Checkpoints, clear_checkpoints
from ...store.claims import claim_folder, release_folder
from ...store.gallery import GalleryFile
from ...store.results import FILES, Basis, Names, load_analysis
from ...store.video_keys import video_key
from ...vision.models.finding import Models
from ..events import ResultAnnouncer
from ..options import NameOptions
from ..results.archive import Archive
from ..results.indexing import basis_of
from ..results.result import Result, load
from ..terminal import counted, plain, progress_bar
from .pairing import Episode
from .season import Season
from .text import VideoText, is_channel, read_text

if TYPE_CHECKING:
    from .naming import NewVideo

log = logging.getLogger(__name__)

# Worker processes take half a second to start, which this much work pays back.
_PROCESSES_FROM_PIXELS = 960 * 540 * 1500
_MOST_CORES = 256  # A span can use a core. Near 300 cores, the coordinator's one is the limit.
# These options change no result, or do so only through the models and the files that they lead to.
_IMMATERIAL = {
    "out",
    "gallery",
    "engine",
    "cluster",
    "publish",
    "keys",
    "progress",
    "models",
    "subtitles",
    "script",
    "aliases",
    "cast",
}


@dataclass(eq=False)
class Entry:
    """One video on its way. Its analysis waits on disk, so that a season does not fill the memory."""

    path: Path  # As the user gave it.
    video: VideoInfo
    key: str
    folder: Path
    text: VideoText
    inputs: str  # The files that it was read from, as they were,
    stamp: str  # and the video alone.
    models: dict[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    work: Work | None = None  # None when a saved result has the analysis.
    checkpoints: Checkpoints | None = None
    told: set[str] = field(default_factory=set)  # The notes that the user has been shown.

    def plan(self, models: Models) -> None:
        """Finds out what is left to decode."""
        self.models = models.identities
        self.fingerprint = fingerprint(self.video, self.key, self.models, models.settings())
        if load_analysis(self.folder, self.fingerprint) is None:
            self.checkpoints = Checkpoints(self.folder, self.fingerprint)
            self.work = Work(self.video, self.checkpoints)

    def analysis(self) -> Analysis:
        if self.work and self.checkpoints:
            try:
                if (analysis := self.checkpoints.joined) is None:
                    analysis = self.checkpoints.joined = self.work.analysis(self.models)
                return replace(analysis, video=self.video)
            except InputError:
                # Another run may have finished this video meanwhile, and cleared its spans.
                if load_analysis(self.folder, self.fingerprint) is None:
                    raise
        if stored := load_analysis(self.folder, self.fingerprint):
            return replace(stored, video=self.video)
        raise OnscreenError(f"{self.folder}: changed while {self.path.name} was being named: run again")


def check_options(options: NameOptions) -> None:
    """Refuses, before any video is opened, what would fail them all."""
    if options.method not in METHODS:
        raise InputError(options.method, f"no such method: choose from {', '.join(METHODS)}")
    if options.cluster is not None and options.engine not in ("auto", "ray"):
        raise InputError(options.cluster, "a cluster needs the ray engine")
    if options.language and not (is_channel(options.language) or langcodes.tag_is_valid(options.language)):
        raise InputError(options.language, "not a language code, such as en, fre or pt-BR")
    if options.aliases:
        read_aliases(options.aliases)
    find_parameters(options.models)
    if options.cast:
        read_cast(options.cast)


class BatchJob:
    """With one video, its failure is raised. With several, each is logged and kept in `failures`."""

    def __init__(self, episodes: Sequence[Episode], options: NameOptions, *, again: bool = False) -> None:
        self._episodes, self._options, self._again = episodes, options, again
        self._announcer: ResultAnnouncer | None = None
        self.failures: dict[Path, OnscreenError] = {}

    def pair(self, skipped: Container[Path] = ()) -> Iterator[Entry]:
        """Reads each video's text, and says which it is. It writes nothing."""
        for episode in (episode for episode in self._episodes if episode.video not in skipped):
            with self._apart(episode.video):
                inputs, stamp = self._files(episode), stamp_of(episode.video.parent, episode.video.name)
                video = probe(episode.video)
                text = read_text(episode, video, self._options)
                yield Entry(
                    episode.video, video, video_key(episode.video), self._options.out, text, inputs, stamp
                )

    def name(self, saved: Callable[[Result], object]) -> Season:
        options, entries, archive = self._options, [], None
        with ExitStack() as stack:
            if options.publish is not None:
                publisher = stack.enter_context(Publisher(options.publish, keys=options.keys))
                self._announcer = stack.enter_context(ResultAnnouncer(publisher))
            if options.gallery:
                GalleryFile.check_writable(options.gallery)
            if is_archive(options.out) or any(options.out.glob(f"*/{ANALYSIS}")):
                archive = stack.enter_context(Archive(options.out, options.gallery))
                archive.refresh()
            unchanged = self._unchanged(archive) if archive and not self._again else {}
            for entry in self.pair(unchanged):
                with self._apart(entry.path):
                    left = archive and archive.left_behind(entry.key)
                    entry.folder = claim_folder(options.out, entry.path, entry.key, left)
                    stack.callback(release_folder, entry.folder)
                    log.info("%s", _pairing(entry))
                    self._tell_notes(entry, entry.text.dialogue.notes)
                    entries.append(entry)
            if not entries and not archive:
                return Season({}, self.failures, None)
            archive = archive or stack.enter_context(Archive(options.out, options.gallery))
            if entries:
                # Speech is recognised only if some video has no other text.
                if options.transcribe and not any(entry.text.listener for entry in entries):
                    self._analyse(entries, dataclasses.replace(options, transcribe=False).find_models())
                else:
                    self._analyse(entries, self._models)
            with archive.turn():
                return self._finish(archive, self._left(entries), unchanged, saved)

    @cached_property
    def _models(self) -> Models:
        return self._options.find_models()

    @cached_property
    def _parameters(self) -> bytes:
        found = find_parameters(self._options.models)
        return b"" if found is shipped_parameters() else msgspec.json.encode(found)

    def _files(self, episode: Episode) -> str:
        found = [candidate.path for each in episode.found.values() for candidate in each]
        paths = [episode.video, *episode.given.values(), *found, self._options.aliases, self._options.cast]
        return repr(
            [*episode.given, *(path and (_place(path), stamp_of(path.parent, path.name)) for path in paths)]
        )

    def _digest(self, files: str) -> str:
        """Changes with anything that could change a video's result, apart from the rest of the archive."""
        return hashlib.sha256(os.fsencode(files + self._settings)).hexdigest()[:32]

    @cached_property
    def _settings(self) -> str:
        options = {name: value for name, value in vars(self._options).items() if name not in _IMMATERIAL}
        stages = [kind.stage for kind in self._models.evidence]
        return repr(
            [STAGES_VERSION, options, sorted(self._models.identities.items()), stages, self._parameters]
        )

    def _unchanged(self, archive: Archive) -> dict[Path, Path]:
        """The videos whose results are whole, and were made from the very same files. It opens none."""
        known, unchanged, own = {}, {}, archive.gallery.log.id
        for video in archive.index.videos().values():
            if (basis := basis_of(video)) and basis.inputs and basis.gallery == own:
                known[basis.inputs] = video
        for episode in self._episodes if known else ():
            if os.path.isfile(episode.video) and (video := known.get(self._digest(self._files(episode)))):  # noqa: PTH113
                folder = archive.root / video.folder
                if stamp_of(folder, ANALYSIS) == video.analysis_stamp and {*FILES} <= {*os.listdir(folder)}:  # noqa: PTH208
                    unchanged[episode.video] = folder
        return unchanged

    def _analyse(self, entries: list[Entry], models: Models) -> None:
        options = self._options
        for entry in entries:
            with self._apart(entry.path, entry):
                entry.plan(models)
                if self._announcer:
                    self._announcer.status(entry.folder, "analysing")
        works = [entry.work for entry in entries if entry.work and entry.work.missing]
        if resumed := sum(len(e.work.spans) - len(e.work.missing) for e in entries if e.work):
            log.info("Resuming: %s of video already analysed.", counted(resumed, "span"))
        if not works:
            return
        kind = options.engine if options.engine != "auto" else "ray" if options.cluster else _suited(works)
        cores = min(sum(len(work.missing) for work in works), _MOST_CORES)
        title = Path(works[0].video.path).name if len(works) == 1 else counted(len(works), "video")
        with (
            open_engine(kind, models.settings(), cluster=options.cluster, cores=cores) as engine,
            progress_bar(title, sum(work.missing_s for work in works), options.progress) as advance,
        ):

            def advanced(seconds: float) -> None:
                import_module(".naming", __package__)  # SciPy loads beside the decoding, and not before it.
                advance(seconds)

            analyse_videos(engine, works, advanced)

    def _finish(
        self,
        archive: Archive,
        entries: list[Entry],
        unchanged: dict[Path, Path],
        saved: Callable[[Result], object],
    ) -> Season:
        from .naming import name_videos

        options, updated, videos = self._options, set[str](), {}
        archive.catch_up(progress=options.progress, updated=updated.add, season=False)
        for entry in entries:
            with self._apart(entry.path, entry):
                video = self._ready(entry)
                video.succeed(archive)
                videos[entry] = video
        if options.gallery and options.method != "joint":
            log.warning("The method %s neither uses the gallery's people nor adds to them.", options.method)
        name_videos(archive, list(videos.values()), progress=options.progress)

        folders, paths = dict(unchanged), {video: entry.path for entry, video in videos.items()}
        for entry in self._left(list(videos)):
            video, result = videos[entry], None
            if video.original:
                copy, original = (plain(str(each)) for each in (entry.path, paths[video.original]))
                log.info("%s is a copy of %s, so its evidence counts once.", copy, original)
            with self._apart(entry.path, entry):
                result = archive.save(video.decided(archive), is_season=len(self._episodes) > 1)
            if result:
                clear_checkpoints(entry.folder)
                folders[entry.path] = entry.folder
                self._tell_notes(entry, result.notes)
                saved(result)
                if self._announcer:
                    self._announcer.result(result)
        self._note_failures(archive)
        archive.catch_up(progress=options.progress, updated=updated.add, season=False)
        page = archive.write_season(is_season=len(self._episodes) > 1 and bool(folders))
        if self._announcer:
            for folder in unchanged.values():
                self._announcer.result(load(folder))
        updated -= {archive.name_of(entry.folder) for entry in entries}
        folders = {each.video: folders[each.video] for each in self._episodes if each.video in folders}
        earlier = [archive.root / name for name in sorted(updated)]
        return Season(folders, self.failures, page, list(unchanged), earlier)

    def _ready(self, entry: Entry) -> "NewVideo":
        """An analysed video with its text, for the namer."""
        from ...naming.retiming import retime
        from .naming import NewVideo

        options, analysis = self._options, entry.analysis()
        if stamp_of(entry.path.parent, entry.path.name) != entry.stamp:
            clear_checkpoints(entry.folder)
            raise InputError(entry.path, "changed while it was being named: run again when it is complete")
        dialogue = entry.text.completed(analysis)
        if options.retime and not dialogue.recognised:
            dialogue = retime(dialogue, analysis)
        inputs = self._digest(entry.inputs)
        return NewVideo(
            folder=entry.folder,
            analysis=entry.analysis,
            fingerprint=entry.fingerprint,
            names=Names(dialogue, Labels(tracks=[], line_tracks=[]), parameters=self._parameters),
            basis=Basis(gallery="", key=entry.key, method=options.method, inputs=inputs, learnt=True),
            track_count=len(analysis.tracks),
            guard=partial(self._apart, entry.path, entry),
        )

    def _note_failures(self, archive: Archive) -> None:
        """A failure stays on the season's page until its video is named, or is gone."""
        failures = archive.index.failures()
        tried = {Path(_place(episode.video)) for episode in self._episodes} if failures else ()
        failures = {
            video: cause for video, cause in failures.items() if video not in tried and video.exists()
        }
        for video, error in self.failures.items():
            failures[Path(_place(video))] = plain(str(error).removeprefix(f"{video}: "))
        archive.index.set_failures(failures)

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
            if self._announcer:
                self._announcer.status(
                    entry.folder if entry else Path(video.stem), "failed", _about(video, error)
                )
            if len(self._episodes) == 1:
                raise
            self.failures[video] = error
            log.error("Skipping %s", plain(_about(video, error)))


def _about(video: Path, error: OnscreenError) -> str:
    names_it = isinstance(error, InputError) and Path(error.subject).name == video.name
    return str(error) if names_it else f"{video}: {error}"


def _place(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (to resolve thousands of paths takes long)


def _pairing(entry: Entry) -> str:
    text = entry.text

    def shown(path: Path) -> str:
        home = entry.path.absolute().parent
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    parts = [shown(text.subtitles) if text.subtitles else text.inside or "no subtitles"]
    parts.append(shown(text.script) if text.script else "no script")
    return plain(f"{entry.path} + {' + '.join(parts)} -> {entry.folder}")


def _suited(works: Sequence[Work]) -> Kind:
    """Processes use every core, and keep a video that crashes its decoder from ending a whole batch."""
    pixels = 0.0
    for work in works:
        video, frames = work.video, work.missing_s * Fraction(*work.video.frame_rate)
        pixels += frames * max(video.width_px * video.height_px, 960 * 540)
    gains = len(works) > 1 or min(len(works[0].missing), usable_cores()) > 1
    return "processes" if gains and pixels >= _PROCESSES_FROM_PIXELS else "inline"
