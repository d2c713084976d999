"""Gives each video a result folder of its own, which stays its own from run to run.

A hidden file in the folder says whose it is. It is made before the work starts, so that two runs at once
cannot both take the folder.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from ..protocol.errors import InputError
from ..protocol.whole_file import HIDDEN_PREFIX
from .archive import is_result
from .results import check_writable, read_stored

_CLAIM = f"{HIDDEN_PREFIX}video"
_STEM_BYTES = 120  # Two of these and a number still make a legal name.


class _Claim(Struct):
    path: bytes
    key: str
    version: int = 1


def claim_folder(out: Path, video: Path, key: str, left: Path | None = None) -> Path:
    """`out/<stem>`, or if another video has that, `out/<stem>-<the video's folder>`, then `-2` and so on.

    `left` is the result of the same content under a name that is gone. It follows the video.
    """
    mine = _Claim(os.fsencode(place_of(video)), key)
    stem = video.stem.lstrip(".") or "video"
    prefix = f"{_short(stem)}-"
    try:
        # An earlier name may have come free, but the video's corrections are where its result is.
        taken = sorted(name for name in _listed(out) if name == stem or name.startswith(prefix))
        claims = {name: claim for name in taken if (claim := _read(out / name))}
        # The same file, perhaps changed since; or else the same content, which has moved.
        held = [name for name, claim in claims.items() if claim.path == mine.path] or [
            name for name, claim in claims.items() if claim.key == key and not os.path.lexists(claim.path)
        ]
        for name in held or _names(stem, video):
            folder = out / name
            if not held and _read(folder):
                continue
            check_writable(folder)
            if left and not held and not folder.exists():
                left.rename(folder)
                held = [name]
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (folder / _CLAIM).open("wb" if held else "xb") as file:
                file.write(msgspec.msgpack.encode(mine))
                return folder
            if _read(folder) == mine:
                return folder
    except OSError as error:
        raise InputError(out, f"cannot be written ({error.strerror})") from error
    raise AssertionError("the names never run out")


def place_of(video: Path) -> Path:
    """One spelling for every path to a file. A link to a video is a video of its own."""
    return Path(os.path.realpath(video.parent), video.name)


def release_folder(folder: Path) -> None:
    """Removes a folder that holds nothing but its claim."""
    with suppress(OSError):
        if _listed(folder) == [_CLAIM]:
            (folder / _CLAIM).unlink()
            folder.rmdir()


def _names(stem: str, video: Path) -> Iterator[str]:
    yield stem
    longer = f"{_short(stem)}-{_short(video.absolute().parent.name)}"
    yield longer
    yield from (f"{longer}-{number}" for number in count(2))


def _short(name: str) -> str:
    return os.fsencode(name)[:_STEM_BYTES].decode(errors="ignore")


def _listed(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (an archive has thousands)


def _read(folder: Path) -> _Claim | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode((folder / _CLAIM).read_bytes(), type=_Claim)
    if is_result(folder):  # Copying often leaves hidden files behind.
        with suppress(InputError):
            return _Claim(os.fsencode(place_of(Path(read_stored(folder)[0].video.path))), "")
    return None
