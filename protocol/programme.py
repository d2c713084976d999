"""What naming is given of one video."""

from msgspec import Struct

from .analysis import Track
from .dialogue import Dialogue


class Programme(Struct):
    key: str  # The same whenever this video is named, so that its evidence never counts twice.
    tracks: list[Track]  # In order of their start.
    dialogue: Dialogue
