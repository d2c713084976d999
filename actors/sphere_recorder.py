"""The view-sphere recorder: turns the rig's frames into a subject's views, and says only what is saved."""

from collections.abc import Iterator

import numpy as np

from ..protocol.errors import InputError
from ..protocol.messages import Failure
from ..protocol.records.spheres import CELLS, View
from ..protocol.rig import (
    CaptureNews,
    CaptureState,
    Facing,
    HeadModel,
    Order,
    RigEnd,
    RigFrame,
    RigSettings,
    RigStageMessage,
    Samples,
    Saved,
)
from ..store.spheres import SphereDatabase
from ..viewsphere.rig.capture import Capture
from ..viewsphere.rig.head_finder import HeadFinder
from ..viewsphere.rig.head_model import SensedPose, head_pose
from ..vision.yunet import YuNet

_FRAMES_PER_COMMIT = 25
_LAST_CELL_S = 0.5  # Time for the last cell to get a better frame than its first.


class SphereRecorder:
    def __init__(self, settings: RigSettings) -> None:
        assert settings.capture is not None
        self._setup = setup = settings.capture
        self._finished = False
        self._database = SphereDatabase(setup.database, create=True)
        self._capture = Capture(setup.calibration, self._database.qualities(setup.subject))
        self._finder = HeadFinder(setup.calibration, YuNet(setup.detector_path))
        self._head: HeadModel | None = None
        self._shown: object = None  # The marks that the operator has been sent.
        self._full_s: float | None = None  # When the sphere became full.
        self._owed_frames = setup.sequence_frames  # The length of the sequence that follows that.
        self._sequence: int | None = None  # Its number in the database.
        self._sequence_frames: int | None = None  # None unless one is being recorded.
        self._unsaved: list[View] = []

    def feed(self, message: RigStageMessage) -> Iterator[RigStageMessage]:
        if self._finished:
            return
        if isinstance(message, RigFrame):
            news = self._take(message)
        elif isinstance(message, Order):
            news = self._obey(message)
        else:
            news = () if isinstance(message, Samples) else (message,)
        for each in news:
            if isinstance(each, RigEnd | Failure):
                self._end_sequence()  # The end is told only when all is on the disk.
            if isinstance(each, RigEnd):
                self._finished = True
                self._database.close()
            yield each

    def _obey(self, order: Order) -> Iterator[RigEnd]:
        if order.action == "correct" and order.marks_px and self._finder.facing:
            self._finder.correct(np.array(order.marks_px))
        elif order.action == "retake":
            self._end_sequence()
            self._finder.restart()
        elif order.action == "start_sequence" and self._sequence_frames is None:
            self._sequence_frames = 0
        elif order.action == "stop_sequence":
            if self._full_s is not None:
                self._owed_frames = 0  # Or it would start again at once.
            self._end_sequence()
        elif order.action == "finish":
            yield RigEnd()

    def _take(self, frame: RigFrame) -> Iterator[CaptureNews | RigEnd]:
        setup, finder = self._setup, self._finder
        if (size := frame.picture.shape[1::-1]) != setup.calibration.size:
            sizes = "{}x{}, and the calibration is for {}x{}".format(*size, *setup.calibration.size)
            raise InputError("the camera", f"its pictures are {sizes}: calibrate again")
        finder.feed(frame)
        if finder.marks_px is not self._shown:
            self._shown = marks = finder.marks_px
            picture = finder.facing.picture if finder.facing else None
            yield Facing(picture=picture, marks_px=None if marks is None else marks.tolist())
        if finder.head and finder.facing and finder.head is not self._head:
            self._head = finder.head
            stale, views = self._capture.start(finder.head, finder.facing)
            self._database.change_head(setup.subject, finder.head, stale, views)
        pose = finder.head and frame.sensor and head_pose(setup.calibration, finder.head, frame.sensor)
        if pose:
            yield from self._use(frame, pose)
        yield self._state(frame, pose)
        if self._is_done(frame):
            yield RigEnd()

    def _use(self, frame: RigFrame, pose: SensedPose) -> Iterator[Saved]:
        view = self._capture.offer(frame, pose)
        if view and view.cell and self._database.save_view(self._setup.subject, view):
            yield Saved(
                cell=view.cell,
                yaw_deg=view.yaw_deg,
                tilt_deg=view.tilt_deg,
                quality=view.quality,
                time_s=view.time_s,
                filled=len(self._capture.qualities),
            )
        # In movement, an unknown delay would make every label wrong.
        recording = self._sequence_frames is not None and frame.delay_s is not None
        if recording and (view := self._capture.view(frame, pose)):
            self._unsaved.append(view)
            self._sequence_frames = (self._sequence_frames or 0) + 1
            if self._full_s is not None and self._sequence_frames >= self._owed_frames > 0:
                self._owed_frames = 0
                self._end_sequence()
            elif len(self._unsaved) >= _FRAMES_PER_COMMIT:
                self._save_frames()

    def _is_done(self, frame: RigFrame) -> bool:
        if len(self._capture.qualities) < len(CELLS):
            self._full_s = None
            return False
        self._full_s = self._full_s or frame.time_s
        if self._owed_frames and self._sequence_frames is None:
            self._sequence_frames = 0
        idle = self._sequence_frames is None and not self._setup.stay
        return idle and frame.time_s - self._full_s > _LAST_CELL_S

    def _save_frames(self) -> None:
        frames, self._unsaved = self._unsaved, []
        if frames:
            self._sequence = self._sequence or self._database.start_sequence(self._setup.subject)
            self._database.save_frames(self._sequence, frames)

    def _end_sequence(self) -> None:
        self._save_frames()
        self._sequence = self._sequence_frames = None

    def _state(self, frame: RigFrame, pose: SensedPose | None) -> CaptureState:
        target, advice, problem = None, self._finder.advice, self._finder.problem
        if pose:
            (target, advice), problem = self._capture.guide(pose), self._capture.problem
            advice = advice if self._sequence_frames is None else "Move your head freely"
        elif self._finder.head and frame.sensor:
            problem = "the sensor is not in front of the camera: check its hemisphere"
        x, y = pose.centre_px.tolist() if pose else (0, 0)
        return CaptureState(
            picture=frame.picture,
            advice=advice,
            problem=problem if frame.sensor else "no pose from the tracker",
            filled=list(self._capture.qualities),
            target=target,
            pose_deg=(pose.yaw_deg, pose.tilt_deg) if pose else None,
            square_px=(x, y, pose.side_px) if pose else None,
            marks_px=pose.marks_px.tolist() if pose else [],
            sequence_frames=self._sequence_frames,
            delay_s=frame.delay_s,
        )
