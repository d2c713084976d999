"""The records of the head-pose rig: a Polhemus tracker and a camera. Those of the head tracker follow.

Every `time_s` is on one clock, the machine's `time.monotonic()`. Positions of the sensor are in the
transmitter's frame: x forward, y right, z down.
"""

from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct, field

from .events import Box, Label, Pose
from .messages import Failure, Tagged
from .records import Array
from .records.poses import RigidPose, distorted
from .records.spheres import SphereModel

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]  # w, x, y, z
Matrix: TypeAlias = tuple[Vector, Vector, Vector]
Pixel: TypeAlias = tuple[float, float]  # As in OpenCV, whole numbers are the centres of pixels.


class Sample(Struct, gc=False):
    """One record of the tracker."""

    station: int
    position_cm: Vector
    quaternion: Quaternion
    fault: str | None = None  # Why the tracker distrusts it. Such a sample never becomes a pose.
    button: bool = False
    cycle: int | None = None  # The tracker's own count of its cycles, where it gives one.
    time_s: float = 0.0


class Samples(Tagged, kw_only=True):
    """The records that came together, of all stations."""

    samples: list[Sample]


class CameraFrame(Tagged, kw_only=True):
    """A picture as it arrived, before anything is known of its pose."""

    arrived_s: float
    wall_s: float  # The same moment in Unix time.
    picture: Array  # (h, w, 3) uint8 BGR


class SensorPose(Struct, kw_only=True):
    """The sensor at the moment of a picture, interpolated between samples without faults."""

    rotation: Matrix  # From the sensor's axes to the transmitter's.
    position_cm: Vector
    # How far it moved within the time by which the picture's moment is uncertain. A shift counts as the
    # turn that would move a face as far.
    unrest_deg: float
    still_s: float  # How long it has stayed within a degree or so, up to a few seconds.

    @property
    def placement(self) -> RigidPose:
        return RigidPose(np.array(self.rotation), np.array(self.position_cm))


class RigFrame(Tagged, kw_only=True):
    """A picture with the sensor's pose at the moment when it was taken."""

    time_s: float  # Its arrival, less the camera's delay.
    arrived_s: float
    wall_s: float
    picture: Array  # (h, w, 3) uint8 BGR
    sensor: SensorPose | None  # None while the tracker is unplugged, silent or flags its samples.
    delay_s: float | None  # The camera's, against the sensor. None until it is measured or given.


class RigStatus(Tagged, kw_only=True):
    """Sent when a device is found, lost, or starts or stops flagging its samples."""

    part: Literal["sensor", "camera"]
    working: bool
    detail: str


class RigEnd(Tagged, kw_only=True):
    """The last message: a recorded run is over, or a capture is finished and saved."""


class RigJob(Tagged, kw_only=True):
    """Has the driver read its devices. It also comes back whenever they are silent, as a sign of life."""

    span: str = ""


Reading: TypeAlias = Samples | CameraFrame | RigStatus  # What the devices give, and a recorded run holds.
RigMessage: TypeAlias = Samples | RigFrame | RigStatus  # What the driver actor gives.


class SensorSetup(Struct, kw_only=True):
    port: str
    device: str | None = None  # Found by asking, unless given.
    baud: int | None = None
    station: int | None = None  # The lowest that sends records, unless given.
    hemisphere: str = "front"
    follow_hemisphere: bool = False
    binary: bool = True


class RigSetup(Struct, kw_only=True):
    """What the driver actor reads: a tracker and a camera, or a recorded run at `sensor.port`."""

    sensor: SensorSetup
    camera: str | None = None  # An index, a device or a URL. None replays.
    record: str | None = None  # A new file in which to record the run.
    delay_s: float | None = None  # The camera's delay, if known. It is measured afresh as the sensor moves.
    paced: bool = True  # Whether a replay keeps the pace of the recording.


class Calibration(Struct, kw_only=True):
    """Tsai's camera model (1987), placed against the transmitter."""

    size: tuple[int, int]
    focal_px: float  # In pixel heights.
    aspect: float  # The focal length in pixel widths over `focal_px`: Tsai's scale factor.
    centre_px: Pixel
    kappa: float  # See `poses.distorted`.
    rotation: Matrix  # With `translation_cm`, from the transmitter's frame to the camera's.
    translation_cm: Vector
    rms_px: float = 0.0
    delay_s: float | None = None
    hemisphere: str | None = None  # The tracker's, when the points came from it.

    @property
    def placement(self) -> RigidPose:
        return RigidPose(np.array(self.rotation), np.array(self.translation_cm))

    def project(self, points_cm: Array) -> Array:
        """Takes (..., 3) points in the camera's coordinates to (..., 2) pixels."""
        plane = distorted(points_cm[..., :2] / points_cm[..., 2:], self.kappa)
        return plane * (self.focal_px * self.aspect, self.focal_px) + self.centre_px

    def rays(self, pixels: Array) -> Array:
        """The points at z = 1 that (..., 2) pixels show."""
        plane = (pixels - np.array(self.centre_px)) / (self.focal_px * self.aspect, self.focal_px)
        plane = plane * (1 + self.kappa * (plane**2).sum(-1, keepdims=True))
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)


