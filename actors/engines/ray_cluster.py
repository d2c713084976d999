"""What only a cluster needs: a head that answers, and the caller's models and videos on other nodes."""

import fcntl
import hashlib
import socket
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from ...protocol.errors import InputError
from ...protocol.transport.addresses import Address
from ...protocol.transport.remote_files import FileClient
from ...vision.models.cache import cache_folder, store

_CONNECT_S = 5.0


def reach_head(cluster: str) -> str:
    """The address as Ray takes it. Ray itself would try a wrong one for minutes."""
    if sys.platform != "linux":
        raise InputError(cluster, "clusters are for Linux only")
    if cluster == "auto":
        return cluster
    if "://" in cluster or ":" not in cluster:
        raise InputError(cluster, "expected the HOST:PORT that `ray start --head` printed, or auto")
    address = Address.parse(cluster)
    try:
        socket.create_connection(address, _CONNECT_S).close()
    except OSError as error:
        raise InputError(cluster, f"no Ray head answers there: {error.strerror or error}") from error
    return str(address)


def allow_many_sockets() -> None:
    """A node takes some twenty descriptors, and the usual soft limit is 1,024."""
    import resource

    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def model_files(settings: Struct) -> dict[str, tuple[str, str]]:
    """The path and SHA-256 of each file that the settings name, by the name of its field."""
    found: dict[str, tuple[str, str]] = {}
    for field, value in asdict(settings).items():
        if field.endswith("_path") and value:
            path = Path(value).absolute()
            try:
                found[field] = str(path), digest_of(path)
            except OSError as error:
                raise InputError(path, f"it cannot be read: {error.strerror}") from error
    return found


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
