"""The Python way to name live sources. `onscreen live` is a thin layer over it."""

import hashlib
import logging
import math
import os
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...actors.engines.opening import Kind, has_ray, open_pipeline
from ...actors.live_pipeline import LivePipeline, SourceNews, live_layout
from ...dialogue.live import Transcript
from ...drivers.streams.sources import Source, parse_sources
from ...drivers.video import probe, video_timing
from ...protocol.errors import InputError, OnscreenError
from ...protocol.events import Event, Label
from ...protocol.live_messages import GalleryDelta, LiveReport, ResumePoint, SourceStatus, StreamJob
from ...protocol.records.dialogue import VideoTiming
from ...protocol.transport.publisher import Publisher
from ...store.gallery import GalleryFile
from ...store.video_keys import video_key
from ..events import repeating
from ..options import LiveOptions, PathLike
from .gallery_link import GalleryLink
from .health import OVER, Health
from .roster import Roster

if TYPE_CHECKING:
    from ..web import Site
    from .as_run import AsRunLog
    from .page import LivePage

log = logging.getLogger(__name__)


_TURN_S = 0.1
_GALLERY_EVERY_S = 1.0
_STOPPING_S = 10.0


class Live:
    """Names sources as they play, for as long as its events are read.

        with Live("studio=rtsp://camera.example/main", gallery="people.db") as live:
            for event in live:
                print(event)

    The options are those of `onscreen live`, but nothing is published without `publish`. A loop that
    is slow makes the sources shed; a `Subscriber` never does. Leaving the block ends every label,
    and saves the gallery and the log. A source that is given up raises its error once all have ended.
    """

    def __init__(self, sources: PathLike | Iterable[PathLike], **given: Any) -> None:
        self._options = options = LiveOptions(**given)
        listed = [sources] if isinstance(sources, str | os.PathLike) else sources
        parsed = parse_sources(str(source) for source in listed)
        if not parsed:
            raise InputError("live", "it needs a source")
        for name, value in (
            ("speed", options.speed),
            ("roll time", options.roll_s),
            ("gap", options.max_gap_s),
        ):
            if not value > 0:
                raise InputError(f"{value:g}", f"the {name} must be above zero")
        shared = {source: _location_for_actors(source) for source in parsed}
        uses_ray = has_ray() and all(shared.values()) if options.engine == "auto" else options.engine == "ray"
        for source, location in shared.items():
            if uses_ray and location is None:
                raise InputError(source.shown, "actors cannot read it here: use the inline engine")
        text = [path and path.absolute() for path in (options.subtitles, options.script, options.aliases)]
        timings = {source: _timing_of(source) for source in parsed}
        for timing in set(timings.values()):
            Transcript(*text, timing=timing)  # Bad text is refused before anything starts.
        subtitles, script, aliases = (path and str(path) for path in text)
        self._jobs = [
            StreamJob(
                span="",
                resume_point=start,
                kind=source.kind,
                location=str(shared[source]) if uses_ray else source.location,
                shown=source.shown,
                speed=options.speed,
                subtitles=subtitles,
                script=script,
                aliases=aliases,
                timing=timings[source],
                caption_channel=options.caption_channel,
                previews=options.web is not None,
            )
            for source, start in zip(
                parsed, _resume_points(parsed, math.isfinite(options.speed)), strict=True
            )
        ]
        self._engine: Kind = "ray" if uses_ray else "inline"
        self.roster = Roster()
        self.site: Site | None = None
        self._page: LivePage | None = None
        self._logs: dict[str, AsRunLog] = {}
        self._events: deque[Event] = deque(maxlen=2**16)
        self._stopped_s = math.inf

    def __enter__(self) -> Self:
        if self._options.gallery:
            GalleryFile.check_writable(self._options.gallery)
        with ExitStack() as stack:
            self._publisher = stack.enter_context(Publisher(self._options.publish, keys=self._options.keys))
            self.endpoint = self._publisher.endpoint
            # Only now, so that a busy port does not wait for a download.
            self._models = self._options.find_models()
            stack.enter_context(self._publisher.listening(self._events.append))
            self.health = Health(self._publisher, [job.resume_point.source for job in self._jobs])
            self._open_stores(stack)
            if self._options.web is not None:
                self._open_page(stack, self._options.web)
            if self.endpoint:
                log.info("Publishing on %s", self.endpoint)
            if not (self._link.spellings or any(job.script or job.subtitles for job in self._jobs)):
                log.info("With no script or gallery names, only captions with speaker tags can name anyone.")
            stack.callback(self.health.beat)
            stack.enter_context(self.health)
            settings = replace(self._models.settings(), max_gap_s=self._options.max_gap_s)
            layout = live_layout(len(self._jobs), settings)
            pipeline = stack.enter_context(open_pipeline(self._engine, layout, settings))
            self._pipeline = LivePipeline(pipeline, self._jobs, self._link.load)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._stack.callback(self._end_labels, *self.health.sources)
            interrupted_again = kind is KeyboardInterrupt and self._stopped_s < math.inf
            self.stop()
            # Wait for the last labels and deltas, unless the user will not or the pipeline has failed.
            if not (interrupted_again or (kind and issubclass(kind, OnscreenError))):
                while self._goes_on():
                    self._turn()

    def __iter__(self) -> Iterator[Event]:
        while self._events or self._goes_on():
            if self._events:
                yield self._events.popleft()
            else:
                self._turn()
        if errors := self._pipeline.errors:
            if len(errors) == len(self._jobs):
                raise errors[0]
            raise OnscreenError(f"{len(errors)} of {len(self._jobs)} sources failed: {errors[0]}")

    def stop(self) -> None:
        """Ends the iteration after the last events. Any thread, or a signal handler, may call it."""
        self._stopped_s = min(self._stopped_s, time.monotonic())

    def _open_stores(self, stack: ExitStack) -> None:
        def complain(cause: str) -> None:
            self.health.tell("unsaved", cause)

        if self._options.out is not None:
            from .as_run import SAVE_EVERY_S, AsRunLog

            for job in self._jobs:
                as_run = AsRunLog(Path(self._options.out), job, self._models.identities, self._options.roll_s)
                self._logs[job.resume_point.source] = as_run
                stack.callback(as_run.save, everything=True)
                stack.enter_context(repeating(as_run.save, SAVE_EVERY_S, complain))
        gallery = (
            stack.enter_context(GalleryFile(self._options.gallery, create=True))
            if self._options.gallery
            else None
        )
        self._link = GalleryLink(gallery, self._models.identities)
        stack.callback(self._link.save)
        stack.enter_context(repeating(self._link.save, _GALLERY_EVERY_S, complain))

    def _open_page(self, stack: ExitStack, where: int | str) -> None:
        from ..web import serve
        from .page import LivePage

        self._page = LivePage(self._publisher, self.health, self.roster, self._link)
        self.site = stack.enter_context(serve(self._page.app, where))
        log.info("Showing on %s", self.site.reading_url)

    def _goes_on(self) -> bool:
        return not self._pipeline.ended and time.monotonic() < self._stopped_s + _STOPPING_S

    def _turn(self) -> None:
        if self._stopped_s < math.inf:
            self._pipeline.stop()
        while self._link.edits:
            self._pipeline.amend(self._link.edits.popleft())
        for news in self._pipeline.turn(_TURN_S):
            match news:
                case GalleryDelta(gallery=learnt):
                    self._link.learn(news, self.roster.sights({person.id for person in learnt.people}))
                case SourceNews(source, LiveReport() as seen):
                    self._show(source, seen)
                case SourceNews(source, SourceStatus() as status):
                    if status.state in ("restarting", *OVER):
                        self._end_labels(source)
                    self.health.heard(source, status)

    def _show(self, source: str, seen: LiveReport) -> None:
        if self._page and seen.info and seen.info.preview:
            self._page.show(source, seen.info.preview)
        for event in (*seen.shots, *seen.labels, *seen.faces, *seen.speech):
            self._publisher.publish(event)
        self.health.heard(source, seen)
        self.roster.add(source, seen)
        if self._logs:
            self._logs[source].add(seen)

    def _end_labels(self, *sources: str) -> None:
        """Ends the labels still on screen, which a classifier that died or was cut off has left open."""
        for source in sources:
            stamp = self.health.sources[source].stamp._replace(wall_s=time.time())
            showing = [
                each for each in self._publisher.state([f"label.{source}."]) if isinstance(each, Label)
            ]
            ends = [stamp.ending(label) for label in showing]
            self._show(source, LiveReport(span="", labels=ends))


