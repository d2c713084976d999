"""From the user's sources to the pipeline's jobs."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from ...drivers.stream_sources import Source
from ...drivers.video import probe, video_timing
from ...protocol.dialogue import VideoTiming
from ...protocol.live import Opening
from ...store.video_keys import video_key


def openings(sources: Sequence[Source], paced: bool) -> Iterator[Opening]:
    keys: set[str] = set()
    for source in sources:
        key = _key(source)
        yield Opening(
            source=source.name, key=key, is_file=source.kind == "file", is_copy=key in keys, paced=paced
        )
        keys.add(key)


def timing_of(source: Source) -> VideoTiming:
    """It refuses a bad file before anything starts. A stream's rate is not known until it plays."""
    return video_timing(probe(Path(source.location))) if source.kind == "file" else VideoTiming()


def _key(source: Source) -> str:
    if source.kind == "file":
        return video_key(Path(source.location))
    # Without the password or the query, whose tokens change from day to day.
    path = urlsplit(source.location).path if source.kind == "network" else ""
    return "live-" + hashlib.sha256(os.fsencode(f"{source.name} {source.shown} {path}")).hexdigest()[:16]


def location_for_actors(source: Source) -> str | None:
    """Where another process can read it, or None if only this one can.

    Standard input and a shell's `<(…)` are our own descriptors. Linux shares them, unless they are sockets.
    """
    if not (descriptor := re.fullmatch(r"-|/(?:dev|proc/self)/fd/(\d+)", source.location)):
        return source.location
    path = Path(f"/proc/{os.getpid()}/fd/{descriptor[1] or 0}")
    return str(path) if path.exists() and not path.is_socket() else None
