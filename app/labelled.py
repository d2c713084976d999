"""Labelled programmes: folders with a video, its text, and a `faces.csv` that says who each face is."""

import logging
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..actors.engines.threads import one_thread
from ..actors.photos import PhotoReader, photos_by_person, slide_show
from ..naming.fit import fit
from ..naming.labelled import Labelled, figures
from ..naming.namer import Namer
from ..naming.parameters import PARAMETERS_FILE, encoded, shipped_parameters
from ..protocol.errors import InputError
from ..protocol.records.identities import Programme
from ..protocol.whole_file import save_whole
from ..store.results import read_stored
from ..vision.models.finding import find_models
from .api import name
from .results.score import match_faces, read_truth
from .terminal import plain

log = logging.getLogger(__name__)

TRUTH = "faces.csv"
_CROWD_PEOPLE, _CROWD_PHOTOS = 100, (1, 1, 2, 3, 8)


def labelled_folders(roots: list[Path]) -> list[Path]:
    """Each root is a programme's folder, or holds some."""
    found = []
    for root in roots:
        tables = [root / TRUTH] if (root / TRUTH).is_file() else sorted(root.glob(f"*/{TRUTH}"))
        if not tables:
            raise InputError(root, f"neither it nor a folder in it has a {TRUTH}")
        found += [table.parent for table in tables]
    return list(dict.fromkeys(found))


def read_labelled(folder: Path, out: Path, **options: Any) -> Labelled:
    """Analyses the video, unless `out` holds it already. `options` are those of `onscreen.name`."""
    faces = read_truth(folder / TRUTH)
    video, subtitles, script = (
        min(folder.glob(f"{stem}.*"), default=None) for stem in ("video", "subtitles", "script")
    )
    if video is None:
        raise InputError(folder, "it has no video: call that video.mp4, or the like")
    result = name(video, subtitles=subtitles, script=script, out=out, **options).folder
    analysis, names, _ = read_stored(result)
    truth, missed = [Counter[str]() for _ in analysis.tracks], Counter[str]()
    for face, match in zip(faces, match_faces(result, faces), strict=True):
        (truth[int(match.track)] if match else missed)[face.person] += 1
    return Labelled(Programme.of(analysis, names.dialogue, str(folder)), truth, missed)


def read_crowd(people: Mapping[str, list[Path]], reader: PhotoReader, seed: int = 0) -> Labelled:
    """Photos as a programme with no text, in which most people are seen briefly, as they are in news."""
    chance, faces, truth = random.Random(seed), [], []
    for person in chance.sample(sorted(people), min(len(people), _CROWD_PEOPLE)):
        for path in chance.sample(people[person], min(len(people[person]), chance.choice(_CROWD_PHOTOS))):
            try:
                faces.append(reader.read(path))
                truth.append(Counter([person.casefold()]))
            except InputError as error:
                log.warning("Skipping %s", plain(str(error)))
    if len(set().union(*truth)) < 2:
        raise InputError("--photos", "give a folder of photos for each of several people")
    return Labelled(slide_show(faces), truth, Counter())


@one_thread()
def train_naming(
    roots: list[Path], model_folders: Sequence[Path | None], out: Path, photos: Sequence[Path] = ()
) -> tuple[Path, list[dict[str, Any]]]:
    """Writes parameters that are fitted to all the programmes. Each is also scored when it is left out."""
    folders, start, scores = labelled_folders(roots), shipped_parameters(), []
    crowds = [
        read_crowd(photos_by_person(photos), PhotoReader(find_models(models).settings()))
        for models in model_folders
        if photos
    ]
    analysed = [
        (folder, models, read_labelled(folder, out / "analyses" / f"{set_number}-{number}", models=models))
        for set_number, models in enumerate(model_folders)
        for number, folder in enumerate(folders)
    ]
    for left_out in folders if len(folders) > 1 else ():
        namer = Namer(fit([each for folder, _, each in analysed if folder != left_out], start, crowds))
        for folder, models, each in analysed:
            if folder == left_out:
                found = figures(each, namer.name([each.programme]).labels[0].tracks)
                rounded = {key: round(value, 3) for key, value in found._asdict().items()}
                scores.append({"programme": str(folder), "models": models and str(models)} | rounded)
    fitted = fit([each for *_, each in analysed], start, crowds)
    save_whole(out / PARAMETERS_FILE, encoded(fitted))
    return out / PARAMETERS_FILE, scores
