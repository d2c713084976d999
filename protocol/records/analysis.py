"""What the pictures and the sound say. It is stored once, and can be named again without decoding.

Times count from the container's start. Boxes are x, y, w, h as fractions of the displayed picture.
Yaw is positive with the nose toward the picture's right.
"""

from msgspec import Struct

from . import Array

# The paper's profile detector takes faces turned by three quarters or more.
PROFILE_YAW_DEG = 50.0
SOUND_RATE_HZ = 50


class VideoInfo(Struct, kw_only=True):
    path: str
    width_px: int  # As displayed: after rotation, with square pixels.
    height_px: int
    duration_s: float
    frame_rate: tuple[int, int]  # Nominal, as a ratio. Times never come from it.
    start_pts_s: float  # The container's own clock at time zero.
    has_sound: bool


class Sound(Struct, kw_only=True):
    """Loudness in the speech band. Value i covers step `first + i`, of 1 / SOUND_RATE_HZ s each."""

    first: int
    level_db: Array  # (n,) float32 relative to full scale, NaN where there is no sound track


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
    lips: Array  # (n,) float32 mouth motion since the frame before, NaN where it was not seen
    speaking: Array  # (n,) float32 log-odds that this face speaks, from lips and sound; 0 is no evidence
    faces: list[DescribedFace]
    tilt_deg: Array | None = None  # (n,) float32, positive looking up. None without a pose model.

    def series(self) -> dict[str, Array]:
        """The fields that have a value for each frame."""
        names = ("times_s", "boxes", "yaw_deg", "tilt_deg", "lips", "speaking")
        return {name: values for name in names if (values := getattr(self, name)) is not None}


class Analysis(Struct, kw_only=True):
    video: VideoInfo
    frame_times_s: Array  # (n,) float64
    shot_starts_s: Array  # (k,) float64. A shot ends where the next starts, the last with the video.
    tracks: list[Track]  # In order of their start; `id` is the index.
    sound: Sound
    models: dict[str, str]  # The identity of the model behind each role: "detector", "embedding".
    notes: list[str]  # What was skipped or repaired, one sentence each, for the user.
