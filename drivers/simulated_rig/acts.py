"""What the simulated subject does: a pose in the camera's coordinates for every moment of an act."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ...protocol.records.spheres import TILTS_DEG, YAWS_DEG

# Seconds into the act, to yaw, tilt and roll in degrees and a shift from the seat in cm.
Act: TypeAlias = Callable[[float], np.ndarray]
_Stop: TypeAlias = tuple[Sequence[float], float, float]  # The six numbers, seconds to get there, and to stay.

_FACING_S = 3.5
WAND_PLACES, WAND_MOVE_S, WAND_HOLD_S = 27, 0.6, 1.6
_FRONT = (0, 0, 0, 0, 0, 0)
# The subject looks into the lens, and then a little to each side, as `acquire` asks.
_GREETING: list[_Stop] = [
    (_FRONT, 0.8, _FACING_S),
    *(((yaw, tilt, 0, 0, 0, 0), 0.5, 0.6) for yaw, tilt in ((-20, 0), (0, 20), (20, 0), (0, -20))),
]


def tour(stops: Sequence[_Stop]) -> Act:
    """Starts at the first stop, eases from each to the next, and goes round again."""
    places = np.array([place for place, _, _ in (*stops, stops[0])], float).repeat(2, axis=0)[:-1]
    lengths_s = [length_s for _, *both in (*stops, stops[0]) for length_s in both][1:-1]
    times_s = np.concatenate([[0], np.cumsum(lengths_s)])

    def act(time_s: float) -> np.ndarray:
        time_s = max(time_s, 0) % times_s[-1]
        leg = int(np.searchsorted(times_s, time_s, "right")) - 1
        done = (time_s - times_s[leg]) / lengths_s[leg]
        return places[leg] + (places[leg + 1] - places[leg]) * done * done * (3 - 2 * done)

    return act


def sweep(seed: int = 0) -> Act:
    """Pauses near every cell of the sphere, row by row, in about 100 s."""
    random = np.random.default_rng(seed)
    stops = list(_GREETING)
    for row, tilt in enumerate(TILTS_DEG):
        for yaw in YAWS_DEG[:: -1 if row % 2 else 1]:
            miss, sway = random.uniform(-1.5, 1.5, 3), random.uniform(-1, 1, 3) * (0.3, 0.3, 1)
            travel_s = 1.5 if len(stops) == len(_GREETING) else 0.25
            stops.append(((*(miss + np.array([yaw, tilt, 0])), *sway), travel_s, 0.45))
    return tour(stops)


def wander(seed: int = 0) -> Act:
    """Free movement from profile to profile, with leaning."""
    random = np.random.default_rng(seed)
    reach = np.array([90, 30, 6, 6, 3, 8])
    stops = list(_GREETING)
    for _ in range(60):
        place = random.uniform(-1, 1, 6) * reach
        stops.append((place.tolist(), 0.8 + abs(place[0] - stops[-1][0][0]) / 45, 0.05))
    return tour(stops)


def wand(seed: int = 0) -> Act:
    """The bare sensor, held still all over the picture, near and far, for `calibrate`."""
    random = np.random.default_rng(seed)
    places = np.array(list(itertools.product((-1, 0, 1), (-1, 0, 1), (-25, 0, 25))), float)
    places[:, :2] *= (90 + places[:, 2:]) * (0.3, 0.21)
    places += random.uniform(-1.5, 1.5, places.shape)
    return tour([((0, 0, 0, *place), WAND_MOVE_S, WAND_HOLD_S) for place in random.permutation(places)])


def still(seed: int = 0) -> Act:
    return tour([(_FRONT, 1, 1)])


ACTS: dict[str, Callable[[int], Act]] = {"sweep": sweep, "wander": wander, "wand": wand, "still": still}