class HeadModel(Struct, kw_only=True):
    """Where a head lies from the sensor on it. It holds until the headband is moved.

    Gong, Ong and McKenna, BMVC 1998, section 2. `viewsphere.rig.head_model` makes and applies it.
    """

    version: int = 1
    rotation: Matrix  # The zero pose: from the head's axes to the sensor's.
    centre_cm: Vector  # The head point, in the sensor's frame.
    marks_cm: Matrix  # The two eyes and the upper lip, likewise.
    side_cm: float  # The side of the square that frames the head.

    @property
    def placement(self) -> RigidPose:
        return RigidPose(np.array(self.rotation), np.array(self.centre_cm))


class Zero(Struct, kw_only=True):
    """All that turns a sitting's frames into views. Frames are given by their numbers in the database."""

    facing: int  # The subject looks into the lens.
    turned: list[int]  # These give the marks' depth.
    marks_px: list[Pixel]
    head: HeadModel
    until_s: float | None = None  # The headband may have slipped after this, so later frames give no views.


class CaptureSetup(Struct, kw_only=True):
    """What the view-sphere recorder is built from."""

    database: str
    subject: str
    calibration: Calibration
    detector_path: str  # YuNet's.
    sequence_frames: int = 0  # Of free movement, to record once the sphere is full.
    stay: bool = False  # Whether to go on after that, until the operator finishes.


class RigSettings(Struct, kw_only=True):
    setup: RigSetup
    capture: CaptureSetup | None = None


class Order(Tagged, kw_only=True):
    """From the operator to the recorder."""

    action: Literal["correct", "retake", "undo", "redo", "show", "start_sequence", "stop_sequence", "finish"]
    marks_px: tuple[Pixel, Pixel, Pixel] | None = None
    sitting: int | None = None  # To show, counted from 1. None is the present one.


class Saved(Tagged, kw_only=True):
    """A view that is now on the disk."""

    cell: tuple[int, int]
    yaw_deg: float
    tilt_deg: float
    quality: float
    time_s: float
    filled: int


class Facing(Tagged, kw_only=True):
    """The picture of the zero pose, with the eyes and upper lip marked. Both are None after a retake."""

    picture: Array | None
    marks_px: list[Pixel] | None
    sitting: int | None = None  # Whose zero it is, counted from 1. None while it is being measured.
    earlier_sittings: int = 0
    present: bool = True  # Whether it belongs to the headband as it sits now.
    can_undo: bool = False
    can_redo: bool = False
    refusal: str = ""  # Why the last order changed nothing.


class CaptureState(Tagged, kw_only=True):
    """What to show with a frame."""

    picture: Array | None
    advice: str
    problem: str | None
    filled: list[tuple[int, int]]
    target: tuple[int, int] | None
    pose_deg: tuple[float, float] | None  # Yaw and tilt.
    square_px: tuple[float, float, float] | None  # The head point, and the side of its square.
    marks_px: list[Pixel]
    sequence_frames: int | None  # None unless one is being recorded.
    delay_s: float | None


CaptureNews: TypeAlias = Saved | Facing | CaptureState | RigStatus
RigStageMessage: TypeAlias = RigJob | Samples | RigFrame | Order | CaptureNews | RigEnd | Failure


class TrackerSetup(Struct, kw_only=True):
    source: str
    detector_path: str
    embedder_path: str | None = None
    identities: dict[str, str] = {}  # Of the models, as `find_models` gives them.
    locator_path: str | None = None
    model: SphereModel | None = None  # None is the shipped one.
    people: str | None = None  # A view-sphere database of people to recognise.
    gallery: str | None = None  # And a gallery of them.
    enrolling: str | None = None  # The name of the first head, or of the nearest of the first.
    kalman: bool = True
    zero: bool = False


class TrackerJob(Tagged, kw_only=True):
    """It gets one `Tracked` in answer."""

    span: str = ""
    frame: "TrackerFrame | None"  # None only asks whom the tracker knows.
    first_number: int  # For tracks and persons. A replacement actor goes on from the last one's.


class TrackerFrame(Struct, kw_only=True):
    picture: Array  # (h, w, 3) uint8 BGR
    time_s: float
    pts_s: float | None = None
    wall_s: float = 0.0


class SeenHead(Struct, kw_only=True):
    """A head in the frame."""

    pose: Pose
    label: Label  # The last that was sent for its track.
    box_px: Box  # Unlike the pose's box, it may reach outside the picture.
    score: float
    chances: dict[str, float]  # Of each known person. What is left of 1 is the chance of a stranger.


class Tracked(Tagged, kw_only=True):
    span: str = ""
    labels: list[Label] = field(default_factory=list)  # The frame's news, which goes out before its poses.
    heads: list[SeenHead] = field(default_factory=list)
    people: list[str] = field(default_factory=list)  # Those who can be recognised.


TrackerMessage: TypeAlias = TrackerJob | Tracked | Failure
