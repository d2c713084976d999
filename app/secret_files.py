"""Passwords and tokens that are kept in files, where `ps` does not show them."""

from pathlib import Path

from ..protocol.errors import InputError

_MOST_BYTES = 4096


def read_secret(path: Path) -> str:
    """Without its line end. PowerShell's `>` writes UTF-16."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror}") from error
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, errors="replace").strip("\r\n")
