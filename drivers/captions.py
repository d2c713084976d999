"""Decodes CEA-608 captions from a picture stream's packets, without decoding any picture."""

import heapq
import re
from itertools import count
from typing import Any, NamedTuple

import av
from av.error import FFmpegError

# ATSC A/53 part 4 marks caption data alike in MPEG-2, H.264 and HEVC. A count and a spare byte follow.
_MARK = re.compile(rb"GA94\x03([\x40-\x5f\xc0-\xdf]).", re.DOTALL)
_PLACING = re.compile(r"\{\\(?:an|pos)[^}]*\}")
_END_OF_CAPTION = 0x2F
_CAPTION_MODES, _TEXT_MODES = (0x20, 0x25, 0x26, 0x27, 0x29), (0x2A, 0x2B)


class RawCue(NamedTuple):
    start_s: float
    end_s: float
    text: str  # May hold HTML-like tags, WebVTT voices and ASS override tags.


def caption_data(packet: av.Packet) -> bytes:
    """Its caption triples: a byte of flags, then a pair of characters or a command."""
    payload, data = bytes(packet), b""
    for mark in _MARK.finditer(payload):
        triples = payload[mark.end() : mark.end() + 3 * (mark[1][0] & 0x1F)]
        data += triples[: len(triples) // 3 * 3]
    return data


def _continues(old: str, new: str) -> bool:
    # An accented letter replaces the character before it.
    return new.startswith(old[:-1] or old) or old.startswith(new)


class Captions:
    """One channel, from 1 to 4. Feed it `caption_data` in decoding order, and it yields finished cues.

    A pop-on caption is one cue. So is each line of roll-up, from its first letter to the next line's.
    `showing` is the cue that has begun but not ended, for those who cannot wait.
    """

    def __init__(self, channel: int = 1) -> None:
        self.showing: RawCue | None = None
        self._field, self._channel = divmod(channel - 1, 2)
        self._addressed: int | None = None  # The channel that the field's characters now belong to.
        self._text_mode = False
        self._waiting: list[tuple[float, int, bytes]] = []
        self._arrivals = count()
        self._now_s = 0.0
        self._screen: list[str] = []
        self._decoder: Any = av.CodecContext.create("cc_dec", "r")
        # Otherwise it tells of a caption only once that has gone, and repeats each line of roll-up.
        self._decoder.options = {"real_time": "1", "real_time_latency_msec": "0", "pkt_timebase": "1/1000"}

    def feed(self, data: bytes, shown_s: float, decoded_s: float | None = None) -> list[RawCue]:
        """The times are its packet's pts and dts. No later packet is shown before `decoded_s`."""
        if data:
            heapq.heappush(self._waiting, (shown_s, next(self._arrivals), data))
        return self._advance(shown_s if decoded_s is None else decoded_s)

    def flush(self) -> list[RawCue]:
        return self._advance(max([self._now_s, *(entry[0] for entry in self._waiting)])) + self._close()

    def _advance(self, until_s: float) -> list[RawCue]:
        cues: list[RawCue] = []
        while self._waiting and self._waiting[0][0] <= until_s:
            self._now_s, _, data = heapq.heappop(self._waiting)
            for flags, high, low in zip(data[::3], data[1::3], data[2::3], strict=True):
                if flags & 0x07 == 0x04 | self._field and self._is_ours(high & 0x7F, low & 0x7F):
                    cues += self._decode(high, low)
        self._now_s = max(self._now_s, until_s)
        return cues

    def _is_ours(self, high: int, low: int) -> bool:
        """FFmpeg's decoder would mix a field's two channels, its text services and its programme data."""
        if 0x01 <= high <= 0x0F:
            self._addressed = None
        elif 0x10 <= high <= 0x1F:
            self._addressed = high >> 3 & 1
            if self._addressed == self._channel and high & 0x76 == 0x14:
                self._text_mode = low in _TEXT_MODES or (self._text_mode and low not in _CAPTION_MODES)
        return bool(high or low) and self._addressed == self._channel and not self._text_mode

    def _decode(self, high: int, low: int) -> list[RawCue]:
        if high & 0x78 == 0x18:
            high ^= 0x88  # As the first channel would say it, with its parity kept.
        packet = av.Packet(bytes([0xFC, high, low]))
        packet.pts = next(self._arrivals)
        try:
            subtitles = self._decoder.decode2(packet)
        except FFmpegError:
            return []
        if not subtitles:
            return []
        text = subtitles[len(subtitles) - 1].ass.decode(errors="replace").split(",", 8)[-1]
        rows = _PLACING.sub("", text).replace("\\h", " ").split("\\N")
        popped = high & 0x76 == 0x14 and low & 0x7F == _END_OF_CAPTION
        return self._show([row.strip() for row in rows if row.strip()], popped)

    def _show(self, rows: list[str], popped: bool) -> list[RawCue]:
        before, self._screen = [] if popped else self._screen, rows
        kept = next(
            (
                size
                for size in range(min(len(before), len(rows)), 0, -1)
                if before[-size:-1] == rows[: size - 1] and _continues(before[-1], rows[size - 1])
            ),
            0,
        )
        if kept and self.showing:
            earlier = self.showing.text.split("\n")[:-1]
            self.showing = self.showing._replace(text="\n".join([*earlier, rows[kept - 1]]))
        if rows and kept == len(rows):
            return []
        cues = self._close()
        if rows:
            self.showing = RawCue(self._now_s, self._now_s, "\n".join(rows[kept:]))
        return cues

    def _close(self) -> list[RawCue]:
        cue, self.showing = self.showing, None
        return [cue._replace(end_s=self._now_s)] if cue else []
