"""What the caller does only for a cluster, before it starts Ray's driver."""

import hashlib
import socket
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from ...protocol.addresses import Address
from ...protocol.errors import InputError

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
