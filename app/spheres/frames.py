"""Frames for the tracker from a camera, a file or a stream."""

from collections.abc import Generator
from typing import NamedTuple

from ...drivers.camera import LatestFrame
from ...drivers.picture import Reducer
from ...drivers.streams.items import Arrival, Notice
from ...drivers.streams.sources import Source
from ...drivers.streams.stream import Stream
from ...drivers.video_decoding import Picture
from ...protocol.events import Sensor
from ...protocol.rig import SensorPose, TrackerFrame

WAKE_S = 0.25


class Arrived(NamedTuple):
    frame: TrackerFrame
    shed: int = 0  # Frames passed over so far.
    sensor: SensorPose | None = None
    timed: bool = False  # The camera's delay against the sensor is known.


class News(NamedTuple):
    state: str
    detail: str


# None comes at least every `WAKE_S`, so that a silent source still has a status.
Feed = Generator[Arrived | News | Sensor | None, None, None]


def from_source(source: Source, speed: float) -> Feed:
    return _every_frame(source, speed) if source.kind in ("file", "pipe") else _newest_frames(source)


def _every_frame(source: Source, speed: float) -> Feed:
    reducer = None
    with Stream(source, speed=speed, wait=False, caption_channel=None) as stream:
        while not stream.ended:
            for item in stream.read(WAKE_S):
                if isinstance(item, Notice):
                    yield News(*item)
                elif isinstance(item, Arrival) and isinstance(picture := item.decoded, Picture):
                    if reducer is None or not reducer.fits(picture.frame, picture.pixel_aspect):
                        reducer = Reducer(picture.frame, picture.pixel_aspect)
                    if picture.frame.interlaced_frame:
                        reducer.grey(picture.frame)  # That is how it learns to take one field.
                    times = {"time_s": picture.time_s, "pts_s": item.pts_s, "wall_s": item.wall_s}
                    yield Arrived(
                        TrackerFrame(picture=reducer.colour(picture.frame), **times), stream.frames_shed
                    )
            yield None


def _newest_frames(source: Source) -> Feed:
    """A live head's pose is of use only now, so a frame that has waited is passed over."""
    taken = 0
    with LatestFrame(source) as camera:
        while not camera.ended:
            frame = camera.read(WAKE_S)
            yield from (News(*notice) for notice in camera.take_notices())
            if frame:
                taken += 1
                times = {"time_s": frame.time_s, "pts_s": frame.pts_s, "wall_s": frame.wall_s}
                yield Arrived(TrackerFrame(picture=frame.picture, **times), frame.number - taken)
            yield None
