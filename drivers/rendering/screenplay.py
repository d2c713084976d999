"""A scene as plain data: who is in it, where they stand in each shot, and who says what when."""

from dataclasses import dataclass
from itertools import accumulate

from .looks import Looks

Track = float | tuple[float, ...]
"""A value held through a shot, or several that it eases through at even steps from its start to its end."""


@dataclass(frozen=True)
class Character:
    """`looks` may be a seed. A character who has no line is an extra, and `personN` in the truth."""

    name: str
    looks: Looks | int
    pitch_hz: float = 150.0


@dataclass(frozen=True)
class Placement:
    """Where a character is in one shot. `x`, `y` and `height` are fractions of the picture."""

    name: str
    x: Track = 0.5
    y: Track = 0.45
    height: Track = 0.5
    """From crown to chin."""
    yaw_deg: Track = 0.0
    tilt_deg: Track = 0.0


@dataclass(frozen=True)
class StagedShot:
    duration_s: float
    placements: tuple[Placement, ...] = ()
    backdrop: int | None = None
    """Shots with one number share a wall. By default each shot has its own."""


@dataclass(frozen=True)
class StagedLine:
    """The speaker need not be in view."""

    speaker: str
    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class StagedStrap:
    """Rows of text in the picture, such as a name and a role. `x` and `y` are its top left corner."""

    rows: tuple[str, ...]
    start_s: float
    end_s: float
    x: float = 0.08
    y: float = 0.78
    plate: bool = True
    """Without one, it is keyed straight onto the picture, as a credit is."""


@dataclass(frozen=True)
class Scene:
    """Use `dataclasses.replace` for the same scene at another size, rate or seed."""

    cast: tuple[Character, ...]
    shots: tuple[StagedShot, ...]
    lines: tuple[StagedLine, ...] = ()
    size: tuple[int, int] = (640, 360)
    frames_per_s: float = 25
    seed: int = 0
    """Varies the sway, the blinks, the voices' melody and the furniture, but not the people."""
    straps: tuple[StagedStrap, ...] = ()

    def __post_init__(self) -> None:
        names = {character.name for character in self.cast}
        used = {line.speaker for line in self.lines}
        used |= {placement.name for shot in self.shots for placement in shot.placements}
        if len(names) < len(self.cast):
            raise ValueError("two characters have the same name")
        if used - names:
            raise ValueError(f"not in the cast: {', '.join(sorted(used - names))}")
        if not self.shots or any(shot.duration_s * self.frames_per_s < 1 for shot in self.shots):
            raise ValueError("a scene needs shots, each of at least one frame")
        if any(side < 16 or side % 2 for side in self.size):
            raise ValueError(f"the width and height must be even and at least 16, not {self.size}")
        for line in self.lines:
            if not 0 <= line.start_s < line.end_s <= self.duration_s + 1e-6:
                raise ValueError(f"the line {line.text!r} does not lie within the scene")

    @property
    def duration_s(self) -> float:
        return sum(shot.duration_s for shot in self.shots)

    @property
    def shot_frames(self) -> list[range]:
        ends_s = accumulate(shot.duration_s for shot in self.shots)
        ends = [int(end_s * self.frames_per_s + 0.5) for end_s in ends_s]
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]
