"""What `live` is to play: channels from the command line, and from a file that may be saved at any time."""

import difflib
import hashlib
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import langcodes
import msgspec

from ...actors.subtitle_pictures import read_pictures
from ...dialogue.files import decode, read_bytes
from ...dialogue.live import Transcript
from ...drivers.streams.sources import Source, parse_source
from ...drivers.text_tracks import picture_file
from ...drivers.video import probe, video_timing
from ...protocol.errors import InputError
from ...protocol.events import SOURCE_NAME
from ...protocol.live_messages import ResumePoint, StreamJob
from ...protocol.records.dialogue import VideoTiming
from ...store.video_keys import video_key
from ..options import LiveOptions

MOST_CHANNELS = 64
_TEXTS = "subtitles", "script", "aliases", "cast"


class _Table(msgspec.Struct, kw_only=True):
    """`[sources.NAME]`. What it leaves out is as on the command line, and an empty string is none."""

    url: str | int
    subtitles: str | None = None
    script: str | None = None
    aliases: str | None = None
    cast: str | None = None
    language: str | None = None
    caption_channel: Literal[1, 2, 3, 4] | None = None
    least_confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


@dataclass(frozen=True)
class Channel:
    """Two that are equal play alike, so going from one to the other needs no restart."""

    source: Source
    text: tuple[Path | None, ...]  # As in `_TEXTS`.
    text_edited_ns: tuple[int, ...]
    language: str | None
    caption_channel: int
    least_confidence: float = field(compare=False)

    @classmethod
    def of(cls, source: Source, options: LiveOptions) -> "Channel":
        if options.language and not langcodes.tag_is_valid(options.language):
            raise InputError(options.language, "a language is a code such as en or pt-BR")
        text = tuple((path := getattr(options, name)) and path.absolute() for name in _TEXTS)
        edited = tuple(path.stat().st_mtime_ns for path in text if path and os.path.isfile(path))  # noqa: PTH113
        return cls(source, text, edited, options.language, options.caption_channel, options.least_confidence)

    def job(self, options: LiveOptions, *, for_actors: bool) -> StreamJob:
        """It refuses a bad video or bad text before anything starts."""
        source, is_file = self.source, self.source.kind == "file"
        location = location_for_actors(source) if for_actors else source.location
        if location is None:
            raise InputError(source.shown, "actors cannot read it here: use the inline engine")
        # A stream's rate is not known until it plays.
        timing = video_timing(probe(Path(source.location))) if is_file else VideoTiming()
        subtitles, script, aliases, cast = self.text
        if pictures := subtitles and picture_file(subtitles, self.language):
            read_pictures(pictures)
        Transcript(None if pictures else subtitles, script, aliases, timing=timing, cast=cast)
        paced = math.isfinite(options.speed)
        return StreamJob(
            span="",
            resume_point=ResumePoint(source=source.name, key=_key(source), is_file=is_file, paced=paced),
            kind=source.kind,
            location=location,
            shown=source.shown,
            speed=options.speed,
            subtitles=subtitles and str(subtitles),
            script=script and str(script),
            aliases=aliases and str(aliases),
            cast=cast and str(cast),
            timing=timing,
            caption_channel=self.caption_channel,
            language=self.language,
            previews=options.web is not None,
        )


Lineup = dict[str, tuple[Channel, StreamJob]]


class Channels:
    """The `lineup` of the command line's sources and the file's. One thread may `look` for a new one."""

    def __init__(self, sources: Iterable[Source], options: LiveOptions, *, for_actors: bool) -> None:
        self.problem = ""  # With the file as it is now.
        self._options, self._for_actors = options, for_actors
        self._fixed = {source.name: Channel.of(source, options) for source in sources}
        self._seen = self._taken = self._mark()
        self.lineup: Lineup = {}
        self._take()

    def look(self) -> None:
        """Raises the fault of a file that was saved broken. The last good lineup then stays."""
        before, self._seen = self._seen, self._mark()
        if self._seen == before != self._taken:  # Until it has stood still, an editor may be writing it.
            self._taken = self._seen
            try:
                self._take()
                self.problem = ""
            except InputError as error:
                self.problem = str(error)
                raise

    def _mark(self) -> tuple[int, ...]:
        try:
            found = self._options.config and self._options.config.stat()
        except OSError:
            return ()
        return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if found else ()

    def _take(self) -> None:
        path, lineup = self._options.config, {}
        listed = read_channels(path, self._options) if path else {}
        if path and (twice := sorted(listed.keys() & self._fixed.keys())):
            raise InputError(path, f"{twice[0]} is also the name of a source on the command line")
        for name, channel in (self._fixed | listed).items():
            old, job = self.lineup.get(name, (None, None))
            try:
                if job is None or channel != old:
                    job = channel.job(self._options, for_actors=self._for_actors)
            except InputError as error:
                raise (
                    InputError(path, f"[sources.{name}]: {error}") if path and name in listed else error
                ) from None
            lineup[name] = channel, job
        self.lineup = lineup


