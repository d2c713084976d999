"""Who is who: the outcome of naming one video."""

from msgspec import Struct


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
