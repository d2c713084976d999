"""Reads the subtitles inside a video: a track of text or of pictures, or CEA-608 captions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import langcodes
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Disposition, Stream

from ..protocol.errors import InputError, PictureSubtitlesError
from ..protocol.records.analysis import VideoInfo
from .captions import Captions, RawCue, caption_data
from .picture_subtitles import PictureCue, PictureDecoder, is_pictures, is_teletext, teletext_advice
from .video import can_seek, reading, seek_before
from .video_clock import Clock
from .video_decoding import frame_rate
from .video_files import (
    is_broadcast,
    open_container,
    packet_time_s,
    picture_stream,
    read_packets,
    seconds,
    sound_stream,
)

_CAPTION_CARRIERS = frozenset({"mpeg2video", "h264", "hevc"})
_SAMPLED_FROM_BYTES = 256 << 20  # A smaller file is read whole in a blink.
_SAMPLE_EVERY_S, _SAMPLE_PACKETS = 30, 30
_UNTIMED_CUE_S = 5.0
_LARGEST_BLANK_BYTES = 100  # Of a packet that only clears the screen.
_VOBSUB_INDEX, _VOBSUB_PICTURES = b"# VobSub index", b"\0\0\1\xba"
# Ten minutes, which are not kept in memory.
_DEEP_PROBE = {"analyzeduration": "600M", "probesize": "1G", "fflags": "+nobuffer"}


class TextTrack(NamedTuple):
    cues: list[RawCue]  # In order of their start, on the clock of `time_s`.
    description: str  # For the user, such as "subtitle track 2 (en)".
    forced: bool = False  # It holds only signs and foreign lines, and the video has nothing fuller.


class PictureTrack(NamedTuple):
    """Subtitles that are pictures, which are still to be read."""

    path: Path
    stream_index: int
    origin_s: float
    description: str
    forced: bool = False

    def cues(self) -> Iterator[PictureCue]:
        decoder = PictureDecoder()
        with _reading_subtitles(self.path) as container:
            for packet in read_packets(container, [container.streams[self.stream_index]]):
                if packet.pts is not None:
                    yield from decoder.feed(packet, seconds(packet.pts, packet) - self.origin_s)
        yield from decoder.flush()


class Offer(NamedTuple):
    """What is known of one of several tracks of text."""

    language: str | None
    forced: bool = False
    default: bool = False
    commentary: bool = False
    cues: int | None = None  # A stream cannot tell.
    pictures: bool = False


def ranked_offers(offers: list[Offer], language: str | None) -> list[int]:
    """Their places, the best for naming first. Files, streams and playlists all choose by this."""
    wanted, most = _language(language), max((offer.cues or 0 for offer in offers), default=0)

    def rank(place: int) -> tuple[int, ...]:
        offer = offers[place]
        fit = _fit(_language(offer.language), wanted)
        # Forced tracks are often not marked so.
        sparse = offer.cues < most * (1 if offer.forced else 0.25) if offer.cues else offer.forced
        # A handful of signs in the right language is worth less than every line, untagged.
        first = not offer.commentary, bool(fit) and not sparse, fit, not (sparse or offer.pictures)
        return *first, offer.cues or 0, not sparse, offer.default

    return sorted((place for place, offer in enumerate(offers) if offer.cues != 0), key=rank, reverse=True)


def choose_text_stream(container: InputContainer, file: Path | None, language: str | None) -> Stream | None:
    """The track to play. In a `file`, the cues are counted first, as `read_text_track` counts them."""
    sound = sound_stream(container, picture_stream(container))
    wanted = _language(language or (sound.language if sound else None))
    streams: list[Any] = [
        stream
        for stream in container.streams.subtitles
        if (is_pictures(stream) or (_is_text(stream) and stream.codec_context.name != "cc_dec"))
        and (not language or _fit(_language(stream.language), wanted))
    ]
    counts = None
    if file and len(streams) > 1:
        with reading(file) as again:
            counts = _read_cues(again, [again.streams[stream.index] for stream in streams], 0.0)[1]
    return _best_stream(streams, counts, wanted)


def picture_file(path: Path, language: str | None = None) -> PictureTrack | None:
    """The subtitles in a `.sup` file, or in an `.idx` and `.sub` pair. None for any other file."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return None
    if not start.startswith((b"PG\0", _VOBSUB_PICTURES, _VOBSUB_INDEX)):
        return None
    if start.startswith((_VOBSUB_PICTURES, _VOBSUB_INDEX)):
        index, pictures = (
            path.with_suffix(s.upper() if path.suffix.isupper() else s) for s in (".idx", ".sub")
        )
        if missing := next((each for each in (index, pictures) if not each.is_file()), None):
            raise PictureSubtitlesError(
                path, f"DVD subtitles are a pair of files, and {missing.name} is missing"
            )
        path = index
    try:
        with reading(path) as container:
            streams = [stream for stream in container.streams.subtitles if is_pictures(stream)]
            best = _best_stream(streams, _read_cues(container, streams, 0.0)[1], _language(language))
            if best:
                return PictureTrack(path, best.index, 0.0, path.name)
    except InputError:
        pass
    raise PictureSubtitlesError(
        path, "these subtitles are pictures, but they are empty or too damaged to read"
    )


