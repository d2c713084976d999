"""Result folders: what they store, which folders are ours, and where they are."""

import logging
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ..protocol.errors import InputError
from ..protocol.evidence import MOUTH
from ..protocol.records import Array
from ..protocol.records.analysis import Analysis, Observation, Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import Labels
from ..protocol.whole_file import HIDDEN_PREFIX
from .archive import ANALYSIS, HOME, NAMES, NO_RESULTS, check_folder, is_result
from .corrections import read_corrections
from .record_file import DamagedFileError, check_record, read_record, write_record
from .whole_folder import recover, replacing

log = logging.getLogger(__name__)

# Each is raised whenever its record changes shape.
FORMAT = 2  # Of an analysis.
_NAMES_FORMAT = 2

FACES = "faces.csv"
TRACKS = "tracks.csv"
SHOTS = "shots.csv"
SPEAKERS = "speakers.vtt"
REPORT = "report.html"
FILES = (ANALYSIS, NAMES, FACES, TRACKS, SHOTS, SPEAKERS, REPORT)


class _StoredAnalysis(Struct):
    fingerprint: str
    analysis: Analysis


class _Track1(Track, kw_only=True):
    lips: Array
    speaking: Array


class _Analysis1(Analysis, kw_only=True):
    tracks: list[_Track1]  # pyright: ignore[reportIncompatibleVariableOverride]


class _StoredAnalysis1(Struct):
    fingerprint: str
    analysis: _Analysis1


def _mouths_as_observations(stored: _StoredAnalysis1) -> _StoredAnalysis:
    """In format 1, a track held its mouth's motion and speaking itself."""
    tracks, mouths = [], []
    for old in stored.analysis.tracks:
        tracks.append(Track(**{name: getattr(old, name) for name in Track.__struct_fields__}))
        (start_s, end_s), values = old.times_s[[0, -1]].tolist(), np.column_stack([old.lips, old.speaking])
        mouths.append(
            Observation(
                kind=MOUTH, start_s=start_s, end_s=end_s, track=old.id, times_s=old.times_s, values=values
            )
        )
    fields: dict[str, Any] = asdict(stored.analysis) | {"tracks": tracks, "observations": mouths}
    return _StoredAnalysis(stored.fingerprint, Analysis(**fields))


def _read_analysis(folder: Path) -> _StoredAnalysis:
    return read_record(
        folder / ANALYSIS, _StoredAnalysis, FORMAT, {1: (_StoredAnalysis1, _mouths_as_observations)}
    )


class Corrected(Struct):
    dialogue: Dialogue
    labels: Labels
    steps: list[int]  # Of the decisions that led to these.
    numbers: list[int] = []  # Each track's person, before people were merged.
    extras: list[int] = []  # The people who were said to have no name.
    records: list[tuple[int, dict[str, str]]] = []  # By person.


class Basis(Struct, kw_only=True):
    """What a result was derived from. It tells when the result must be derived again."""

    gallery: str  # The id of its log.
    key: str
    method: str  # Or "live".
    inputs: str = ""  # A digest of the files and options that `name` was given.
    learnt: bool = False  # Whether the gallery has learnt from it.
    named_at: int = 0  # The log's clock when the namer ran,
    seen_at: int = 0  # and when the decisions were applied.
    standings: list[tuple[int, str]] = []  # Of each of its people, as the namer found them in the gallery.
    names: list[str] = []  # All that it has had, case-folded.
    people: list[int] = []  # And all its numbers.
    steps: list[int] = []  # Of the decisions for every video that were applied,
    taught: list[int] = []  # and of its own, as the gallery learnt them.
    taught_at: int = 0
    moved: list[tuple[int, int]] = []  # Strangers of whose faces an editor has made another person, and whom.
    season: str = ""  # From its report to the season's.


class Names(Struct):
    """What naming gave is kept beside its corrected form, so that any correction can be undone."""

    dialogue: Dialogue  # As the text has it.
    labels: Labels  # With names in their stored form.
    corrected: Corrected | None = None
    relative_video: str = ""  # The path from the result folder to the video, for when they move together.
    parameters: bytes = b""  # As JSON, if they were not the shipped ones.
    basis: Basis | None = None  # None until an archive has taken the result in.
    adopted: Labels | None = None  # What it had by then. These names stay until its video is named again.
    timecode: str | None = (
        None  # Of the first picture, for when the video is off line. None until it is read.
    )

    @property
    def steps(self) -> list[int]:
        return self.corrected.steps if self.corrected else []


