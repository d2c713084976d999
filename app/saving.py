"""Writes one video's result folder."""

from pathlib import Path

from ..protocol.analysis import Analysis
from ..protocol.dialogue import Dialogue
from ..protocol.errors import OnscreenError
from ..protocol.labels import Labels
from ..store import results
from ..store.results import check_writable as check_writable
from .report import write_report
from .result import Result
from .tables import write_faces, write_shots, write_tracks
from .voices import write_voices

_WRITERS = {
    results.FACES: write_faces,
    results.TRACKS: write_tracks,
    results.SHOTS: write_shots,
    results.SPEAKERS: write_voices,
    results.REPORT: write_report,
}


def save_result(
    folder: Path, analysis: Analysis, dialogue: Dialogue, labels: Labels, fingerprint: str
) -> Result:
    """Saves the whole result or nothing. `fingerprint` is what `load_analysis` will be asked for."""
    result = Result(folder, analysis, dialogue, labels)
    try:
        with results.new_result(folder) as draft:
            results.write_stored(draft, analysis, dialogue, labels, fingerprint)
            for name, write in _WRITERS.items():
                with (draft / name).open("w", encoding="utf-8", errors="replace", newline="") as file:
                    write(result, file)
    except OSError as error:
        raise OnscreenError(f"{folder}: could not save the result ({error.strerror or error})") from error
    return result
