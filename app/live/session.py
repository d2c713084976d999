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
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...actors.engines.opening import has_ray, open_pipeline
from ...actors.live_pipeline import Report, Wiring, live_layout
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
from ...vision.models.finding import DetectorChoice, find_models
from ..events import BEAT_S, OVER, Health, repeating
from .gallery_link import GalleryLink
from .roster import Roster

if TYPE_CHECKING:
    from ..web import Site
    from .as_run import AsRunLog
    from .page import LivePage

log = logging.getLogger(__name__)

PathLike: TypeAlias = str | os.PathLike[str]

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

    def __init__(
        self,
        sources: PathLike | Iterable[PathLike],
        *,
        subtitles: PathLike | None = None,
        script: PathLike | None = None,
        aliases: PathLike | None = None,
        gallery: PathLike | None = None,
        publish: str | None = None,
        keys: PathLike | None = None,
        web: int | str | None = None,
        out: PathLike | None = None,
        roll_s: float = 600.0,
        models: PathLike | None = None,
        detector: DetectorChoice = "auto",
        engine: Literal["auto", "inline", "ray"] = "auto",
        caption_channel: int = 1,
        speed: float = 1.0,
    ) -> None:
        listed = [sources] if isinstance(sources, str | os.PathLike) else sources
        parsed = parse_sources(str(source) for source in listed)
        if not parsed:
            raise InputError("live", "it needs a source")
        for name, value in (("the speed", speed), ("the roll time", roll_s)):
            if not value > 0:
                raise InputError(f"{value:g}", f"{name} must be above zero")
        shared = {source: location_for_actors(source) for source in parsed}
        if engine == "auto":
            engine = "ray" if has_ray() and all(shared.values()) else "inline"
        for source, location in shared.items():
            if engine == "ray" and location is None:
                raise InputError(source.shown, "actors cannot read it here: use the inline engine")
        text = [Path(path).absolute() if path else None for path in (subtitles, script, aliases)]
        timings = {source: timing_of(source) for source in parsed}
        for timing in set(timings.values()):
            Transcript(*text, timing=timing)  # Bad text is refused before anything starts.
        subtitles, script, aliases = (str(path) if path else None for path in text)
        self._jobs = [
            StreamJob(
                span="",
                opening=opening,
                kind=source.kind,
                location=source.location if engine == "inline" else str(shared[source]),
                shown=source.shown,
                speed=speed,
                subtitles=subtitles,
                script=script,
                aliases=aliases,
                timing=timings[source],
                caption_channel=caption_channel,
                previews=web is not None,
            )
            for source, opening in zip(parsed, openings(parsed, math.isfinite(speed)), strict=True)
        ]
        self._engine: Literal["inline", "ray"] = engine
        self._find_models = partial(find_models, Path(models) if models else None, detector)
        self._gallery, self._publish, self._keys, self._web = gallery, publish, keys, web
        self._out, self._roll_s = out, roll_s
        self.roster = Roster()
        self.site: Site | None = None
        self._page: LivePage | None = None
        self._logs: dict[str, AsRunLog] = {}
        self._events: deque[Event] = deque(maxlen=2**16)
        self._stopped_s = math.inf

    def __enter__(self) -> Self:
        if self._gallery:
            GalleryFile.check_writable(self._gallery)
        with ExitStack() as stack:
            self._publisher = stack.enter_context(Publisher(self._publish, keys=self._keys))
            self.endpoint = self._publisher.endpoint
            self._models = self._find_models()  # Only now, so that a busy port does not wait for a download.
            stack.enter_context(self._publisher.listening(self._events.append))
            self.health = Health(self._publisher, [job.opening.source for job in self._jobs])
            self._open_stores(stack)
            if self._web is not None:
                self._open_page(stack, self._web)
            if self.endpoint:
                log.info("Publishing on %s", self.endpoint)
            if not (self._keeper.spellings or any(job.script or job.subtitles for job in self._jobs)):
                log.info("With no script or gallery names, only captions with speaker tags can name anyone.")
            stack.callback(self.health.beat)
            stack.enter_context(repeating(self.health.beat, BEAT_S, log.error))
            layout = live_layout(len(self._jobs), self._models.detector)
            pipeline = stack.enter_context(open_pipeline(self._engine, layout, self._models.settings()))
            self._wiring = Wiring(pipeline, self._jobs, self._keeper.recall)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._stack.callback(self._end_labels, *self.health.sources)
            interrupted_again = kind is KeyboardInterrupt and self._stopped_s < math.inf
            self.stop()
            # Wait for the last labels and lessons, unless the user will not or the pipeline has failed.
            if not (interrupted_again or (kind and issubclass(kind, OnscreenError))):
                while self._goes_on():
                    self._turn()

    def __iter__(self) -> Iterator[Event]:
        while self._events or self._goes_on():
            if self._events:
                yield self._events.popleft()
            else:
                self._turn()
        if errors := self._wiring.errors:
            if len(errors) == len(self._jobs):
                raise errors[0]
            raise OnscreenError(f"{len(errors)} of {len(self._jobs)} sources failed: {errors[0]}")

    def stop(self) -> None:
        """Ends the iteration after the last events. Any thread, or a signal handler, may call it."""
        self._stopped_s = min(self._stopped_s, time.monotonic())

    def _open_stores(self, stack: ExitStack) -> None:
        def complain(cause: str) -> None:
            self.health.tell("unsaved", cause)

        if self._out is not None:
            from .as_run import SAVE_EVERY_S, AsRunLog

            for job in self._jobs:
                as_run = AsRunLog(Path(self._out), job, self._models.identities, self._roll_s)
                self._logs[job.opening.source] = as_run
                stack.callback(as_run.save, everything=True)
                stack.enter_context(repeating(as_run.save, SAVE_EVERY_S, complain))
        gallery = stack.enter_context(GalleryFile(self._gallery, create=True)) if self._gallery else None
        self._keeper = GalleryLink(gallery, self._models.identities)
        stack.callback(self._keeper.save)
        stack.enter_context(repeating(self._keeper.save, _GALLERY_EVERY_S, complain))

    def _open_page(self, stack: ExitStack, where: int | str) -> None:
        from ..web import serve
        from .page import LivePage

        self._page = LivePage(self._publisher, self.health, self.roster, self._keeper)
        self.site = stack.enter_context(serve(self._page.app, where))
        log.info("Showing on %s", self.site.reading_url)

    def _goes_on(self) -> bool:
        return not self._wiring.ended and time.monotonic() < self._stopped_s + _STOPPING_S

    def _turn(self) -> None:
        if self._stopped_s < math.inf:
            self._wiring.stop()
        while self._keeper.amendments:
            self._wiring.amend(self._keeper.amendments.popleft())
        for news in self._wiring.turn(_TURN_S):
            match news:
                case GalleryDelta(memory=memory):
                    self._keeper.learn(news, self.roster.sights({person.id for person in memory.people}))
                case Report(source, LiveReport() as seen):
                    self._show(source, seen)
                case Report(source, SourceStatus() as bulletin):
                    if bulletin.state in ("restarting", *OVER):
                        self._end_labels(source)
                    self.health.heard(source, bulletin)

    def _show(self, source: str, seen: LiveReport) -> None:
        if self._page and seen.info and seen.info.preview:
            self._page.show(source, seen.info.preview)
        for event in (*seen.shots, *seen.labels, *seen.faces, *seen.speech):
            self._publisher.publish(event)
        self.health.saw(source, seen)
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
            ends = [replace(label, state="end", **stamp._asdict()) for label in showing]
            self._show(source, LiveReport(span="", labels=ends))


