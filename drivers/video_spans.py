"""Reads one span of a file: from one key frame to another, both included.

Both ends follow one rule, which looks only at a frame's own packet, so neighbours always agree.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from ..protocol.records.analysis import VideoInfo
from .video import reading, seek_before, stated_duration_s
from .video_clock import GAP_S
from .video_decoding import Decoded, DecodedSound, Decoder, Picture
from .video_files import (
    is_broadcast,
    packet_time_s,
    picture_stream,
    read_packets,
    start_pts_s,
)

SOUND_LAG_S = 2.5  # Containers store sound up to a second or two after its picture.
_SOUND_MARGIN_S = 0.3  # Sound decoders need a packet or two to settle.


class SpanReader:
    """Yields the span's pictures, and the sound that goes with them. `notes` is complete after that.

    The ends are the first key frames at or after `start_s` and `end_s`; None is the video's own.
    `skipping` is that of `Decoder`.
    """

    def __init__(
        self, video: VideoInfo, start_s: float | None, end_s: float | None, *, skipping: bool = False
    ) -> None:
        self.notes: list[str] = []
        self._video = video
        self._start_s, self._end_s = start_s, end_s
        self._skipping = skipping

    def __iter__(self) -> Iterator[Decoded]:
        path = Path(self._video.path)
        with reading(path) as container:
            if self._start_s is None or seek_before(
                container, picture_stream(container), self._video.start_pts_s + self._start_s
            ):
                yield from self._read(container)
                return
        with reading(path) as container:
            yield from self._read(container)

    def _read(self, container: InputContainer) -> Iterator[Decoded]:
        # Only a reader of the whole file knows how far the clock has jumped in all.
        whole = self._start_s is None and self._end_s is None
        splices = whole and is_broadcast(container)
        decoder = Decoder(container, self._video.start_pts_s, splices=splices, skipping=self._skipping)
        packets = read_packets(container, decoder.streams)
        if self._start_s is not None:
            packets = self._from_key(decoder, packets, self._start_s)
        last_s: float | None = None
        sound_s = -float("inf")
        ended = False
        for batch in chain(map(decoder.feed, packets), map(Decoder.flush, [decoder])):
            for decoded in batch:
                if isinstance(decoded, DecodedSound):
                    sound_s = decoded.time_s
                    yield decoded
                elif not ended and (last_s is not None or self._opens(decoder, container, decoded)):
                    last_s = decoded.time_s
                    ended = self._is_key_from(decoder, decoded.key_pts, self._end_s)
                    yield decoded
            if ended:
                break
        if last_s is None:
            return
        self.notes += decoder.take_notes()
        if not ended:
            self._note_end(container)
        elif decoder.sound and sound_s < last_s + _SOUND_MARGIN_S:
            yield from self._late_sound(decoder, packets, last_s)

    def _is_key_from(self, decoder: Decoder, key_pts: int | None, bound_s: float | None) -> bool:
        if key_pts is None or bound_s is None:
            return False
        time_s = float(key_pts * (decoder.picture.time_base or 1)) - self._video.start_pts_s
        return time_s >= bound_s - 1e-6

    def _opens(self, decoder: Decoder, container: InputContainer, picture: Picture) -> bool:
        if self._start_s is None:
            self._note_start(decoder, container, picture.time_s)
            return True
        # In an open group, frames shown before the key frame come after it. They are the last span's.
        return self._is_key_from(decoder, picture.key_pts, self._start_s)

    def _from_key(
        self, decoder: Decoder, packets: Iterator[av.Packet], start_s: float
    ) -> Iterator[av.Packet]:
        """Skips to the key frame without decoding, but keeps its sound, which may be stored before it."""
        sound: deque[av.Packet] = deque()
        for packet in packets:
            if packet.stream_index != decoder.picture.index:
                sound.append(packet)
                continue
            if (now_s := packet_time_s(packet)) is not None:
                while sound and (packet_time_s(sound[0]) or 0.0) < now_s - _SOUND_MARGIN_S:
                    sound.popleft()
            if self._is_key_from(decoder, decoder.key_pts(packet), start_s):
                return chain(sound, [packet], packets)
        return iter(())

    def _late_sound(self, decoder: Decoder, packets: Iterator[av.Packet], last_s: float) -> Iterator[Decoded]:
        for packet in packets:
            past_s = (packet_time_s(packet) or 0.0) - self._video.start_pts_s - last_s
            is_sound = packet.stream_index != decoder.picture.index
            if is_sound:
                yield from decoder.feed(packet)
            if past_s > (_SOUND_MARGIN_S if is_sound else SOUND_LAG_S):
                return

    def _note_start(self, decoder: Decoder, container: InputContainer, first_s: float) -> None:
        stream_s = start_pts_s(decoder.picture)
        if stream_s is not None and first_s - (stream_s - self._video.start_pts_s) > GAP_S / 4:
            self.notes.append(f"The picture before {first_s:.1f} s cannot be decoded, and was skipped.")
        tracks = list(container.streams.audio)
        if decoder.sound is None:
            self.notes.append("The video has no readable sound, so lips are not checked against speech.")
        elif len(tracks) > 1:
            language = f" ({decoder.sound.language})" if decoder.sound.language else ""
            number = tracks.index(decoder.sound) + 1
            self.notes.append(f"Of {len(tracks)} sound tracks, number {number}{language} was used.")

    def _note_end(self, container: InputContainer) -> None:
        stated_s, true_s = stated_duration_s(container), self._video.duration_s
        if not is_broadcast(container) and stated_s > true_s + GAP_S:
            self.notes.append(
                f"The file claims {stated_s:.1f} s but ends at {true_s:.1f} s: it may have been cut short."
            )
