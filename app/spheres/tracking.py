"""Wires a source to the head tracker, and the tracker to its outputs."""

import csv
import logging
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TextIO

from ...actors.head_tracker import HeadTracker
from ...drivers.opentrack import Opentrack
from ...drivers.streams import parse_source
from ...protocol.csv_text import safe_cell
from ...protocol.errors import InputError
from ...protocol.events import Event, Label, Pose, Status
from ...protocol.publisher import Publisher
from ...store.spheres import SphereDatabase
from ...vision.models.finding import find_models
from ..wording import counted, plain
from .enrolling import Enrolment, enrol_people
from .frames import Feed, Frame, News, from_source
from .learning import find_detector, open_model

log = logging.getLogger(__name__)

_STATUS_EVERY_S = 0.5


class PoseTable:
    """A CSV row for each head in each frame."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._table = file, csv.writer(file, lineterminator="\n")
        self._labels: dict[int, Label] = {}
        self._started = False

    def write(self, events: Iterable[Event]) -> None:
        if not self._started:  # Not before the first frame, so that a bad source prints only its error.
            self._table.writerow(
                ["time_s", "track", "person", "name", "confidence", "yaw_deg", "tilt_deg", *"xywh"]
            )
            self._started = True
        for event in events:
            if isinstance(event, Label):
                self._labels[event.track] = event
                if event.state == "end":
                    del self._labels[event.track]
            elif isinstance(event, Pose):
                label = self._labels[event.track]
                who = event.track, label.person, safe_cell(label.name or ""), f"{label.confidence:.2f}"
                angles = f"{event.yaw_deg:z.2f}", f"{event.tilt_deg:z.2f}"
                self._table.writerow([f"{event.time_s:.3f}", *who, *angles, *(f"{v:.4f}" for v in event.box)])
        self._file.flush()


def track(args: Namespace) -> None:
    with ExitStack() as stack:
        session = _Session(args, stack)
        try:
            for item in stack.enter_context(closing(session.feed)):
                session.take(item)
                if session.is_over:
                    break
        except KeyboardInterrupt:
            pass  # The usual way to stop a camera.
        finally:
            session.end_tracks()
        session.report()


class _Session:
    def __init__(self, args: Namespace, stack: ExitStack) -> None:
        if args.enrol is not None and not args.people:
            raise InputError("--enrol", "needs --people DB, the database to enrol into")
        self._args = args
        self._comparison = None
        self.feed: Feed
        if args.sensor:
            from .against_sensor import Comparison, from_rig

            self._comparison = Comparison(args)
            self._source, shown, self.feed = from_rig(args)
        else:
            if args.source is None:
                raise InputError("track", "give a SOURCE, such as 0 for the first camera")
            source = parse_source(args.source)
            self._source, shown, self.feed = source.name, source.shown, from_source(source, args.speed)
        model = open_model(args.model)
        self._opentrack = args.opentrack and stack.enter_context(closing(Opentrack(args.opentrack)))
        endpoint = None if args.publish == "off" else args.publish
        self._publisher = stack.enter_context(Publisher(endpoint, keys=args.keys))
        if args.enrol is not None:
            SphereDatabase.check_name(args.enrol)
        database = args.people and stack.enter_context(SphereDatabase(args.people, create=bool(args.enrol)))
        models = (
            find_models(args.models, "yunet") if database and not args.enrol else find_detector(args.models)
        )
        self._tracker = HeadTracker(self._source, models, model, kalman=not args.no_kalman, zero=args.zero)
        self._enrolment = Enrolment(self._tracker, database, args.enrol) if args.enrol else None
        people = enrol_people(self._tracker, database) if database and not args.enrol else []
        if database and not args.enrol and not people:
            raise InputError(args.people, "holds nobody: enrol someone with --enrol NAME")
        self._table = PoseTable(sys.stdout)
        self._page = None
        if args.web is not None:
            from ..web import serve
            from .track_page import TrackPage

            self._page = TrackPage(shown, people, args.enrol)
            log.info("Page: %s", stack.enter_context(serve(self._page.app, args.web)).reading_url)
        if self._publisher.endpoint:
            log.info("Events: %s", self._publisher.endpoint)
        self._frames = self._shed = 0
        self._first_s = self._time_s = self._delay_s = self._status_s = 0.0
        self._news = News("starting", "")
        self._main_track: int | None = None

    @property
    def is_over(self) -> bool:
        return self._time_s - self._first_s >= self._args.seconds

    def take(self, item: Frame | News | Event | None) -> None:
        if isinstance(item, Frame):
            self._take_frame(item)
        elif isinstance(item, Event):
            self._publisher.publish(item)
        elif isinstance(item, News):
            self._news = item
            if item.detail:
                log.info("%s", plain(item.detail))
            if self._page:
                self._page.say(*item)
        if isinstance(item, News) or time.monotonic() - self._status_s >= _STATUS_EVERY_S:
            self._status_s = time.monotonic()
            load = {"delay_s": self._delay_s, "frames_shed": self._shed}
            self._publisher.publish(
                Status(source=self._source, time_s=self._time_s, **self._news._asdict(), **load)
            )

    def _take_frame(self, frame: Frame) -> None:
        events = [self._publisher.publish(event) for event in self._tracker.feed(*frame[:4])]
        self._time_s, self._delay_s, self._shed = frame.time_s, time.time() - frame.wall_s, frame.shed
        self._first_s = self._first_s if self._frames else frame.time_s
        self._frames += 1
        self._news = News("running", "")
        main = self._main_pose([event for event in events if isinstance(event, Pose)])
        if main and self._opentrack:
            self._opentrack.send(main, frame.picture.shape[1] / frame.picture.shape[0])
        self._table.write(events)
        if self._enrolment:
            self._enrolment.take()
        sensor_deg = self._comparison.take(main, frame.sensor) if self._comparison else None
        if self._page:
            filled = list(self._enrolment.scores) if self._enrolment else []
            self._page.show(frame.picture, frame.time_s, self._tracker, sensor_deg, filled)

    def _main_pose(self, poses: list[Pose]) -> Pose | None:
        """The nearest head's. Another takes over only when it is clearly nearer, or the track has ended."""
        if not any(head.track == self._main_track for head in self._tracker.who):
            self._main_track = None
        main = next((pose for pose in poses if pose.track == self._main_track), None)
        nearest = max(poses, key=lambda pose: pose.box[3], default=None)
        if nearest and (self._main_track is None or (main and nearest.box[3] > 1.4 * main.box[3])):
            self._main_track, main = nearest.track, nearest
        return main

    def end_tracks(self) -> None:
        for event in self._tracker.flush():
            self._publisher.publish(event)
        self._publisher.publish(
            Status(source=self._source, time_s=self._time_s, state="ended", frames_shed=self._shed)
        )

    def report(self) -> None:
        shed = f", and passed over {self._shed:,} to keep up" if self._shed else ""
        log.info("Tracked %s%s.", counted(self._frames, "frame"), shed)
        if self._enrolment:
            self._enrolment.report()
        if self._comparison:
            self._comparison.report()
