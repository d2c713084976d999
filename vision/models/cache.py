"""The folder of downloaded and prepared models, which any number of runs may share."""

import hashlib
import os
from pathlib import Path

import msgspec
import platformdirs

from ...protocol.whole_file import save_whole

# Raised whenever a prepared graph changes. It is part of the path, so versions never meet.
_VERSION = 3


class Prepared(msgspec.Struct, frozen=True):
    identity: str
    stamp: tuple[int, int]  # Of the prepared file. One that has changed since is made again.
    suffix: str = ".onnx"

    @property
    def path(self) -> Path:
        return _prepared_path(self.identity, self.suffix)


def cache_folder() -> Path:
    root = os.environ.get("ONSCREEN_CACHE") or platformdirs.user_cache_dir("onscreen", appauthor=False)
    return Path(root).expanduser().absolute() / "models"


def store(path: Path, content: bytes) -> None:
    """Writes a file of the cache whole or not at all."""
    save_whole(path, content, "; set ONSCREEN_CACHE to another folder")


def recall(source: Path) -> Prepared | None:
    """What was prepared from `source`, if neither file has changed. It reads no weights."""
    try:
        prepared = msgspec.json.decode(_record_path(source).read_bytes(), type=Prepared)
        return prepared if _stamp(prepared.path) == prepared.stamp else None
    except (OSError, msgspec.MsgspecError):
        return None


def remember(source: Path, identity: str, content: bytes, suffix: str = ".onnx") -> Prepared:
    path = _prepared_path(identity, suffix)
    # Copies of one model share a prepared file. Writing it again would outdate their records.
    if not (path.is_file() and path.read_bytes() == content):
        store(path, content)
    prepared = Prepared(identity, _stamp(path), suffix)
    store(_record_path(source), msgspec.json.encode(prepared))
    return prepared


def _prepared_path(name: str, suffix: str) -> Path:
    return cache_folder() / f"prepared-{_VERSION}" / f"{name}{suffix}"


def _record_path(source: Path) -> Path:
    key = ascii((str(source.absolute()), _stamp(source), source.stat().st_ctime_ns))
    return _prepared_path(hashlib.sha256(key.encode()).hexdigest()[:24], ".json")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
