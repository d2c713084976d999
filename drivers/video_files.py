"""Opens a local video file, picks its streams, and reads its packets."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from io import RawIOBase
from pathlib import Path
from typing import Any, cast

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.error import FFmpegError, InvalidDataError
from av.format import Flags
from av.stream import Discard, Disposition, Stream
from av.video.stream import VideoStream

from ..protocol.errors import InputError

_NOT_MOVING = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_NOT_DIALOGUE = (
    Disposition.comment | Disposition.visual_impaired | Disposition.descriptions | Disposition.clean_effects
)
_TEXT_AS_PICTURES = frozenset({"ansi", "bintext", "idf", "xbin"})
_OTHER_CLOCK_S = 10.0  # Streams of a multiplex that start this far apart are not one programme.
_MAX_ERRORS_IN_A_ROW = 100
_OPTIONS = {
    "protocol_whitelist": "file",  # A playlist may name an address.
    "fflags": "+sortdts",  # Reads AVI by its index. Counting frames would lose time at any damage.
}

# A file in the format `concat` names other files, which FFmpeg would open whatever this one is called.
_FORMATS = ",".join(sorted(av.formats_available - {"concat"}))
# Old files have tags that are not UTF-8. PyAV 18 must be told to bear with them, and 19 always does.
_LENIENCY: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

# Set on a node of a cluster. It gives the caller's file at a path, or None if that is the one here.
open_elsewhere: Callable[[Path], RawIOBase | None] | None = None


def open_container(source: Any, options: dict[str, str], **how: Any) -> InputContainer:
    """Every video and stream is opened here. `source` is an address or a file object."""
    how |= _LENIENCY | {"container_options": options | {"format_whitelist": _FORMATS}}
    return cast(InputContainer, av.open(source, "r", **how))


def open_video(path: Path) -> InputContainer:
    if open_elsewhere and (file := open_elsewhere(path)):
        # With no protocol, a playlist cannot lead to this machine's own files.
        options = {**_OPTIONS, "protocol_whitelist": "none"}
        try:
            return open_container(file, options)
        except FFmpegError as error:
            cause = "a node cannot open it by itself; a playlist needs a shared file system"
            raise InputError(path, cause) from error
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(path, "it is a folder" if path.is_dir() else "it is not a regular file")
        if status.st_size == 0:
            raise InputError(path, "the file is empty")
        if not os.access(path, os.R_OK):
            raise InputError(path, "permission to read it is denied")
        # The prefix keeps a name with a colon from being read as an address.
        return open_container(f"file:{path}", _OPTIONS)
    except FFmpegError as error:
        with path.open("rb") as file:
            if file.read(8) == b"ffconcat":
                raise InputError(
                    path, "not a video: it is a list of other files, which is not followed"
                ) from error
        raise InputError(path, "not a video, or too damaged to open") from error
    except FileNotFoundError as error:
        raise InputError(path, "no such file") from error
    except OSError as error:
        raise InputError(path, f"it cannot be read: {error.strerror}") from error


def is_broadcast(container: InputContainer) -> bool:
    """True of transport and program streams, which have no index, and whose clock may jump."""
    return bool(container.format.flags & Flags.ts_discont.value)


def start_pts_s(stream: Stream) -> float | None:
    if stream.start_time is None or not stream.time_base:
        return None
    return float(stream.start_time * stream.time_base)


def picture_stream(container: InputContainer) -> VideoStream:
    """The default moving picture, or else the largest. Cover art is none."""
    path = str(container.name).removeprefix("file:")
    moving = [stream for stream in container.streams.video if not stream.disposition & _NOT_MOVING]
    known = [stream for stream in moving if stream.codec_context]
    if not known:
        cause = "its picture has an unknown codec" if moving else "not a video: it has no moving picture"
        raise InputError(path, cause)
    stream = max(
        known,
        key=lambda s: (
            bool(s.disposition & Disposition.default),
            s.codec_context.width * s.codec_context.height,
        ),
    )
    if stream.codec_context.name in _TEXT_AS_PICTURES:
        raise InputError(path, "not a video: it is text")
    return stream


def sound_stream(container: InputContainer, picture: VideoStream) -> AudioStream | None:
    """The track that best fits the lips: the original, then the default, and a commentary last."""
    tracks = [
        stream for stream in container.streams.audio if stream.codec_context and stream.codec_context.rate
    ]
    pictures = [
        stream for stream in container.streams.video if stream.codec_context and stream.codec_context.width
    ]
    if is_broadcast(container) and len(pictures) > 1:
        # PyAV does not list a multiplex's programmes, but each numbers its streams together.
        tracks = [s for s in tracks if min(pictures, key=lambda p: abs(p.id - s.id)) is picture] or tracks

    def rank(track: AudioStream) -> tuple[bool, ...]:
        marks = track.disposition
        return (
            not marks & _NOT_DIALOGUE,
            bool(marks & Disposition.original),
            not marks & Disposition.dub,
            bool(marks & Disposition.default),
        )

    return max(tracks, key=rank, default=None)


def origin_s(container: InputContainer, picture: VideoStream) -> float:
    """The container's own clock at time zero."""
    first_s, picture_s = (container.start_time or 0) / av.time_base, start_pts_s(picture)
    if is_broadcast(container) and picture_s is not None and abs(picture_s - first_s) > _OTHER_CLOCK_S:
        return picture_s
    return first_s


def read_packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[av.Packet]:
    """These streams' packets, from wherever the container stands, and on past any damage."""
    wanted = {stream.index for stream in streams}
    for stream in container.streams:
        stream.discard = Discard.default if stream.index in wanted else Discard.all
    errors = 0
    while errors < _MAX_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(list(streams)):
                if packet.size:  # An empty one would tell a decoder that the stream has ended.
                    errors = 0
                    yield packet
            return
        except InvalidDataError:
            errors += 1
        except IndexError:  # PyAV, at the end, when a stream has appeared since the file was opened.
            return


def packet_time_s(packet: av.Packet) -> float | None:
    """When it is decoded, on the container's own clock. Unlike the time shown, this only rises."""
    stamp = packet.pts if packet.dts is None else packet.dts
    return None if stamp is None else seconds(stamp, packet)


def seconds(ticks: int, packet: av.Packet) -> float:
    base = packet.time_base
    return ticks * base.numerator / base.denominator
