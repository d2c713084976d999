"""Opens each kind of live source with FFmpeg, set for little delay."""

import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from shutil import which
from typing import NamedTuple
from urllib.parse import urlsplit

from av.container import InputContainer
from av.error import FFmpegError

from ...protocol.errors import InputError
from ..video_files import open_container, open_video
from . import hls
from .http_client import CertificateError, HttpClient, PieceReader, RangeReader
from .sources import Source

# Left alone, FFmpeg studies five seconds of a stream before it gives the first packet.
_QUICK = {"analyzeduration": "500000", "fpsprobesize": "3"}
# Neither `file` nor `http`: whatever the server sends could name any address.
_NETWORK = {"protocol_whitelist": "tls,httpproxy,tcp,udp,rtp,srtp,rtmp,rtmps"}
# By scheme, less any final s. PyAV warns the user of an option that goes unused.
_BY_SCHEME = {
    "rtsp": {"rtsp_flags": "prefer_tcp"},
    "rtmp": {"tcp_nodelay": "1"},
    "tcp": {"tcp_nodelay": "1"},
    "udp": {"overrun_nonfatal": "1", "buffer_size": str(2**22)},
    "rtp": {"buffer_size": str(2**22)},
}
_READ_BY_US = _QUICK | {"protocol_whitelist": "none"}
_SECURE_PORTS = {"rtmps": 443, "rtsps": 322}
_SRT_PROGRAM = "srt-live-transmit"


class Connection(NamedTuple):
    container: InputContainer
    hls: "hls.Hls | None" = None
    is_web_file: bool = False  # The server has stated its size.
    failure: Callable[[], Exception | None] = lambda: None  # Why the packets have ended too soon.


@contextmanager
def opened(source: Source, timeout_s: float) -> Iterator[Connection]:
    """Reading fails after `timeout_s` of silence, except from a pipe, which cannot be opened again.

    FFmpeg's errors quote the URL: show only their `strerror`.
    """
    with ExitStack() as own:
        if source.kind == "file":
            connection = Connection(open_video(Path(source.location)))
        elif source.kind == "pipe":
            url = "pipe:0" if source.location == "-" else f"file:{source.location}"
            connection = Connection(
                open_container(url, _QUICK | {"protocol_whitelist": url.partition(":")[0]})
            )
        elif source.scheme in ("http", "https"):
            connection = _open_web(source, timeout_s, own)
        elif source.scheme == "srt":
            connection = _open_srt(source, timeout_s, own)
        else:
            connection = _open_network(source, timeout_s)
        with connection.container:
            try:
                yield connection
            except (FFmpegError, InputError) as error:
                raise connection.failure() or error from None


def _open_web(source: Source, timeout_s: float, own: ExitStack) -> Connection:
    client = HttpClient(source.location, timeout_s)
    download = own.enter_context(closing(client.open(source.location)))
    head = download.peek(512).removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith(b"#EXTM3U"):
        return _open_hls(hls.Hls(client, download.url, download.read_text_bytes()), timeout_s)
    if head.startswith(b"<") and b"<MPD" in download.peek(4096):
        raise InputError(source.shown, "it is DASH, which is not read: give the stream's HLS address")
    file = RangeReader(client, download) if download.takes_ranges else PieceReader(iter(download))
    own.callback(file.close)
    try:
        container = open_container(file, _READ_BY_US)
    except FFmpegError as error:
        raise file.failure or error from None
    return Connection(container, None, bool(download.length_bytes), lambda: file.failure)


def _open_hls(stream: hls.Hls, timeout_s: float) -> Connection:
    # A playlist is rightly silent for the length of a segment.
    how = {"format": "hls", "io_open": stream.open, "timeout": 3 * timeout_s}
    try:
        container = open_container(stream.master, _READ_BY_US | hls.OPTIONS, **how)
    except FFmpegError as error:
        raise stream.failure or stream.take_skipped() or error from None
    return Connection(container, stream, failure=lambda: stream.failure)


def _open_network(source: Source, timeout_s: float) -> Connection:
    options = _QUICK | _NETWORK | _BY_SCHEME[source.scheme.removesuffix("s")]
    if source.scheme in _SECURE_PORTS:
        options["tls_verify"] = "1"
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
    try:
        return Connection(open_container(source.location, options, timeout=timeout_s))
    except FFmpegError:
        if source.scheme in _SECURE_PORTS:
            _check_certificate(source, timeout_s)
        raise


def _check_certificate(source: Source, timeout_s: float) -> None:
    """FFmpeg reports a certificate that it has refused as an input/output error."""
    parts = urlsplit(source.location)
    address = parts.hostname, parts.port or _SECURE_PORTS[source.scheme]
    with suppress(OSError), socket.create_connection(address, timeout_s) as plain:
        try:
            ssl.create_default_context().wrap_socket(plain, server_hostname=parts.hostname).close()
        except ssl.SSLCertVerificationError as error:
            raise CertificateError(source.location, error) from None


def _open_srt(source: Source, timeout_s: float, own: ExitStack) -> Connection:
    """PyAV's FFmpeg is built without SRT, so the protocol's own relay hands us the transport stream."""
    program = which(_SRT_PROGRAM)
    if program is None:
        raise InputError(source.shown, f"SRT needs the program {_SRT_PROGRAM} (package srt-tools or srt)")
    command = [program, "-q", "-a:no", source.location, "file://con"]
    quiet = subprocess.DEVNULL  # Its messages may quote the passphrase.
    relay = own.enter_context(subprocess.Popen(command, 0, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet))
    own.callback(relay.kill)

    def pieces() -> Iterator[bytes]:
        assert relay.stdout
        # Windows cannot wait on a pipe with a time limit, but ending the relay ends the wait anywhere.
        (impatience := threading.Timer(timeout_s, relay.kill)).start()
        own.callback(impatience.cancel)
        while piece := relay.stdout.read(2**16):
            impatience.cancel()
            yield piece

    try:
        return Connection(open_container(PieceReader(pieces()), _READ_BY_US))
    except FFmpegError:
        raise ConnectionError(0, "the connection failed, or nothing arrives") from None
