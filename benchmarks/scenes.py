"""Analyses and scores the labelled scenes, for benchmarks that name one analysis in many ways."""

import tempfile
from pathlib import Path

from onscreen.actors.engines.opening import open_engine
from onscreen.actors.file_pipeline import analyse_video
from onscreen.app.results.folder import save_result
from onscreen.app.results.score import Score, score
from onscreen.dialogue.reading import read_dialogue
from onscreen.drivers.video import probe
from onscreen.protocol.records.analysis import Analysis
from onscreen.protocol.records.dialogue import Dialogue
from onscreen.protocol.records.identities import Labels
from onscreen.vision.models.finding import Models


def analyse(video: Path, models: Models) -> Analysis:
    with open_engine("inline", models.settings()) as engine:
        return analyse_video(engine, probe(video), models.identities, lambda _: None)


def analysed(folder: Path, models: Models) -> Analysis:
    return analyse(next(folder.glob("video.*")), models)


def scene_dialogue(folder: Path) -> Dialogue:
    subtitles = next(folder.glob("subtitles.*"), None)
    return read_dialogue(subtitles, next(folder.glob("script.*"), None)) if subtitles else Dialogue()


def scored(folder: Path, analysis: Analysis, dialogue: Dialogue, labels: Labels) -> Score:
    with tempfile.TemporaryDirectory() as scratch:
        result = save_result(Path(scratch) / "result", analysis, dialogue, labels, "")
        return score(result.folder, folder / "faces.csv")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