def _resume_points(sources: Sequence[Source], paced: bool) -> Iterator[ResumePoint]:
    keys: set[str] = set()
    for source in sources:
        key = _key(source)
        yield ResumePoint(
            source=source.name, key=key, is_file=source.kind == "file", is_copy=key in keys, paced=paced
        )
        keys.add(key)


def _timing_of(source: Source) -> VideoTiming:
    """It refuses a bad file before anything starts. A stream's rate is not known until it plays."""
    return video_timing(probe(Path(source.location))) if source.kind == "file" else VideoTiming()


def _key(source: Source) -> str:
    if source.kind == "file":
        return video_key(Path(source.location))
    # Without the password or the query, whose tokens change from day to day.
    path = urlsplit(source.location).path if source.kind == "network" else ""
    return "live-" + hashlib.sha256(os.fsencode(f"{source.name} {source.shown} {path}")).hexdigest()[:16]


def _location_for_actors(source: Source) -> str | None:
    """Where another process can read it, or None if only this one can.

    Standard input and a shell's `<(…)` are our own descriptors. Linux shares them, unless they are sockets.
    """
    if not (descriptor := re.fullmatch(r"-|/(?:dev|proc/self)/fd/(\d+)", source.location)):
        return source.location
    path = Path(f"/proc/{os.getpid()}/fd/{descriptor[1] or 0}")
    return str(path) if path.exists() and not path.is_socket() else None
