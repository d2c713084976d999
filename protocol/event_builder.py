"""Builds the events of `name`, `live` and `track`, so that all three say the same thing in the same way."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from .events import Box, Face, Faces, Label, Pose, Shot, Speech, Status
from .records import Array
from .records.dialogue import Line
from .records.identities import TrackLabel

_CONFIDENCE_STEP = 0.1  # A smaller change is not worth an event.


class Stamp(NamedTuple):
    """A frame's source and times. Its methods make that frame's events."""

    source: str
    time_s: float
    pts_s: float | None
    wall_s: float

    def shot(self, number: int) -> Shot:
        return Shot(**self._asdict(), shot=number)

    def label(
        self, state: Literal["new", "update", "end"], track: int, label: TrackLabel, box: Array | Box
    ) -> Label:
        confidence = round(float(label.confidence), 3) if label.name else 0.0
        role = label.role if label.name and label.role else None
        who = {"track": track, "person": label.person, "name": label.name, "confidence": confidence}
        return Label(**self._asdict(), **who, state=state, box=_rounded(box), role=role)

    def ending(self, label: Label) -> Label:
        return replace(label, **self._asdict(), state="end")

    def faces(self, boxes: Iterable[tuple[int, Array | Sequence[float]]]) -> Faces:
        return Faces(**self._asdict(), faces=[Face(track, _rounded(box)) for track, box in boxes])

    def speech(self, line: Line, track: int | None) -> Speech:
        start_s, end_s = (round(time_s, 3) for time_s in line.spoken_s)
        said = {"speaker": line.speaker, "text": line.text, "track": track}
        return Speech(**self._asdict(), **said, start_s=start_s, end_s=end_s)

    def pose(self, track: int, angles_deg: Sequence[float], box: Box) -> Pose:
        angles = dict(zip(("yaw_deg", "tilt_deg", "roll_deg"), angles_deg, strict=False))
        return Pose(**self._asdict(), track=track, box=box, **angles)

    def status(self, **fields: Any) -> Status:
        """Its `wall_s` is the present."""
        return Status(source=self.source, time_s=self.time_s, pts_s=self.pts_s, **fields)


def is_news(told: TrackLabel, label: TrackLabel) -> bool:
    """Whether a track's label differs enough, from the one that subscribers were told, for an `update`."""
    moved = bool(label.name) and abs(label.confidence - told.confidence) >= _CONFIDENCE_STEP
    return moved or (label.person, label.name, label.role) != (told.person, told.name, told.role)


def _rounded(box: Array | Sequence[float]) -> Box:
    x, y, width, height = map(float, box)
    return round(x, 4), round(y, 4), round(width, 4), round(height, 4)
