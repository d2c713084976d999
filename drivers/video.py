"""Opens a local video file, picks its streams, and says what it is."""

import stat
from fractions import Fraction
from pathlib import Path

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from ..protocol.analysis import VideoInfo
from ..protocol.errors import InputError
from .picture import displayed_size

_NOT_MOVING = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_NOT_DIALOGUE = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


def open_video(path: Path) -> InputContainer:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(path, "is a folder" if path.is_dir() else "is not a regular file")
        if status.st_size == 0:
            raise InputError(path, "the file is empty")
        # The prefix keeps a name with a colon from being read as an address.
        return av.open(
            f"file:{path}", container_options={"protocol_whitelist": "file"}, metadata_errors="replace"
        )
    except FileNotFoundError as error:
        raise InputError(path, "no such file") from error
    except PermissionError as error:
        raise InputError(path, "permission to read it is denied") from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(path, "not a video, or damaged beyond reading") from error


def picture_stream(container: InputContainer) -> VideoStream | None:
    """The largest moving picture."""
    moving = [s for s in container.streams.video if s.codec_context and not s.disposition & _NOT_MOVING]
    return max(moving, key=lambda stream: stream.width * stream.height, default=None)


def sound_stream(container: InputContainer) -> AudioStream | None:
    """The default sound track, unless that is a commentary or a description."""
    return min(
        (stream for stream in container.streams.audio if stream.codec_context and stream.rate),
        key=lambda s: (bool(s.disposition & _NOT_DIALOGUE), not s.disposition & Disposition.default),
        default=None,
    )


def probe(path: Path) -> VideoInfo:
    with open_video(path) as container:
        stream = picture_stream(container)
        if stream is None:
            raise InputError(path, "not a video: it has no moving picture")
        name = container.format.name
        if name in {"tty", "image2"} or name.endswith("_pipe"):
            raise InputError(path, "not a video: it is text or a still picture")
        try:
            frame = next(container.decode(stream))
        except (av.FFmpegError, StopIteration) as error:
            raise InputError(path, "no picture in it can be decoded") from error
        width_px, height_px = displayed_size(frame, stream.sample_aspect_ratio)
        rate = stream.guessed_rate or Fraction(25)
        return VideoInfo(
            path=str(path.absolute()),
            width_px=width_px,
            height_px=height_px,
            duration_s=(container.duration or 0) / av.time_base,
            frame_rate=(rate.numerator, rate.denominator),
            start_pts_s=(container.start_time or 0) / av.time_base,
            has_sound=sound_stream(container) is not None,
        )
