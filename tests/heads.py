"""Rendered heads at known poses, as frames, videos and view spheres."""

from functools import cache

import av
import numpy as np

from onscreen.drivers.rendering.backdrops import backdrop
from onscreen.drivers.rendering.camera import PinholeCamera
from onscreen.drivers.rendering.head import RenderedHead
from onscreen.protocol.records.poses import RigidPose, line_of_sight, rotation_from_angles
from onscreen.protocol.records.spheres import View

FPS = 25

head = cache(RenderedHead)
_room = cache(backdrop)


def frame(*people, size=(320, 240), wall=0, roll=0):
    """Each person is (seed, yaw, tilt) and may have x in cm. Angles are against the line of sight."""
    picture, camera = _room(size, wall).copy(), PinholeCamera.centred(size, size[0] * 1.1)
    for seed, yaw, tilt, *x in people:
        place = np.array([*(x or [0]), 0, 75.0])
        head(seed).draw(
            picture, camera, RigidPose(line_of_sight(place) @ rotation_from_angles(yaw, tilt, roll), place)
        )
    return picture


@cache
def view(seed, yaw, tilt):
    picture, camera = _room((112, 112), 1).copy(), PinholeCamera.centred((112, 112), 280)
    head(seed).draw(picture, camera, RigidPose.from_angles(yaw, tilt))
    return View(crop=picture, yaw_deg=yaw, tilt_deg=tilt)


def sphere(seed):
    return [view(seed, yaw, tilt) for tilt in (-20, 0, 20) for yaw in range(-80, 81, 20)]


def turning(frames, yaw=80, tilt=20):
    """(frames, 2) poses from the front to either side."""
    phase = np.linspace(0, 2 * np.pi, frames)
    return np.column_stack([yaw * np.sin(phase), tilt * np.sin(2 * phase)])


def write_video(path, pictures):
    pictures = list(pictures)
    height, width = pictures[0].shape[:2]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", FPS, width=width, height=height, bit_rate=4_000_000)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())
    return path


def repeat_video(video, path, times):
    """Copies its packets round and round, which costs far less than drawing or encoding them."""
    with av.open(str(path), "w") as container:
        copy = None
        for turn in range(times):
            with av.open(str(video)) as source:
                stream = source.streams.video[0]
                copy = copy or container.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.size:
                        packet.pts = packet.dts = packet.pts + turn * stream.duration
                        packet.stream = copy
                        container.mux(packet)
    return path
