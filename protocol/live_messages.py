"""The messages of a live pipeline: the ordinary runs and findings, with what a stream adds to them.

A span is one source's time on air between restarts.
"""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct, field

from .events import Faces, Label, Shot, Speech
from .messages import Failure, Findings, Run, RunInfo, Tagged
from .records.analysis import Stretch
from .records.decisions import Decision
from .records.dialogue import Dialogue, Line, VideoTiming
from .records.identities import Gallery, Identity, Prototype

Origin: TypeAlias = Literal["file", "captions", "typed"]  # Typed captions grow as they are written.
OnAirKind: TypeAlias = Literal["name", "refuse", "stranger"]
ON_AIR_KINDS = "name", "refuse", "stranger"
ON_AIR_PREFIX = "on-air:"
_REFUSAL = -1000.0  # As evidence, it outweighs any lines, so the name is free for someone else.


def evidence_against(names: Iterable[str]) -> dict[str, dict[str, float]]:
    """A prototype's evidence when an operator has said that it shows none of these people."""
    refusals = dict.fromkeys(names, _REFUSAL)
    return {"user": refusals} if refusals else {}


class ResumePoint(Struct, kw_only=True):
    """Where a span takes up its source."""

    source: str
    key: str  # What it teaches is kept under this: a file's content, or a stream's address.
    is_file: bool
    is_copy: bool = False  # Another source plays the same thing, and only that one is saved.
    paced: bool = True  # False when it plays flat out, where nothing is late and nothing is shed.
    start_s: float = 0.0
    first_track: int = 0
    first_shot: int = 0


class StreamJob(Tagged, kw_only=True):
    """Has a source played, until it ends or fails."""

    span: str
    resume_point: ResumePoint
    kind: Literal["file", "pipe", "camera", "network"]
    location: str  # It may hold a password, and goes no further than the source.
    shown: str  # The location as it may be printed.
    speed: float = 1.0
    subtitles: str | None = None
    script: str | None = None
    aliases: str | None = None
    cast: str | None = None
    timing: VideoTiming | None = None
    caption_channel: int = 1
    language: str | None = None  # Of the stream's own subtitles. By default, that of its sound.
    previews: bool = False


class LineUpdate(Struct, kw_only=True):
    """The latest lines. They replace any that start at `from_s` or later."""

    from_s: float
    dialogue: Dialogue
    origin: Origin
    growing_s: float | None = None  # The start of a cue that is still being written.


class LiveInfo(RunInfo, kw_only=True):
    pts_s: list[float]  # One for each frame,
    wall_s: list[float]  # as in events.
    size_px: tuple[int, int] = (0, 0)
    resume_point: ResumePoint | None = None  # With a span's first run.
    text: LineUpdate | None = None
    preview: bytes = b""  # The last frame as a JPEG.


# These take the tags of the ordinary messages, so the ordinary stages carry a `LiveInfo` along.
class LiveRun(Run, kw_only=True, tag="Run"):
    info: LiveInfo  # pyright: ignore[reportIncompatibleVariableOverride]


class LiveFindings(Findings, kw_only=True, tag="Findings"):
    info: LiveInfo  # pyright: ignore[reportIncompatibleVariableOverride]


class SourceStatus(Tagged, kw_only=True):
    """How a source fares. With no `state`, it only says that the source is still there."""

    span: str
    state: str = ""
    detail: str = ""
    frames_shed: int = 0


class LiveReport(Tagged, kw_only=True):
    """What a run showed, as events and as a stretch. New names come without `info` and `stretch`."""

    span: str
    info: LiveInfo | None = None
    shots: list[Shot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    faces: list[Faces] = field(default_factory=list)
    speech: list[Speech] = field(default_factory=list)
    stretch: Stretch | None = None  # Its tracks have the numbers that events give them.
    lines: list[Line] = field(default_factory=list)  # One for each of `speech`.
    lag_s: float | None = None
    next_person: int = 0  # The first number that the classifier has not used.


class OnAirDecision(Struct, kw_only=True):
    """What an operator said of a track: it is `name`, or is not, or is nobody with a name."""

    step: int = 0
    kind: OnAirKind
    name: str
    source: str  # Empty if it was in an earlier run, whose tracks had the same numbers as this one's.
    track: int
    person: int  # Whom the face is learnt as.
    stranger: int = 0  # Whom it had been taken for, if they are `person` now, with all their faces.

    @property
    def face_source(self) -> str:
        """What the gallery files its face under."""
        return f"{ON_AIR_PREFIX}{self.step}#0"


class GalleryEdit(Tagged, kw_only=True):
    """All that users have decided by now. It replaces the last one, and is answered by `GalleryEdited`."""

    decisions: list[Decision] = field(default_factory=list)  # Those that hold in every video.
    on_air: list[OnAirDecision] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)  # That users gave to people.
    spellings: dict[str, str] = field(default_factory=dict)  # As from `GalleryFile.spellings`.
    first_person: int = 0  # New people are numbered from here on, if it is given.
    faces: list[Identity] = field(default_factory=list)  # Only new ones: photos, and faces decided on.


class GalleryEdited(Tagged, kw_only=True):
    renamed: dict[
        int, tuple[str, str | None]
    ]  # By person: the name that they no longer have, and the new one.


class LoadGallery(Tagged, kw_only=True):
    """Gives the classifier all that is known, before the first span. It answers with `GalleryLoaded`."""

    gallery: Gallery
    edit: GalleryEdit = field(default_factory=GalleryEdit)
    parameters: bytes = b""  # The namer's, as JSON. By default, the shipped ones.


class GalleryLoaded(Tagged, kw_only=True):
    pass


class TrackQuestion(Tagged, kw_only=True):
    """Asks what an operator's word would come to. It changes no label."""

    number: int
    source: str
    track: int
    kind: OnAirKind
    name: str
    whole: bool = False  # It is said of the track's person, with all their faces.
    owner: int | None = None  # Who has that name in the gallery's file.


class TrackAnswer(Tagged, kw_only=True):
    number: int
    decision: OnAirDecision | None = None  # None if no window has the track, or with a `refusal`.
    refusal: str = ""
    key: str = ""  # The source's.
    prototype: Prototype | None = None
    thumbnail: bytes = b""
    quality: float = -1.0
    next_person: int = 0


class GalleryDelta(Tagged, kw_only=True):
    """What was learnt since the last one. Each source in `gallery.scales` replaces that source."""

    gallery: Gallery
    withdrawn: list[str] = field(default_factory=list)


class LeastConfidences(Tagged, kw_only=True):
    """No name goes on air below its source's. It replaces the last such message."""

    by_source: dict[str, float]


LiveMessage: TypeAlias = (
    StreamJob
    | LiveRun
    | LiveFindings
    | SourceStatus
    | LiveReport
    | LoadGallery
    | GalleryLoaded
    | GalleryEdit
    | GalleryEdited
    | TrackQuestion
    | TrackAnswer
    | GalleryDelta
    | LeastConfidences
    | Failure
)
