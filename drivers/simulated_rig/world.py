"""The simulated room: a camera, a transmitter, and a person with a sensor on a headband.

All is a function of time, so a test may read the truth, or run the rig faster than life (`readings`).
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ...protocol.records.poses import RigidPose, line_of_sight, rotation_from_angles
from ...protocol.rig import Calibration, CameraFrame, Reading, Sample, Samples, Vector
from ..rendering.backdrops import backdrop
from ..rendering.camera import PinholeCamera
from ..rendering.head import RenderedHead
from .acts import ACTS, WAND_HOLD_S, WAND_MOVE_S, WAND_PLACES, Act

_TREMOR_HZ = np.array([0.7, 1.1, 0.9, 0.5, 0.8, 0.3])
_TREMOR = np.array([0.1, 0.1, 0.1, 0.02, 0.02, 0.05])  # Nobody holds quite still.
_SENSOR_RADIUS_CM = 0.9
_STAMP_BITS, _STAMP_PX = 20, 8


def _transmitter() -> RigidPose:
    """Behind the subject's shoulder and askew, facing the camera, with its z down."""
    facing = np.array([[0.0, -1, 0], [0, 0, 1], [-1, 0, 0]])
    return RigidPose(rotation_from_angles(12, -4, 3) @ facing, np.array([-18.0, 10, 140]))


