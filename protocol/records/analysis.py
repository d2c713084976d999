"""What the pictures and the sound say. It is stored once, and can be named again without decoding.

Times count from the container's start. Boxes are x, y, w, h as fractions of the displayed picture.
Yaw is positive with the nose toward the picture's right.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct, field

from . import Array

# The paper's profile detector takes faces turned by three quarters or more.
PROFILE_YAW_DEG = 50.0
SOUND_RATE_HZ = 50
SAMPLE_RATE_HZ = 16_000  # Of the sound that stages listen to.


class VideoInfo(Struct, kw_only=True):
    path: str
    width_px: int = 0  # As displayed: after rotation, with square pixels.
    height_px: int = 0
    duration_s: float
    frame_rate: tuple[int, int] = (25, 1)  # Nominal, as a ratio. Times never come from it.
    start_pts_s: float = 0.0  # The container's own clock at time zero.
    has_sound: bool = False


class Sound(Struct, kw_only=True):
    """Loudness in the speech band. Value i covers step `first + i`, of 1 / SOUND_RATE_HZ s each."""

    first: int
    level_db: Array  # (n,) float32 relative to full scale, NaN where there is no sound track
    # (n * SAMPLE_RATE_HZ / SOUND_RATE_HZ,) int16, mono. Only in runs, and only if a stage needs sound.
    samples: Array | None = None


class DescribedFace(Struct, kw_only=True):
    """One of a track's best faces."""

    time_s: float
    yaw_deg: float
    quality: float  # 0 to 1
    descriptors: dict[str, Array]  # Any may be missing.
    thumbnail: bytes  # A square JPEG, or empty.


class Track(Struct, kw_only=True):
    """One face through consecutive frames of one shot."""

    id: int
    shot: int
    times_s: Array  # (n,) float64
    boxes: Array  # (n, 4) float32
    yaw_deg: Array  # (n,) float32
    faces: list[DescribedFace]
    tilt_deg: Array | None = None  # (n,) float32, positive looking up. None without a pose model.

    def series(self) -> dict[str, Array]:
        """The fields that have a value for each frame."""
        names = ("times_s", "boxes", "yaw_deg", "tilt_deg")
        return {name: values for name in names if (values := getattr(self, name)) is not None}


class Observation(Struct, kw_only=True, omit_defaults=True):
    """Anything learnt about a stretch of time. `protocol/evidence.py` lists the kinds."""

    kind: str
    start_s: float
    end_s: float
    track: int | None = None  # The `Track.id` that it is about.
    name: str | None = None  # A name that it offers.
    text: str = ""
    box: tuple[float, float, float, float] | None = None
    values: Array | None = None
    # With these, it is a series: `values` has a row for each time, which covers the time since the last.
    # A timeline joins the series of one kind and one track into a single observation.
    times_s: Array | None = None


def series_by_frame(
    tracks: Sequence[Track], observations: Iterable[Observation], kind: str, column: int, missing: float = 0
) -> list[Array]:
    """For each track, one column of its series of this kind, with a value for each of its frames."""
    found = {each.track: each for each in observations if each.kind == kind}
    columns = []
    for track in tracks:
        series = found.get(track.id)
        if series is None or series.times_s is None or series.values is None:
            columns.append(np.full(len(track.times_s), missing, np.float32))
        else:
            rows = np.minimum(series.times_s.searchsorted(track.times_s), len(series.times_s) - 1)
            columns.append(series.values[rows, column])
    return columns


class Stretch(Struct, kw_only=True):
    """What some frames showed: a run, a span, or all that a timeline holds. It may have parts of tracks."""

    frame_times_s: Array  # (n,) float64
    between_s: list[float] = []  # Frames that were not looked at. They get their boxes from their neighbours.
    cuts_s: list[float] = []
    tracks: list[Track] = []  # Their `shot` is not filled in yet.
    observations: list[Observation] = []
    sound: Sound = field(default_factory=lambda: Sound(first=0, level_db=np.empty(0, np.float32)))
    notes: list[str] = []


class Analysis(Struct, kw_only=True):
    video: VideoInfo
    frame_times_s: Array  # (n,) float64
    shot_starts_s: Array  # (k,) float64. A shot ends where the next starts, the last with the video.
    tracks: list[Track]  # In order of their start; `id` is the index.
    observations: list[Observation] = []
    sound: Sound
    models: dict[str, str]  # The identity of the model behind each role: "detector", "embedding".
    notes: list[str]  # What was skipped or repaired, one sentence each, for the user.
