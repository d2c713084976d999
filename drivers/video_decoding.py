"""Decodes one container's packets into timed frames, for files and live streams alike."""

from fractions import Fraction
from typing import Any, NamedTuple, SupportsFloat, TypeAlias

import av
from av import AudioFrame, VideoFrame
from av.container import InputContainer
from av.error import FFmpegError
from av.video.frame import PictureType
from av.video.stream import VideoStream

from .frame_skipping import CODECS, FrameSkipper, Skipped
from .video_clock import Clock
from .video_files import is_broadcast, picture_stream, sound_stream

MAX_PICTURE_SIDE_PX = 8192
_DEFAULT_RATE = Fraction(25)
# These store frames in decoding order with no time of showing, and FFmpeg's guess at it is wrong.
_DECODING_TIMES_ONLY = frozenset({"avi", "asf"})


class Picture(NamedTuple):
    time_s: float
    frame: VideoFrame
    pixel_aspect: float
    # For a key frame, at which decoding can start afresh, its packet's pts.
    key_pts: int | None = None
    skipped: Skipped | None = None  # The frame before this one, if it was not decoded.


class DecodedSound(NamedTuple):
    time_s: float
    frame: AudioFrame


Decoded: TypeAlias = Picture | DecodedSound


def frame_rate(stream: VideoStream) -> Fraction:
    """Nominal. Streams of variable rate may claim their clock's, such as 1000 or 90000."""
    rates = (stream.guessed_rate, stream.average_rate)
    return next((Fraction(r.numerator, r.denominator) for r in rates if r and r <= 300), _DEFAULT_RATE)


def _sane_aspect(ratio: SupportsFloat | None) -> float:
    return float(ratio) if ratio and 0.2 <= float(ratio) <= 5 else 1.0


def _when(times_s: list[float]) -> str:
    first, last = f"{min(times_s):.1f} s", f"{max(times_s):.1f} s"
    return f"at {first}" if first == last else f"between {first} and {last}"


