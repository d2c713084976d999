"""One connection to a source: a container's packets, or a camera's pictures.

`packets` runs on the thread that waits for the source, and `decode` on the one that wants the frames.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import av
import cv2

from ...protocol.errors import InputError
from ..captions import Captions, RawCue, caption_data
from ..picture_subtitles import PictureDecoder, is_pictures, is_teletext, teletext_advice
from ..text_tracks import choose_text_stream, packet_cue
from ..video_clock import Clock
from ..video_decoding import Decoded, Decoder, Picture, frame_rate
from ..video_files import (
    is_broadcast,
    origin_s,
    packet_time_s,
    picture_stream,
    read_packets,
    seconds,
)
from .connection import Connection, opened
from .hls_text import HlsText
from .items import TRANSPORT_WRAP_S, Arrival, Caption, Item, Notice, PictureCaption, cause_of
from .sources import Source

_NOTES_EVERY_S = 1.0


class Packet(NamedTuple):
    data: Any
    size: int
    stamp_s: float | None  # When a picture is decoded, on the stream's clock. None for the rest.
    is_picture: bool
    is_key: bool


class WantedText(NamedTuple):
    caption_channel: int
    language: str | None  # None is that of the sound.


class Feed(Protocol):
    description: str
    recorded: bool  # It has an end, and would come as fast as it is read.
    bursty: bool  # It is live, but comes seconds at a time.

    def packets(self) -> Iterator[Packet]: ...
    def begin(self, time_s: float) -> None: ...
    def decode(self, packet: Packet, wall_s: float, *, skip: bool) -> list[Item]: ...
    def flush(self, wall_s: float) -> list[Item]: ...


@contextmanager
def connected(source: Source, timeout_s: float, wanted: WantedText | None) -> Iterator[Feed]:
    if source.kind == "camera":
        # Each of its backends would complain of a missing camera.
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        capture = cv2.VideoCapture(int(source.location) if source.location.isdigit() else source.location)
        cv2.utils.logging.setLogLevel(level)
        try:
            if not capture.isOpened():
                cause = "check that it is plugged in, that no other program has it, and your permission"
                raise InputError(source.shown, f"it cannot be opened: {cause}")
            yield _CameraFeed(capture)
        finally:
            capture.release()
    else:
        with opened(source, timeout_s) as connection:
            yield _ContainerFeed(source, connection, wanted)


class _ArrivalClock:
    """Times the pictures of a source that does not stamp them."""

    def __init__(self, first_s: float = 0.0) -> None:
        self._time_s = first_s
        self._wall_s: float | None = None

    def tick(self, wall_s: float) -> float:
        if self._wall_s is not None:
            self._time_s += max(wall_s - self._wall_s, 1e-5)
        self._wall_s = wall_s
        return round(self._time_s, 6)


class _CameraFeed:
    """Through OpenCV, which knows each system's cameras by number."""

    description = "a camera"
    recorded = bursty = False

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self._clock = _ArrivalClock()

    def packets(self) -> Iterator[Packet]:
        while (read := self._capture.read())[0]:
            yield Packet(read[1], read[1].nbytes, None, is_picture=True, is_key=True)

    def begin(self, time_s: float) -> None:
        self._clock = _ArrivalClock(time_s)

    def decode(self, packet: Packet, wall_s: float, *, skip: bool) -> list[Item]:
        if skip:
            return []
        time_s = self._clock.tick(wall_s)
        frame = av.VideoFrame.from_numpy_buffer(packet.data, "bgr24")
        return [Arrival(Picture(time_s, frame, 1.0), time_s, wall_s)]

    def flush(self, wall_s: float) -> list[Item]:
        return []


