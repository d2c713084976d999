"""The messages to and from the head tracker. Each of the first two gets one `Tracked` in answer."""

from typing import TypeAlias

from msgspec import Struct, field

from .events import Box, Label, Pose
from .messages import Failure, Tagged
from .sphere_model import SphereModel
from .wire import Array


class TrackerSetup(Struct, kw_only=True):
    source: str
    detector_path: str
    embedder_path: str | None = None
    embedder_kind: str = "dlib"  # Or `sface`.
    model: SphereModel | None = None  # None is the shipped one.
    people: str | None = None  # A view-sphere database of people to recognise.
    enrolling: str | None = None  # The name of the first head, or of the nearest of the first.
    kalman: bool = True
    zero: bool = False


class Begin(Tagged, kw_only=True):
    first_number: int = 1  # For tracks and persons. A replacement actor goes on from the last one's.


class Frame(Tagged, kw_only=True):
    picture: Array  # (h, w, 3) uint8 BGR
    time_s: float
    pts_s: float | None = None
    wall_s: float = 0.0


class Seen(Struct, kw_only=True):
    """A head in the frame."""

    pose: Pose
    label: Label  # The last that was sent for its track.
    box_px: Box  # Unlike the pose's box, it may reach outside the picture.
    score: float
    chances: dict[str, float]  # Of each known person. What is left of 1 is the chance of a stranger.


class Tracked(Tagged, kw_only=True):
    labels: list[Label] = field(default_factory=list)  # The frame's news, which goes out before its poses.
    heads: list[Seen] = field(default_factory=list)
    people: list[str] = field(default_factory=list)  # In answer to `Begin`: those who can be recognised.


TrackerMessage: TypeAlias = Begin | Frame | Tracked | Failure
