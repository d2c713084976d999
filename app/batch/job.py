"""Takes videos from their files to their saved results. One that fails does not stop the others."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal

import langcodes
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
from ...protocol.records.identities import Gallery, Labels, Programme, speller
from ...protocol.transport.publisher import Publisher
from ...store.checkpoints import Checkpoints, clear_checkpoints
from ...store.claims import claim_folder, release_folder
from ...store.gallery import GalleryFile
from ...store.results import load_analysis
from ...store.video_keys import video_key
from ...vision.models.finding import Models
from ..events import ResultAnnouncer
from ..options import NameOptions
from ..results.corrections import stored_corrections
from ..results.folder import save_result
from ..results.result import Result
from ..terminal import counted, plain, progress_bar
from .pairing import Episode
from .season import Season, SeasonReport
from .text import VideoText, is_channel, read_text

log = logging.getLogger(__name__)

# Ray takes some seconds to start, which this much work pays back.
_RAY_FROM_PIXEL_SECONDS = 1280 * 720 * 1800
_INLINE_CORES = 3  # As many as one process keeps busy.
_MOST_CORES = 256  # A span can use a core. Near 300 cores, the coordinator's one is the limit.


@dataclass(eq=False)
class Entry:
    """One video on its way. Its analysis waits on disk, so that a season does not fill the memory."""

    path: Path  # As the user gave it.
    video: VideoInfo
    key: str
    folder: Path
    dialogue: Dialogue
    models: dict[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    work: Work | None = None  # None when a saved result has the analysis.
    checkpoints: Checkpoints | None = None
    labels: Labels = field(default_factory=lambda: Labels(tracks=[], line_tracks=[]))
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
    if options.cluster is not None and options.engine == "inline":
        raise InputError(options.cluster, "a cluster needs the ray engine")
    if options.language and not (is_channel(options.language) or langcodes.tag_is_valid(options.language)):
        raise InputError(options.language, "not a language code, such as en, fre or pt-BR")
    if options.aliases:
        read_aliases(options.aliases)


class BatchJob:
    """With one video, its failure is raised. With several, each is logged and kept in `failures`."""

    def __init__(self, episodes: Sequence[Episode], options: NameOptions) -> None:
        self._episodes, self._options = episodes, options
        self._announcer: ResultAnnouncer | None = None
        self.failures: dict[Path, OnscreenError] = {}

    def pair(self) -> Iterator[tuple[Entry, VideoText]]:
        """Reads each video's text, and says which it is. It writes nothing."""
        for episode in self._episodes:
            with self._apart(episode.video):
                video = probe(episode.video)
                text = read_text(episode, video, self._options)
                yield (
                    Entry(episode.video, video, video_key(episode.video), self._options.out, text.dialogue),
                    text,
                )

    def name(self, saved: Callable[[Result], object]) -> Season:
        options, entries = self._options, []
        with ExitStack() as stack:
            if options.publish is not None:
                publisher = stack.enter_context(Publisher(options.publish, keys=options.keys))
                self._announcer = stack.enter_context(ResultAnnouncer(publisher))
            if options.gallery:
                GalleryFile.check_writable(options.gallery)
            for entry, text in self.pair():
                with self._apart(entry.path):
                    entry.folder = claim_folder(options.out, entry.path, entry.key)
                    stack.callback(release_folder, entry.folder)
                    log.info("%s", _pairing(entry, text))
                    self._tell_notes(entry, entry.dialogue.notes)
                    entries.append(entry)
            if entries:
                file = options.gallery and stack.enter_context(GalleryFile(options.gallery, create=True))
                models = options.find_models()
                self._analyse(entries, models)
                self._label(self._left(entries), file, models.identities)
            return self._save(self._left(entries), saved)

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
            analyse_videos(engine, works, advance)

    def _label(self, entries: list[Entry], file: GalleryFile | None, models: dict[str, str]) -> None:
        # Imported only now, so that SciPy loads beside the decoding and not before it.
        from ...naming.retiming import retime
        from ...naming.season import GROUP_TRACKS, SeasonVideo, name_season

        options, videos, spelt = self._options, {}, speller(file.spellings() if file else {})

        def load(entry: Entry) -> Programme:
            analysis = entry.analysis()
            corrections = stored_corrections(entry.folder, analysis)
            return Programme.of(analysis, entry.dialogue, entry.key, corrections).respelt(spelt)

        for entry in entries:
            with self._apart(entry.path, entry):
                analysis = entry.analysis()
                entry.dialogue = (
                    retime(entry.dialogue, analysis) if options.retime else entry.dialogue
                ).respelt(spelt)
                lines = sum(bool(line.speaker) for line in entry.dialogue.lines)
                guard = partial(self._apart, entry.path, entry)
                videos[entry] = SeasonVideo(
                    entry.key, len(analysis.tracks), lines, partial(load, entry), guard
                )
        before = file.load(models) if file and options.method == "joint" else Gallery()
        if file and options.method != "joint":
            log.warning("The method %s neither uses the gallery's people nor adds to them.", options.method)
        is_large = sum(video.track_count for video in videos.values()) > GROUP_TRACKS
        with progress_bar("Naming", 1, options.progress and is_large, timed=False) as advance:
            after = name_season(list(videos.values()), before, options.method, advance)

        shown = dict.fromkeys(person for video in videos.values() for person in video.people)
        if file:
            with file.writing():
                numbers = file.save(before, after, models)
                for person, sight in (each for video in videos.values() for each in video.sights.items()):
                    if person in numbers:
                        file.show(numbers[person], sight)
                numbers |= {person: file.spare_number() for person in shown if person not in numbers}
        else:
            spare = count(max([0, *shown]) + 1)
            numbers = {person: person if person > 0 else next(spare) for person in shown}
        paths = {video: entry.path for entry, video in videos.items()}
        for entry, video in videos.items():
            video.renumber(numbers)
            entry.labels = video.labels or entry.labels
            if video.original:
                log.info(
                    "%s",
                    plain(f"{entry.path} is a copy of {paths[video.original]}, so its evidence counts once."),
                )

    def _save(self, entries: list[Entry], saved: Callable[[Result], object]) -> Season:
        report, folders = SeasonReport(), {}
        for entry in entries:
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
                if self._announcer:
                    self._announcer.result(result)
        page = report.write(self._options.out, self.failures) if folders and len(self._episodes) > 1 else None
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
