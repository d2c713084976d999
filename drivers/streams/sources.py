"""Reads `NAME=URL` and its kin. A URL may hold secrets, so only `Source.shown` is ever printed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from ...protocol.errors import InputError
from ...protocol.events import SOURCE_NAME

SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp")


@dataclass(frozen=True)
class Source:
    name: str  # Fit for an event's `source`.
    kind: Literal["file", "pipe", "camera", "network"]
    location: str = field(repr=False)  # Never log or store this.
    shown: str  # For people: no user, password, path or query, since any of them may be a key.

    @property
    def scheme(self) -> str:
        return self.location.partition("://")[0] if self.kind == "network" else ""


def parse_source(text: str) -> Source:
    """A URL, a camera's index or device, `-` for standard input, or a file; `NAME=` may come first."""
    named = re.fullmatch(r"([^=/\\:@?]+)=(.*)", text, re.DOTALL)
    if not named or os.path.lexists(text):
        return _unnamed(text)
    source = _unnamed(named[2])
    if not SOURCE_NAME.fullmatch(named[1]):
        raise InputError(source.shown, "the name before its = must be up to 64 letters, digits, - and _")
    return replace(source, name=named[1])


def parse_sources(texts: Iterable[str]) -> list[Source]:
    """Names that would be the same get a number: `studio`, `studio-2`."""
    sources: dict[str, Source] = {}
    for text in texts:
        source = parse_source(text)
        name, number = source.name, 1
        while name in sources:
            number += 1
            name = f"{source.name[:58]}-{number}"
        sources[name] = replace(source, name=name)
    if sum(source.location == "-" for source in sources.values()) > 1:
        raise InputError("-", "standard input can be only one of the sources")
    return list(sources.values())


def _unnamed(text: str) -> Source:
    if text in ("-", "/dev/stdin"):
        if os.isatty(0):
            raise InputError("standard input", "it is a terminal: pipe a video stream into the command")
        return Source("stdin", "pipe", "-", "standard input")
    if camera := re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", text):
        return Source(f"camera{camera[1]}", "camera", camera[1], f"camera {camera[1]}")
    if text.startswith("/dev/v4l/"):
        return Source(_name(Path(text).name), "camera", text, text)
    if os.path.exists(text):  # noqa: PTH110 (`Path.exists` raises on a long URL, and quotes it.)
        kind = "pipe" if Path(text).is_fifo() else "file"
        return Source(_name(Path(text).stem), kind, text, text)
    if url := re.fullmatch(r"\s*([A-Za-z][A-Za-z0-9+]*)://(.*?)\s*", text, re.DOTALL):
        return _network(url[1].lower(), url[2])
    if re.search(r"[@?]|:[/0-9]", text[2:]):  # Perhaps a mistyped URL.
        raise InputError("the source", "no such file, and an address begins like rtsp:// or https://")
    raise InputError(text or "the source", "no such file")


def _network(scheme: str, rest: str) -> Source:
    location, hidden = f"{scheme}://{rest}", f"{scheme}://…"
    if scheme not in SCHEMES:
        raise InputError(hidden, f"not a kind of stream that can be read: use {', '.join(SCHEMES)}")
    try:
        parts = urlsplit(location)
        host, _ = parts.hostname, parts.port
    except ValueError:
        cause = "its host or port is malformed; in a password, write / ? # as %2F %3F %23"
        raise InputError(hidden, cause) from None
    # With an @ further on, what looks like the host may be the start of a password.
    if "@" in parts.path + parts.query + parts.fragment:
        return Source(scheme, "network", location, hidden)
    return Source(_name(host or scheme), "network", location, f"{scheme}://{parts.netloc.rpartition('@')[2]}")


def _name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:64] or "source"
