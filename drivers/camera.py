"""A camera for those who want the present picture, and not every picture."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Self

import cv2
from av.video.reformatter import VideoReformatter

from ..protocol.records import Array
from .picture import Orientation, displayed_size
from .streams.items import Arrival, Notice
from .streams.sources import Source
from .streams.stream import Stream
from .video_decoding import Picture


class Frame(NamedTuple):
    picture: Array  # BGR, upright, at full size, with square pixels.
    number: int  # Counts the frames received from 1, so a step of two means that one was passed over.
    time_s: float
    pts_s: float
    wall_s: float  # Unix time when it arrived.


class LatestFrame:
    """Reads any source of `Stream` in the background, and keeps only its newest picture.

        with LatestFrame("0") as camera:
            for frame in camera: ...

    `read` raises InputError if the source cannot be opened at first. Later drops are mended, and
    told in `take_notices`.
    """

    def __init__(self, source: Source | str, *, speed: float = 1.0, timeout_s: float = 10.0) -> None:
        self._stream = Stream(source, speed=speed, timeout_s=timeout_s, wait=False, caption_channel=None)
        self.source = self._stream.source
        self._changed = threading.Condition()
        self._newest: tuple[int, Picture, Arrival] | None = None
        self._notices: deque[Notice] = deque(maxlen=100)
        self._error: Exception | None = None
        self._over = False
        self._to_bgr = VideoReformatter()
        self._thread = threading.Thread(target=self._receive, name="latest-frame", daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        return self._over and self._newest is None and self._error is None

    def read(self, timeout_s: float | None = None) -> Frame | None:
        """Waits for a frame not yet read. None when the time is up, or the source has `ended`."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._over, timeout_s)
            newest, self._newest = self._newest, None
        if newest is None:
            if self._error:
                raise self._error
            return None
        number, picture, arrival = newest
        return Frame(self._bgr(picture), number, picture.time_s, arrival.pts_s, arrival.wall_s)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def take_notices(self) -> list[Notice]:
        return [self._notices.popleft() for _ in range(len(self._notices))]

    def close(self) -> None:
        """From any thread. It wakes a `read` that is waiting."""
        self._stream.stop()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive(self) -> None:
        number = 0
        try:
            with self._stream as stream:
                for item in stream:
                    if isinstance(item, Notice):
                        self._notices.append(item)
                    elif isinstance(item, Arrival) and isinstance(item.decoded, Picture):
                        with self._changed:
                            self._newest = (number := number + 1), item.decoded, item
                            self._changed.notify_all()
        except Exception as error:
            self._error = error
        with self._changed:
            self._over = True
            self._changed.notify_all()

    def _bgr(self, picture: Picture) -> Array:
        pixels = self._to_bgr.reformat(picture.frame, format="bgr24", threads=1).to_ndarray()
        pixels = Orientation.of(picture.frame).apply(pixels)
        size = displayed_size(picture.frame, picture.pixel_aspect)
        return pixels if size == pixels.shape[1::-1] else cv2.resize(pixels, size)
