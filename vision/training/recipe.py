"""A training run from end to end: read and check the folders, fit, save, and test."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ...protocol.errors import InputError
from ..face_views import VIEWS
from ..hog_detector import HogDetector
from ..locator import Locator
from ..models.finding import own_weights
from ..weight_files import FILE_NAMES, Kind, packed_weights
from .backgrounds import Background, around_faces, read_backgrounds
from .detector import train_detector
from .evaluation import Figures, detector_rates, locator_errors
from .examples import Example, TableReader, read_examples, read_grey, split_by_subject
from .locator import train_locator

_LEAST_FACES = 5


@dataclass(frozen=True)
class TrainingRecipe:
    faces: list[Path]
    backgrounds: list[Path]
    leave_out: int  # Every n-th person of each folder is kept for the test.
    seed: int
    table: TableReader


def train(
    kind: Kind, recipe: TrainingRecipe, out: Path, effort: int, models: Path | None = None
) -> tuple[Path, Figures]:
    """Writes the weights into `out`. `effort` is trees for each point, or pictures mined in a round."""
    splits = [
        split_by_subject(read_examples(folder, recipe.table), recipe.leave_out) for folder in recipe.faces
    ]
    training, left_out = (
        [one for part in parts for one in part if kind == "detector" or one.points_px is not None]
        for parts in zip(*splits, strict=True)
    )
    _check_enough(kind, training, recipe.faces[0])
    backgrounds = [around_faces(own) for own, _ in splits]
    scenery = [read_backgrounds(folder, recipe.table) for folder in recipe.backgrounds]
    _check_pictures(training + left_out, [one for group in scenery for one in group])
    # Scenery, where there is any, makes up half of the negatives.
    backgrounds += scenery * max(1, len(backgrounds) // max(1, len(scenery)))
    path = out / FILE_NAMES[kind]
    try:
        out.mkdir(parents=True, exist_ok=True)
        draft = tempfile.TemporaryDirectory(dir=out, prefix=".training-")
    except OSError as error:
        raise InputError(out, f"cannot write to this folder: {error.strerror}") from error
    with draft as folder:
        partial = Path(folder) / path.name
        if kind == "locator":
            partial.write_bytes(
                packed_weights(kind, train_locator(training, backgrounds, effort, recipe.seed))
            )
            figures = locator_errors(Locator(partial), left_out)
        else:
            # The detector's scores lean on the locator, so it learns with the one that will be beside it.
            locator = Locator(own_weights("locator", out) or own_weights("locator", models))
            arrays = train_detector(training, backgrounds, locator, effort, recipe.seed)
            partial.write_bytes(packed_weights(kind, arrays))
            figures = detector_rates(HogDetector(partial, locator), left_out)
        partial.replace(path)
    return path, figures


def _check_enough(kind: Kind, examples: list[Example], folder: Path) -> None:
    marks = " with marked points" if kind == "locator" else ""
    for view in VIEWS.values():
        if (count := sum(example.view is view for example in examples)) < _LEAST_FACES:
            cause = (
                f"{count} {view.name} faces{marks} are left to train on; at least {_LEAST_FACES} are needed"
            )
            raise InputError(folder, cause)


def _check_pictures(examples: list[Example], scenery: list[Background]) -> None:
    """Finds a bad picture now, and not minutes into the run."""
    for background in scenery:
        read_grey(background.path)
    for example in examples:
        centre = example.box_px[:2] + example.box_px[2:] / 2
        if not ((centre >= 0) & (centre < read_grey(example.path).shape[::-1])).all():
            raise InputError(example.path, "its labelled face lies outside the picture")
