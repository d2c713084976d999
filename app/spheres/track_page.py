"""The page of `track`: the picture, each head's pin diagram, and the identity traces."""

import math
import time
from collections.abc import Sequence

from flask import render_template

from ...actors.head_tracker import HeadTracker
from ...protocol.views import Cell
from ...protocol.wire import Array
from ..web import Broadcast, LatestPicture, create_app

_EVERY_S = 1 / 30
_MOST_TRACES = 6


class TrackPage:
    def __init__(self, source: str, people: Sequence[str], enrolling: str | None) -> None:
        self._picture, self._news = LatestPicture(most_fps=30), Broadcast()
        self._sent_s = -math.inf
        self.app = create_app()
        facts = {"source": source, "people": people, "enrolling": enrolling}
        self.app.get("/", endpoint="page")(lambda: render_template("track.html", **facts))
        self.app.get("/picture", endpoint="picture")(self._picture.stream)
        self.app.get("/news", endpoint="news")(self._news.stream)

    def show(
        self,
        picture: Array,
        time_s: float,
        tracker: HeadTracker,
        sensor_deg: Array | None,
        filled: Sequence[Cell],
    ) -> None:
        if time.monotonic() - self._sent_s < _EVERY_S * 0.8:
            return
        self._sent_s = time.monotonic()
        self._picture.show(picture)
        heads = []
        for head in tracker.visible:
            who = tracker.who[head]
            chances = sorted(who.evidence.chances.items(), key=lambda item: -item[1])[:_MOST_TRACES]
            said = {"name": who.name, "confidence": who.confidence, "chances": chances}
            heads.append({"track": head.track, "box": who.box, "pose": head.pose_deg, **said})
        self._news.send("frame", {"time_s": time_s, "heads": heads, "sensor": sensor_deg, "filled": filled})

    def say(self, state: str, detail: str) -> None:
        self._news.send("status", {"state": state, "detail": detail})