def read_text_track(
    video: VideoInfo,
    language: str | None = None,
    read_pictures: Callable[[PictureTrack], TextTrack] | None = None,
) -> TextTrack | None:
    """The fullest subtitles in `language`, or None if the video has none at all.

    `language` is a code such as "en", "fre" or "pt-BR", or a caption channel from "CC1" to "CC4". By
    default the sound's language is preferred. It raises InputError when the video has subtitles, but
    only in other languages than the one asked for, as teletext, or as pictures that it cannot read.
    """
    path = Path(video.path)
    if language and language.upper() in ("CC1", "CC2", "CC3", "CC4"):
        if track := _read_captions(video, [int(language[-1])]):
            return track
        raise InputError(path, f"it has no captions on {language.upper()}")
    asked = _language(language)
    if language and not asked:
        raise InputError(language, "not a language code, such as en, fre or pt-BR")
    with _reading_subtitles(path) as container:
        sound = sound_stream(container, picture_stream(container))
        wanted = asked or _language(sound.language if sound else None)
        streams = list(container.streams.subtitles)
        languages = {stream.index: _language(stream.language) for stream in streams}
        fits = {index: _fit(tag, wanted) for index, tag in languages.items()}
        offered = [stream for stream in streams if fits[stream.index] or not asked]
        readable = [stream for stream in offered if _is_text(stream) or is_pictures(stream)]
        cues, counts = _read_cues(container, readable, video.start_pts_s)
        track = None
        if best := _best_stream(readable, counts, wanted):
            tag = f" ({languages[best.index]})" if languages[best.index] else ""
            description = f"subtitle track {streams.index(best) + 1}{tag}"
            forced = bool(best.disposition & Disposition.forced)
            if is_pictures(best):
                track = PictureTrack(
                    path, best.index, video.start_pts_s, f"{description}, as pictures", forced
                )
            else:
                track = TextTrack(cues[best.index], description, forced)
                if fits[best.index] and not forced:
                    return track
        has_pictures = any(map(is_pictures, readable))
        advice = next((teletext_advice(str(path), each) for each in offered if is_teletext(each)), None)
    track = _read_captions(video, [1, 3, 2, 4]) or track
    if isinstance(track, PictureTrack):
        if not read_pictures:
            raise PictureSubtitlesError(path, "its subtitles are pictures, not text")
        try:
            return read_pictures(track)
        except PictureSubtitlesError as error:
            raise PictureSubtitlesError(path, advice or error.cause) from error
    if track:
        return track
    if advice:
        raise PictureSubtitlesError(path, advice)
    if has_pictures:
        raise PictureSubtitlesError(path, "its subtitles are pictures, but their tracks are empty")
    if streams and not offered:
        found = ", ".join(sorted({tag for tag in languages.values() if tag}))
        raise InputError(path, f"it has no subtitles in {language}, only in {found}")
    return None


@contextmanager
def _reading_subtitles(path: Path) -> Iterator[InputContainer]:
    """A DVD's program stream lists no tracks. One is found only by reading as far as its first cue."""
    with reading(path) as container:
        if container.format.name != "mpeg":
            yield container
            return
    with open_container(f"file:{path}", _DEEP_PROBE) as container:
        container.seek(0, unsupported_byte_offset=True)
        yield container


def _language(code: str | None) -> str | None:
    """One spelling for "fr", "fra" and "fre". None for a missing or meaningless code."""
    if not code or not langcodes.tag_is_valid(code):
        return None
    tag = langcodes.standardize_tag(code)
    return None if tag in ("und", "mul", "mis", "zxx") else tag


def _fit(tag: str | None, wanted: str | None) -> int:
    """2 for the wanted language, 1 if either is unknown, and 0 for another."""
    if tag is None or wanted is None:
        return 1
    return 2 if langcodes.tag_distance(wanted, tag, ignore_script=True) < 10 else 0


def _is_text(stream: Any) -> bool:
    return bool(stream.codec_context and stream.codec_context.codec.text_sub)


def _best_stream(streams: list[Any], counts: dict[int, int] | None, language: str | None) -> Any:
    offers = [
        Offer(
            stream.language,
            forced=bool(stream.disposition & Disposition.forced),
            default=bool(stream.disposition & Disposition.default),
            commentary=bool(stream.disposition & Disposition.comment),
            cues=counts[stream.index] if counts else None,
            pictures=is_pictures(stream),
        )
        for stream in streams
    ]
    return next((streams[place] for place in ranked_offers(offers, language)), None)


