"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

HIDDEN_PREFIX = ".onscreen-"


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """Replaces `path` at one stroke when the block ends well: a reader sees the old file or the new one."""
    draft = path.with_name(f"{HIDDEN_PREFIX}{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def save_whole(path: Path, content: bytes, advice: str = "") -> None:
    """For a path that the user chose: makes its folder, and reports a failure as theirs to mend."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_whole(path) as file:
            file.write(content)
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror}){advice}") from error
