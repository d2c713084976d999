"""Plays HLS (RFC 8216). FFmpeg follows the playlists and joins the segments, and we fetch them for it.

FFmpeg is shown a master playlist of our own, with one variant and its sound. So it never downloads
the other variants, and never meets subtitles, which `hls_text.py` reads.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urljoin

import m3u8
from Cryptodome.Cipher import AES

from ...protocol.errors import InputError
from ..picture import COLOUR_AREA_PX
from .http_client import CertificateError, HttpClient, PieceReader

OPTIONS = {
    "live_start_index": "-1",
    # Both would have FFmpeg treat our files as its own connections.
    "http_persistent": "0",
    "http_multiple": "0",
    # These guard local files from a playlist. Only `HttpClient` opens its addresses, and it reads none.
    "extension_picky": "0",
    "allowed_extensions": "ALL",
    "allowed_segment_extensions": "ALL",
}
_ADDRESS = re.compile(r'^[^#\s].*|(?<=[:,]URI=")[^"]+', re.MULTILINE)
_SOUND_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac", "stpp", "wvtt")


def parse_playlist(url: str, data: bytes) -> Any:
    """With every address in it absolute."""
    try:
        return m3u8.loads(_absolute(url, data))
    except (ValueError, LookupError, TypeError, m3u8.ParseError):
        raise InputError("playlist", "its playlist is damaged") from None


def decrypted(pieces: Iterator[bytes], key: bytes, iv: bytes) -> Iterator[bytes]:
    """AES-128 in CBC mode, less the padding of the last block (RFC 8216, 4.3.2.4)."""
    if len(key) != AES.block_size or len(iv) != AES.block_size:
        raise OSError(0, "its key is not one for AES-128")
    cipher, held = AES.new(key, AES.MODE_CBC, iv), b""
    for piece in pieces:
        held += piece
        ready = max(len(held) - 1, 0) // AES.block_size * AES.block_size
        yield cipher.decrypt(held[:ready])
        held = held[ready:]
    if len(held) == AES.block_size:
        last = cipher.decrypt(held)
        yield last[: -last[-1]]


class Hls:
    """`master` is the playlist to give FFmpeg, and `open` its `io_open`."""

    def __init__(self, client: HttpClient, url: str, data: bytes) -> None:
        self.client = client
        self.subtitles: list[Any] = []  # The renditions that go with the variant.
        self.sound_language: str | None = None
        self.failure: Exception | None = None  # What ended the stream.
        self._skipped: Exception | None = None
        self._fetched = {url: (url, data)}  # Playlists that FFmpeg has yet to ask for.
        playlist, sound = parse_playlist(url, data), None
        if playlist.is_variant:
            variant = self._choose_variant(playlist.playlists)
            url, info = variant.uri, variant.stream_info
            self.subtitles = _group(playlist.media, "SUBTITLES", info.subtitles)
            sound = max(_group(playlist.media, "AUDIO", info.audio), key=_sound_rank, default=None)
            self.sound_language = sound and sound.language
        self._playlists = {url}
        rows = ["#EXTM3U", "#EXT-X-STREAM-INF:BANDWIDTH=1", url]
        if sound and sound.uri:
            self._playlists.add(sound.uri)
            rows[1] += ',AUDIO="sound"'
            rows.insert(1, f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="sound",NAME="sound",URI="{sound.uri}"')
        self.master = PieceReader(iter(["\n".join([*rows, ""]).encode()]))

    def open(self, url: str, _flags: int, options: Mapping[str, str]) -> PieceReader:
        return PieceReader(self._pieces(url, options))

    def take_skipped(self) -> Exception | None:
        """Why the latest segment that could not be fetched was left out."""
        skipped, self._skipped = self._skipped, None
        return skipped

    def _choose_variant(self, variants: list[Any]) -> Any:
        """The smallest that has all the detail that is used, or the next best if that is not there."""
        failure: Exception = InputError("playlist", "its playlist lists no video")
        for variant in sorted(variants, key=_variant_rank):
            try:
                self._fetched = {variant.uri: self.client.read(variant.uri)}
                return variant
            except CertificateError:
                raise
            except (InputError, OSError) as error:
                failure = error
        raise failure

    def _pieces(self, url: str, options: Mapping[str, str]) -> Iterator[bytes]:
        if self.failure:
            return
        try:
            if url in self._playlists:
                yield _absolute(*(self._fetched.pop(url, None) or self.client.read(url))).encode()
                return
            start, stop = int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None
            with closing(self.client.open(url.removeprefix("crypto+"), start, stop)) as download:
                if url.startswith("crypto+"):
                    yield from decrypted(iter(download), *(bytes.fromhex(options[k]) for k in ("key", "iv")))
                else:
                    yield from download
        except (InputError, OSError) as error:
            self._skipped = error
            if url in self._playlists or isinstance(error, CertificateError):
                self.failure = error


def _absolute(url: str, data: bytes) -> str:
    """FFmpeg does not learn where a redirect has led us."""
    text = data.decode("utf-8-sig", errors="replace")
    return _ADDRESS.sub(lambda found: urljoin(url, found[0].strip()), text)


def _group(renditions: list[Any], kind: str, group: str | None) -> list[Any]:
    of_kind = [each for each in renditions if each.type == kind]
    if group is None and kind == "SUBTITLES":  # Some packagers forget to tie them to the variant.
        return of_kind
    return [each for each in of_kind if each.group_id == group]


def _variant_rank(variant: Any) -> tuple[bool, bool, float, int]:
    info = variant.stream_info
    codecs = [codec.strip().lower() for codec in (info.codecs or "video").split(",")]
    is_sound = not info.resolution and all(codec.startswith(_SOUND_CODECS) for codec in codecs)
    # By width too, since a film's variant for 720p is less than 720 high.
    width, height = info.resolution or (0, 0)
    area_px = max(width * height, max(width, height) ** 2 * 9 / 16)
    if area_px >= COLOUR_AREA_PX:
        return is_sound, False, area_px, info.bandwidth or 0
    return is_sound, True, -area_px, -(info.bandwidth or 0)


def _sound_rank(rendition: Any) -> tuple[bool, bool]:
    return "describes-video" not in (rendition.characteristics or ""), rendition.default == "YES"
