"""Follows an HLS stream's WebVTT subtitles. FFmpeg would ignore their X-TIMESTAMP-MAP (RFC 8216, 3.5)."""

import io
import re
import threading
from collections import deque
from collections.abc import Iterator
from itertools import accumulate
from math import remainder
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import av
import m3u8
import urllib3
from av.error import FFmpegError

from .captions import RawCue
from .stream_items import TRANSPORT_WRAP_S
from .video_files import seconds

_MOST_BYTES = 2**24
_MOST_WAITING = 5000
_LATE_S = 30.0  # Live subtitles may be listed this long after their pictures.
_LIVE_SEGMENTS = 3
_FAILURES = (urllib3.exceptions.HTTPError, FFmpegError, OSError, ValueError, LookupError, TypeError)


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

    def __init__(self, url: str, timeout_s: float) -> None:
        self.failure: str | None = None  # For the taker to report and clear.
        self._master = url
        self._http = urllib3.PoolManager(timeout=timeout_s, retries=urllib3.Retry(3, connect=0, read=0))
        self._url: str | None = None
        self._listed: deque[tuple[float, str]] = deque()  # Segments to fetch, by their start.
        self._next_number: int | None = None
        self._complete = False
        self._period_s = 1.0
        self._recent: deque[RawCue] = deque(maxlen=64)  # A cue is repeated in each segment that it spans.
        self._lock = threading.Lock()
        self._waiting: deque[RawCue] = deque(maxlen=_MOST_WAITING)

    def find(self) -> bool:
        """Whether the stream has subtitles. It takes the default ones."""
        try:
            url, master = self._playlist(self._master)
            tracks = [media for media in master.media if media.type == "SUBTITLES" and media.uri]
            if tracks:
                best = max(tracks, key=lambda media: (media.forced != "YES", media.default == "YES"))
                self._url = urljoin(url, best.uri)
        except _FAILURES as error:
            self._fail(error)
        return self._url is not None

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
                for cue in segment_cues(self._get(self._listed.popleft()[1])[1]):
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

    def close(self) -> None:
        self._http.clear()

    def _list(self) -> None:
        assert self._url
        url, playlist = self._playlist(self._url)
        first, segments = playlist.media_sequence or 0, playlist.segments
        end = first + len(segments)
        wanted: Any = self._next_number
        if wanted is None or end < wanted - _LIVE_SEGMENTS:  # New, or begun again.
            wanted = first if playlist.is_endlist else end - _LIVE_SEGMENTS
        starts_s = accumulate((segment.duration or 0.0 for segment in segments), initial=0.0)
        for number, (segment, start_s) in enumerate(zip(segments, starts_s, strict=False), first):
            if number >= wanted:
                self._listed.append((start_s, urljoin(url, segment.uri)))
        self._next_number = max(wanted, end)
        self._complete = playlist.is_endlist
        self._period_s = min(max((playlist.target_duration or 2) / 2, 0.25), 2.0)

    def _playlist(self, url: str) -> tuple[str, Any]:
        url, data = self._get(url)
        return url, m3u8.loads(data.decode("utf-8-sig", errors="replace"))

    def _get(self, url: str) -> tuple[str, bytes]:
        """Where redirects led, and what was there."""
        parts = urlsplit(url)
        login = parts.username and unquote(f"{parts.username}:{parts.password or ''}")
        headers = urllib3.make_headers(basic_auth=login or None)
        # urllib3 logs the URLs that it is given, so this one goes without its password.
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        response = self._http.request("GET", bare, headers=headers, preload_content=False)
        with response:
            data = response.read(_MOST_BYTES + 1)
        if response.status != 200 or len(data) > _MOST_BYTES:
            raise ValueError
        for step in response.retries.history if response.retries else ():
            url = urljoin(url, step.redirect_location or "")
        return url, data

    def _fail(self, error: Exception) -> None:
        # The error's own words may quote the URL.
        self.failure = f"Some of the stream's subtitles could not be read ({type(error).__name__})."
