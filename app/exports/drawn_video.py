"""The video again as H.264 and AAC, with boxes and names drawn in."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorRange

from ...drivers.video import probe, reading
from ...drivers.video_decoding import Decoded, Decoder, Picture, Samples
from ...drivers.video_files import is_broadcast, picture_stream, read_packets
from ...protocol.errors import InputError
from ...protocol.wire import Array
from ..progress import progress_bar
from ..result import Result
from .drawing import Painter

_TICK_S = Fraction(1, 120_000)  # Every common frame rate lasts a whole number of these.
# The fastest preset, with the two tools that do most for their cost put back. It takes well under half
# the time of the next preset.
_X264 = {"preset": "ultrafast", "crf": "25", "x264-params": "deblock=0,0:cabac=1"}
_SOUND_HZ = 48_000
_SOUND_SLACK_S = 0.04


def write_mp4(result: Result, file: BinaryIO, video: Path | None, font: Path | None, progress: bool) -> None:
    video = video or result.video_file
    if video is None or not video.exists():
        cause = "the video is no longer here" if video else "was named from a stream, so it has no video"
        raise InputError(video or result.folder, f"{cause}: give the file with --video")
    info = probe(video)
    if abs(info.duration_s - result.analysis.video.duration_s) > 1:
        raise InputError(video, f"is not the video that {result.folder} was made from: its length differs")
    with reading(video) as source:
        painter = Painter(result, picture_stream(source).codec_context, (info.width_px, info.height_px), font)
    # Without seeking, the index cannot be written last.
    options = {} if file.seekable() else {"movflags": "frag_keyframe+empty_moov+delay_moov"}
    with (
        reading(video) as source,
        av.open(file, "w", format="mp4", options=options) as target,
        progress_bar(result.title, result.duration_s, progress) as advance,
    ):
        pictures = _add_pictures(target, Fraction(*result.analysis.video.frame_rate), painter)
        sound = _Sound(target) if info.has_sound else None
        done_s = 0.0
        for decoded in _decoded(source, info.start_pts_s):
            if isinstance(decoded, Picture):
                frame = painter.paint(decoded.frame, decoded.time_s)
                frame.pts, frame.time_base = round(decoded.time_s / _TICK_S), _TICK_S
                target.mux(pictures.encode(frame))
                advance(max(decoded.time_s - done_s, 0))
                done_s = decoded.time_s
            elif sound:
                target.mux(list(sound.encode(decoded)))
        for stream in [pictures, sound.stream] if sound else [pictures]:
            target.mux(stream.encode())


def _decoded(source: InputContainer, start_pts_s: float) -> Iterator[Decoded]:
    """By the decoder that made the analysis, so that the times are the same."""
    decoder = Decoder(source, start_pts_s, splices=is_broadcast(source))
    # Threads delay the pictures, so a broadcast's sound would be mistimed where its clock jumps.
    if not is_broadcast(source):
        codec = decoder.picture.codec_context
        codec.thread_type, codec.thread_count = "AUTO", 0  # As many as there are cores.
    for packet in read_packets(source, decoder.streams):
        yield from decoder.feed(packet)
    yield from decoder.flush()


def _add_pictures(target: OutputContainer, rate: Fraction, painter: Painter) -> Any:
    stream: Any = target.add_stream("libx264", rate, dict(_X264))
    stream.thread_type = "FRAME"  # The encoder then works while the next picture is drawn.
    stream.width, stream.height, stream.pix_fmt = *painter.size_px, "yuv420p"
    stream.time_base = stream.codec_context.time_base = _TICK_S
    stream.codec_context.colorspace, stream.codec_context.color_range = painter.matrix, ColorRange.MPEG
    return stream


class _Sound:
    """Keeps the sound in step with the pictures, through gaps, overlaps and changes of layout."""

    def __init__(self, target: OutputContainer) -> None:
        self.stream: Any = target.add_stream("aac", _SOUND_HZ, {"aac_coder": "fast"}, layout="stereo")
        self.stream.bit_rate = 160_000
        self._kind, self._resampler = None, av.AudioResampler()
        self._written = 0

    def encode(self, samples: Samples) -> Iterator[av.Packet]:
        frame = samples.frame
        if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._kind:
            self._kind, self._resampler = kind, av.AudioResampler("fltp", "stereo", _SOUND_HZ)
        behind = round(samples.time_s * _SOUND_HZ) - self._written
        slack = _SOUND_SLACK_S * _SOUND_HZ if self._written else 0
        if behind > slack:
            for first in range(0, behind, _SOUND_HZ):
                yield from self._encode(np.zeros((2, min(behind - first, _SOUND_HZ)), np.float32))
        frame.pts = None
        for part in self._resampler.resample(frame):
            yield from self._encode(part.to_ndarray()[:, -behind if behind < -slack else 0 :])

    def _encode(self, wave: Array) -> list[av.Packet]:
        if not wave.size:
            return []
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(wave), "fltp", "stereo")
        frame.rate, frame.time_base, frame.pts = _SOUND_HZ, Fraction(1, _SOUND_HZ), self._written
        self._written += frame.samples
        return self.stream.encode(frame)
