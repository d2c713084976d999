"""The files that `onscreen train` writes: plain arrays in an .npz, with a kind and a format version."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from ..protocol.errors import InputError
from ..protocol.records import Array

Kind = Literal["detector", "locator"]
T = TypeVar("T")

FILE_NAMES: dict[Kind, str] = {"detector": "hog_detector.npz", "locator": "feature_locator.npz"}
_VERSION = 1
_MAX_BYTES = 200_000_000


def shipped_path(kind: Kind) -> Path:
    return Path(__file__).with_name("weights") / FILE_NAMES[kind]


def packed_weights(kind: Kind, arrays: dict[str, Array]) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, kind=kind, version=_VERSION, **arrays)
    return content.getvalue()


def read_weights(kind: Kind, path: Path | str | None, build: Callable[[dict[str, Array]], T]) -> T:
    """What `build` makes of the file's arrays. With no path, they are the shipped ones."""
    path = Path(path or shipped_path(kind))
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            if sum(entry.file_size for entry in stored.zip.infolist()) > _MAX_BYTES:  # pyright: ignore
                raise InputError(path, f"the weights are over the limit of {_MAX_BYTES // 10**6} MB")
            arrays = dict(stored)
        if arrays.pop("version") > _VERSION:
            raise InputError(path, "a newer onscreen trained these weights; upgrade, or train them again")
        if arrays.pop("kind") != kind or not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError(kind)
        return build(arrays)
    except OSError as error:
        raise InputError(path, f"cannot read the weights: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(path, f"damaged, or not written by `onscreen train {kind}`") from error


def weights_digest(kind: Kind, path: Path | str | None) -> str:
    """A hash of the numbers themselves, so that it does not depend on how they were compressed."""
    content = read_weights(kind, path, lambda arrays: b"".join(arrays[n].tobytes() for n in sorted(arrays)))
    return hashlib.sha256(content).hexdigest()[:12]
