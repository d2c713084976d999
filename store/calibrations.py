"""A camera's calibration as a JSON file."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..protocol.errors import InputError
from ..protocol.rig import Calibration

VERSION = 1


class _Versioned(msgspec.Struct):
    version: int


def calibration_json(calibration: Calibration, **report: Any) -> bytes:
    """`report` is for people; reading ignores it."""
    fields = {"version": VERSION, **msgspec.to_builtins(calibration), **report}
    lines = [b'  "%s": %s' % (name.encode(), msgspec.json.encode(value)) for name, value in fields.items()]
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def check_calibration_path(path: Path) -> None:
    """Refuses to put a calibration where a file of another kind is, such as the points or the database."""
    if path.exists() and path.stat().st_size:
        try:
            load_calibration(path)
        except InputError as error:
            cause = "exists and is not a calibration: delete it, or choose another name"
            raise InputError(path, cause) from error


def load_calibration(path: Path) -> Calibration:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
            raise InputError(path, f"was written by a newer onscreen (format {version}): upgrade")
        calibration = msgspec.json.decode(text, type=Calibration)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    except (msgspec.MsgspecError, ValueError) as error:
        raise InputError(path, f"is not a calibration from `onscreen calibrate` ({error})") from error
    rotation = calibration.placement.rotation
    turns = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) and np.linalg.det(rotation) > 0
    if not turns or min(calibration.focal_px, calibration.aspect, *calibration.size) <= 0:
        raise InputError(path, "is damaged: its numbers are not those of a camera")
    return calibration
