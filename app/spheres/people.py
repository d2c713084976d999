"""Brings a database's people to the methods, and says when they are too few."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError
from ...protocol.records.spheres import Recipe, SphereModel, View
from ...store.sphere_models import load_model
from ...store.spheres import SphereDatabase
from ...viewsphere.appearance import LENGTH, Appearance
from ...viewsphere.faces import FaceFinder
from ...viewsphere.methods import FEWEST_PEOPLE, FEWEST_VIEWS, PosedFaces, learn, shipped_model
from ...vision.models.finding import Models, find_models
from ...vision.yunet import YuNet
from ..terminal import counted, plain

log = logging.getLogger(__name__)

_MOST_PER_CELL = 2  # A sequence lingers at some poses, which must not outweigh the rest.
_ADVISED_PEOPLE = 8


def find_detector(folder: Path | None) -> Models:
    return find_models(folder, "yunet", embedding=False)


class Eyes:
    """What finds and describes faces. `models` is the user's folder of model files."""

    def __init__(self, models: Path | None = None) -> None:
        detector_path = find_detector(models).detector_path
        self.finder = FaceFinder(YuNet(detector_path))
        self.appearance = Appearance(detector_path)

    def person(self, views: Sequence[View], views_in_all: int = 1) -> PosedFaces:
        poses_deg = np.array([(view.yaw_deg, view.tilt_deg) for view in views])
        return PosedFaces(
            [self.finder.in_view(view) for view in views], poses_deg, self.appearance, views_in_all
        )


def thinned(views: Iterable[View]) -> list[View]:
    taken: Counter[tuple[int, int]] = Counter()
    kept = []
    for view in views:
        cell = round(view.yaw_deg / 10), round(view.tilt_deg / 10)
        taken[cell] += 1
        if taken[cell] <= _MOST_PER_CELL:
            kept.append(view)
    return kept


def load_people(
    database: SphereDatabase, subjects: Sequence[str] | None, eyes: Eyes, fewest: int, advice: str = ""
) -> dict[str, PosedFaces]:
    """Those with enough measured views to learn from. `advice` is for when there are some, but too few."""
    chosen = {}
    for name in database.chosen(subjects):
        views = thinned(view for _, view in database.every_view(name) if view.measured)
        if len({view.cell for view in views}) >= FEWEST_VIEWS:
            chosen[name] = views
    left_out = [name for name in database.chosen(subjects) if name not in chosen]
    if len(chosen) < fewest:
        need = f"this needs {counted(fewest, 'person', 'people')} measured at {FEWEST_VIEWS} poses or more"
        have = f"it has {len(chosen)}" + (f", and {len(left_out)} with too few views" if left_out else "")
        raise InputError(database.path, f"too few people or views: {need}; {have}{advice * bool(chosen)}")
    if left_out:
        log.warning(
            "Left out, with fewer than %d measured views: %s.", FEWEST_VIEWS, plain(", ".join(left_out))
        )
    views_in_all = sum(map(len, chosen.values()))
    return {name: eyes.person(views, views_in_all) for name, views in chosen.items()}


def learn_model(
    database: SphereDatabase, subjects: Sequence[str] | None, recipe: Recipe, eyes: Eyes
) -> SphereModel:
    if recipe.method == "person" and len(database.chosen(subjects)) > 1:
        raise InputError(
            database.path, "person-specific templates are one person's: choose them with --subject"
        )
    advice = ". Add more, or learn one person's templates with --method person"
    people = list(load_people(database, subjects, eyes, FEWEST_PEOPLE[recipe.method], advice).values())
    if recipe.method != "person" and len(people) < _ADVISED_PEOPLE:
        log.warning(
            "With only %d people, expect larger errors on others than with %d.", len(people), _ADVISED_PEOPLE
        )
    model = learn(people, recipe)
    views = counted(sum(len(person.faces) for person in people), "view")
    log.info("Learnt from %s of %s.", views, counted(len(people), "person", "people"))
    return model


def open_model(path: Path | None) -> SphereModel:
    """The model in a file. None, or the word `shipped`, is the one that comes with onscreen."""
    if path is None or (str(path) == "shipped" and not path.exists()):
        return shipped_model()
    model = load_model(path)
    if len(getattr(model, "centre", range(LENGTH))) != LENGTH:
        raise InputError(path, "was learnt with other descriptors: learn it again")
    return model
