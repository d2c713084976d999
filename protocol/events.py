"""The events that other programs subscribe to. docs/events.md is their specification.

On the wire an event is two frames: the topic `<kind>.<source>.`, then one msgpack map of its fields.
"""

import re
import time
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import msgspec
from msgspec import Struct, field

from .errors import ProtocolError

SCHEMA = 1

Box: TypeAlias = tuple[float, float, float, float]  # x, y, w, h, as fractions of the picture.

# No dot, so that the prefix `label.a.` never matches another source.
SOURCE_NAME = re.compile(r"[\w-]{1,64}")


class Event(Struct, kw_only=True, frozen=True, gc=False):
    """The fields of every kind. The publisher fills in `schema`, `epoch` and `seq`."""

    kind: ClassVar[str]

    schema: int = SCHEMA
    source: str
    epoch: int = 0  # Changes when the publisher restarts.
    seq: int = 0  # Counts from 1, per topic and epoch.
    time_s: float
    pts_s: float | None = None  # The stream's own clock, where there is one.
    wall_s: float = field(default_factory=time.time)  # When the frame arrived.

    @property
    def topic(self) -> str:
        return f"{self.kind}.{self.source}."


class Label(Event, kw_only=True, frozen=True):
    """A track begins, gets another name, role or confidence, or ends."""

    kind = "label"

    track: int
    person: int
    state: Literal["new", "update", "end"]
    name: str | None
    confidence: float
    box: Box
    role: str | None = None  # From a lower third.


class Face(Struct, frozen=True, gc=False):
    track: int
    box: Box


class Faces(Event, kw_only=True, frozen=True):
    """Every face in one frame."""

    kind = "faces"

    faces: list[Face]


class Speech(Event, kw_only=True, frozen=True):
    kind = "speech"

    start_s: float
    end_s: float
    speaker: str | None
    text: str
    track: int | None  # None when the speaker is off screen.


class Shot(Event, kw_only=True, frozen=True):
    kind = "shot"

    shot: int


class Pose(Event, kw_only=True, frozen=True):
    kind = "pose"

    track: int
    yaw_deg: float
    tilt_deg: float
    roll_deg: float = 0.0  # Positive clockwise in the picture.
    box: Box


class Sensor(Event, kw_only=True, frozen=True):
    kind = "sensor"

    station: int
    position_cm: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]  # w, x, y, z


class Status(Event, kw_only=True, frozen=True):
    kind = "status"
    OVER: ClassVar = ("ended", "failed", "removed")
    # These are repeated for as long as they hold. Any other state is told once.
    LASTING: ClassVar = ("starting", "running", "stalled", "reconnecting", "restarting", *OVER)

    state: str
    detail: str = ""
    delay_s: float = 0.0
    frames_shed: int = 0


KINDS: dict[str, type[Event]] = {k.kind: k for k in (Label, Faces, Speech, Shot, Pose, Sensor, Status)}


def plain(value: Any) -> Any:
    """Lets NumPy's numbers and arrays stand in any field, without importing NumPy."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"an event cannot hold {value!r}")
    return value.tolist()


encode = msgspec.msgpack.Encoder(enc_hook=plain).encode
_DECODERS = {kind.encode(): msgspec.msgpack.Decoder(record) for kind, record in KINDS.items()}


def decode(frames: Sequence[bytes]) -> Event:
    """The event in a topic frame and a map. Fields that a later version has added are ignored."""
    try:
        event = _DECODERS[frames[0].partition(b".")[0]].decode(frames[1])
    except (LookupError, ValueError, RecursionError) as error:
        raise ProtocolError(f"malformed event: {error}") from error
    if event.schema != SCHEMA:
        raise ProtocolError(f"the event has schema {event.schema}, and this version reads {SCHEMA}")
    return event


def as_dict(event: Event) -> dict[str, Any]:
    """The fields, with `topic` and `kind`: the form of JSON lines and of server-sent events."""
    return {"topic": event.topic, "kind": event.kind, **msgspec.to_builtins(event, enc_hook=plain)}