class Decoder:
    """Feed it the packets of `streams`. It decodes on one thread, and damage never makes it raise.

    `origin_s` and `splices` are those of `Clock`. With `skipping`, up to half the frames are not decoded.
    """

    def __init__(
        self, container: InputContainer, origin_s: float | None, *, splices: bool, skipping: bool = False
    ) -> None:
        self.picture = picture_stream(container)
        self.sound = sound_stream(container, self.picture)
        self.streams = [self.picture, self.sound] if self.sound else [self.picture]
        self._codec = self.picture.codec_context
        self._codec.thread_count = 1
        options: dict[str, Any] = {"max_pixels": str(MAX_PICTURE_SIDE_PX**2)}
        if self._codec.name == "h264":
            # No frame is predicted from these, so nothing drifts. That does not hold for HEVC.
            options["skip_loop_filter"] = "noref"
        self._codec.options = options
        self._step_s = float(1 / frame_rate(self.picture))
        time_base = self.picture.time_base or Fraction(1)
        self._tick = time_base.numerator, time_base.denominator
        self._by_decoding_time = container.format.name in _DECODING_TIMES_ONLY
        self._skipper = None
        if skipping and self._codec.name in CODECS and not self._by_decoding_time:
            self._skipper = FrameSkipper(self._codec, self._tick[0] / self._tick[1], self._step_s)
        self._clock: Clock[tuple[VideoFrame, float, int | None, Skipped | None]] = Clock(
            origin_s, self._step_s, splices=splices
        )
        # A file's header overrules the codec on the shape of pixels, for pictures of the size it states.
        self._stated_size = None if is_broadcast(container) else (self._codec.width, self._codec.height)
        self._stated_aspect = self._aspect = _sane_aspect(self.picture.sample_aspect_ratio)
        self._key_aspects: dict[int, float] = {}  # By pts, for key frames still inside the decoder.
        self._sound_end_s: float | None = None
        self._damage_s: dict[str, list[float]] = {"picture": [], "sound": []}

    def feed(self, packet: av.Packet) -> list[Decoded]:
        if packet.stream_index != self.picture.index:
            return self._time_samples(self._decode("sound", self.sound, packet))
        pts = self.key_pts(packet)
        if self._skipper:
            self._skipper.prepare(packet)
        frames = self._decode("picture", self._codec, packet)
        if pts is not None:
            as_stated = (self._codec.width, self._codec.height) == self._stated_size
            aspect = self._stated_aspect if as_stated else _sane_aspect(self._codec.sample_aspect_ratio)
            self._key_aspects[pts] = aspect
        return self._time_pictures(frames)

    def flush(self) -> list[Decoded]:
        decoded = self._time_samples(self._decode("sound", self.sound, None)) if self.sound else []
        decoded += self._time_pictures(self._decode("picture", self._codec, None))
        return decoded + [Picture(time_s, *rest) for time_s, rest in self._clock.flush()]

    def key_pts(self, packet: av.Packet) -> int | None:
        """What `Picture.key_pts` will be for this packet of the picture stream."""
        if self._by_decoding_time:
            packet.pts = packet.dts
        return packet.pts if packet.is_keyframe else None

    def take_notes(self, *, jumps: bool = True) -> list[str]:
        """What was skipped or repaired since the last call."""
        clock = self._clock
        notes = [
            f"The {kind} is damaged {_when(times_s)}; what could not be decoded was skipped."
            for kind, times_s in self._damage_s.items()
            if times_s
        ]
        if clock.gaps_s:
            missing_s = sum(end_s - start_s for start_s, end_s in clock.gaps_s)
            edges_s = [clock.gaps_s[0][0], clock.gaps_s[-1][1]]
            notes.append(f"There is no new picture for {missing_s:.1f} s {_when(edges_s)}.")
        if clock.splices_s and jumps:
            notes.append(f"The video's clock jumps {_when(clock.splices_s)}; times carry on unbroken.")
        if clock.dropped_s:
            count = len(clock.dropped_s)
            notes.append(f"Frames stamped out of order were skipped {_when(clock.dropped_s)}: {count}.")
        for record in (*self._damage_s.values(), clock.gaps_s, clock.splices_s, clock.dropped_s):
            record.clear()
        return notes

    def _decode(self, kind: str, codec: Any, packet: av.Packet | None) -> list[Any]:
        # `packet.is_corrupt` is no guide: some multiplexers miscount packets that are all intact.
        damaged = False
        try:
            frames = codec.decode(packet)
        except FFmpegError:
            frames, damaged = [], True
        # Errors before the first picture only mean that we joined the stream between key frames.
        if self._clock.last_s is not None and (damaged or (frames and frames[0].is_corrupt)):
            self._damage_s[kind].append(self._clock.last_s)
        return frames

    def _time_pictures(self, frames: list[VideoFrame]) -> list[Decoded]:
        pictures: list[Decoded] = []
        for frame in frames:
            key_pts = None
            if frame.pts in self._key_aspects:
                self._aspect = self._key_aspects.pop(frame.pts)
                # With a rolling refresh, containers call frames keys that cannot be decoded alone.
                if frame.pict_type not in (PictureType.P, PictureType.B):
                    key_pts = frame.pts
            skipped = self._skipper.skipped_before(frame, self._time_s) if self._skipper else None
            timed = self._clock.feed(self._stamp_s(frame), (frame, self._aspect, key_pts, skipped))
            pictures += [Picture(time_s, *rest) for time_s, rest in timed]
        return pictures

    def _time_s(self, pts: int) -> float:
        return round(self._clock.beside(pts * self._tick[0] / self._tick[1]) or 0.0, 6)

    def _stamp_s(self, frame: VideoFrame) -> float | None:
        if self._by_decoding_time:
            ticks, delay_s = frame.dts, self._codec.reorder_depth * self._step_s
        elif self._skipper and self._skipper.has_skipped and frame.pts is not None:
            ticks, delay_s = frame.pts, 0.0  # After damage, FFmpeg's guess counts the frames that come out.
        else:
            ticks, delay_s = frame.best_effort_timestamp, 0.0
        return None if ticks is None else ticks * self._tick[0] / self._tick[1] - delay_s

    def _time_samples(self, frames: list[AudioFrame]) -> list[Decoded]:
        timed: list[Decoded] = []
        for frame in frames:
            stamp_s = frame.time
            time_s = self._sound_end_s if stamp_s is None else self._clock.beside(stamp_s)
            if time_s is not None and frame.sample_rate:
                self._sound_end_s = time_s + frame.samples / frame.sample_rate
                timed.append(DecodedSound(time_s, frame))
        return timed