class _ContainerFeed:
    def __init__(self, source: Source, connection: Connection, wanted: WantedText | None) -> None:
        self._container = container = connection.container
        self._hls, self._failure = connection.hls, connection.failure
        self._picture = picture = picture_stream(container)
        form = container.format.name
        self.description = f"{picture.codec_context.name} in {form.partition(',')[0]}"
        on_web = source.scheme in ("http", "https")
        self.recorded = (
            source.kind == "file"
            or ((on_web or form == "rtsp") and bool(container.duration))
            # From a server that cannot seek, a file tells only its size.
            or (connection.is_web_file and form != "mpjpeg")
        )
        self.bursty = not self.recorded and (form == "hls" or source.kind == "pipe")
        self._unstamped = not self.recorded and form in ("mpjpeg", "mjpeg", "jpeg_pipe")
        self._wraps = form in ("mpegts", "hls")
        self._splices = not self.recorded or form == "hls" or is_broadcast(container)
        decoder = Decoder(container, None, splices=False)
        self._streams: list[Any] = decoder.streams
        self._text_failure: str | None = None

        # One kind of text only, or each line would come twice.
        self._hls_text: HlsText | None = None
        self._text_index: int | None = None
        self._captions: Captions | None = None
        self._showing: RawCue | None = None
        self._pictures: PictureDecoder | None = None
        self._has_captions = False
        if wanted:
            self._choose_text(source, wanted, decoder.sound.language if decoder.sound else None)

    def _choose_text(self, source: Source, wanted: WantedText, sound_language: str | None) -> None:
        file = Path(source.location) if source.kind == "file" else None
        if self._hls:
            text = HlsText(self._hls)
            if text.find(wanted.language or self._hls.sound_language or sound_language):
                self._hls_text = text
                return
            self._text_failure = text.failure
        if chosen := choose_text_stream(self._container, file, wanted.language):
            self._text_index = chosen.index
            self._streams.append(chosen)
            if not is_pictures(chosen):
                return
            self._pictures = PictureDecoder()
        elif teletext := next(filter(is_teletext, self._container.streams.subtitles), None):
            self._text_failure = f"{source.shown}: {teletext_advice(source.shown, teletext)}."
        self._captions = Captions(wanted.caption_channel)

    def packets(self) -> Iterator[Packet]:
        text, done = self._hls_text, threading.Event()
        if text and not self.recorded:
            threading.Thread(target=text.follow, args=(done,), name="hls-text", daemon=True).start()
        played_s, step_s = 0.0, float(1 / frame_rate(self._picture))
        try:
            for packet in read_packets(self._container, self._streams):
                is_picture = packet.stream_index == self._picture.index
                if text and self.recorded and is_picture:
                    played_s += seconds(packet.duration or 0, packet) or step_s
                    text.fetch(played_s + 1)
                stamp_s = packet_time_s(packet) if is_picture and not self._unstamped else None
                yield Packet(packet, packet.size, stamp_s, is_picture, is_picture and packet.is_keyframe)
        finally:
            done.set()
        if failure := self._failure():
            raise failure

    def begin(self, time_s: float) -> None:
        known = self._container.start_time is not None
        origin = origin_s(self._container, self._picture) - time_s if known else None
        self._shift_s = 0.0 if known else time_s
        self._decoder = Decoder(self._container, origin, splices=self._splices)
        step_s = float(1 / frame_rate(self._picture))
        self._text_clock: Clock[tuple[bytes, float]] = Clock(origin, step_s, splices=self._splices)
        self._arrivals = _ArrivalClock(time_s)
        self._offset_s: float | None = None  # `pts_s` less `time_s`.
        self._noted_s = time.monotonic()

    def decode(self, packet: Packet, wall_s: float, *, skip: bool) -> list[Item]:
        """With `skip`, only its text is taken."""
        data: av.Packet = packet.data
        if data.stream_index == self._text_index:
            return self._text_cue(data)
        items = self._caption_cues(data, packet.stamp_s) if packet.stamp_s is not None else []
        if not skip:
            items += self._arrive(self._decoder.feed(data), wall_s)
        if time.monotonic() - self._noted_s > _NOTES_EVERY_S:
            items += self._notes()
        return items

    def flush(self, wall_s: float) -> list[Item]:
        items = self._arrive(self._decoder.flush(), wall_s)
        if self._captions:
            items += [Caption(cue) for cue in self._captions.flush()]
        if self._pictures:
            items += [PictureCaption(cue, True, self._text_index or 0) for cue in self._pictures.flush()]
        return items + self._notes()

    def _arrive(self, frames: list[Decoded], wall_s: float) -> list[Item]:
        items: list[Item] = []
        for decoded in frames:
            time_s = self._arrivals.tick(wall_s) if self._unstamped else decoded.time_s + self._shift_s
            pts_s = None if self._unstamped or decoded.frame.pts is None else decoded.frame.time
            if pts_s is None:
                pts_s = time_s + (self._offset_s or 0.0)
            if self._wraps:
                pts_s %= TRANSPORT_WRAP_S
            if isinstance(decoded, Picture):
                if self._offset_s is not None and abs(jump_s := pts_s - time_s - self._offset_s) > 0.5:
                    items.append(Notice("jumped", f"The stream's clock jumped by {jump_s:+.1f} s."))
                self._offset_s = pts_s - time_s
                if self._hls_text:
                    items += [Caption(cue) for cue in self._hls_text.due(pts_s, time_s)]
            items.append(Arrival(decoded._replace(time_s=time_s), pts_s, wall_s))
        return items

    def _caption_cues(self, packet: av.Packet, stamp_s: float) -> list[Item]:
        delay_s = 0.0 if packet.pts is None else seconds(packet.pts, packet) - stamp_s
        data = caption_data(packet) if self._captions else b""
        items: list[Item] = []
        for decoded_s, (held, later_s) in self._text_clock.feed(stamp_s, (data, delay_s)):
            if self._captions:
                now_s = decoded_s + self._shift_s
                # At a wrap, the time of showing may already be on the next clock.
                shown_s = now_s + (later_s if 0 <= later_s < 2 else 0.0)
                items += [Caption(cue) for cue in self._captions.feed(held, shown_s, now_s)]
                if (showing := self._captions.showing) and showing != self._showing:
                    items.append(Caption(showing, final=False))
                self._showing, self._has_captions = showing, self._has_captions or bool(showing)
        return items

    def _text_cue(self, packet: av.Packet) -> list[Item]:
        if packet.pts is None:
            return []
        start_s = (self._text_clock.beside(seconds(packet.pts, packet)) or 0.0) + self._shift_s
        if not self._pictures:
            return [Caption(cue)] if (cue := packet_cue(packet, start_s)) else []
        if self._has_captions:  # Captions need no reading, so they take over where there are both.
            self._pictures.flush()
            return []
        before, index = self._pictures.showing, packet.stream_index
        items: list[Item] = [PictureCaption(cue, True, index) for cue in self._pictures.feed(packet, start_s)]
        if (showing := self._pictures.showing) and not (before and before.start_s == showing.start_s):
            is_timed = self._container.streams[index].name == "dvdsub"  # No other kind is sure of its end.
            items.append(PictureCaption(self._pictures.flush()[0] if is_timed else showing, is_timed, index))
        return items

    def _notes(self) -> list[Item]:
        self._noted_s = time.monotonic()
        clock = self._text_clock
        for record in (clock.gaps_s, clock.splices_s, clock.dropped_s):
            record.clear()
        notes = self._decoder.take_notes(jumps=False)  # Those are told at once.
        if self._hls and (error := self._hls.take_skipped()):
            notes.append(f"A segment was left out: {cause_of(error)}.")
        if self._hls_text:
            self._text_failure, self._hls_text.failure = self._hls_text.failure, None
        if self._text_failure:
            notes.append(self._text_failure)
            self._text_failure = None
        return [Notice("damaged", " ".join(notes))] if notes else []
