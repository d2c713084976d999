"""The two experiments of BMVC 1998: pose error, and recognition at views that were not enrolled."""

from collections.abc import Sequence

import numpy as np

from ..protocol.records import Array
from .identity import KnownPerson, Recogniser
from .methods import PosedFaces
from .reading import Follower, Reader

ENROLMENTS = {"-90, 0, 90": (-90, 0, 90), "-40, 40": (-40, 40), "every 20 degrees": range(-90, 91, 20)}
LINE_UP = 6
WALK_FRAMES = 150  # With nine test people, about the paper's 1,300 frames.


def random_walk(poses_deg: Array, random: np.random.Generator, stride: float = 1.0) -> list[int]:
    """From the most frontal view, each step stays or goes to any view within `stride` neighbours."""
    apart = np.abs(poses_deg[:, None] - poses_deg).max(axis=2)
    reach = (stride + 0.45) * np.median(np.where(apart > 5, apart, 180).min(axis=1))
    walk = [int(np.hypot(*poses_deg.T).argmin())]
    while len(walk) < WALK_FRAMES:
        walk.append(int(random.choice(np.flatnonzero(apart[walk[-1]] <= reach))))
    return walk


def single_errors(reader: Reader, person: PosedFaces) -> Array:
    """(n, 2) signed errors in degrees, each picture on its own."""
    return np.array([reader.reported(reader.read(face).pose_deg) for face in person.faces]) - person.poses_deg


def tracked_errors(reader: Reader, person: PosedFaces, order: Sequence[int], kalman: bool) -> Array:
    follower = Follower(reader, kalman=kalman, zero=True)
    return np.array([follower.step(person.faces[view]) for view in order]) - person.poses_deg[list(order)]


def identity_errors(reader: Reader, people: Sequence[PosedFaces], walks: Sequence[Sequence[int]]) -> Array:
    """(enrolments, 2) shares of wrong answers, from single pictures and along the walks.

    People are enrolled at all tilts of the given yaws, and only their other views are scored. The pose of
    those is estimated. NaN where no view is left over.
    """
    singles = [[reader.read(face) for face in person.faces] for person in people]
    tracked = []
    for person, walk in zip(people, walks, strict=True):
        follower = Follower(reader)
        tracked.append([(follower.step(person.faces[view]), follower.last)[1] for view in walk])
    shares = []
    for yaws_deg in ENROLMENTS.values():
        enrolled = [_at_yaws(person.poses_deg, yaws_deg) for person in people]
        known = [
            KnownPerson(
                [
                    reader.enrol(person.faces[view], person.poses_deg[view])
                    for view in np.flatnonzero(at).tolist()
                ]
            )
            for person, at in zip(people, enrolled, strict=True)
        ]
        alone, along = [], []
        for who, at in enumerate(enrolled):
            alone += [
                Recogniser(reader).scores(singles[who][v], known).argmax() != who
                for v in np.flatnonzero(~at).tolist()
            ]
            recogniser = Recogniser(reader)
            wrong = np.array([recogniser.scores(reading, known).argmax() != who for reading in tracked[who]])
            along += wrong[~at[list(walks[who])]].tolist()
        shares.append([np.mean(answers) if answers else np.nan for answers in (alone, along)])
    return np.array(shares)


def _at_yaws(poses_deg: Array, yaws_deg: Sequence[int]) -> Array:
    """Which views lie in the columns of the sphere that are nearest to these yaws."""
    columns = np.round(poses_deg[:, 0] / 10) * 10
    return np.isin(columns, [columns[np.abs(columns - yaw).argmin()] for yaw in yaws_deg])
