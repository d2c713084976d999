"""The file that `sphere learn` writes."""

from pathlib import Path
from typing import cast

from ..protocol.errors import InputError
from ..protocol.records.spheres import SphereModel
from .record_file import DamagedFileError, check_record, read_record, write_record

VERSION = 1


def check_model_path(path: Path) -> None:
    """Refuses to put a model where a file of another kind is, such as the database itself."""
    if path.exists() and path.stat().st_size:
        try:
            check_record(path, VERSION)
        except DamagedFileError as error:
            raise InputError(path, "exists and is not a model: delete it, or choose another name") from error


def save_model(path: Path, model: SphereModel) -> None:
    check_model_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_record(path, model, VERSION)


def load_model(path: Path) -> SphereModel:
    try:
        return read_record(path, cast(type[SphereModel], SphereModel), VERSION)
    except DamagedFileError as error:
        raise InputError(path, f"{error.cause}: `onscreen sphere learn` makes a model") from error