@dataclass
class World:
    person: int = 0  # The seed of a rendered head.
    act: str | Act = "sweep"  # A name in `ACTS`, or your own, such as a `tour`.
    seat_cm: Vector = (0, 0, 90)  # Of the head's centre, in the camera's coordinates.
    # The sensor on the head, tilted and off centre.
    mounting: RigidPose = field(default_factory=lambda: RigidPose.from_angles(25, -35, 15, (4.5, -11, -2.5)))
    transmitter: RigidPose = field(default_factory=_transmitter)  # In the camera's coordinates.
    size: tuple[int, int] = (640, 480)
    camera: PinholeCamera = field(default_factory=lambda: PinholeCamera(800, (324.0, 236.5), 0.08))
    fps: float = 25.0
    delay_s: float = 0.08  # From taking a picture to sending it.
    noise_cm: float = 0.01  # Standard deviations of each sample.
    noise_deg: float = 0.03
    seed: int = 0

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)
        self.begin(self.act, 0.0)

    def begin(self, act: str | Act, time_s: float) -> None:
        """Starts an act afresh."""
        self.act = act
        self._playing = (ACTS[act](self.seed + self.person) if isinstance(act, str) else act), time_s

    def play(self, act: Act) -> None:
        """Changes the movement, but not whether it is the head's or the bare sensor's."""
        self._playing = act, self._playing[1]

    @cached_property
    def head(self) -> RenderedHead:
        return RenderedHead(self.person)

    def head_pose(self, time_s: float) -> RigidPose:
        """The truth, in the camera's coordinates. `poses.seen_angles` gives the labels that it deserves."""
        act, began_s = self._playing
        place = act(time_s - began_s) + _TREMOR * np.sin(2 * np.pi * _TREMOR_HZ * time_s)
        position = place[3:] + self.seat_cm
        return RigidPose(line_of_sight(position) @ rotation_from_angles(*place[:3]), position)

    def sensor_pose(self, time_s: float, station: int = 1) -> RigidPose:
        """The truth, in the transmitter's frame. Further stations lie on the desk."""
        if station > 1:
            return RigidPose.from_angles(20 * station, 0, 0, (30, 5 * station, 25))
        return self._sensor_seen(time_s).then(self.transmitter.inverse())

    def sample(self, time_s: float, station: int = 1) -> Sample:
        """What a tracker measures."""
        pose, noise = self.sensor_pose(time_s, station), self._random.normal(size=6)
        rotation = rotation_from_angles(*noise[:3] * self.noise_deg) @ pose.rotation
        # OpenCV gets there in a tenth of SciPy's time, which counts at 240 Hz.
        x, y, z, w = Rotation.from_rotvec(cv2.Rodrigues(rotation)[0].ravel()).as_quat().tolist()
        position = (pose.position_cm + noise[3:] * self.noise_cm).tolist()
        return Sample(station, tuple(position), (w, x, y, z), time_s=time_s)

    def sensor_px(self, time_s: float) -> np.ndarray:
        """Where an operator would mark the sensor."""
        return self.camera.project(self._sensor_seen(time_s).position_cm)

    def calibration(self) -> Calibration:
        """The truth, for tests that are not about calibrating."""
        return Calibration(
            size=self.size,
            focal_px=self.camera.focal_px,
            aspect=1.0,
            centre_px=self.camera.centre_px,
            kappa=self.camera.kappa,
            rotation=self.transmitter.rotation.tolist(),
            translation_cm=self.transmitter.position_cm.tolist(),
        )

    def picture(self, time_s: float, number: int = 0) -> np.ndarray:
        """What the camera sees, with the frame's number in its bottom left corner (see `number_of`)."""
        picture = self._room.copy()
        head, sensor = self.head_pose(time_s), self._sensor_seen(time_s).position_cm
        behind = sensor[2] > head.position_cm[2]
        if behind:
            self._draw_sensor(picture, sensor)
        if self.act != "wand":
            self.head.draw(picture, self.camera, head)
        if not behind:
            self._draw_sensor(picture, sensor)
        bits = number >> np.arange(_STAMP_BITS) & 1
        picture[-_STAMP_PX:, : _STAMP_BITS * _STAMP_PX] = (60 + 40 * bits).repeat(_STAMP_PX)[:, None]
        return picture

    def readings(self, seconds: float, rate_hz: float = 120.0) -> Iterator[Reading]:
        """What the devices would give from time 0, at once. Frame n is taken at n / fps."""
        sent = 0
        for number in range(round(seconds * self.fps)):
            arrived_s = number / self.fps + self.delay_s
            due = int(arrived_s * rate_hz) + 1
            yield Samples(samples=[self.sample(index / rate_hz) for index in range(sent, due)])
            sent = due
            picture = self.picture(number / self.fps, number)
            yield CameraFrame(arrived_s=arrived_s, wall_s=arrived_s, picture=picture)

    @cached_property
    def _room(self) -> np.ndarray:
        return backdrop(self.size, wall=1, seed=self.seed)

    def _sensor_seen(self, time_s: float) -> RigidPose:
        head = self.head_pose(time_s)
        return head if self.act == "wand" else self.mounting.then(head)

    def _draw_sensor(self, picture: np.ndarray, position_cm: np.ndarray) -> None:
        """A dark case with a green sticker, to a sixteenth of a pixel."""
        centre = (self.camera.project(position_cm) * 16).round().astype(int).tolist()
        radius = 16 * _SENSOR_RADIUS_CM * self.camera.focal_px / position_cm[2]
        for share, colour in ((1, (40, 40, 40)), (0.45, (60, 255, 60))):
            cv2.circle(picture, centre, round(radius * share), colour, cv2.FILLED, cv2.LINE_AA, shift=4)


def wand_marks(noise_px: float = 0.3, rounds: int = 1) -> np.ndarray:
    """Rows of x, y, z, u, v for `calibrate`: each place of the wand, as an operator marks it."""
    wand, random = World(act="wand"), np.random.default_rng(0)
    times_s = 1 + (WAND_MOVE_S + WAND_HOLD_S) * np.arange(WAND_PLACES * rounds)
    return np.array(
        [[*wand.sample(t).position_cm, *random.normal(wand.sensor_px(t), noise_px)] for t in times_s]
    )


def number_of(picture: np.ndarray) -> int:
    """Which frame of the simulated camera a picture is, so that a test can look up its truth."""
    cells = picture[-_STAMP_PX // 2, _STAMP_PX // 2 :: _STAMP_PX].mean(axis=1)
    return sum(int(cell > 80) << place for place, cell in enumerate(itertools.islice(cells, _STAMP_BITS)))
