"""Writes one video's result folder."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...protocol.errors import OnscreenError
from ...protocol.records.analysis import Analysis
from ...protocol.records.decisions import Decision
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Labels
from ...store import results
from ...store.archive import gallery_of, stamp_of
from ...store.corrections import CORRECTIONS, read_corrections, write_corrections
from .corrections import Decider
from .report import write_report
from .result import Result, relative_path
from .tables import write_faces, write_shots, write_tracks, write_voices

JOINT = "joint"  # The one method that uses the gallery.
LIVE = "live"  # The fingerprint of an as-run log.

_WRITERS = {
    results.FACES: write_faces,
    results.TRACKS: write_tracks,
    results.SHOTS: write_shots,
    results.SPEAKERS: write_voices,
    results.REPORT: write_report,
}


class SavedMeanwhileError(OnscreenError):
    """Another program has saved the result since it was read."""


def save_result(
    folder: Path, analysis: Analysis, dialogue: Dialogue, labels: Labels, fingerprint: str
) -> Result:
    """Saves labels made outside any archive. `fingerprint` is what `load_analysis` will be asked for.

    The decisions that concern the folder are applied here.
    """
    names = results.Names(dialogue, labels, relative_video=relative_path(Path(analysis.video.path), folder))
    if fingerprint == LIVE and gallery_of(folder.parent).is_file():
        from .derivation import save_live  # It writes through this module.

        return save_live(folder, analysis, names)
    decisions = read_corrections(folder)
    names = Decider(analysis, names).decided(names, decisions)
    result = Result.of(folder, analysis, names)
    write_result(result, names, decisions, fingerprint=fingerprint)
    return result


def write_result(
    result: Result,
    names: results.Names,
    decisions: Sequence[Decision],
    *,
    fingerprint: str | None = None,
    tables: bool = True,
    stamp: str | None = None,
) -> str:
    """Saves all of it or nothing, and returns its new stamp.

    The analysis is written only with a `fingerprint`. With `stamp`, the folder must still have that one.
    """
    # Made first, since other writers wait while the folder is being replaced.
    texts = {name: io.StringIO() for name in (_WRITERS if tables else ())}
    for name, text in texts.items():
        _WRITERS[name](result, text)
    files = [results.NAMES, CORRECTIONS, *texts, *[results.ANALYSIS] * (fingerprint is not None)]
    with _explained(result.folder), results.new_result(result.folder, files) as draft:
        if stamp not in (None, stamp_of(result.folder)):
            raise SavedMeanwhileError(f"{result.folder}: was saved again meanwhile")
        if fingerprint is not None:
            results.write_analysis(draft, result.analysis, fingerprint)
        results.write_names(draft, names)
        if decisions:
            write_corrections(draft, decisions)
        for name, text in texts.items():
            (draft / name).write_bytes(text.getvalue().encode(errors="replace"))
        return stamp_of(draft)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OnscreenError(f"{folder}: could not save the result ({error.strerror or error})") from error
