"""How well a result names the faces that somebody has labelled."""

import itertools
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..protocol.errors import InputError
from ..store.results import FACES, find_results
from .matching import match_faces
from .truth import read_truth


@dataclass(frozen=True)
class CurvePoint:
    """The outcome of keeping only the names at this confidence or above."""

    confidence: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Score:
    """A share is None when it would be a share of nothing."""

    labelled: int
    found: int
    coverage: float
    coverage_by_view: dict[str, float]
    # Shares of all labelled faces. The rest were missed, or are characters left unnamed.
    named_rightly: float  # With the extras that were found and left unnamed.
    named_wrongly: float  # With the extras that were given a name.
    precision: float | None  # Right names, of the names given to labelled faces.
    recall: float | None  # As in the paper: of the characters' faces that were found, those given a name.
    ap: float | None
    mixed_tracks: int  # Tracks that match the faces of two or more people.
    curve: list[CurvePoint]


def score(folder: str | os.PathLike[str], truth: str | os.PathLike[str]) -> Score:
    """Scores a result's faces.csv against a table with the columns time_s,person,view,x,y,w,h."""
    folder = _result_for(Path(folder), Path(truth))
    faces = read_truth(Path(truth))
    matches = match_faces(folder, faces)

    views: dict[str, list[bool]] = defaultdict(list)
    people: dict[str, set[str]] = defaultdict(set)
    names: list[tuple[float, bool, bool]] = []  # Confidence, whether right, and whether on an extra.
    extras_left_alone = characters = 0
    for face, match in zip(faces, matches, strict=True):
        views[face.view].append(match is not None)
        if match is None:
            continue
        people[match.track].add(face.person)
        characters += not face.extra
        if match.name:
            names.append((match.confidence, match.name == face.person and not face.extra, face.extra))
        elif face.extra:
            extras_left_alone += 1

    found = sum(map(sum, views.values()))
    right = sum(is_right for _, is_right, _ in names)
    nameable = any(not face.extra for face in faces)
    curve = _curve(names, characters)
    return Score(
        labelled=len(faces),
        found=found,
        coverage=found / len(faces),
        coverage_by_view={view: sum(hits) / len(hits) for view, hits in sorted(views.items())},
        named_rightly=(right + extras_left_alone) / len(faces),
        named_wrongly=(len(names) - right) / len(faces),
        precision=right / len(names) if names else None,
        recall=(curve[-1].recall if curve else 0.0) if nameable else None,
        ap=_area(curve) if nameable else None,
        mixed_tracks=sum(len(persons) > 1 for persons in people.values()),
        curve=curve,
    )


def _curve(names: list[tuple[float, bool, bool]], characters: int) -> list[CurvePoint]:
    """The curve of Sivic, Everingham and Zisserman 2009, §6: the least sure names are withheld first.

    Names of equal confidence enter together, so that their order cannot matter.
    """
    curve, given, right, recalled = [], 0, 0, 0
    for confidence, tied in itertools.groupby(sorted(names, reverse=True), key=lambda name: name[0]):
        for _, is_right, is_extra in tied:
            given, right, recalled = given + 1, right + is_right, recalled + (not is_extra)
        curve.append(CurvePoint(confidence, right / given, recalled / max(characters, 1)))
    return curve


def _area(curve: list[CurvePoint]) -> float:
    """Average precision, without interpolation."""
    before = [0.0, *(point.recall for point in curve)]
    return sum(
        (point.precision * (point.recall - recall) for point, recall in zip(curve, before, strict=False)), 0.0
    )


def _result_for(folder: Path, truth: Path) -> Path:
    """Among several results, the labels belong to the one named like their file or its folder."""
    if (folder / FACES).is_file():
        return folder
    found = find_results(folder)
    namesakes = [each for each in found if each.name in (truth.stem, truth.absolute().parent.name)]
    if len(namesakes or found) > 1:
        raise InputError(folder, f"holds {len(found)} results: choose the labelled one, such as {found[0]}")
    return (namesakes or found)[0]
