"""Still pictures on disk."""

from pathlib import Path

import cv2
import numpy as np

from ..protocol.errors import InputError
from ..protocol.records import Array

_MOST_BYTES = 200_000_000


def read_picture(path: Path) -> Array:
    """Grey or BGR, 8 bits, and upright."""
    try:
        if not path.is_file():
            raise InputError(
                path, "is a folder: give the pictures in it" if path.is_dir() else "no such picture"
            )
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(path, f"is over the limit of {_MOST_BYTES // 10**6} MB for a picture")
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(path, "is damaged, or is not a picture")
    return picture


def write_png(path: Path, picture: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
