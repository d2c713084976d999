"""Makes every HTTP request of a stream, so that all share one login, proxy, cookie jar and trust store.

FFmpeg could fetch for itself, but some of its versions do not check the certificates of a playlist's
segments, and none says why it refused one. `urllib` is used because it never logs a URL.
"""

import gzip
import io
import ssl
import string
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from ...protocol.errors import InputError

MOST_TEXT_BYTES = 2**24  # Of a playlist, a key or a segment of subtitles.
_CHUNK_BYTES = 2**16
_FINAL_STATUSES = (400, 401, 403, 404)


class CertificateError(InputError):
    def __init__(self, url: str, error: ssl.SSLCertVerificationError) -> None:
        host = urlsplit(url).hostname
        super().__init__(str(host), f"the certificate of {host} is not trusted: {error.verify_message}")


class HttpClient:
    """Raises `InputError` where asking again cannot help, and else `OSError`. Neither quotes the URL."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        parts = urlsplit(url)
        logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:  # Other hosts that a playlist names never get it.
            origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/"
            logins.add_password(None, origin, unquote(parts.username), unquote(parts.password or ""))
        proxies = urllib.request.getproxies()
        if "http" in proxies:
            proxies.setdefault("https", proxies["http"])  # As FFmpeg does for the other kinds of stream.
        # Only these handlers, since a playlist or a redirect could name a local file.
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            urllib.request.ProxyHandler({key: proxies[key] for key in proxies.keys() & {"http", "https"}}),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=ssl.create_default_context()),
            urllib.request.DataHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDigestAuthHandler(logins),
            urllib.request.HTTPBasicAuthHandler(logins),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)
        self._opener.addheaders = [("User-Agent", "onscreen"), ("Accept", "*/*")]

    def open(self, url: str, start: int = 0, stop: int | None = None) -> "Download":
        """The bytes from `start` up to `stop`, as they arrive."""
        parts = urlsplit(url)
        bare = quote(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), string.punctuation)
        ranged = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
        try:
            response = self._opener.open(urllib.request.Request(bare, headers=ranged), None, self._timeout_s)
        except HTTPError as error:
            error.close()
            cause = f"the server answered {error.code} {error.reason}"
            final = error.code in _FINAL_STATUSES
            raise InputError(str(parts.hostname), cause) if final else OSError(0, cause) from None
        except (OSError, HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, URLError) else error
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise CertificateError(url, reason) from None
            raise _network_error(reason) from None
        return Download(response, start, stop)

    def read(self, url: str, start: int = 0, stop: int | None = None) -> tuple[str, bytes]:
        """Where redirects led, and the small file that was there."""
        with closing(self.open(url, start, stop)) as download:
            return download.url, download.read_text_bytes()


class Download:
    """One response's body. Iterating over it gives pieces as they arrive."""

    def __init__(self, response: "urllib.request._UrlopenRet", start: int, stop: int | None) -> None:
        self.url: str = response.url
        self._response = response
        length = response.headers.get("Content-Length", "")
        self.length_bytes = int(length) if length.isdecimal() else None
        self.takes_ranges = response.headers.get("Accept-Ranges") == "bytes" and bool(self.length_bytes)
        zipped = response.headers.get("Content-Encoding") == "gzip"  # Some servers zip playlists unasked.
        self._body = gzip.GzipFile(fileobj=response) if zipped else response
        self._unwanted = 0 if response.status == 206 else start  # A server may ignore the range.
        self._left = None if stop is None else stop - start
        self._head = b""

    def peek(self, count: int) -> bytes:
        """At least `count` bytes, if there are so many. They are still to come."""
        while len(self._head) < count and (piece := self._next_piece()):
            self._head += piece
        return self._head

    def __iter__(self) -> Iterator[bytes]:
        head, self._head = self._head, b""
        yield head
        yield from iter(self._next_piece, b"")

    def read_text_bytes(self) -> bytes:
        if len(data := self.peek(MOST_TEXT_BYTES + 1)) > MOST_TEXT_BYTES:
            raise OSError(0, f"a playlist or its text is over the limit of {MOST_TEXT_BYTES >> 20} MiB")
        return data

    def close(self) -> None:
        self._response.close()

    def _next_piece(self) -> bytes:
        try:
            while self._unwanted and (skipped := self._body.read1(min(self._unwanted, _CHUNK_BYTES))):
                self._unwanted -= len(skipped)
            count = _CHUNK_BYTES if self._left is None else min(self._left, _CHUNK_BYTES)
            piece = self._body.read1(count) if count else b""
        except (OSError, HTTPException, EOFError) as error:
            raise _network_error(error) from None
        if count and not piece and getattr(self._response, "length", None):
            raise OSError(0, "the server hung up early")
        if self._left is not None:
            self._left -= len(piece)
        return piece


class PieceReader:
    """A file for FFmpeg to read. It ends at a failure and keeps it, since PyAV mislays what we raise."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.failure: Exception | None = None
        self._pieces, self._piece = pieces, io.BytesIO()

    def read(self, size: int) -> bytes:
        try:
            while not (data := self._piece.read(size)):
                self._piece = io.BytesIO(next(self._pieces))
        except StopIteration:
            return b""
        except (OSError, InputError) as error:
            self.failure = error
            return b""
        return data

    def close(self) -> None:
        self._pieces = iter(())  # A generator closes its download as it is let go.


class RangeReader(PieceReader):
    """A whole file on a server that takes ranges. An MP4 may keep its index at the end."""

    def __init__(self, client: HttpClient, download: Download) -> None:
        super().__init__(iter(download))
        self._client, self._url, self._size = client, download.url, download.length_bytes or 0
        self._position = 0

    def read(self, size: int) -> bytes:
        data = super().read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position != self._position:
            self._position, self._piece, self._pieces = position, io.BytesIO(), self._from(position)
        return position

    def _from(self, position: int) -> Iterator[bytes]:
        if position < self._size:
            with closing(self._client.open(self._url, position)) as download:
                yield from download


def _network_error(error: object) -> OSError:
    if isinstance(error, TimeoutError):
        return OSError(0, "nothing arrives")
    return OSError(0, getattr(error, "strerror", None) or f"the request failed ({type(error).__name__})")
