"""An output folder as an archive: which results it holds, and which gallery it uses.

DIR/.onscreen/gallery.db   the folder's own gallery, or
DIR/.onscreen/gallery      where the one is that the user gave
DIR/.onscreen/index.db     the search index
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..protocol.errors import InputError
from ..protocol.whole_file import HIDDEN_PREFIX, save_whole

HOME = ".onscreen"
# Only the names of the result's two records, since a search should not wait for NumPy to load.
ANALYSIS = "analysis.onscreen"
NAMES = "names.onscreen"
NO_RESULTS = "holds no results: make some with `onscreen name`"
_POINTER = "gallery"


def check_folder(path: Path) -> None:
    """Of one that a user gave as holding results."""
    if not path.is_dir():
        advice = "give a folder that `onscreen name` made, such as onscreen-out"
        raise InputError(path, f"{'is not a folder' if path.exists() else 'no such folder'}: {advice}")


def is_result(folder: Path) -> bool:
    return os.path.isfile(folder / ANALYSIS) or os.path.isfile(folder / NAMES)  # noqa: PTH113 (never raises)


def is_archive(folder: Path) -> bool:
    return os.path.isdir(folder / HOME)  # noqa: PTH112 (never raises)


def index_path(root: Path) -> Path:
    return root / HOME / "index.db"


def own_gallery(root: Path) -> Path:
    return root / HOME / "gallery.db"


def gallery_of(root: Path) -> Path:
    """The gallery that the folder was last given, or else its own. Neither need exist."""
    try:
        relative, _, absolute = os.fsdecode((root / HOME / _POINTER).read_bytes()).partition("\0")
    except OSError:
        return own_gallery(root)
    moved = Path(os.path.normpath(root.resolve() / relative))  # The two may have moved together.
    return moved if moved.is_file() else Path(absolute)


def remember_gallery(root: Path, gallery: Path) -> None:
    place, pointer = gallery.resolve(), root / HOME / _POINTER
    if place == own_gallery(root).resolve():
        pointer.unlink(missing_ok=True)
        return
    relative = place
    with suppress(ValueError):  # On another drive.
        relative = os.path.relpath(place, root.resolve())
    content = os.fsencode(f"{relative}\0{place}")
    if not pointer.is_file() or pointer.read_bytes() != content:
        save_whole(pointer, content)


def log_clock(gallery: Path) -> int | None:
    """That of its log of decisions, without loading what reads the rest. None if it cannot be read."""
    address = f"{gallery.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        return connection.execute("SELECT clock FROM log").fetchone()[0]
    return None


def roots_of(path: Path) -> list[Path]:
    """The archives that hold the results in or below `path`. One may not have been used as such yet."""
    check_folder(path)
    if is_result(path):
        return [root_of(path)]
    if is_archive(path):
        below = (entry.path for entry in os.scandir(path) if entry.is_dir() and entry.name != HOME)
        return [path, *sorted(Path(each) for each in below if os.access(f"{each}/{HOME}", os.F_OK))]
    inner: list[Path] = []
    has_own = bool([*_scan(os.fspath(path), "", set(), inner)])
    if not has_own and not inner:
        raise InputError(path, NO_RESULTS)
    return [path] * has_own + sorted(inner)


def root_of(result: Path) -> Path:
    """Its parent, unless an archive farther up has it in its index."""
    from .index import SearchIndex

    result = Path(os.path.abspath(result))  # noqa: PTH100 (a link to a result belongs where the link is)
    for parent in () if is_archive(result.parent) else result.parents[1:]:
        if os.path.isfile(index_path(parent)):  # noqa: PTH113 (never raises)
            with suppress(InputError), SearchIndex(index_path(parent)) as index:
                if index.video(result.relative_to(parent).as_posix()):
                    return parent
    return result.parent


def stamps(root: Path, known: Iterable[str], *, deep: bool) -> dict[str, str]:
    """For each result, by its path below `root`, something that changes whenever it is saved.

    Results in subfolders count if they are `known`, and with `deep` they are looked for.
    """
    top = os.fspath(root)
    found = dict(_scan(top, "", set(), [] if deep else None))
    nested = ((name, stamp_of(f"{top}/{name}")) for name in known if "/" in name)
    return found | {name: stamp for name, stamp in nested if stamp}


def stamp_of(folder: str | Path, file: str = NAMES) -> str:
    try:
        status = os.stat(f"{folder}/{file}")  # noqa: PTH116 (an archive has thousands)
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}"


def _scan(folder: str, prefix: str, seen: set[str], inner: list[Path] | None) -> Iterator[tuple[str, str]]:
    """With `inner`, it goes into other folders too, and notes those that are archives themselves."""
    seen.add(os.path.realpath(folder))
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == HOME or entry.name.startswith(HIDDEN_PREFIX) or not entry.is_dir():
                continue
            if stamp := stamp_of(entry.path):
                yield prefix + entry.name, stamp
            elif inner is not None and is_archive(Path(entry.path)):
                inner.append(Path(entry.path))
            elif inner is not None and os.path.realpath(entry.path) not in seen:
                yield from _scan(entry.path, f"{prefix}{entry.name}/", seen, inner)
