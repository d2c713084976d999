"""Follows an HLS stream's WebVTT subtitles. FFmpeg would ignore their X-TIMESTAMP-MAP (RFC 8216, 3.5)."""

import io
import re
import threading
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from math import remainder
from typing import Any, NamedTuple

import av
from av.error import FFmpegError

from ...protocol.errors import InputError
from ..captions import RawCue
from ..text_tracks import Offer, ranked_offers
from ..video_files import seconds
from .hls import Hls, decrypted, parse_playlist
from .items import TRANSPORT_WRAP_S, cause_of

_MOST_WAITING = 5000
_LATE_S = 30.0  # Live subtitles may be listed this long after their pictures.
_LIVE_SEGMENTS = 3
_FAILURES = (InputError, FFmpegError, OSError, ValueError)
_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?WEBVTT")


class _Part(NamedTuple):
    """A segment, or the header that several share."""

    url: str
    start: int
    stop: int | None
    key_url: str | None
    iv: bytes


def segment_cues(data: bytes) -> list[RawCue]:
    """One WebVTT segment's cues, on the clock of the pictures' stamps."""
    offset_s = 0.0
    if mapping := re.search(rb"^X-TIMESTAMP-MAP=.*", data, re.MULTILINE):
        if ticks := re.search(rb"MPEGTS:(\d+)", mapping[0]):
            offset_s += int(ticks[1]) / 90_000
        if local := re.search(rb"LOCAL:(?:(\d+):)?(\d+):(\d+\.\d+)", mapping[0]):
            offset_s -= int(local[1] or 0) * 3600 + int(local[2]) * 60 + float(local[3])
    cues = []
    with av.open(io.BytesIO(data), "r", format="webvtt") as container:
        for packet in container.demux():
            if packet.size and packet.pts is not None:
                start_s = seconds(packet.pts, packet) + offset_s
                text = bytes(packet).decode(errors="replace").replace("\r\n", "\n").strip()
                cues.append(RawCue(start_s, start_s + seconds(packet.duration or 0, packet), text))
    return cues


class HlsText:
    """One thread fetches, with `follow` or `fetch`. Another takes the cues that are `due`."""

    def __init__(self, hls: Hls) -> None:
        self.failure: str | None = None  # For the taker to report and clear.
        self._hls = hls
        self._url: str | None = None
        self._listed: deque[tuple[float, _Part | None, _Part]] = deque()  # Start, header and segment.
        self._shared = lru_cache(maxsize=8)(self._read)  # Headers and keys serve many segments.
        self._next_number: int | None = None
        self._complete = False
        self._period_s = 1.0
        self._recent: deque[RawCue] = deque(maxlen=64)  # A cue is repeated in each segment that it spans.
        self._lock = threading.Lock()
        self._waiting: deque[RawCue] = deque(maxlen=_MOST_WAITING)

    def find(self, language: str | None) -> bool:
        """Chooses among the stream's subtitles. False if none can be read."""
        tracks = [track for track in self._hls.subtitles if track.uri]
        offers = [Offer(t.language, forced=t.forced == "YES", default=t.default == "YES") for t in tracks]
        for index in ranked_offers(offers, language):
            self._url, self._next_number = tracks[index].uri, None
            try:
                self._list()
                header = self._listed[0][1] if self._listed else None
                if not header or _SIGNATURE.match(self._shared(header)):
                    return True
                self.failure = "The stream has subtitles in MP4 (IMSC1), which are not read."
                self._listed.clear()
            except _FAILURES as error:
                self._fail(error)
                if isinstance(error, OSError):  # They may be back in a moment.
                    return True
        return False

    def follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.fetch(float("inf"))
            stop.wait(self._period_s)

    def fetch(self, played_s: float) -> None:
        """Reads the segments that begin up to this far into the playlist."""
        try:
            if not self._complete:
                self._list()
            while self._listed and self._listed[0][0] <= played_s:
                _, header, segment = self._listed.popleft()
                data = self._read(segment)
                if header and not _SIGNATURE.match(data):
                    data = self._shared(header).rstrip() + b"\n\n" + data
                if data.strip() and not _SIGNATURE.match(data):
                    raise OSError(0, "a segment is not WebVTT")
                for cue in segment_cues(data) if data.strip() else ():
                    if cue not in self._recent:
                        self._recent.append(cue)
                        with self._lock:
                            self._waiting.append(cue)
        except _FAILURES as error:
            self._fail(error)

    def due(self, pts_s: float, time_s: float) -> Iterator[RawCue]:
        """The cues that have begun by this picture, on the clock of its `time_s`."""
        with self._lock:
            begun = [
                (cue, ago_s)
                for cue in self._waiting
                if -0.001 <= (ago_s := remainder(pts_s - cue.start_s, TRANSPORT_WRAP_S)) <= _LATE_S
            ]
            for cue, _ in begun:
                self._waiting.remove(cue)
        for cue, ago_s in begun:
            if (end_s := time_s - ago_s + cue.end_s - cue.start_s) > 0:
                yield RawCue(round(max(time_s - ago_s, 0.0), 3), round(end_s, 3), cue.text)

    def _list(self) -> None:
        assert self._url
        playlist = parse_playlist(*self._hls.client.read(self._url))
        first, segments = playlist.media_sequence or 0, playlist.segments
        end = first + len(segments)
        wanted: Any = self._next_number
        if wanted is None or end < wanted - _LIVE_SEGMENTS:  # New, or begun again.
            wanted = first if playlist.is_endlist else end - _LIVE_SEGMENTS
        start_s, next_byte = 0.0, 0
        for number, segment in enumerate(segments, first):
            part = _part(segment, segment.key, number, next_byte)
            header = segment.init_section and _part(segment.init_section, segment.key, 0, 0)
            if number >= wanted:
                self._listed.append((start_s, header, part))
            start_s, next_byte = start_s + (segment.duration or 0.0), part.stop or 0
        self._next_number = max(wanted, end)
        self._complete = playlist.is_endlist
        self._period_s = min(max((playlist.target_duration or 2) / 2, 0.25), 2.0)

    def _read(self, part: _Part) -> bytes:
        data = self._hls.client.read(part.url, part.start, part.stop)[1]
        if not part.key_url or _SIGNATURE.match(data):  # A header may come before the key's tag.
            return data
        return b"".join(
            decrypted(iter([data]), self._shared(_Part(part.key_url, 0, None, None, b"")), part.iv)
        )

    def _fail(self, error: Exception) -> None:
        self.failure = f"Some of the stream's subtitles could not be read: {cause_of(error)}."


def _part(entry: Any, key: Any, number: int, next_byte: int) -> _Part:
    """A range with no offset follows the one before, and a key with no IV takes the segment's number."""
    start, stop = 0, None
    if entry.byterange:
        length, _, offset = entry.byterange.partition("@")
        start = int(offset or next_byte)
        stop = start + int(length)
    if not key or key.method != "AES-128":
        return _Part(entry.uri, start, stop, None, b"")
    return _Part(
        entry.uri, start, stop, key.uri, (int(key.iv, 16) % 2**128 if key.iv else number).to_bytes(16)
    )
