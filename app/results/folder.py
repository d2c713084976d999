"""Writes one video's result folder."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...protocol.errors import OnscreenError
from ...protocol.records.analysis import Analysis
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Labels
from ...store import results
from ...store.corrections import read_corrections
from .corrections import corrected_names
from .report import write_report
from .result import Result, relative_path
from .tables import write_faces, write_shots, write_tracks, write_voices

_WRITERS = {
    results.FACES: write_faces,
    results.TRACKS: write_tracks,
    results.SHOTS: write_shots,
    results.SPEAKERS: write_voices,
    results.REPORT: write_report,
}


class RenamedMeanwhileError(OnscreenError):
    """Another program has saved the result since it was read."""


def save_result(
    folder: Path, analysis: Analysis, dialogue: Dialogue, labels: Labels, fingerprint: str
) -> Result:
    """Saves the whole result or nothing. `fingerprint` is what `load_analysis` will be asked for.

    The folder's corrections are applied here, so they hold whichever method gave the labels.
    """
    names = results.Names(dialogue, labels, relative_video=relative_path(Path(analysis.video.path), folder))
    names = corrected_names(analysis, names, read_corrections(folder))
    result = Result.of(folder, analysis, names)
    with _explained(folder), results.new_result(folder) as draft:
        results.write_analysis(draft, analysis, fingerprint)
        results.write_names(draft, names)
        for name, write in _WRITERS.items():
            with (draft / name).open("w", encoding="utf-8", errors="replace", newline="") as file:
                write(result, file)
    return result


def save_names(result: Result, names: results.Names, stamp: tuple[int, int]) -> tuple[int, int]:
    """Replaces all but the analysis, if the folder's `names_stamp` is still `stamp`. Returns the new one."""
    # Made first, since no correction can be saved while the folder is being replaced.
    texts = {name: io.StringIO() for name in _WRITERS}
    for name, write in _WRITERS.items():
        write(result, texts[name])
    with _explained(result.folder), results.new_result(result.folder, [results.NAMES, *texts]) as draft:
        if results.names_stamp(result.folder) != stamp:
            raise RenamedMeanwhileError(f"{result.folder}: was named again meanwhile")
        results.write_names(draft, names)
        for name, text in texts.items():
            (draft / name).write_bytes(text.getvalue().encode(errors="replace"))
        return results.names_stamp(draft)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OnscreenError(f"{folder}: could not save the result ({error.strerror or error})") from error
