"""The page of `track`: the picture, each head's pin diagram, and the identity traces."""

import math
import time
from collections.abc import Sequence

from flask import render_template

from ...protocol.records import Array
from ...protocol.records.spheres import Cell
from ...protocol.rig import SeenHead, TrackerFrame
from ..web import Broadcast, LatestPicture, RunState, create_app

_EVERY_S = 1 / 40
_MOST_TRACES = 6


class TrackPage:
    def __init__(self, source: str, enrolling: str | None) -> None:
        self._picture, self._news = LatestPicture(most_fps=30), Broadcast()
        self._sent_s = -math.inf
        self.people: list[str] = []
        self.app = create_app()
        self.run = RunState.of(self.app)
        facts = {"source": source, "enrolling": enrolling}
        self.app.get("/", endpoint="page")(lambda: render_template("track.html", people=self.people, **facts))
        self.app.get("/picture", endpoint="picture")(self._picture.stream)
        self.app.get("/news", endpoint="news")(self._news.stream)

    def show(
        self, frame: TrackerFrame, heads: list[SeenHead], sensor_deg: Array | None, filled: Sequence[Cell]
    ) -> None:
        self.run.alive("No pictures are coming from the source.")
        if time.monotonic() - self._sent_s >= _EVERY_S:
            self._sent_s = time.monotonic()
            self._picture.show(frame.picture)
            rig = {"sensor": sensor_deg, "filled": filled}
            self._news.send("frame", {"time_s": frame.time_s, "heads": list(map(_head, heads)), **rig})

    def say(self, state: str, detail: str) -> None:
        """What a source says of itself. A rig's sensor may be in trouble while its pictures go on."""
        self._news.send("status", {"detail": detail if state in ("stalled", "reconnecting") else ""})


def _head(seen: SeenHead) -> dict[str, object]:
    return {
        "track": seen.pose.track,
        "person": seen.label.person,
        "box": seen.pose.box,
        "pose": (seen.pose.yaw_deg, seen.pose.tilt_deg),
        "roll": seen.pose.roll_deg,
        "name": seen.label.name,
        "confidence": seen.chances.get(seen.label.name or "", seen.label.confidence),
        "chances": sorted(seen.chances.items(), key=lambda item: -item[1])[:_MOST_TRACES],
    }
