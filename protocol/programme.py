"""What naming is given of one video."""

from msgspec import Struct, field

from .analysis import Track
from .dialogue import Dialogue


class Corrections(Struct, kw_only=True):
    """What an editor said, as hard constraints. Tracks are given by their `Track.id`."""

    renamed: dict[str, str] = {}  # A name in the text, and what to call that person instead.
    names: dict[int, str] = {}  # This track is this person,
    refused: dict[int, list[str]] = {}  # or none of these,
    strangers: list[int] = []  # or nobody with a name,
    not_faces: list[int] = []  # or no face at all.
    together: list[list[int]] = []  # Each group is one person.
    apart: list[tuple[list[int], list[int]]] = []  # Nobody in the first group is anybody in the second.

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__)


class Programme(Struct):
    key: str  # The same whenever this video is named, so that its evidence never counts twice.
    tracks: list[Track]  # In order of their start.
    dialogue: Dialogue
    corrections: Corrections = field(default_factory=Corrections)
