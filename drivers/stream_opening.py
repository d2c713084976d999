"""Opens each kind of live source with FFmpeg, set for little delay."""

import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from select import select
from shutil import which

import av
from av.container import InputContainer
from av.error import FFmpegError

from ..protocol.errors import InputError
from .stream_sources import Source
from .video_files import open_video

# Left alone, FFmpeg studies five seconds of a stream before it gives the first packet.
_QUICK = {"analyzeduration": "500000", "fpsprobesize": "3"}
_NETWORK = {
    # Not `file`: a playlist could name any.
    "protocol_whitelist": "http,https,httpproxy,tls,tcp,udp,rtp,srtp,rtmp,rtmps,crypto,data",
    "live_start_index": "-1",
    "rtsp_flags": "prefer_tcp",
    "overrun_nonfatal": "1",
    "tcp_nodelay": "1",
}
_SRT_PROGRAM = "srt-live-transmit"


@contextmanager
def opened(source: Source, timeout_s: float) -> Iterator[InputContainer]:
    """Reading fails after `timeout_s` of silence, except from a pipe, which cannot be opened again.

    FFmpeg's errors quote the URL: show only their `strerror`.
    """
    if source.kind == "file":
        with open_video(Path(source.location)) as container:
            yield container
    elif source.kind == "pipe":
        with _open_pipe("pipe:0" if source.location == "-" else f"file:{source.location}") as container:
            yield container
    elif source.scheme == "srt":
        with _srt_relay(source, timeout_s) as pipe, _open_pipe(pipe) as container:
            yield container
    else:
        options = _QUICK | _NETWORK
        if source.scheme in ("udp", "rtp"):
            options["buffer_size"] = str(2**22)
        if source.scheme in ("https", "rtmps", "rtsps"):
            options["tls_verify"] = "1"
            if authorities := ssl.get_default_verify_paths().cafile:
                options["ca_file"] = authorities
        # A playlist is rightly silent for the length of a segment.
        silence_s = timeout_s * (3 if ".m3u" in source.location else 1)
        with av.open(
            source.location,
            container_options=options,
            timeout=(timeout_s, silence_s),
            metadata_errors="replace",
        ) as container:
            yield container


def _open_pipe(url: str) -> InputContainer:
    options = _QUICK | {"protocol_whitelist": url.partition(":")[0]}
    return av.open(url, container_options=options, metadata_errors="replace")


@contextmanager
def _srt_relay(source: Source, timeout_s: float) -> Iterator[str]:
    """PyAV's FFmpeg is built without SRT, so the protocol's own relay hands us the transport stream."""
    program = which(_SRT_PROGRAM)
    if program is None:
        raise InputError(source.shown, f"SRT needs the program {_SRT_PROGRAM} (package srt-tools or srt)")
    command = [program, "-q", "-a:no", source.location, "file://con"]
    quiet = subprocess.DEVNULL  # Its messages may quote the passphrase.
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as relay:
        assert relay.stdout
        try:
            if not select([relay.stdout], [], [], timeout_s)[0]:
                raise TimeoutError(0, "nothing arrives")
            yield f"pipe:{relay.stdout.fileno()}"
        except FFmpegError:
            raise ConnectionError(0, "the connection failed") from None
        finally:
            relay.kill()
