"""Files of one machine, read in ranges by the others over a sealed connection."""

import hashlib
import io
import itertools
import os
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import zmq
from msgspec import Struct

from ..errors import InputError, OnscreenError, ProtocolError
from . import encoding
from .curve import KeyPair

_BLOCK_BYTES = 2**17
_BLOCKS_KEPT = 16  # Sound and picture may lie apart, and FFmpeg goes to and fro.
_REQUEST_BYTES = 2**14
_SAMPLES, _SAMPLE_BYTES = 8, 4096
_ASK_AGAIN_S = 5.0
_PATIENCE_S = 120.0


class FileStamp(Struct, frozen=True):
    """Equal on two machines only for one file of a shared file system. Even a true copy differs."""

    size: int
    times_ns: tuple[int, int]  # Of the last change to its content and to its inode, which no copy keeps.
    inode: int
    samples: bytes


class _Request(Struct):
    number: int
    path: str
    block: int | None = None  # None asks for the stamp.


class _Reply(Struct):
    number: int
    stamp: FileStamp | None = None
    data: bytes = b""
    changed_ns: int = 0
    error: str = ""


def _stamp(file: BinaryIO) -> FileStamp:
    status, samples = os.fstat(file.fileno()), hashlib.sha256()
    for index in range(_SAMPLES):
        file.seek(status.st_size * index // _SAMPLES)
        samples.update(file.read(_SAMPLE_BYTES))
    return FileStamp(
        status.st_size, (status.st_mtime_ns, status.st_ctime_ns), status.st_ino, samples.digest()
    )


def _is_here(path: Path, stamp: FileStamp) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _stamp(file) == stamp
    return False


class FileServer:
    """Serves the files that were offered, and no others, from a thread of its own."""

    def __init__(self, key_pair: KeyPair, host: str) -> None:
        self._offered: set[str] = set()
        self._socket = key_pair.context.socket(zmq.ROUTER)
        self._socket.linger, self._socket.maxmsgsize = 0, _REQUEST_BYTES
        self.endpoint = key_pair.bind(self._socket, host)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def offer(self, path: str) -> None:
        self._offered.add(path)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        with self._socket as socket:
            while not self._closing.is_set():
                if socket.poll(100):
                    peer, *frames = socket.recv_multipart()
                    with suppress(ProtocolError):
                        reply = self._answer(encoding.decode(frames, _Request))
                        socket.send_multipart([peer, *encoding.encode(reply)], copy=False)

    def _answer(self, request: _Request) -> _Reply:
        if request.path not in self._offered:
            return _Reply(request.number, error="it is not part of this job")
        try:
            with Path(request.path).open("rb", buffering=0) as file:
                if request.block is None:
                    return _Reply(request.number, stamp=_stamp(file))
                file.seek(request.block * _BLOCK_BYTES)
                data = file.read(_BLOCK_BYTES)
                return _Reply(request.number, data=data, changed_ns=os.fstat(file.fileno()).st_mtime_ns)
        except (OSError, OverflowError) as error:
            return _Reply(request.number, error=getattr(error, "strerror", None) or str(error))


class FileClient:
    """It belongs to one thread at a time."""

    def __init__(self, key_pair: KeyPair, endpoint: str) -> None:
        self._socket = key_pair.context.socket(zmq.DEALER)
        self._socket.linger, self._socket.maxmsgsize = 0, 2 * _BLOCK_BYTES
        key_pair.connect(self._socket, endpoint)
        self._numbers = itertools.count()

    def open_unless_shared(self, path: Path) -> "RemoteFile | None":
        """The server's file at this path, or None if this machine has that very file there."""
        stamp = self._ask(path, None).stamp
        assert stamp is not None
        return None if _is_here(path, stamp) else RemoteFile(self, path, stamp)

    def read_block(self, path: Path, stamp: FileStamp, block: int) -> bytes:
        reply = self._ask(path, block)
        whole = len(reply.data) == min(_BLOCK_BYTES, stamp.size - block * _BLOCK_BYTES)
        if reply.changed_ns != stamp.times_ns[0] or not whole:
            raise InputError(path, "it changed while it was being read")
        return reply.data

    def close(self) -> None:
        self._socket.close()

    def _ask(self, path: Path, block: int | None) -> _Reply:
        request = _Request(next(self._numbers), str(path), block)
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            self._socket.send_multipart(encoding.encode(request))
            while self._socket.poll(round(_ASK_AGAIN_S * 1000)):
                reply: _Reply = encoding.decode(self._socket.recv_multipart(), _Reply)
                if reply.number == request.number:
                    if reply.error:
                        raise InputError(path, f"it cannot be read: {reply.error}")
                    return reply
        raise OnscreenError(f"the machine that holds {path} has not answered for {_PATIENCE_S:.0f} s")


class RemoteFile(io.RawIOBase):
    def __init__(self, client: FileClient, path: Path, stamp: FileStamp) -> None:
        self.name = str(path)
        self._size = stamp.size
        self._place = 0
        self._block = lru_cache(_BLOCKS_KEPT)(lambda block: client.read_block(path, stamp, block))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and self._place < self._size:
            block, start = divmod(self._place, _BLOCK_BYTES)
            piece = memoryview(self._block(block))[start : start + len(buffer) - filled]
            buffer[filled : filled + len(piece)] = piece
            filled += len(piece)
            self._place += len(piece)
        return filled
