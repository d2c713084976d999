"""Replaces several files of a folder at one stroke, and keeps whatever else the folder holds.

The new files are written to a hidden draft beside the folder. The folder's other files are linked into
the draft, and the two swap names. So whenever the process dies, the folder is all old or all new.
Where the file system cannot swap, two renames do it, and `recover` undoes a death between them.
"""

import ctypes
import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..protocol.whole_file import HIDDEN_PREFIX, remove_abandoned

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


@contextmanager
def replacing(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """Yields an empty draft. On success, the files `names` written there become those of `folder`."""
    folder = folder.resolve()  # A link to a folder stays a link.
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(folder, "draft")
    with locked(folder.parent):
        _tidy(folder, names)
        remove_abandoned(folder)
        try:
            draft.mkdir()
            yield draft
            for written in draft.iterdir():
                _sync(written)
            _sync(draft)
            if folder.exists():
                _replace(folder, draft, names)
            else:
                draft.rename(folder)
            _sync(folder.parent)
        finally:
            _tidy(folder, names)


def recover(folder: Path, names: Collection[str]) -> None:
    """Clears up after a process that died while replacing `folder`."""
    folder = folder.resolve()
    if _beside(folder, "draft").exists() or _beside(folder, "old").exists():
        with locked(folder.parent):
            _tidy(folder, names)


def recover_all(parent: Path, names: Collection[str]) -> None:
    """The same for every folder in `parent`, and for any that never came to be."""
    remove_abandoned(parent)
    if any(each.suffix in (".draft", ".old") for each in parent.glob(f"{HIDDEN_PREFIX}*")):
        with locked(parent):
            for folder in list(parent.resolve().iterdir()):
                _tidy(folder, names)
            for draft in parent.glob(f"{HIDDEN_PREFIX}*.draft"):
                _remove(draft)


def _replace(folder: Path, draft: Path, names: Collection[str]) -> None:
    shutil.copytree(
        folder,
        draft,
        symlinks=True,
        ignore=lambda parent, _: names if Path(parent) == folder else (),
        copy_function=_link,
        dirs_exist_ok=True,
    )
    if not _swap(folder, draft):
        folder.rename(_beside(folder, "old"))
        draft.rename(folder)
        return
    # Bring the original folder up to date and put it back, since a shell may be standing in it.
    with suppress(OSError):  # The new files are in place whether or not this works.
        for name in names:
            (draft / name).unlink(missing_ok=True)
            if (folder / name).exists():
                _link(folder / name, draft / name)
        _sync(draft)
        _swap(folder, draft)
    _rescue(draft, folder, names)


def _tidy(folder: Path, names: Collection[str]) -> None:
    old = _beside(folder, "old")
    if old.exists() and not folder.exists():
        old.rename(folder)
    elif old.exists():
        _rescue(old, folder, names)
        _remove(old)
    _remove(_beside(folder, "draft"))


def _remove(spare: Path) -> None:
    for parent, _, _ in os.walk(spare):
        with suppress(OSError):
            Path(parent).chmod(0o700)  # The twin of a user's read-only folder could not be emptied.
    shutil.rmtree(spare, ignore_errors=True)


def _rescue(source: Path, target: Path, skipped: Collection[str] = ()) -> None:
    """Moves over what somebody saved in `source` after its files were linked."""
    for entry in list(source.iterdir()):
        twin = target / entry.name
        if entry.name in skipped:
            continue
        if not os.path.lexists(twin):
            entry.rename(twin)
        elif entry.is_dir() and not entry.is_symlink():
            _rescue(entry, twin)
        elif entry.lstat().st_mtime_ns > twin.lstat().st_mtime_ns:
            entry.replace(twin)


def _beside(folder: Path, role: str) -> Path:
    # A digest, because the folder's own name may already be as long as a name can be.
    return folder.with_name(
        f"{HIDDEN_PREFIX}{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:16]}.{role}"
    )


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT and some network shares have no hard links.
        shutil.copy2(source, target)


def _swap(first: Path, second: Path) -> bool:
    """Exchanges two names atomically. False if the system cannot."""
    if sys.platform == "win32":
        return False
    libc, a, b = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    if hasattr(libc, "renameat2"):
        return libc.renameat2(_AT_FDCWD, a, _AT_FDCWD, b, _SWAP) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(a, b, _SWAP) == 0


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    # Not every system can sync a folder. A file's error must show: a full disk may first be reported here.
    with suppress(*([OSError] if path.is_dir() else [])), _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def locked(parent: Path) -> Iterator[None]:
    """Makes writers take turns. A lock on the parent itself leaves no file, and dies with its process."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network shares cannot lock a folder.
                fcntl.flock(stack.enter_context(_opened(parent)), fcntl.LOCK_EX)
        yield
