"""Decodes subtitles that are pictures (DVD, Blu-ray and DVB), and advises on those that are not read."""

import shlex
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.error import FFmpegError

from ..protocol.records import Array
from .video_files import seconds

_LONGEST_CUE_S = 10.0  # Blu-ray states no end, and DVB only a time-out. What clears them may be lost.
_LARGEST_PX = 4096 * 2304
_SEGMENT, _COLOUR_TABLE = 0x0F, 0x12  # ETSI EN 300 743, section 7.2


class PictureCue(NamedTuple):
    start_s: float
    end_s: float
    pictures: list[Array]  # From the top down. Each is (h, w, 2) uint8: brightness and opacity.


def is_pictures(stream: Any) -> bool:
    return bool(stream.codec_context and stream.codec_context.codec.bitmap_sub) and not is_teletext(stream)


def is_teletext(stream: Any) -> bool:
    return stream.name == "dvb_teletext"


def teletext_advice(source: str, stream: Any) -> str:
    command = f"ffmpeg -txt_format text -txt_page subtitle -fix_sub_duration -i {shlex.quote(source)}"
    return f"its subtitles are teletext, which is not read; `{command} -map 0:{stream.index} out.srt` gets it"


def alphabet_advice(source: str, stream_index: int) -> str:
    command = f"ffmpeg -i {shlex.quote(source)} -map 0:{stream_index} -c copy -f matroska out.mks"
    return f"its subtitles are pictures in an alphabet that is not read; `{command}` gets them for other OCR"


class PictureDecoder:
    """Feed it one track's packets. `showing` is the cue that has begun, with the latest end it can have."""

    def __init__(self) -> None:
        self.showing: PictureCue | None = None
        # PyAV hands out a picture's colour numbers, but not its palette. DVB's encoder writes that plainly.
        self._encoder: Any = av.CodecContext.create("dvbsub", "w")
        self._encoder.time_base = Fraction(1, 1000)

    def feed(self, packet: Any, time_s: float) -> list[PictureCue]:
        """Returns the cue that this packet ends. A damaged one changes nothing."""
        try:
            shown = packet.stream.codec_context.decode2(packet)
            pictures = self._pictures(shown) if shown else []
        except (FFmpegError, ValueError):
            return []
        if shown is None:
            return []
        if abs(earlier_s := seconds(packet.pts, packet) - shown.pts / av.time_base) < _LONGEST_CUE_S:
            time_s -= earlier_s  # Blu-ray's time is that of the first of several packets.
        start_s = time_s + shown.start_display_time / 1000
        stated_s = (shown.end_display_time - shown.start_display_time) / 1000
        end_s = start_s + (stated_s if 0 < stated_s < _LONGEST_CUE_S else _LONGEST_CUE_S)
        before = self.showing
        if before and start_s <= before.end_s and _same_shapes(before.pictures, pictures):
            self.showing = before._replace(end_s=end_s)  # It was sent again, or it fades.
            return []
        self.showing = PictureCue(start_s, end_s, pictures) if pictures else None
        ended = before and before._replace(end_s=min(before.end_s, start_s))
        return [ended] if ended and ended.end_s > ended.start_s else []

    def flush(self) -> list[PictureCue]:
        cue, self.showing = self.showing, None
        return [cue] if cue else []

    def _pictures(self, shown: Any) -> list[Array]:
        if not all(0 < part.width * part.height <= _LARGEST_PX for part in shown):
            return []
        palettes = _palettes(bytes(self._encoder.encode_subtitle(shown)))
        pictures = []
        for part, palette in sorted(
            zip(shown, palettes, strict=True), key=lambda pair: (pair[0].y, pair[0].x)
        ):
            numbers = np.frombuffer(part.planes[0], np.uint8).reshape(part.height, -1)[:, : part.width]
            opaque = palette[:, 1][numbers] > 0
            rows, columns = np.flatnonzero(opaque.any(axis=1)), np.flatnonzero(opaque.any(axis=0))
            if len(rows):
                pictures.append(palette[numbers[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]])
        return pictures


def _palettes(data: bytes) -> Iterator[Array]:
    """(256, 2) for each region. An entry is its number, flags, Y, Cr, Cb and transparency."""
    at = 0
    while at + 6 <= len(data) and data[at] == _SEGMENT:
        end = at + 6 + int.from_bytes(data[at + 4 : at + 6])
        if data[at + 1] == _COLOUR_TABLE:
            entries, palette = (
                np.frombuffer(data[at + 8 : end], np.uint8).reshape(-1, 6),
                np.zeros((256, 2), "u1"),
            )
            palette[entries[:, 0]] = np.column_stack([entries[:, 2], 255 - entries[:, 5]])
            yield palette
        at = end


def _same_shapes(one: list[Array], other: list[Array]) -> bool:
    return len(one) == len(other) and all(
        np.array_equal(a[..., 0], b[..., 0]) for a, b in zip(one, other, strict=True)
    )