def _read_cues(
    container: InputContainer, streams: list[Any], origin_s: float
) -> tuple[dict[int, list[RawCue]], dict[int, int]]:
    """The cues of each track of text, and how many each track has. Pictures are only counted."""
    pictures = {stream.index: 0 for stream in streams if is_pictures(stream)}
    cues: dict[int, list[RawCue]] = {stream.index: [] for stream in streams}
    captions = {stream.index: Captions() for stream in streams if stream.codec_context.name == "cc_dec"}
    for packet in read_packets(container, streams) if streams else ():
        if packet.pts is None:
            continue
        index, start_s = packet.stream_index, seconds(packet.pts, packet) - origin_s
        if index in pictures:
            pictures[index] += packet.size > _LARGEST_BLANK_BYTES
        elif index in captions:
            cues[index] += captions[index].feed(bytes(packet)[: packet.size // 3 * 3], start_s)
        elif cue := packet_cue(packet, start_s):
            cues[index].append(cue)
    for index, decoder in captions.items():
        cues[index] += decoder.flush()
    counts = {index: len(found) for index, found in cues.items()} | pictures
    return {index: sorted(found, key=lambda cue: cue.start_s) for index, found in cues.items()}, counts


def packet_cue(packet: av.Packet, start_s: float) -> RawCue | None:
    """What a packet of a text track says, if anything."""
    end_s = start_s + (seconds(packet.duration or 0, packet) or _UNTIMED_CUE_S)
    return RawCue(start_s, end_s, text) if (text := _packet_text(packet).strip()) else None


def _packet_text(packet: Any) -> str:
    codec: Any = packet.stream.codec_context
    if codec.name in ("srt", "subrip", "webvtt", "text"):  # Their decoders would drop voices.
        return bytes(packet).decode(errors="replace").replace("\r\n", "\n").rstrip("\0")
    try:
        events = [event.ass.decode(errors="replace").split(",", 8) for event in codec.decode(packet)]
    except FFmpegError:
        return ""
    # An ASS event: order, layer, style, speaker, three margins, effect, text.
    lines = [f"<v {e[3]}>{e[8]}" if e[3] and e[8] else e[8] for e in events if len(e) == 9]
    return "\n".join(lines).replace("\\N", "\n").replace("\\n", " ").replace("\\h", " ")


def _read_captions(video: VideoInfo, channels: list[int]) -> TextTrack | None:
    """The first of these channels that says anything. CEA-608 does not state its language."""
    if not _may_have_captions(video):
        return None
    decoders = {channel: Captions(channel) for channel in channels}
    cues: dict[int, list[RawCue]] = {channel: [] for channel in channels}
    for data, shown_s, decoded_s in _timed_caption_data(video):
        for channel, decoder in decoders.items():
            cues[channel] += decoder.feed(data, shown_s, decoded_s)
    for channel, decoder in decoders.items():
        if found := cues[channel] + decoder.flush():
            return TextTrack(found, f"closed captions (CC{channel})")
    return None


def _may_have_captions(video: VideoInfo) -> bool:
    """Captioned streams carry data, if only padding, in every frame. So samples of a large file tell."""
    with reading(Path(video.path)) as container:
        stream = picture_stream(container)
        if stream.codec_context.name not in _CAPTION_CARRIERS:
            return False
        if (container.size or 0) < _SAMPLED_FROM_BYTES or not can_seek(video):
            return True
        for time_s in range(_SAMPLE_EVERY_S // 2, int(video.duration_s) + 1, _SAMPLE_EVERY_S):
            seek_before(container, stream, video.start_pts_s + time_s)
            if any(map(caption_data, islice(read_packets(container, [stream]), _SAMPLE_PACKETS))):
                return True
    return False


def _timed_caption_data(video: VideoInfo) -> Iterator[tuple[bytes, float, float]]:
    """For each packet, what `Captions.feed` takes."""
    with reading(Path(video.path)) as container:
        stream = picture_stream(container)
        step_s = float(1 / frame_rate(stream))
        clock: Clock[tuple[bytes, float]] = Clock(video.start_pts_s, step_s, splices=is_broadcast(container))
        for packet in read_packets(container, [stream]):
            data, stamp_s = caption_data(packet), packet_time_s(packet)
            delay_s = 0.0 if packet.pts is None or stamp_s is None else seconds(packet.pts, packet) - stamp_s
            if packet.dts is None and stamp_s is not None:  # As at the start of Matroska.
                yield data, clock.beside(stamp_s) or 0.0, 0.0
                continue
            for decoded_s, (held, later_s) in clock.feed(stamp_s, (data, delay_s)):
                yield held, decoded_s + later_s, decoded_s
