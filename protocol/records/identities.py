"""What naming learns, in a form that adds up over videos. The gallery stores it."""

from msgspec import Struct, field

from . import Array
from .analysis import Track
from .dialogue import Dialogue


class Subcluster(Struct, kw_only=True):
    """A person in one pose, light and costume."""

    descriptors: dict[str, Array]
    seconds: float


class Prototype(Struct, kw_only=True):
    """One person as one video showed them."""

    descriptors: dict[str, Array]  # The mean of each kind. Any may be missing.
    weights: dict[str, float]  # How many good looks each mean is worth,
    counts: dict[str, int]  # and how many it has.
    seconds: float
    evidence: dict[str, float]  # The log-likelihood of each name, over that of someone with no lines.
    looks: list[Subcluster] = []  # The few that were seen longest.


class Spread(Struct, kw_only=True):
    """Sums over pairs of faces, of the logarithm of their squared distance."""

    count: float = 0
    total: float = 0


class DistanceStatistics(Struct, kw_only=True):
    """What one video showed of how far apart each kind of descriptor lies."""

    within: dict[str, Spread] = {}  # Within a track.
    same: dict[str, Spread] = {}  # Between looks that speak as one person, over what `apart` is.
    apart: dict[str, Spread] = {}  # Between people.


class Identity(Struct, kw_only=True):
    """A person, over all the videos that showed them."""

    id: int
    portraits: dict[str, Prototype]  # By video, so that seeing one again replaces what it said before.
    name: str | None = None  # Set only by a user. Otherwise the evidence decides.


class Gallery(Struct, kw_only=True):
    people: list[Identity] = []
    scales: dict[str, DistanceStatistics] = {}  # By video.


class TrackLabel(Struct, kw_only=True):
    person: int  # Tracks of one person share this number, named or not. It counts from 1.
    guess: str | None = None  # The likeliest name, however unlikely.
    confidence: float = 0.0  # The probability that `guess` is right.
    accepted: bool = False

    @property
    def name(self) -> str | None:
        return self.guess if self.accepted else None


class Labels(Struct, kw_only=True):
    tracks: list[TrackLabel]  # One for each of `Analysis.tracks`.
    # For each of `Dialogue.lines`, the track seen to speak it. These are the lines that support a name.
    line_tracks: list[int | None]
    # What `mkl` learnt: for each character and kind of descriptor, the weight of each base kernel. A HOG has
    # one for each block, row by row. A character's weights add up to 1.
    kernel_weights: dict[str, dict[str, list[float]]] = {}


NOT_A_FACE = 0  # As a `TrackLabel.person`.


class Corrections(Struct, kw_only=True):
    """What an editor said, as hard constraints. Tracks are given by their `Track.id`."""

    renamed: dict[str, str] = {}  # A name in the text, case-folded, and what to call that person instead.
    names: dict[int, str] = {}  # This track is this person,
    refused: dict[int, list[str]] = {}  # or none of these,
    strangers: list[int] = []  # or nobody with a name,
    not_faces: list[int] = []  # or no face at all.
    together: list[list[int]] = []  # Each group is one person.
    apart: list[tuple[list[int], list[int]]] = []  # Nobody in the first group is anybody in the second.
    likenesses: dict[str, Prototype] = {}  # How people looked where they were named in other videos.

    @property
    def concern_faces(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__ if name != "renamed")

    def spelt(self, name: str) -> str:
        return self.renamed.get(name.casefold(), name)


class Programme(Struct):
    key: str  # The same whenever this video is named, so that its evidence never counts twice.
    tracks: list[Track]  # In order of their start.
    dialogue: Dialogue
    corrections: Corrections = field(default_factory=Corrections)
