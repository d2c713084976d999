"""Reads one span of a file."""

from collections.abc import Iterator
from pathlib import Path

import av
from av import AudioFrame, VideoFrame

from ..protocol.analysis import VideoInfo
from .video import open_video, picture_stream, sound_stream


def read_span(
    video: VideoInfo, start_s: float | None, end_s: float | None
) -> Iterator[tuple[float, VideoFrame | AudioFrame]]:
    with open_video(Path(video.path)) as container:
        picture, sound = picture_stream(container), sound_stream(container)
        assert picture
        picture.codec_context.thread_count = 1
        if start_s is not None:
            container.seek(int((video.start_pts_s + max(0, start_s - 3)) * av.time_base))
        first = last = None
        done_s = None
        for packet in container.demux([s for s in (picture, sound) if s]):
            time_s = None if packet.pts is None else float(packet.pts * packet.time_base) - video.start_pts_s
            if done_s is not None and time_s is not None and time_s > done_s + 2:
                return
            if packet.stream is picture:
                if packet.is_keyframe and time_s is not None:
                    if first is None and start_s is not None and time_s >= start_s:
                        first = packet.pts
                    if last is None and end_s is not None and time_s >= end_s:
                        last = packet.pts
                if done_s is not None or (start_s is not None and first is None):
                    continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            for frame in frames:
                time_s = frame.time - video.start_pts_s
                if packet.stream is picture:
                    if done_s is not None or (first is not None and frame.pts < first):
                        continue
                    if last is not None and frame.pts >= last:
                        done_s = time_s
                yield time_s, frame
