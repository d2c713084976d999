"""Says what a video file is: its size as displayed, its true length, and whether it can be sought."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.video.stream import VideoStream

from ..protocol.errors import InputError
from ..protocol.records.analysis import VideoInfo
from ..protocol.records.dialogue import VideoTiming
from .picture import displayed_size
from .video_clock import GAP_S, MAX_GAP_S, Clock
from .video_decoding import MAX_PICTURE_SIDE_PX, Decoder, Picture, frame_rate
from .video_files import (
    is_broadcast,
    open_video,
    origin_s,
    packet_time_s,
    picture_stream,
    read_packets,
    seconds,
    sound_stream,
)

_SAMPLE_EVERY_BYTES = 1 << 20
_CLOCK_SAMPLES = (64, 1000)  # At least, and at most.
_MAX_PACKETS_TO_A_PICTURE = 3000  # Two minutes or so. Scrambled channels never give one.
_SEEK_MARGIN_S = 3.0
_GROUP_HEADER = re.compile(rb"\x00\x00\x01\xb8(....)", re.DOTALL)
TIMECODE = re.compile(r"([01]\d|2[0-3]):([0-5]\d):([0-5]\d)([:;.])(\d\d\d?)")


@contextmanager
def reading(path: Path) -> Iterator[InputContainer]:
    """Opens a video, and blames the file for whatever FFmpeg cannot get past."""
    with open_video(path) as container:
        try:
            yield container
        except FFmpegError as error:
            raise InputError(path, f"it cannot be read: {error.strerror}") from error


def probe(path: Path) -> VideoInfo:
    with reading(path) as container:
        stream = picture_stream(container)
        codec = stream.codec_context
        if max(codec.width, codec.height) > MAX_PICTURE_SIDE_PX:
            size = f"{codec.width}x{codec.height}"
            raise InputError(path, f"its picture is {size}; the limit is {MAX_PICTURE_SIDE_PX} pixels a side")
        start_pts_s, rate = origin_s(container, stream), frame_rate(stream)
        has_sound = sound_stream(container, stream) is not None
        pictures = list(islice(_pictures(container), 2))
    if len(pictures) < 2:
        cause = "not a video: it is a still picture" if pictures else "no picture in it can be decoded"
        raise InputError(path, cause)
    width_px, height_px = displayed_size(pictures[0].frame, pictures[0].pixel_aspect)
    return VideoInfo(
        path=str(path.absolute()),
        width_px=width_px,
        height_px=height_px,
        duration_s=_duration_s(path, start_pts_s),
        frame_rate=(rate.numerator, rate.denominator),
        start_pts_s=start_pts_s,
        has_sound=has_sound,
    )


def video_timing(video: VideoInfo, frame_rate: float | None = None) -> VideoTiming:
    """What subtitles need to know of the video. `frame_rate` overrules its own, for them."""
    rate = min(max(video.frame_rate[0] / max(video.frame_rate[1], 1), 1), 1000)
    timecode_s = 0.0
    if parts := TIMECODE.fullmatch(start_timecode(Path(video.path)) or ""):
        timecode_s = int(parts[1]) * 3600 + int(parts[2]) * 60 + int(parts[3]) + int(parts[5]) / rate
    return VideoTiming(rate if frame_rate is None else frame_rate, video.duration_s, timecode_s)


def start_timecode(path: Path) -> str | None:
    """The first picture's SMPTE timecode, from a tag of the file or else from MPEG-2's own header."""
    with reading(path) as container:
        for part in (container, *container.streams):
            for tag, value in part.metadata.items():
                if tag.lower() == "timecode":
                    return value
        stream = picture_stream(container)
        if stream.codec_context.name not in ("mpeg1video", "mpeg2video"):
            return None
        packets = islice(read_packets(container, [stream]), _MAX_PACKETS_TO_A_PICTURE)
        header = next(filter(None, (_GROUP_HEADER.search(bytes(packet)) for packet in packets)), None)
    if header is None:
        return None
    bits = int.from_bytes(header[1])  # ISO/IEC 13818-2, table 6-11.
    clock = f"{bits >> 26 & 31:02}:{bits >> 20 & 63:02}:{bits >> 13 & 63:02}"
    return f"{clock}{';' if bits >> 31 else ':'}{bits >> 7 & 63:02}"


def can_seek(video: VideoInfo) -> bool:
    """Whether a time leads quickly to one place in the file, from which pictures can be decoded."""
    with reading(Path(video.path)) as container:
        stream = picture_stream(container)
        if not _is_addressable(container, stream):
            return False
        if not seek_before(container, stream, video.start_pts_s + video.duration_s / 2):
            return False
        return any(picture.key_pts is not None for picture in islice(_pictures(container, keys=True), 2))


def seek_before(container: InputContainer, stream: VideoStream, pts_s: float) -> bool:
    """Goes to some seconds before a time on the container's clock, so that its sound lies ahead too.

    If it returns False, the container stands anywhere, and must be opened again.
    """
    for margin_s in (_SEEK_MARGIN_S, 10 * _SEEK_MARGIN_S):
        try:
            container.seek(int((pts_s - margin_s) / (stream.time_base or 1)), stream=stream)
        except FFmpegError:
            return False
        # Formats without an index only land nearby.
        landed_s = _next_time_s(container, stream)
        if landed_s is not None and landed_s < pts_s - _SEEK_MARGIN_S / 2:
            return True
    return False


def _next_time_s(container: InputContainer, stream: VideoStream) -> float | None:
    sound = sound_stream(container, stream)  # A stream that is left out loses its place.
    packets = read_packets(container, [stream, sound] if sound else [stream])
    times_s = (packet_time_s(packet) for packet in packets if packet.stream_index == stream.index)
    return next((time_s for time_s in times_s if time_s is not None), None)


def _pictures(container: InputContainer, *, keys: bool = False) -> Iterator[Picture]:
    decoder = Decoder(container, None, splices=True)
    packets = (p for p in read_packets(container, [decoder.picture]) if p.is_keyframe or not keys)
    for packet in islice(packets, 2 if keys else _MAX_PACKETS_TO_A_PICTURE):
        yield from (decoded for decoded in decoder.feed(packet) if isinstance(decoded, Picture))
    yield from (decoded for decoded in decoder.flush() if isinstance(decoded, Picture))


def _is_addressable(container: InputContainer, stream: VideoStream) -> bool:
    if not container.duration:
        return False
    if container.format.name in ("mpegts", "mpeg"):
        return _has_steady_clock(container, stream)
    if container.format.name == "mxf":
        return True  # FFmpeg keeps its index out of sight.
    if is_broadcast(container) or container.format.name == "asf":
        return False
    # Matroska loads its index at the first seek. Without one, every seek reads all that lies before.
    try:
        container.seek(stream.start_time or 0, stream=stream)
    except FFmpegError:
        return False
    index = stream.index_entries
    indexed = index[len(index) - 1].timestamp - index[0].timestamp if len(index) else 0
    return indexed * (stream.time_base or 0) > stated_duration_s(container) / 4


def _has_steady_clock(container: InputContainer, stream: VideoStream) -> bool:
    """Joined recordings repeat or skip times. Samples show that, at a fraction of reading it all."""
    size = container.size or 0
    count = min(max(size // _SAMPLE_EVERY_BYTES, _CLOCK_SAMPLES[0]), _CLOCK_SAMPLES[1])
    times_s: list[float] = []
    for index in range(count):
        container.seek(size * index // count, unsupported_byte_offset=True)
        if (time_s := _next_time_s(container, stream)) is not None:
            times_s.append(time_s)
    steps_s = [after_s - before_s for before_s, after_s in pairwise(times_s)]
    if not steps_s:
        return False
    usual_s = sorted(steps_s)[len(steps_s) // 2]
    # FFmpeg reads the length from the last stamps, so this covers the stretch after the last sample.
    steps_s.append(origin_s(container, stream) + stated_duration_s(container) - times_s[-1])
    return all(-GAP_S / 2 <= step_s <= MAX_GAP_S + 4 * usual_s for step_s in steps_s)


def stated_duration_s(container: InputContainer) -> float:
    """The length that the file claims, or 0."""
    duration_s = (container.duration or 0) / av.time_base
    if container.format.name in ("matroska,webm", "flv", "nut", "asf"):  # These state where they end.
        return duration_s - (container.start_time or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg scales the length down to the bytes that are there.
        stream = picture_stream(container)
        return float(stream.frames * (stream.time_base or 0)) or duration_s
    return duration_s


def _duration_s(path: Path, start_pts_s: float) -> float:
    """Headers lie when a file was cut short or never closed, so this looks at the last packets."""
    with reading(path) as container:
        stream = picture_stream(container)
        stated_end_s = start_pts_s + stated_duration_s(container)
        if _is_addressable(container, stream) and seek_before(container, stream, stated_end_s):
            return _read_to_end_s(container, start_pts_s, splices=False)
    with reading(path) as container:
        return _read_to_end_s(container, start_pts_s, splices=is_broadcast(container))


def _read_to_end_s(container: InputContainer, start_pts_s: float, *, splices: bool) -> float:
    picture = picture_stream(container)
    sound = sound_stream(container, picture)
    step_s = float(1 / frame_rate(picture))
    clock: Clock[float] = Clock(start_pts_s, step_s, splices=splices)
    picture_end_s = sound_end_s = 0.0
    for packet in read_packets(container, [picture, sound] if sound else [picture]):
        stamp_s = packet_time_s(packet)
        # From when it is decoded until it is over.
        lasts_s = seconds(packet.duration or 0, packet)
        if packet.stream_index == picture.index:
            lasts_s = lasts_s or step_s
            if packet.pts is not None and stamp_s is not None:
                lasts_s += min(seconds(packet.pts, packet) - stamp_s, GAP_S)
            picture_end_s = max([picture_end_s, *map(sum, clock.feed(stamp_s, lasts_s))])
        elif stamp_s is not None:
            sound_end_s = (clock.beside(stamp_s) or 0.0) + lasts_s
    return max([picture_end_s, sound_end_s, *map(sum, clock.flush())])
