"""What naming is given of one video."""

from msgspec import Struct, field

from .analysis import Track
from .dialogue import Dialogue
from .people import Portrait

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
    likenesses: dict[str, Portrait] = {}  # How people looked where they were named in other videos.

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
