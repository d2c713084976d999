"""The messages of a live pipeline: the ordinary runs and findings, with what a stream adds to them.

A span is one source's time on air between restarts.
"""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from .events import Faces, Label, Shot, Speech
from .messages import Failure, Findings, Run, RunInfo, Tagged
from .records.analysis import Stretch
from .records.dialogue import Dialogue, Line, VideoTiming
from .records.identities import Gallery, Identity, Prototype

Origin: TypeAlias = Literal["file", "captions", "typed"]  # Typed captions grow as they are written.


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


class LoadGallery(Tagged, kw_only=True):
    """Gives the classifier all that is known, before the first span. It answers with `GalleryLoaded`."""

    gallery: Gallery
    spellings: dict[str, str] = field(default_factory=dict)  # As from `Gallery.spellings`.
    first_person: int = 1  # No lower number is free.


class GalleryLoaded(Tagged, kw_only=True):
    pass


class GalleryEdit(Tagged, kw_only=True):
    """What a user has changed in the gallery meanwhile."""

    named: list[Identity]  # With their prototypes, since one who is only in a window is not known yet.
    forgotten: list[int]
    photos: dict[str, dict[str, Prototype]]  # Newly enrolled, by name and source.
    spellings: dict[str, str]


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
    | GalleryDelta
    | LeastConfidences
    | Failure
)
