"""What the wall and the overlays show of each source, as one stream of server-sent events.

A page is sent the present rather than the events that led to it. So a slow page skips pictures, one that
is reloaded misses nothing, and boxes always belong to the picture that they are drawn on.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...protocol.events import Box, Label, Speech
from ...protocol.live_messages import LiveReport
from ..web import LatestPicture
from ..web.feeds import WAKE_S, Chunks, message

_LINES = 3
_LEAST_PAUSE_S = 0.04
_SUMMARY_EVERY_S = 0.5


@dataclass
class Tile:
    picture: LatestPicture = field(default_factory=LatestPicture)
    jpeg: bytes = b""
    size_px: tuple[int, int] = (0, 0)
    labels: dict[int, Label] = field(default_factory=dict)  # On screen.
    boxes: dict[int, Box] = field(default_factory=dict)  # In the last frame.
    lines: deque[Speech] = field(default_factory=lambda: deque(maxlen=_LINES))
    edition: int = 0

    def view(self) -> dict[str, Any]:
        faces = [
            {
                "track": track,
                "person": told.person,
                "name": told.name,
                "confidence": told.confidence,
                "box": box,
            }
            for track, box in self.boxes.items()
            if (told := self.labels.get(track))
        ]
        lines = [{"speaker": line.speaker, "text": line.text} for line in self.lines]
        return {"size_px": self.size_px, "faces": faces, "lines": lines}


class Wall:
    """One thread shows things on it, and any may read it."""

    def __init__(self) -> None:
        self.tiles: dict[str, Tile] = {}  # It is replaced, never changed.
        self._changed = threading.Condition()
        self._edition = 0

    def add(self, source: str) -> None:
        self.tiles = {source: Tile()} | self.tiles

    def remove(self, source: str) -> None:
        self.tiles = {name: tile for name, tile in self.tiles.items() if name != source}

    def show(self, source: str, seen: LiveReport) -> None:
        tile = self.tiles[source]
        with self._changed:
            if seen.info and seen.info.preview:
                tile.jpeg, tile.size_px = seen.info.preview, seen.info.size_px
                tile.picture.show(tile.jpeg)
            for label in seen.labels:
                if label.state == "end":
                    tile.labels.pop(label.track, None)
                elif label.state == "new" or label.track in tile.labels:
                    tile.labels[label.track] = label
            if seen.faces:
                tile.boxes = {face.track: face.box for face in seen.faces[-1].faces}
            tile.lines += seen.speech
            tile.edition = self._edition = self._edition + 1
            self._changed.notify_all()

    def messages(self, summary: Callable[[], object], only: str | None = None) -> Chunks:
        """A `summary` twice a second, and each `tile` as it changes. With `only`, one without pictures."""
        edition, summed_s, pictures = 0, -_SUMMARY_EVERY_S, {}
        while True:
            with self._changed:
                self._changed.wait_for(lambda seen=edition: self._edition != seen, WAKE_S)
                tiles, views = self.tiles, []
                for source, tile in tiles.items():
                    if tile.edition > edition and only in (None, source):
                        fresh = only is None and tile.jpeg and pictures.get(source) is not tile.jpeg
                        views.append(
                            tile.view() | {"source": source, "picture": tile.jpeg if fresh else None}
                        )
                due = time.monotonic() > summed_s + _SUMMARY_EVERY_S or tiles.keys() != pictures.keys()
                edition, pictures = self._edition, {source: tile.jpeg for source, tile in tiles.items()}
            summed_s = time.monotonic() if due else summed_s
            yield (message("summary", summary()) if due else b"") + b"".join(
                message("tile", v) for v in views
            )
            time.sleep(_LEAST_PAUSE_S)
