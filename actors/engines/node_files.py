"""How an actor on a cluster comes by the caller's models and videos."""

import fcntl
import hashlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...protocol.errors import InputError
from ...protocol.remote_files import FileClient
from ...vision.models.cache import cache_folder, store
from .cluster import digest_of


def with_own_models(settings: Struct, models: dict[str, tuple[str, str]], files: FileClient) -> Struct:
    paths = {field: _own_copy(Path(path), digest, files) for field, (path, digest) in models.items()}
    return replace(settings, **{field: str(path) for field, path in paths.items()})


def read_videos_through(files: FileClient) -> None:
    from ...drivers import video_files  # Only sources need FFmpeg.

    video_files.open_elsewhere = files.open_unless_shared


def _own_copy(path: Path, digest: str, files: FileClient) -> Path:
    remote = files.open_unless_shared(path)
    if remote is None:
        return path
    copy = cache_folder() / "received" / f"{digest}{path.suffix}"
    copy.parent.mkdir(parents=True, exist_ok=True)
    with (copy.parent / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # One actor fetches it for the whole node.
        if not copy.is_file() or digest_of(copy) != digest:
            content = remote.readall()
            if hashlib.sha256(content).hexdigest() != digest:
                raise InputError(path, "it changed while it was being read")
            store(copy, content)
    return copy
