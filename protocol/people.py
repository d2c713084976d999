"""What naming learns, in a form that adds up over videos. The gallery stores it."""

from msgspec import Struct

from .wire import Array


class Look(Struct, kw_only=True):
    """A person in one pose, light and costume."""

    descriptors: dict[str, Array]
    seconds: float


class Portrait(Struct, kw_only=True):
    """One person as one video showed them."""

    descriptors: dict[str, Array]  # The mean of each kind. Any may be missing.
    weights: dict[str, float]  # How many good looks each mean is worth,
    counts: dict[str, int]  # and how many it has.
    seconds: float
    evidence: dict[str, float]  # The log-likelihood of each name, over that of someone with no lines.
    looks: list[Look] = []  # The few that were seen longest.


class Spread(Struct, kw_only=True):
    """Sums over pairs of faces, of the logarithm of their squared distance."""

    count: float = 0
    total: float = 0


class Scales(Struct, kw_only=True):
    """What one video showed of how far apart each kind of descriptor lies."""

    within: dict[str, Spread] = {}  # Within a track.
    same: dict[str, Spread] = {}  # Between looks that speak as one person, over what `apart` is.
    apart: dict[str, Spread] = {}  # Between people.


class Known(Struct, kw_only=True):
    """A person, over all the videos that showed them."""

    id: int
    portraits: dict[str, Portrait]  # By video, so that seeing one again replaces what it said before.
    name: str | None = None  # Set only by a user. Otherwise the evidence decides.


class Memory(Struct, kw_only=True):
    people: list[Known] = []
    scales: dict[str, Scales] = {}  # By video.
