"""The video again as H.264 and AAC, with boxes and names drawn in."""

import colorsys
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import cv2
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ...drivers.picture import Turn
from ...drivers.video import probe, reading
from ...drivers.video_decoding import Decoded, Decoder, Picture, Samples
from ...drivers.video_files import is_broadcast, read_packets
from ...protocol.errors import InputError
from ...protocol.wire import Array
from ..result import Result, Sighting
from ..showing import HUES_DEG, colours, title_of

_TICK_S = Fraction(1, 120_000)  # Every common frame rate lasts a whole number of these.
_SOUND_HZ = 48_000
_SOUND_SLACK_S = 0.04
_FONT_SIGNATURES = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf")
_GREY = (130, 120, 115)


def write_mp4(
    result: Result, file: BinaryIO, video: Path | None, font: Path | None, advance: Callable[[float], object]
) -> None:
    """`advance` hears of each further stretch that is done, in seconds."""
    video = video or result.video_file
    if video is None or not video.exists():
        cause = "the video is no longer here" if video else "was named from a stream, so it has no video"
        raise InputError(video or result.folder, f"{cause}: give the file with --video")
    info = probe(video)
    if abs(info.duration_s - result.analysis.video.duration_s) > 1:
        raise InputError(video, f"is not the video that {result.folder} was made from: its length differs")
    # OpenCV takes any file for a font, and then draws with its own.
    if font and not (font.is_file() and font.read_bytes().startswith(_FONT_SIGNATURES)):
        raise InputError(font, "is not a TrueType font")
    face = cv2.FontFace(str(font or "sans"))
    # Without seeking, the index cannot be written last.
    options = {} if file.seekable() else {"movflags": "frag_keyframe+empty_moov+delay_moov"}
    with reading(video) as source, av.open(file, "w", format="mp4", options=options) as target:
        pictures = _Pictures(target, result, (info.width_px, info.height_px), face)
        sound = _Sound(target) if info.has_sound else None
        done_s = 0.0
        for decoded in _decoded(source, info.start_pts_s):
            if isinstance(decoded, Picture):
                target.mux(pictures.encode(decoded))
                advance(max(decoded.time_s - done_s, 0))
                done_s = decoded.time_s
            elif sound:
                target.mux(list(sound.encode(decoded)))
        for stream in [pictures.stream, sound.stream] if sound else [pictures.stream]:
            target.mux(stream.encode())


def _decoded(source: InputContainer, start_pts_s: float) -> Iterator[Decoded]:
    """By the decoder that made the analysis, so that the times are the same."""
    decoder = Decoder(source, start_pts_s, splices=is_broadcast(source))
    for packet in read_packets(source, decoder.streams):
        yield from decoder.feed(packet)
    yield from decoder.flush()


class _Pictures:
    def __init__(
        self, target: OutputContainer, result: Result, size_px: tuple[int, int], font: cv2.FontFace
    ) -> None:
        self._result, self._colours, self._font = result, colours(result), font
        self._size_px = width, height = tuple(side + side % 2 for side in size_px)  # As 4:2:0 needs.
        self._to_bgr, self._to_yuv = VideoReformatter(), VideoReformatter()
        rate = Fraction(*result.analysis.video.frame_rate)
        self.stream: Any = target.add_stream("libx264", rate, {"preset": "superfast", "crf": "22"})
        self.stream.thread_type = "FRAME"  # The encoder then works while the next picture is drawn.
        self.stream.width, self.stream.height, self.stream.pix_fmt = width, height, "yuv420p"
        self.stream.time_base = self.stream.codec_context.time_base = _TICK_S
        self.stream.codec_context.colorspace = Colorspace.ITU709

    def encode(self, picture: Picture) -> list[av.Packet]:
        turn = Turn.of(picture.frame)
        width, height = self._size_px[:: -1 if turn.transpose else 1]
        pixels = turn.apply(self._to_bgr.reformat(picture.frame, width, height, "bgr24").to_ndarray())
        for face in self._result.on_screen(picture.time_s):
            self._draw(pixels, face)
        frame = self._to_yuv.reformat(
            av.VideoFrame.from_ndarray(pixels, "bgr24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.pts, frame.time_base = round(picture.time_s / _TICK_S), _TICK_S
        return self.stream.encode(frame)

    def _draw(self, pixels: Array, face: Sighting) -> None:
        height, width = pixels.shape[:2]
        x, y, w, h = np.rint(np.multiply(face.box, (width, height) * 2)).astype(int).tolist()
        colour = _GREY
        if face.name:
            red_first = colorsys.hls_to_rgb(HUES_DEG[self._colours[face.name]] / 360, 0.42, 0.68)
            colour = tuple(255 * part for part in reversed(red_first))
        size, title = max(min(width, height) // 32, 11), title_of(face)[:60]
        cv2.rectangle(pixels, (x, y), (x + w, y + h), colour, max(size // 9, 2))
        margin, label_height = size // 3, size * 3 // 2
        label_width = cv2.getTextSize((0, 0), title, (0, 0), self._font, size, 600)[2] + 2 * margin
        left, top = max(min(x - 1, width - label_width), 0), max(y - label_height, 0)
        cv2.rectangle(pixels, (left, top), (left + label_width, top + label_height), colour, cv2.FILLED)
        origin = left + margin, top + size * 9 // 8
        cv2.putText(pixels, title, origin, (255, 255, 255), self._font, size, 600)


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
