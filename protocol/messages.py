"""The messages that stages pass to each other, in the order of the pipeline.

A video is cut into spans, which are analysed apart, and a span into runs of frames within a shot.
Each run starts on the last frame of the run before, unless it starts a shot.
"""

from typing import Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from .evidence import EVIDENCE, EvidenceKind
from .records import Array
from .records.analysis import DescribedFace, Observation, Sound, Stretch, Track, VideoInfo

# Raised whenever a message changes shape. Channels refuse a peer of another version.
SCHEMA = 3


class Tagged(Struct, kw_only=True, tag_field="type", tag=True):
    pass


class Settings(Struct, kw_only=True):
    """What every stage is built from. Model files are paths on the stage's own machine."""

    detector_path: str
    embedder_path: str | None
    detector: Literal["yunet", "hog"] = "yunet"
    locator_path: str | None = None  # None is the shipped feature locator.
    voice_path: str | None = None
    recogniser_path: str | None = None  # Of speech.
    spoken_language: str | None = None  # What the recogniser is told. None leaves it to find out.
    max_gap_s: float = 1.0  # A face that is lost, and found in the same place this soon, keeps its track.
    evidence: list[EvidenceKind] = field(default_factory=lambda: [k for k in EVIDENCE if not k.option])

    def needs(self, what: str) -> bool:
        return any(kind.needs == what for kind in self.evidence)


class SpanJob(Tagged, kw_only=True):
    """Asks a frame source for the frames from one key frame to another, both included.

    They are the first key frames at or after `start_s` and `end_s`; None is the video's own end.
    """

    span: str  # Unique to this attempt at this span. Stages keep their state under it.
    video: VideoInfo
    start_s: float | None
    end_s: float | None


class RunInfo(Struct, kw_only=True):
    span: str
    index: int  # Counts from 0 within the span.
    times_s: Array  # (n,) float64. Empty only for a span without frames.
    starts_shot: bool  # It follows a cut. False for a span's first run: the span before knows.
    ends_span: bool
    sound: Sound  # What was decoded since the run before. It reaches this run's end where it can.
    notes: list[str] = []
    # Frames that are in no run. Each lies between two that are, and gets its boxes from them.
    between_s: list[float] = []


class Pictures(Struct, kw_only=True):
    """Reduced frames, upright and with square pixels."""

    grey: list[Array]  # (h, w) uint8, one for each frame
    keys: list[int]  # The frames to detect on, always with the first and the last.
    colour: list[Array]  # (h, w, 3) uint8 BGR, one for each key


class Run(Tagged, kw_only=True):
    info: RunInfo
    pictures: Pictures


class Crop(Struct, kw_only=True):
    """A head and shoulders, upright, with the face at a fixed place."""

    time_s: float
    picture: Array  # (h, w, 3) uint8 BGR
    seen: tuple[int, int, int, int]  # Left, top, right and bottom of what lay inside the frame.
    points: Array  # (5, 2) float32: the detector's eyes, nose and mouth corners, in crop pixels
    quality: float


class Tracklet(Struct, kw_only=True):
    """One face through consecutive frames of a run. Each stage fills in its part."""

    # From the detector shard
    first: int  # Index of its first frame in the run.
    boxes: Array  # (n, 4) float32
    scores: Array  # (n,) float32 detector score, 0 where the face was only followed
    yaw_deg: Array  # (n,) float32
    first_points: Array  # (k, 2) float32 point tracks at its first frame, as fractions
    last_points: Array
    mouths: Array | None  # (n, h, w) uint8, until the speaker detector has measured them
    crops: list[Crop]  # Until the feature locator has described them, unless a later stage needs them.
    feature_confidences: list[float] = []  # One for each detection, from a detector that locates features.
    tilt_deg: Array | None = None  # (n,) float32
    # From the track linker
    track: int = 0
    piece: int = 0  # Counts the times that the track was lost and found again.
    is_face: bool = False  # Its track's detections so far are good enough.
    # From the feature locator
    faces: list[DescribedFace] = []

    @property
    def frames(self) -> slice:
        return slice(self.first, self.first + len(self.boxes))


class TextBand(Struct, kw_only=True):
    """The rows of one frame that may hold steady text. They are cut only while a face is in view."""

    time_s: float
    strips: list[tuple[int, int, int, int]]  # Left, top, right and bottom of each, in `edges`.
    edges: Array  # int8, for these rows of the grey picture: 1 where a stroke begins, and -1 where it ends
    picture: Array  # (h, w, 3) uint8 BGR: the same rows of the colour picture
    rows: tuple[float, float]  # Where they begin and end, as fractions of the frame's height.
    frame: Array  # The whole frame, small, to show a user.


class Findings(Tagged, kw_only=True):
    """All that is known of a run. It grows as it passes from the shard to the classifier."""

    info: RunInfo
    tracklets: list[Tracklet]
    observations: list[Observation] = []
    ended: list[int] = []  # Tracks that no later run extends.
    false: list[int] = []  # Those of them that were no faces.
    bands: list[TextBand] = []  # If a stage needs them, and until it has read them.
    pictures: Pictures | None = None  # Only within the shard's actor.

    def stretch(self) -> Stretch:
        """What a timeline keeps of it."""
        info = self.info
        pieces = [
            Track(
                id=each.track,
                shot=0,
                times_s=info.times_s[each.frames],
                boxes=each.boxes,
                yaw_deg=each.yaw_deg,
                tilt_deg=each.tilt_deg,
                faces=each.faces,
            )
            for each in self.tracklets
        ]
        return Stretch(
            frame_times_s=info.times_s,
            between_s=info.between_s,
            cuts_s=info.times_s[:1].tolist() if info.starts_shot else [],
            tracks=pieces,
            observations=self.observations,
            sound=replace(info.sound, samples=None),
            notes=info.notes,
        )


class SpanAnalysis(Tagged, kw_only=True):
    span: str
    stretch: Stretch


class Progress(Tagged, kw_only=True):
    span: str
    seconds: float  # Of video, since the last report.


class Failure(Tagged, kw_only=True):
    """A stage could not do its work. Later stages forget the span, and pass this on."""

    span: str | None
    subject: str | None  # The user's file, when that is at fault.
    cause: str


Message: TypeAlias = SpanJob | Run | Findings | SpanAnalysis | Progress | Failure
