"""Knows a video by its content, wherever it lies and whatever it is called."""

import hashlib
import os
from pathlib import Path

from ..protocol.errors import InputError

_SAMPLES = 32
_SAMPLE_BYTES = 2**16


def video_key(path: Path) -> str:
    """A digest of the file's size and of 2 MB from all through it. It serves as `Programme.key`."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            digest = hashlib.sha256(str(size).encode())
            for index in range(_SAMPLES):
                file.seek(max(size - _SAMPLE_BYTES, 0) * index // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    return digest.hexdigest()[:32]