def write_analysis(folder: Path, analysis: Analysis, fingerprint: str) -> None:
    write_record(folder / ANALYSIS, _StoredAnalysis(fingerprint, analysis), FORMAT)


def write_names(folder: Path, names: Names) -> None:
    write_record(folder / NAMES, names, _NAMES_FORMAT)


def read_names(folder: Path) -> Names:
    return read_record(folder / NAMES, Names, _NAMES_FORMAT, {1: (Names, lambda names: names)})


def read_stored(folder: Path) -> tuple[Analysis, Names, str]:
    """Also gives the analysis's fingerprint."""
    stored, names = _read_analysis(folder), read_names(folder)
    if len(names.labels.tracks) != len(stored.analysis.tracks):
        raise DamagedFileError(folder / NAMES, f"does not belong with {ANALYSIS}: name the video again")
    return stored.analysis, names, stored.fingerprint


def load_analysis(folder: Path, fingerprint: str) -> Analysis | None:
    """The analysis that was stored under this fingerprint, or None if the video must be decoded."""
    if not (folder / ANALYSIS).is_file():
        return None
    try:
        stored = _read_analysis(folder)
    except DamagedFileError as error:
        log.warning("%s; analysing the video again", error)
        return None
    return stored.analysis if stored.fingerprint == fingerprint else None


def find_results(path: Path) -> list[Path]:
    """`path` if it is one video's result folder, or else the result folders below it, in order of name."""
    check_folder(path)
    found, seen = [], set()
    for parent, children, _ in os.walk(path, followlinks=True):
        folder = Path(parent)
        children[:] = sorted(
            child for child in children if child != HOME and not child.startswith(HIDDEN_PREFIX)
        )
        if folder.resolve() in seen:
            children.clear()
        elif is_result(folder):
            found.append(folder)
            children.clear()
        seen.add(folder.resolve())
    if not found:
        raise InputError(path, NO_RESULTS)
    return found


def keyed_results(path: Path) -> dict[str, Path]:
    """`find_results`, each by its path below `path`, or by its name if it is `path`."""
    return {
        path.resolve().name if folder == path else folder.relative_to(path).as_posix(): folder
        for folder in find_results(path)
    }


def check_writable(folder: Path) -> None:
    """Raises InputError if a result could not, or must not, be saved as `folder`. It creates nothing."""
    try:
        recover(folder, FILES)
        real = folder.resolve()
        nearest = next(path for path in (real, *real.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(nearest, "is a file, where the result needs a folder")
        if nearest == real:
            _check_ours(folder)
        for place in {nearest, real.parent} if nearest == real else {nearest}:
            tempfile.TemporaryFile(dir=place, prefix=HIDDEN_PREFIX).close()
    except OSError as error:
        raise InputError(folder, f"cannot be written ({error.strerror})") from error


@contextmanager
def new_result(folder: Path, names: Collection[str] = FILES) -> Iterator[Path]:
    """Yields a draft folder in which to write `names`. They appear in `folder` together, or leave it."""
    check_writable(folder)
    with replacing(folder, names) as draft:
        yield draft


def _check_ours(folder: Path) -> None:
    if os.path.ismount(folder.resolve()):
        raise InputError(folder, "is a mount point, which cannot be replaced whole: use it as --out instead")
    # File managers leave hidden files in folders that look empty.
    if not is_result(folder) and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(folder, "already exists and is not an onscreen result: choose another --out")
    for name in FILES:
        if (folder / name).is_dir():
            raise InputError(folder / name, "is a folder, where the result needs a file")
    for name, version in ((ANALYSIS, FORMAT), (NAMES, _NAMES_FORMAT)):
        if (folder / name).exists():
            with suppress(DamagedFileError):
                check_record(folder / name, version)
    read_corrections(folder)  # It may be the only copy, so damage must not pass unseen.