def read_channels(path: Path, options: LiveOptions) -> dict[str, Channel]:
    """No error repeats a value, since a password may be in it."""
    text = decode(path, read_bytes(path))
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "; a path with \\ needs 'single quotes'" if re.search(r'"[^"\n]*\\', text) else ""
        raise InputError(path, f"not TOML: {error}{hint}") from None
    tables = document.get("sources")
    if not isinstance(tables, dict) or len(document) > 1:
        raise InputError(path, "it must hold a table [sources.NAME] for each channel, and nothing else")
    if len(tables) > MOST_CHANNELS:
        raise InputError(path, f"it has {len(tables)} channels, and the limit is {MOST_CHANNELS}")
    channels = {}
    for name, table in tables.items():
        if not (SOURCE_NAME.fullmatch(name) and isinstance(table, dict)):
            raise InputError(path, "a channel is [sources.NAME], with up to 64 letters, digits, - and _")
        try:
            channels[name] = _channel(name, table, path.absolute().parent, options)
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(path, f"[sources.{name}]: {str(error).replace('`$.', '`')}") from None
    return channels


def _channel(name: str, written: Mapping[str, Any], folder: Path, options: LiveOptions) -> Channel:
    known = _Table.__struct_fields__
    written = {key.replace("-", "_"): value for key, value in written.items()}
    if unknown := [key for key in written if key not in known]:
        nearest = difflib.get_close_matches(unknown[0], known, 1)
        raise InputError(unknown[0], f"no such setting: use {', '.join(nearest or known)}")
    if any(isinstance(value, str) and re.search(r"[\0-\x1f]", value) for value in written.values()):
        raise InputError("a value", "it holds a control character; a path with \\ needs 'single quotes'")
    table = msgspec.convert(written, _Table, strict=False)  # A number may be in quotes.
    own = {key: value for key in known[1:] if (value := getattr(table, key)) is not None}
    for key in own.keys() & _TEXTS:
        own[key] = own[key] and folder / os.path.expanduser(own[key])  # noqa: PTH111 (It never raises.)
    url = str(table.url).strip()
    if url in ("", "-", "/dev/stdin"):
        raise InputError("url", "it must be an address, a camera or a file")
    if not (url.isdecimal() or re.search(r"[@?]|:[/0-9]", url[2:])):
        url = str(folder / os.path.expanduser(url))  # noqa: PTH111
    channel = Channel.of(parse_source(f"{name}={url}"), replace(options, **own))
    return replace(channel, language=channel.language or None)


def location_for_actors(source: Source) -> str | None:
    """Where another process can read it, or None if only this one can.

    Standard input and a shell's `<(…)` are our own descriptors. Linux shares them, unless they are sockets.
    """
    if not (descriptor := re.fullmatch(r"-|/(?:dev|proc/self)/fd/(\d+)", source.location)):
        return source.location
    path = Path(f"/proc/{os.getpid()}/fd/{descriptor[1] or 0}")
    return str(path) if path.exists() and not path.is_socket() else None


def _key(source: Source) -> str:
    if source.kind == "file":
        return video_key(Path(source.location))
    # Without the password or the query, whose tokens change from day to day.
    path = urlsplit(source.location).path if source.kind == "network" else ""
    return "live-" + hashlib.sha256(os.fsencode(f"{source.name} {source.shown} {path}")).hexdigest()[:16]
