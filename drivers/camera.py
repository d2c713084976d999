"""Any live source as plain pictures, for the rig and the head tracker."""

from typing import NamedTuple, Self

from ..protocol.records import Array
from .picture import Orientation, Reducer
from .streams.items import Arrival, Notice
from .streams.sources import Source
from .streams.stream import Stream
from .video_decoding import Picture


class CameraPicture(NamedTuple):
    picture: Array  # (h, w, 3) uint8 BGR, upright.
    time_s: float
    pts_s: float
    wall_s: float  # Unix time when it arrived.


class Camera:
    """`read` raises InputError if the source cannot be opened at first. Later drops are mended, and told.

    Pictures are reduced to about 720p with square pixels, or else keep their `full_size`, as a calibration
    needs. With `newest_only`, a picture that has had to wait behind a newer one is passed over.
    """

    def __init__(
        self,
        source: Source | str,
        *,
        speed: float = 1.0,
        full_size: bool = False,
        newest_only: bool = False,
        most_delay_s: float = 2.0,
    ) -> None:
        self._stream = Stream(
            source, speed=speed, wait=False, caption_channel=None, most_delay_s=most_delay_s
        )
        self._full_size, self._newest_only = full_size, newest_only
        self._reducer: Reducer | None = None
        self._passed_over = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    @property
    def ended(self) -> bool:
        return self._stream.ended

    @property
    def frames_shed(self) -> int:
        return self._passed_over + self._stream.frames_shed

    def read(self, timeout_s: float) -> list[CameraPicture | Notice]:
        """What has come next, or nothing when the time is up."""
        items = self._stream.read(timeout_s)
        for _ in range(self._stream.backlog if self._newest_only else 0):
            items += self._stream.read(0)
        pictures = [
            (item, item.decoded)
            for item in items
            if isinstance(item, Arrival) and isinstance(item.decoded, Picture)
        ]
        if self._newest_only:
            self._passed_over += len(pictures[:-1])
            pictures = pictures[-1:]
        notices = [item for item in items if isinstance(item, Notice)]
        return [
            *notices,
            *(CameraPicture(self._bgr(p), p.time_s, each.pts_s, each.wall_s) for each, p in pictures),
        ]

    def _bgr(self, picture: Picture) -> Array:
        frame = picture.frame
        if self._full_size:
            return Orientation.of(frame).apply(frame.to_ndarray(format="bgr24"))
        if self._reducer is None or not self._reducer.fits(frame, picture.pixel_aspect):
            self._reducer = Reducer(frame, picture.pixel_aspect)
        if frame.interlaced_frame:
            self._reducer.grey(frame)  # That is how it learns to take one field.
        return self._reducer.colour(frame)
