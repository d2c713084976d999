"""Writes a file whole or not at all."""

import os
import secrets
import sys
import tempfile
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
            with suppress(OSError):  # Some network shares cannot lock.
                _hold(file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()  # It cannot rename an open file. Elsewhere, closing would let go of it too soon.
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_abandoned(folder: Path) -> None:
    """Removes the drafts of writers that were killed."""
    for draft in folder.glob(HIDDEN_PREFIX + "[0-9a-f]" * 16):
        with suppress(OSError):
            with draft.open("rb") as file:
                _hold(file)
            draft.unlink()


def _hold(file: BinaryIO) -> None:
    """Raises if a living process holds the file. On Windows, such a file cannot be removed anyway."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def check_creatable(path: Path) -> None:
    """Raises now what making this file would raise after all the work. It creates nothing."""
    if os.path.isdir(path):  # noqa: PTH112 (It never raises.)
        raise InputError(path, "cannot be written (it is a folder)")
    try:
        tempfile.TemporaryFile(dir=next(filter(os.path.exists, path.absolute().parents))).close()
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror})") from error


def save_whole(path: Path, content: bytes, advice: str = "") -> None:
    """For a path that the user chose: makes its folder, and reports a failure as theirs to mend."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_whole(path) as file:
            file.write(content)
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror}){advice}") from error
