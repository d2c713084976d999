"""Where the tracker's answers go: events, CSV, opentrack and the page."""

import csv
import logging
import sys
from argparse import Namespace
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from typing import NamedTuple, TypeAlias

from ...drivers.opentrack import Opentrack
from ...drivers.streams.items import Notice
from ...protocol.csv_text import safe_cell
from ...protocol.event_builder import Stamp
from ...protocol.events import Event, Pose, Sensor
from ...protocol.rig import SensorPose, Tracked, TrackerFrame
from ...protocol.transport.publisher import Publisher
from ..events import StatusBeat
from ..terminal import counted, plain

log = logging.getLogger(__name__)

_COLUMNS = ("time_s", "track", "person", "name", "confidence", "yaw_deg", "tilt_deg", *"xywh", "roll_deg")


class Arrived(NamedTuple):
    frame: TrackerFrame
    shed: int = 0  # Frames passed over so far.
    sensor: SensorPose | None = None
    timed: bool = False  # The camera's delay against the sensor is known.


Feed: TypeAlias = Generator[Arrived | Notice | Sensor, None, None]


class Outputs:
    def __init__(self, args: Namespace, source: str, shown: str, stack: ExitStack) -> None:
        self._source = source
        self._opentrack = stack.enter_context(closing(Opentrack(args.opentrack))) if args.opentrack else None
        self._publisher = stack.enter_context(Publisher(args.publish, keys=args.keys))
        self._places = [f"Events: {self._publisher.endpoint}"] * bool(args.publish)
        self.page = None
        if args.web is not None:
            from ..web import serve
            from .track_page import TrackPage

            self.page = TrackPage(shown, args.enrol)
            self._places.append(f"Page: {stack.enter_context(serve(self.page.app, args.web)).reading_url}")
        self._table = csv.writer(sys.stdout, lineterminator="\n")
        self._beat = stack.enter_context(StatusBeat(self._publisher, [source]))
        self.frames = self.shed = 0

    def know(self, people: list[str]) -> None:
        if self.page:
            self.page.people = people

    def publish(self, events: Iterable[Event]) -> None:
        for event in events:
            self._publisher.publish(event)

    def frame(self, arrived: Arrived, tracked: Tracked, main: Pose | None) -> None:
        frame = arrived.frame
        self.publish([*tracked.labels, *(seen.pose for seen in tracked.heads)])
        if main and self._opentrack:
            self._opentrack.send(main, frame.picture.shape[1] / frame.picture.shape[0])
        vitals = self._beat.sources[self._source]
        self.shed = vitals.frames_shed = arrived.shed
        self._beat.saw([Stamp(self._source, frame.time_s, frame.pts_s, frame.wall_s)])
        if not self.frames:  # No sooner, so that a bad source prints only its error.
            self._table.writerow(_COLUMNS)
            for place in self._places:
                log.info("%s", place)
        self.frames += 1
        for seen in tracked.heads:
            label, pose = seen.label, seen.pose
            who = label.track, label.person, safe_cell(label.name or ""), f"{label.confidence:.2f}"
            where = f"{pose.yaw_deg:z.2f}", f"{pose.tilt_deg:z.2f}", *(f"{share:.4f}" for share in pose.box)
            self._table.writerow([f"{frame.time_s:.3f}", *who, *where, f"{pose.roll_deg:z.2f}"])
        sys.stdout.flush()

    def finish(self) -> None:
        if self.page:
            self.page.run.finish(f"Finished, {counted(self.frames, 'frame')} tracked.")

    def status(self, notice: Notice) -> None:
        self._beat.set(self._source, *notice)
        if notice.detail:
            log.info("%s", plain(notice.detail))
        if self.page:
            self.page.say(*notice)