def openings(sources: Sequence[Source], paced: bool) -> Iterator[ResumePoint]:
    keys: set[str] = set()
    for source in sources:
        key = _key(source)
        yield ResumePoint(
            source=source.name, key=key, is_file=source.kind == "file", is_copy=key in keys, paced=paced
        )
        keys.add(key)


def timing_of(source: Source) -> VideoTiming:
    """It refuses a bad file before anything starts. A stream's rate is not known until it plays."""
    return video_timing(probe(Path(source.location))) if source.kind == "file" else VideoTiming()


def _key(source: Source) -> str:
    if source.kind == "file":
        return video_key(Path(source.location))
    # Without the password or the query, whose tokens change from day to day.
    path = urlsplit(source.location).path if source.kind == "network" else ""
    return "live-" + hashlib.sha256(os.fsencode(f"{source.name} {source.shown} {path}")).hexdigest()[:16]


def location_for_actors(source: Source) -> str | None:
    """Where another process can read it, or None if only this one can.

    Standard input and a shell's `<(…)` are our own descriptors. Linux shares them, unless they are sockets.
    """
    if not (descriptor := re.fullmatch(r"-|/(?:dev|proc/self)/fd/(\d+)", source.location)):
        return source.location
    path = Path(f"/proc/{os.getpid()}/fd/{descriptor[1] or 0}")
    return str(path) if path.exists() and not path.is_socket() else None
