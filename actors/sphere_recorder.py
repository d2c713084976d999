"""The view-sphere recorder: turns the rig's frames into a subject's views, and says only what is saved.

It is either measuring the head or capturing. A new measurement changes nothing until it is whole. It then
becomes the sitting's zero, or begins a new sitting if it shows that the headband has moved.
"""

from collections.abc import Iterator

import numpy as np

from ..protocol.errors import InputError
from ..protocol.messages import Failure
from ..protocol.records.spheres import CELLS
from ..protocol.rig import (
    CaptureNews,
    CaptureState,
    Facing,
    Order,
    RigEnd,
    RigFrame,
    RigSettings,
    RigStageMessage,
    Samples,
    Saved,
)
from ..store.sittings import SittingLog
from ..store.spheres import SphereDatabase
from ..viewsphere.methods import HeadPose
from ..viewsphere.rig.capture import Capture
from ..viewsphere.rig.head_finder import HeadFinder, MeasuredHead
from ..viewsphere.rig.head_model import NoHeadModel, SensedPose
from ..viewsphere.rig.slip import SlipWatch
from ..vision.yunet import YuNet
from .sitting import Sitting

_FRAMES_PER_COMMIT = 10
_LAST_CELL_S = 0.5  # Time for the last cell to get a better frame than its first.
_OBEYING_S = 3.0  # For the subject to hear the request, and to find the lens.
_SLIPPED = "the headband seems to have slipped: tighten it. The last views are set aside until it is measured"


