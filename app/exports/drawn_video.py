"""The video again as H.264 and AAC, with boxes and names drawn in."""

import colorsys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import av
import cv2
import numpy as np
from av import VideoCodecContext, VideoFrame
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ...drivers.picture import Orientation, Size
from ...drivers.video import can_seek, probe, reading, seek_before
from ...drivers.video_decoding import Decoded, DecodedSound, Decoder, Picture
from ...drivers.video_files import is_broadcast, picture_stream, read_packets
from ...protocol.errors import InputError
from ...protocol.records import Array
from ...protocol.records.analysis import VideoInfo
from ..results.overlay import HUES_DEG, colours, title_of
from ..results.result import Result, Sighting
from ..terminal import progress_bar

_TICK_S = Fraction(1, 120_000)  # Every common frame rate lasts a whole number of these.
# The fastest preset, with the two tools that do most for their cost put back. It takes well under half
# the time of the next preset.
_X264 = {"preset": "ultrafast", "crf": "25", "x264-params": "deblock=0,0:cabac=1"}
_X264_CLIP = _X264 | {"crf": "18"}  # A clip may go into an edit.
_READ_UP_TO_S = 5.0  # To a place this near the start, reading is quicker than seeking.
_INTERLEAVING_S = 2.0  # How far a file's sound and pictures may lie apart.
_ROUNDING_S = 0.001
_SOUND_HZ = 48_000
_SOUND_SLACK_S = 0.04

_FONT_SIGNATURES = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf")
_FONT_WEIGHT = 600
_LONGEST_TITLE = 60
_UNNAMED_BGR = (130, 120, 115)
# By the numbers of ITU-T H.273, which a frame's `colorspace` uses.
_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 6: Colorspace.ITU601}
_UNSTATED = 2


def write_mp4(result: Result, file: BinaryIO, video: Path | None, font: Path | None, progress: bool) -> None:
    video = video or result.video_file
    if video is None or not video.exists():
        cause = "the video is no longer here" if video else "was named from a stream, so it has no video"
        raise InputError(video or result.folder, f"{cause}: give the file with --video")
    info = probe(video)
    if abs(info.duration_s - result.analysis.video.duration_s) > 1:
        raise InputError(video, f"is not the video that {result.folder} was made from: its length differs")
    with progress_bar(result.title, result.duration_s, progress) as advance:
        _write(info, file, result, font, advance=advance)


def write_clip(video: Path, start_s: float, end_s: float, file: BinaryIO) -> None:
    """Exactly that stretch, with its sound and nothing drawn on it."""
    info = probe(video)
    if start_s >= info.duration_s:
        raise InputError(video, f"is not the video that was named: it ends before {start_s:.1f} s")
    _write(info, file, None, None, max(start_s, 0), end_s)


def _write(
    info: VideoInfo,
    file: BinaryIO,
    result: Result | None,
    font: Path | None,
    start_s: float = 0,
    end_s: float = np.inf,
    advance: Callable[[float], object] = lambda _: None,
) -> None:
    with reading(video := Path(info.path)) as source:
        painter = Painter(result, picture_stream(source).codec_context, (info.width_px, info.height_px), font)
    # Without seeking, the index cannot be written last.
    options = {} if file.seekable() else {"movflags": "frag_keyframe+empty_moov+delay_moov"}
    with ExitStack() as stack:
        source = stack.enter_context(reading(video))
        may_seek = start_s > _READ_UP_TO_S and can_seek(info)
        if may_seek and not seek_before(source, picture_stream(source), info.start_pts_s + start_s):
            source = stack.enter_context(reading(video))
        target = stack.enter_context(av.open(file, "w", format="mp4", options=options))
        pictures = _add_pictures(target, Fraction(*info.frame_rate), painter, _X264 if result else _X264_CLIP)
        sound = _Sound(target, end_s - start_s) if info.has_sound else None
        done_s, has_picture = 0.0, False
        for decoded in _decoded(source, info.start_pts_s):
            time_s = decoded.time_s - start_s
            if decoded.time_s > end_s + _INTERLEAVING_S:
                break
            if not isinstance(decoded, Picture):
                if sound and time_s > -1:
                    target.mux(list(sound.encode(decoded._replace(time_s=time_s))))
            elif (time_s > -_ROUNDING_S or not start_s) and (
                decoded.time_s < end_s - _ROUNDING_S or not has_picture
            ):
                frame = painter.paint(decoded.frame, decoded.time_s)
                frame.pts, frame.time_base = round((max(time_s, 0) if start_s else time_s) / _TICK_S), _TICK_S
                target.mux(pictures.encode(frame))
                advance(max(time_s - done_s, 0))
                done_s, has_picture = time_s, True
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


def _add_pictures(
    target: OutputContainer, rate: Fraction, painter: "Painter", options: dict[str, str]
) -> Any:
    stream: Any = target.add_stream("libx264", rate, dict(options))
    codec = stream.codec_context
    codec.thread_type = "FRAME"  # The encoder then works while the next picture is drawn.
    codec.width, codec.height, codec.pix_fmt = *painter.size_px, "yuv420p"
    stream.time_base = codec.time_base = _TICK_S
    codec.colorspace, codec.color_range = painter.matrix, ColorRange.MPEG
    return stream


