"""Turns subtitles that are pictures into cues: a whole track for a file, and one by one on air."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from ..drivers.captions import RawCue
from ..drivers.picture_subtitles import alphabet_advice
from ..drivers.streams.items import Caption, Notice, PictureCaption
from ..drivers.text_tracks import PictureTrack, TextTrack
from ..protocol.errors import InputError, PictureSubtitlesError
from ..protocol.whole_file import save_whole
from ..store.video_keys import video_key
from ..vision.models.cache import cache_folder
from ..vision.subtitle_reading import SubtitleReader

_VERSION = 2  # Raised whenever the reading changes.
_MOST_WAITING = 16


def read_pictures(track: PictureTrack) -> TextTrack:
    """An episode takes half a minute, so what was read is kept for the next time that it is named."""
    known = f"{_VERSION} {video_key(track.path)} {track.path.stat().st_mtime_ns} {track.stream_index}"
    kept = _kept_folder() / hashlib.sha256(known.encode()).hexdigest()[:32]
    with suppress(OSError, msgspec.DecodeError):
        return TextTrack(
            msgspec.json.decode(kept.read_bytes(), type=list[RawCue]), track.description, track.forced
        )
    reader, cues = SubtitleReader(), []
    for cue in track.cues():
        if text := reader.read(cue.pictures):
            cues.append(RawCue(cue.start_s, cue.end_s, text))
        if reader.has_seen_enough and not reader.is_legible:
            break
    if not reader.is_legible:
        raise PictureSubtitlesError(track.path, alphabet_advice(str(track.path), track.stream_index))
    if not cues:
        raise PictureSubtitlesError(
            track.path, "its subtitles are pictures, but none of them holds any words"
        )
    with suppress(InputError):
        save_whole(kept, msgspec.json.encode(cues))
    return TextTrack(cues, track.description, track.forced)


def forget_readings(redacted: Callable[[str], str]) -> None:
    """Deletes what was kept of the tracks whose text this changes."""
    for kept in _kept_folder().glob("*"):
        with suppress(OSError, msgspec.DecodeError):
            cues = msgspec.json.decode(kept.read_bytes(), type=list[RawCue])
            if any(redacted(cue.text) != cue.text for cue in cues):
                kept.unlink()


def _kept_folder() -> Path:
    return cache_folder().with_name("subtitles")


class LivePictures:
    """Reads on a thread of its own, so that no frame waits for it unless `waits`."""

    def __init__(self, source: str, *, waits: bool) -> None:
        self._source, self._waits = source, waits
        self._reader, self._aside = SubtitleReader(), ThreadPoolExecutor(1, "subtitles")
        self._reading: deque[tuple[PictureCaption, Future[str]]] = deque()
        self._has_warned = False

    def hear(self, caption: PictureCaption) -> None:
        if not self._has_warned and len(self._reading) < _MOST_WAITING:
            self._reading.append((caption, self._aside.submit(self._reader.read, caption.cue.pictures)))

    def take(self, *, all_of_them: bool = False) -> Iterator[Caption | Notice]:
        while self._reading and (self._waits or all_of_them or self._reading[0][1].done()):
            caption, reading = self._reading.popleft()
            if (text := reading.result()) and self._reader.is_legible:
                yield Caption(RawCue(caption.cue.start_s, caption.cue.end_s, text), caption.final)
            elif not (self._reader.is_legible or self._has_warned) and self._reader.has_seen_enough:
                self._has_warned = True
                yield Notice(
                    "damaged", f"{self._source}: {alphabet_advice(self._source, caption.stream_index)}."
                )