class SphereRecorder:
    def __init__(self, settings: RigSettings) -> None:
        assert settings.capture is not None
        self._setup = setup = settings.capture
        self._finished = False
        self._database = SphereDatabase(setup.database, create=True)
        self._capture = Capture(self._database.qualities(setup.subject))
        detector = YuNet(setup.detector_path)
        self._finder = HeadFinder(setup.calibration, detector, HeadPose(setup.detector_path))
        self._measuring, self._slipped = True, False
        self._sitting: Sitting | None = None  # The one under way.
        self._watch: SlipWatch | None = None
        self._earlier: Sitting | None = None  # One that the operator has chosen to look at.
        self._shown: object = self  # The finder's marks as the operator was last sent them.
        self._time_s = 0.0
        self._full_s: float | None = None  # When the sphere became full.
        self._owed_frames = setup.sequence_frames  # The length of the sequence that follows that.
        self._sequence: int | None = None  # Its number in the database.
        self._sequence_frames: int | None = None  # None unless one is being recorded.
        self._unsaved: list[RigFrame] = []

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

    def _obey(self, order: Order) -> Iterator[Facing | RigEnd]:
        if order.action == "finish":
            yield RigEnd()
        elif order.action == "start_sequence":
            self._sequence_frames = None if self._measuring else self._sequence_frames or 0
        elif order.action == "stop_sequence":
            if self._full_s is not None:
                self._owed_frames = 0  # Or it would start again at once.
            self._end_sequence()
        else:
            try:
                self._revise(order)
            except NoHeadModel as reason:
                yield self._facing(f"Not changed: {reason}.")
            else:
                yield self._facing()

    def _revise(self, order: Order) -> None:
        self._save_frames()
        sitting = self._on_show
        if order.action == "show":
            logs = dict(enumerate(SittingLog.of(self._database, self._setup.subject), 1))
            log = logs.get(order.sitting or 0)
            is_present = log is None or (self._sitting and log.number == self._sitting.log.number)
            self._earlier = Sitting(log) if log and not is_present else None
        elif order.action == "retake":
            self._measure_again()
        elif order.action == "correct" and order.marks_px:
            (sitting or self._finder).correct(np.array(order.marks_px))
        elif order.action in ("undo", "redo") and sitting:
            sitting.step(back=order.action == "undo")
        elif order.action == "undo" and self._sitting:
            self._resume(self._sitting)
        if sitting and order.action in ("correct", "undo", "redo"):
            self._refresh()

    @property
    def _on_show(self) -> Sitting | None:
        """None while the operator sees the measurement that is under way."""
        return self._earlier or (None if self._measuring else self._sitting)

    def _measure_again(self) -> None:
        self._end_sequence()
        self._finder.restart(self._time_s + _OBEYING_S)
        self._measuring, self._earlier = True, None

    def _adopt(self, measured: MeasuredHead) -> None:
        if self._sitting is None or not self._sitting.fits(measured):
            self._sitting = Sitting.begin(
                self._database, self._setup.subject, self._setup.calibration, measured
            )
            self._slipped = False
        elif not self._slipped:
            self._sitting.retake(measured)
        self._resume(self._sitting)

    def _resume(self, sitting: Sitting) -> None:
        if self._slipped and sitting.zero.until_s is not None:  # It was a false alarm.
            sitting.step(back=True)
        self._measuring = self._slipped = False
        self._refresh()

    def _refresh(self) -> None:
        self._capture = Capture(self._database.qualities(self._setup.subject))
        if (sitting := self._sitting) and not self._measuring:
            self._watch = SlipWatch(self._setup.calibration, sitting.zero.head, sitting.facing)
            self._watch.agreed_s = self._time_s
            if sitting.zero.until_s is not None:
                self._slipped = True
                self._measure_again()

    def _take(self, frame: RigFrame) -> Iterator[CaptureNews | RigEnd]:
        setup, finder, self._time_s = self._setup, self._finder, frame.time_s
        if (size := frame.picture.shape[1::-1]) != setup.calibration.size:
            sizes = "{}x{}, and the calibration is for {}x{}".format(*size, *setup.calibration.size)
            raise InputError("the camera", f"its pictures are {sizes}: calibrate again")
        if self._measuring:
            finder.feed(frame)
            if finder.measured:
                self._adopt(finder.measured)
            if finder.measured or finder.marks_px is not self._shown:
                yield self._facing()
        sitting = None if self._measuring else self._sitting
        pose = sitting.cutter.pose(frame) if sitting else None
        if sitting and pose and self._watch and self._watch.has_slipped(frame, pose):
            self._end_sequence()
            sitting.set_aside_after(self._watch.agreed_s)
            self._refresh()
            pose = None
            yield self._facing()
        if sitting and pose:
            yield from self._use(sitting, frame, pose)
        yield self._state(frame, pose)
        if self._is_done(frame):
            yield RigEnd()

    def _use(self, sitting: Sitting, frame: RigFrame, pose: SensedPose) -> Iterator[Saved]:
        if self._capture.wants(sitting.cutter, frame, pose) and (view := sitting.keep(frame)) and view.cell:
            yield Saved(
                cell=view.cell,
                yaw_deg=view.yaw_deg,
                tilt_deg=view.tilt_deg,
                quality=view.quality,
                time_s=view.time_s,
                filled=len(self._capture.qualities),
            )
        # In movement, an unknown delay would make every label wrong.
        if self._sequence_frames is not None and frame.delay_s is not None and sitting.cutter.inside(pose):
            self._unsaved.append(frame)
            self._sequence_frames += 1
            if self._full_s is not None and self._sequence_frames >= self._owed_frames > 0:
                self._owed_frames = 0
                self._end_sequence()
            elif len(self._unsaved) >= _FRAMES_PER_COMMIT:
                self._save_frames()

    def _is_done(self, frame: RigFrame) -> bool:
        if len(self._capture.qualities) < len(CELLS) or (self._measuring and self._sitting):
            self._full_s = None
            return False
        self._full_s = self._full_s or frame.time_s
        if self._owed_frames and self._sequence_frames is None:
            self._sequence_frames = 0
        idle = self._sequence_frames is None and not self._setup.stay
        return idle and frame.time_s - self._full_s > _LAST_CELL_S

    def _save_frames(self) -> None:
        frames, self._unsaved = self._unsaved, []
        if frames and self._sitting:
            self._sequence = self._sitting.keep_sequence(self._sequence, frames)

    def _end_sequence(self) -> None:
        self._save_frames()
        self._sequence = self._sequence_frames = None

    def _facing(self, refusal: str = "") -> Facing:
        self._shown = marks = self._finder.marks_px
        numbers = [log.number for log in SittingLog.of(self._database, self._setup.subject)]
        earlier = len(numbers) - (self._sitting is not None)
        if sitting := self._on_show:
            return Facing(
                picture=sitting.facing.picture,
                marks_px=sitting.zero.marks_px,
                sitting=numbers.index(sitting.log.number) + 1,
                earlier_sittings=earlier,
                present=sitting is self._sitting,
                can_undo=sitting.log.earlier_zero is not None,
                can_redo=sitting.log.later_zero is not None,
                refusal=refusal,
            )
        return Facing(
            picture=self._finder.facing.picture if self._finder.facing else None,
            marks_px=None if marks is None else marks.tolist(),
            earlier_sittings=earlier,
            can_undo=self._sitting is not None,
            refusal=refusal,
        )

    def _state(self, frame: RigFrame, pose: SensedPose | None) -> CaptureState:
        target, advice, problem = None, self._finder.advice, self._finder.problem
        if pose:
            (target, advice), problem = self._capture.guide(pose), self._capture.problem
            if self._sequence_frames is not None:
                advice = "Move your head freely"
                if frame.delay_s is None:
                    problem = "the sequence starts once the camera's delay is measured: keep looking about"
        elif not self._measuring:
            advice, problem = "Wait", "the sensor is not in front of the camera: check its hemisphere"
        elif self._slipped:
            problem = _SLIPPED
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
