"""Prints the two tables of BMVC 1998 for any database, with prototypes and test people kept apart."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ...protocol.errors import InputError
from ...protocol.records import Array
from ...protocol.records.spheres import Recipe
from ...store.spheres import SphereDatabase
from ...viewsphere import evaluation
from ...viewsphere.methods import FEWEST_PEOPLE, PosedFaces, learn, open_reader
from ..terminal import counted
from .people import Eyes, load_people

log = logging.getLogger(__name__)

TITLES = {
    "person": "Person-specific",
    "mean": "Mean templates",
    "similarity": "Similarity to prototypes",
    "discriminant": "Discriminant (default)",
}
_PAPERS_PROTOTYPES = 11
_MOST_RECORDED_FRAMES = 2000  # Of each sequence.


@dataclass
class RecipeErrors:
    """One recipe's errors over all splits."""

    poses: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))  # By column.
    identity: list[Array] = field(default_factory=list)

    def pose_deg(self, column: str) -> Array:
        return np.abs(np.concatenate(self.poses[column])).mean(axis=0)


@dataclass
class Evaluation:
    outcomes: dict[Recipe, RecipeErrors]
    prototypes: int
    tested: int
    splits: int

    def tables(self) -> str:
        split = f"{counted(self.prototypes, 'prototype')} and {counted(self.tested, 'other')}"
        columns = list(next(iter(self.outcomes.values())).poses)
        rows = [
            [_title(recipe), *("{:.2f}, {:.2f}".format(*outcome.pose_deg(column)) for column in columns)]
            for recipe, outcome in self.outcomes.items()
        ]
        text = (
            f"Pose: mean error in degrees (yaw, tilt); {split}, {counted(self.splits, 'random split')}.\n\n"
        )
        text += _table(["Pose model", *columns], rows)
        if self.tested < 2:
            return f"{text}\nIdentity needs two people besides the prototypes.\n"
        shares = {
            recipe: np.mean(one.identity, axis=0) for recipe, one in self.outcomes.items() if one.identity
        }
        rows = [
            [
                yaws,
                *("{:.1%}, {:.1%}".format(*share[row]).replace("nan%", "n/a") for share in shares.values()),
            ]
            for row, yaws in enumerate(evaluation.ENROLMENTS)
        ]
        text += (
            f"\nIdentity, one in {min(self.tested, evaluation.LINE_UP)}: error at the views that were not "
        )
        text += "enrolled, with the pose estimated (single pictures, tracked).\n\n"
        return text + _table(["Enrolled at yaw", *map(_title, shares)], rows)


def evaluate(
    database: SphereDatabase,
    eyes: Eyes,
    recipes: Sequence[Recipe],
    *,
    prototypes: int | None = None,
    splits: int = 3,
    seed: int = 0,
    stride: float = 1.0,
) -> Evaluation:
    fewest = max(FEWEST_PEOPLE[recipe.method] for recipe in recipes)
    if prototypes is not None and prototypes < fewest:
        raise InputError("--prototypes", f"too few: these methods need {fewest}")
    people = load_people(database, None, eyes, (prototypes or fewest) + 1)
    prototypes = prototypes or max(fewest, min(_PAPERS_PROTOTYPES, len(people) - min(6, len(people) // 2)))
    recorded = cache(lambda name: _recorded(database, name, eyes))
    describe = cache(eyes.appearance.both_ways)
    outcomes = {recipe: RecipeErrors() for recipe in recipes}
    for split in range(splits):
        log.info("Split %d of %d", split + 1, splits)
        random = np.random.default_rng([seed, split])
        names = [list(people)[place] for place in random.permutation(len(people))]
        tested = [people[name] for name in names[prototypes:]]
        walks = [evaluation.random_walk(person.poses_deg, random, stride) for person in tested]
        for recipe, outcome in outcomes.items():
            reader = open_reader(
                learn([people[name] for name in names[:prototypes]], recipe), describe, eyes.finder
            )
            for name, person, walk in zip(names[prototypes:], tested, walks, strict=True):
                outcome.poses["Tracked, with prediction"].append(
                    evaluation.tracked_errors(reader, person, walk, True)
                )
                outcome.poses["Without"].append(evaluation.tracked_errors(reader, person, walk, False))
                outcome.poses["Single pictures"].append(errors := evaluation.single_errors(reader, person))
                outcome.poses["Less each person's offset"].append(errors - np.median(errors, axis=0))
                for film in recorded(name):
                    errors = evaluation.tracked_errors(reader, film, range(len(film.faces)), True)
                    outcome.poses["Recorded sequences"].append(errors)
            # With one template a view, there is no similarity vector to recognise people by.
            if len(tested) > 1 and (recipe.method in ("similarity", "discriminant") or len(recipes) == 1):
                line_up = slice(evaluation.LINE_UP)
                outcome.identity.append(evaluation.identity_errors(reader, tested[line_up], walks[line_up]))
    return Evaluation(outcomes, prototypes, len(people) - prototypes, splits)


def _recorded(database: SphereDatabase, name: str, eyes: Eyes) -> list[PosedFaces]:
    """A subject's continuous sequences. Spare views form sequences too, but their time stands still."""
    films = (
        [
            frame
            for frame, _ in zip(database.frames(number), range(_MOST_RECORDED_FRAMES), strict=False)
            if frame.measured
        ]
        for number in database.sequences(name)
    )
    return [eyes.person(film) for film in films if film and film[-1].time_s > film[0].time_s]


def _title(recipe: Recipe) -> str:
    plain = Recipe()
    notes = [
        getattr(recipe, part)
        for part in ("filters", "measure")
        if getattr(recipe, part) != getattr(plain, part)
    ]
    notes += [f"PCA {recipe.components}"] * bool(recipe.components) + ["aligned"] * recipe.align
    return ", ".join([TITLES[recipe.method], *notes])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
