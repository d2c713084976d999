"""The finished spans of a video, kept in its result folder until the result is saved."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from ..protocol.errors import OnscreenError
from ..protocol.messages import SpanAnalysis
from ..protocol.records.analysis import Analysis
from ..protocol.whole_file import HIDDEN_PREFIX
from .record_file import DamagedFileError, read_record, write_record
from .results import FORMAT

Bounds: TypeAlias = tuple[float | None, float | None]


class Checkpoints:
    """Spans by their bounds. Those made under another fingerprint are removed."""

    def __init__(self, result_folder: Path, fingerprint: str) -> None:
        self._folder = _folder_in(result_folder)
        self._prefix = hashlib.sha256(fingerprint.encode()).hexdigest()[:24]
        for path in self._folder.glob("*.span"):
            if not path.name.startswith(self._prefix):
                path.unlink(missing_ok=True)

    def __contains__(self, bounds: Bounds) -> bool:
        if self._path(bounds).is_file():
            with suppress(DamagedFileError):
                return self[bounds] is not None
        return False

    def __getitem__(self, bounds: Bounds) -> SpanAnalysis:
        return read_record(self._path(bounds), SpanAnalysis, FORMAT)

    def __setitem__(self, bounds: Bounds, span: SpanAnalysis) -> None:
        self._write(self._path(bounds), span)

    @property
    def joined(self) -> Analysis | None:
        """The whole video, once its spans are joined. It waits here for the rest of a season."""
        path = self._folder / f"{self._prefix}.span"
        with suppress(DamagedFileError):
            return read_record(path, Analysis, FORMAT) if path.is_file() else None
        return None

    @joined.setter
    def joined(self, analysis: Analysis) -> None:
        self._write(self._folder / f"{self._prefix}.span", analysis)

    def _write(self, path: Path, record: Analysis | SpanAnalysis) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_record(path, record, FORMAT)
        except OSError as error:
            cause = f"could not save finished work ({error.strerror}). Running again resumes"
            raise OnscreenError(f"{self._folder.parent}: {cause}") from error

    def _path(self, bounds: Bounds) -> Path:
        return self._folder / f"{self._prefix}-{bounds[0] or 'start'}-{bounds[1] or 'end'}.span"


def clear_checkpoints(result_folder: Path) -> None:
    shutil.rmtree(_folder_in(result_folder), ignore_errors=True)


def _folder_in(result_folder: Path) -> Path:
    return result_folder / f"{HIDDEN_PREFIX}spans"
