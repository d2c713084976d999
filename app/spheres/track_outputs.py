"""Where the tracker's answers go: events, CSV, opentrack and the page."""

import csv
import logging
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack, closing

from ...drivers.opentrack import Opentrack
from ...protocol.csv_text import safe_cell
from ...protocol.events import Event, Pose, Status
from ...protocol.rig import Tracked
from ...protocol.transport.publisher import Publisher
from ..terminal import plain
from .frames import Arrived, News

log = logging.getLogger(__name__)

_COLUMNS = ("time_s", "track", "person", "name", "confidence", "yaw_deg", "tilt_deg", "x", "y", "w", "h")
_STATUS_EVERY_S = 0.5


class Outputs:
    def __init__(self, args: Namespace, source: str, shown: str, stack: ExitStack) -> None:
        self._source = source
        self._opentrack = stack.enter_context(closing(Opentrack(args.opentrack))) if args.opentrack else None
        endpoint = None if args.publish == "off" else args.publish
        self._publisher = stack.enter_context(Publisher(endpoint, keys=args.keys))
        self._places = [f"Events: {self._publisher.endpoint}"] * bool(endpoint)
        self.page = None
        if args.web is not None:
            from ..web import serve
            from .track_page import TrackPage

            self.page = TrackPage(shown, args.enrol)
            self._places.append(f"Page: {stack.enter_context(serve(self.page.app, args.web)).reading_url}")
        self._table = csv.writer(sys.stdout, lineterminator="\n")
        self._news = News("starting", "")
        self._status_s = self._time_s = self._delay_s = 0.0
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
        self._time_s, self._delay_s, self.shed = frame.time_s, time.time() - frame.wall_s, arrived.shed
        self._news = News("running", "")
        if not self.frames:  # No sooner, so that a bad source prints only its error.
            self._table.writerow(_COLUMNS)
            for place in self._places:
                log.info("%s", place)
        self.frames += 1
        for seen in tracked.heads:
            label, pose = seen.label, seen.pose
            who = label.track, label.person, safe_cell(label.name or ""), f"{label.confidence:.2f}"
            where = f"{pose.yaw_deg:z.2f}", f"{pose.tilt_deg:z.2f}", *(f"{share:.4f}" for share in pose.box)
            self._table.writerow([f"{frame.time_s:.3f}", *who, *where])
        sys.stdout.flush()

    def status(self, news: News | None = None) -> None:
        """Call it often. It sends any news at once, and otherwise keeps to its own pace."""
        if news:
            self._news = news
            if news.detail:
                log.info("%s", plain(news.detail))
        if news or time.monotonic() - self._status_s >= _STATUS_EVERY_S:
            self._status_s = time.monotonic()
            load = {"delay_s": self._delay_s, "frames_shed": self.shed}
            self.publish([Status(source=self._source, time_s=self._time_s, **self._news._asdict(), **load)])
            if self.page:
                self.page.say(*self._news)