class _Sound:
    """Keeps the sound in step with the pictures, through gaps, overlaps and changes of layout."""

    def __init__(self, target: OutputContainer, length_s: float) -> None:
        self.stream: Any = target.add_stream("aac", _SOUND_HZ, {"aac_coder": "fast"}, layout="stereo")
        self.stream.codec_context.bit_rate = 160_000
        self._kind, self._resampler = None, av.AudioResampler()
        self._written, self._length = 0, round(min(length_s, 1e9) * _SOUND_HZ)

    def encode(self, samples: DecodedSound) -> Iterator[av.Packet]:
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
        wave = wave[:, : max(self._length - self._written, 0)]
        if not wave.size:
            return []
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(wave), "fltp", "stereo")
        frame.rate, frame.time_base, frame.pts = _SOUND_HZ, Fraction(1, _SOUND_HZ), self._written
        self._written += frame.samples
        return self.stream.encode(frame)


class Painter:
    """Gives each picture upright, at its displayed size, as 4:2:0, with its faces marked."""

    def __init__(
        self, result: Result | None, source: VideoCodecContext, size_px: Size, font: Path | None
    ) -> None:
        # OpenCV takes any file for a font, and then draws with its own.
        if font and not (font.is_file() and font.read_bytes().startswith(_FONT_SIGNATURES)):
            raise InputError(font, "is not a TrueType font")
        self._result, self._colours = result, colours(result) if result else {}
        self._font = cv2.FontFace(str(font or "sans"))
        self.size_px = _even(size_px[0]), _even(size_px[1])
        self.matrix = _matrix_of(source) or Colorspace.ITU709
        self._text_px = max(min(size_px) // 32, 11)
        self._reformatter = VideoReformatter()
        self._turn: Orientation | None = None  # That of the first picture, as `size_px` is.
        self._label = lru_cache(256)(self._make_label)

    def paint(self, frame: VideoFrame, time_s: float) -> VideoFrame:
        turn = self._turn = self._turn or Orientation.of(frame)
        width, height = self.size_px[::-1] if turn.transpose else self.size_px
        pixels = self._as_yuv(frame, width, height, self._reformatter)
        if turn != Orientation():
            turned = [turn.apply(plane).ravel() for plane in _planes(pixels)]
            pixels = np.concatenate(turned).reshape(-1, self.size_px[0])
        for face in self._result.on_screen(time_s) if self._result else ():
            self._mark(_planes(pixels), face)
        return VideoFrame.from_numpy_buffer(pixels, "yuv420p")

    def _mark(self, planes: Sequence[Array], face: Sighting) -> None:
        """It works in pixels of the colour planes, each of which is two by two of the picture's."""
        height, width = planes[1].shape
        x, y, w, h = np.rint(np.multiply(face.box, (width, height) * 2)).astype(int).tolist()
        label = self._label(title_of(face)[:_LONGEST_TITLE], self._colours.get(face.name))
        label_height, label_width = label[1].shape
        left, top = max(min(x, width - label_width), 0), max(y - label_height, 0)
        line = max(self._text_px // 11, 1)
        edges = [(x, y, w, line), (x, y + h - line, w, line), (x, y, line, h), (x + w - line, y, line, h)]
        for plane, patch, scale in zip(planes, label, (2, 1, 1), strict=True):
            for edge in edges:
                cv2.rectangle(plane, [scale * each for each in edge], int(patch[0, 0]), cv2.FILLED)
            place = plane[scale * top :, scale * left :][: patch.shape[0], : patch.shape[1]]
            place[:] = patch[: place.shape[0], : place.shape[1]]

    def _make_label(self, title: str, colour: int | None) -> list[Array]:
        bgr = _UNNAMED_BGR
        if colour is not None:
            bgr = [255 * part for part in colorsys.hls_to_rgb(HUES_DEG[colour] / 360, 0.42, 0.68)[::-1]]
        size, margin = self._text_px, self._text_px // 3
        text_width = cv2.getTextSize((0, 0), title, (0, 0), self._font, size, _FONT_WEIGHT)[2]
        width, height = _even(text_width + 2 * margin), _even(size * 3 // 2)
        pixels = np.full((height, width, 3), bgr, np.uint8)
        cv2.putText(pixels, title, (margin, size * 9 // 8), (255, 255, 255), self._font, size, _FONT_WEIGHT)
        label = VideoFrame.from_ndarray(pixels, "bgr24")
        return _planes(self._as_yuv(label, width, height, VideoReformatter()))

    def _as_yuv(self, frame: VideoFrame, width: int, height: int, reformatter: VideoReformatter) -> Array:
        """A copy, as the decoder goes on predicting from its own. Most video needs nothing else."""
        matrix = _matrix_of(frame)
        kind = frame.width, frame.height, frame.format.name, matrix
        if kind != (width, height, "yuv420p", self.matrix) or frame.color_range == ColorRange.JPEG:
            frame = reformatter.reformat(
                frame,
                width,
                height,
                "yuv420p",
                src_colorspace=matrix,
                dst_colorspace=self.matrix,
                dst_color_range=ColorRange.MPEG,
            )
        return frame.to_ndarray()


def _matrix_of(picture: VideoFrame | VideoCodecContext) -> Colorspace | None:
    """How its YUV stands for colours, if in one of the two usual ways."""
    if picture.colorspace == _UNSTATED:  # Players then go by the size.
        return Colorspace.ITU709 if picture.width >= 1280 or picture.height > 576 else Colorspace.ITU601
    return _MATRICES.get(picture.colorspace)


def _planes(pixels: Array) -> list[Array]:
    """Views of Y, U and V in PyAV's array of a 4:2:0 picture."""
    height, width = len(pixels) * 2 // 3, pixels.shape[1]
    return [pixels[:height], *pixels[height:].reshape(2, height // 2, width // 2)]


def _even(length_px: int) -> int:
    return length_px + length_px % 2
