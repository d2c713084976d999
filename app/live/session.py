"""The Python way to name live sources. `onscreen live` is a thin layer over it."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec.structs import replace

from ...actors.engines.opening import Kind, has_ray, open_pipeline
from ...actors.live_pipeline import Began, LivePipeline, SourceNews, live_layout
from ...drivers.streams.sources import parse_sources
from ...naming.parameters import find_parameters
from ...protocol.errors import InputError, OnscreenError
from ...protocol.events import Event, Label, Status
from ...protocol.live_messages import (
    GalleryDelta,
    GalleryEdited,
    LiveReport,
    SourceStatus,
    StreamJob,
    TrackAnswer,
)
from ...protocol.transport.publisher import Publisher
from ...store.archive import gallery_of, remember_gallery
from ...store.gallery import GalleryFile
from ...store.results import check_writable
from ..events import repeating
from ..options import LiveOptions, PathLike
from .channels import Channels, Lineup, location_for_actors
from .gallery_link import GalleryLink
from .health import Health
from .roster import Roster

if TYPE_CHECKING:
    from ..web import Site
    from .as_run import AsRunLogs
    from .desk import Desk
    from .wall import Wall

log = logging.getLogger(__name__)


_TURN_S = 0.04  # Also the longest that a correction waits to be taken up.
_GALLERY_EVERY_S = 1.0
_CONFIG_EVERY_S = 0.2
_STOPPING_S = 10.0


class Live:
    """Names sources as they play, for as long as its events are read.

        with Live("studio=rtsp://camera.example/main", gallery="people.db") as live:
            for event in live:
                print(event)

    The options are those of `onscreen live`, but nothing is published without `publish`. A loop that
    is slow makes the sources shed; a `Subscriber` never does. Leaving the block ends every label,
    and saves the gallery and the log. A source that is given up raises its error once all have ended.
    With `config`, it goes on until `stop`.
    """

    def __init__(self, sources: PathLike | Iterable[PathLike] = (), **given: Any) -> None:
        self._options = options = LiveOptions(**given)
        listed = [sources] if isinstance(sources, str | os.PathLike) else sources
        parsed = parse_sources(str(source) for source in listed)
        if not (parsed or options.config):
            raise InputError("live", "it needs a source, or --config FILE")
        can_use_ray = has_ray() and all(map(location_for_actors, parsed))
        uses_ray = can_use_ray if options.engine == "auto" else options.engine == "ray"
        self._engine: Kind = "ray" if uses_ray else "inline"
        self._channels = Channels(parsed, options, for_actors=uses_ray)
        self._parameters = msgspec.json.encode(find_parameters(options.models))
        self._lineup: Lineup = {}  # As the pipeline has been told.
        self.roster = Roster()
        self.site: Site | None = None
        self._wall: Wall | None = None
        self._desk: Desk | None = None
        self._logs: AsRunLogs | None = None
        self._events: deque[Event] = deque(maxlen=2**16)
        self._stopped_s = math.inf

    def __enter__(self) -> Self:
        options, jobs = self._options, [job for _, job in self._channels.lineup.values()]
        self._gallery_path = options.gallery or (options.out and gallery_of(options.out))
        if options.out:
            check_writable(options.out / "log")
        if self._gallery_path:
            GalleryFile.check_writable(self._gallery_path)
        with ExitStack() as stack:
            self._publisher = stack.enter_context(Publisher(options.publish, keys=options.keys))
            self.endpoint = self._publisher.endpoint
            # Only now, so that a busy port does not wait for a download.
            self._models = options.find_models()
            stack.enter_context(self._publisher.listening(self._events.append))
            self.health = Health(self._publisher, lone=len(jobs) == 1 and not options.config)
            for job in jobs:
                self.health.add(job.resume_point.source)
            self._open_stores(stack)
            if options.web is not None:
                self._open_page(stack, options.web)
            if self.endpoint:
                log.info("Publishing on %s", self.endpoint)
            if not (self._link.names or any(job.script or job.subtitles for job in jobs)):
                log.info(
                    "With no script or gallery names, names can come only from captions and lower thirds."
                )
            stack.callback(self.health.beat)
            stack.enter_context(self.health)
            settings = replace(self._models.settings(), max_gap_s=options.max_gap_s)
            pipeline = stack.enter_context(
                open_pipeline(self._engine, live_layout(len(jobs), settings), settings)
            )
            self._pipeline = LivePipeline(
                pipeline,
                len(jobs),
                lambda: replace(self._link.load(), parameters=self._parameters),
                patient=bool(options.config),
            )
            self._follow(self._channels.lineup)
            if options.config:
                stack.enter_context(repeating(self._channels.look, _CONFIG_EVERY_S, self._complain_of_config))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._stack.callback(lambda: self._end_labels(*self.health.sources))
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
            if len(errors) == len(self._lineup):
                raise errors[0]
            raise OnscreenError(f"{len(errors)} of {len(self._lineup)} sources failed: {errors[0]}")

    def stop(self) -> None:
        """Ends the iteration after the last events. Any thread, or a signal handler, may call it."""
        self._stopped_s = min(self._stopped_s, time.monotonic())

    def _open_stores(self, stack: ExitStack) -> None:
        def complain(cause: str) -> None:
            self.health.tell("unsaved", cause)

        path, out = self._gallery_path, self._options.out
        gallery = stack.enter_context(GalleryFile(path, create=True)) if path else None
        if gallery and out:
            from .as_run import SAVE_EVERY_S, AsRunLogs

            remember_gallery(out, gallery.path)
            gallery.add_folder(out)
            self._logs = AsRunLogs(out, self._models.identities, self._options.roll_s)
            stack.callback(self._logs.save, everything=True)
            stack.enter_context(repeating(self._logs.save, SAVE_EVERY_S, complain))
        self._link = GalleryLink(gallery, self._models.identities)
        stack.callback(self._link.close)
        stack.enter_context(repeating(self._link.save, _GALLERY_EVERY_S, complain))

    def _open_page(self, stack: ExitStack, where: int | str) -> None:
        from ..web import serve
        from ..web.guard import kept_token, parse_origin
        from .page import LivePage

        token_file, origins = self._options.token_file, self._options.allow_origin or []
        origins = [parse_origin(each) for each in ([origins] if isinstance(origins, str) else origins)]
        token = kept_token(token_file) if token_file else ""
        page = LivePage(self._publisher, self.health, self.roster, self._link, self._channels)
        self._wall, self._desk = page.wall, page.desk
        self.site = site = stack.enter_context(serve(page.app, where, token=token, origins=origins))
        if token_file:  # A token that outlives the run stays out of the journal.
            log.info("Showing on %s/", site.origin)
            log.info("To correct names, add ?token= and then the text of the file %s", token_file)
        else:
            log.info("Showing on %s", site.reading_url)
            if not site.private:
                log.info("To correct names, open %s", site.url)

    def _complain_of_config(self, cause: str) -> None:
        self.health.tell("misconfigured", f"{cause}. The last good channels stay.")

    def _goes_on(self) -> bool:
        awaits_channels = self._options.config and self._stopped_s == math.inf
        return (
            bool(awaits_channels or not self._pipeline.ended)
            and time.monotonic() < self._stopped_s + _STOPPING_S
        )

    def _turn(self) -> None:
        if self._stopped_s < math.inf:
            self._pipeline.stop()
        elif (lineup := self._channels.lineup) is not self._lineup:
            self._follow(lineup)
        while self._link.edits:
            self._pipeline.tell(self._link.edits.popleft())
        while self._desk and self._desk.questions:
            self._pipeline.tell(self._desk.questions.popleft())
        for news in self._pipeline.turn(_TURN_S):
            match news:
                case GalleryDelta(gallery=learnt):
                    self._link.learn(news, self.roster.sights({person.id for person in learnt.people}))
                case GalleryEdited(renamed=renamed):
                    self.roster.amend(renamed, self._link.rulings)
                case TrackAnswer() if self._desk:
                    self._desk.hear(news)
                case Began(job):
                    self._begin(job)
                case SourceNews(source, LiveReport() as seen):
                    self._link.count(seen.next_person)
                    self._show(source, seen)
                case SourceNews(source, SourceStatus() as status):
                    if status.state in ("restarting", *Status.OVER):
                        self._end_labels(source)
                    self.health.heard(source, status)
                    if status.state == "removed":
                        for each in filter(None, (self.health, self._wall, self._logs)):
                            each.remove(source)

    def _follow(self, lineup: Lineup) -> None:
        """Disturbs only the channels that differ. One that has failed gets another try."""
        before, self._lineup, pipeline = self._lineup, lineup, self._pipeline
        pipeline.set_least_confidences({name: each.least_confidence for name, (each, _) in lineup.items()})
        for source in before.keys() - lineup.keys():
            pipeline.remove(source)
        for source, (_, job) in lineup.items():
            is_same = source in before and before[source][1] is job
            if (not is_same or pipeline.has_failed(source)) and pipeline.play(job):
                self._begin(job)

    def _begin(self, job: StreamJob) -> None:
        if (source := job.resume_point.source) not in self.health.sources:
            self.health.add(source)
        if self._wall:
            self._wall.add(source)
        if self._logs:
            self._logs.begin(job)

    def _show(self, source: str, seen: LiveReport) -> None:
        for event in (*seen.shots, *seen.labels, *seen.faces, *seen.speech):
            self._publisher.publish(event)
        self.health.heard(source, seen)
        if self._wall:
            self._wall.show(source, seen)
        self.roster.add(source, seen)
        if self._logs:
            self._logs.add(source, seen)

    def _end_labels(self, *sources: str) -> None:
        """Ends the labels still on screen, which a classifier that died or was cut off has left open."""
        for source in sources:
            stamp = self.health.sources[source].stamp._replace(wall_s=time.time())
            showing = [
                each for each in self._publisher.state([f"label.{source}."]) if isinstance(each, Label)
            ]
            ends = [stamp.ending(label) for label in showing]
            self._show(source, LiveReport(span="", labels=ends))
