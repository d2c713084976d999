"""One sitting: the time for which the headband stayed in one place on a subject's head.

Its frames, sensor samples and zeros are facts. Its views, their cells and labels, and its sequences are
derived from the frames by the present zero, in the same commit as any change of that zero. So a change
destroys nothing, and taking it back gives the views that there were before.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.spheres import View
from ..protocol.rig import Calibration, RigFrame, Zero
from ..store.sittings import SittingLog
from ..store.spheres import SphereDatabase
from ..viewsphere.rig.capture import ViewCutter
from ..viewsphere.rig.head_finder import MeasuredHead
from ..viewsphere.rig.head_model import fit_head
from ..viewsphere.rig.slip import has_moved


class Sitting:
    def __init__(self, log: SittingLog) -> None:
        self.log, self._database = log, log.database
        self._load()

    @classmethod
    def begin(
        cls, database: SphereDatabase, name: str, calibration: Calibration, measured: MeasuredHead
    ) -> "Sitting":
        with database.writing():
            log = SittingLog.begin(database, name, calibration)
            log.add_zero(_kept(log, measured))
            database.save_head_model(log.number, measured.head)
        return cls(log)

    def keep(self, frame: RigFrame) -> View | None:
        """Keeps a frame. Returns its view, if that is now the best of its cell."""
        with self._database.writing():
            view = self.cutter.view(self.log.keep(frame))
            return view if view and self._place(view) else None

    def keep_sequence(self, sequence: int | None, frames: Sequence[RigFrame]) -> int:
        """Adds to a sequence, or starts one. Returns its number."""
        with self._database.writing():
            sequence = sequence or self._database.start_sequence(self.log.subject, self.log.number)
            views = [self.cutter.view(self.log.keep(frame, sequence)) for frame in frames]
            self._database.save_frames(sequence, filter(None, views))
        return sequence

    def fits(self, measured: MeasuredHead) -> bool:
        """Whether the headband still sits as it did, by any marks that this sitting has had."""
        heads = (zero.head for zero in self.log.zeros())
        return not all(has_moved(self.log.calibration, head, measured) for head in heads)

    def retake(self, measured: MeasuredHead) -> None:
        with self._database.writing():
            self._change(_kept(self.log, measured))

    def correct(self, marks_px: Array) -> None:
        """Raises NoHeadModel, and changes nothing, if these cannot be the marks of this face."""
        if not np.allclose(marks_px, self.zero.marks_px):
            turned = [self.log.frame(number) for number in self.zero.turned]
            head = fit_head(self.log.calibration, self.facing, marks_px, turned)
            self._change(replace(self.zero, marks_px=marks_px.tolist(), head=head))

    def set_aside_after(self, time_s: float) -> None:
        self._change(replace(self.zero, until_s=time_s))

    def step(self, *, back: bool) -> bool:
        """Takes the last change back, or makes it again. False if there is none."""
        with self._database.writing():
            number = self.log.earlier_zero if back else self.log.later_zero
            if number is not None:
                self.log.use_zero(number)
                self._derive()
        return number is not None

    def _change(self, zero: Zero) -> None:
        with self._database.writing():
            self.log.add_zero(zero)
            self._derive()

    def _load(self) -> None:
        self.zero = self.log.zero
        self.facing = self.log.frame(self.zero.facing)
        self.cutter = ViewCutter(self.log.calibration, self.zero.head, self.facing)

    def _derive(self) -> None:
        self._load()
        self._database.clear_derived(self.log.number)
        self._database.save_head_model(self.log.number, self.zero.head)
        for sequence, frame in self.log.frames():
            trusted = self.zero.until_s is None or frame.time_s <= self.zero.until_s
            if trusted and (view := self.cutter.view(frame)):
                if sequence:
                    self._database.save_frames(sequence, [view])
                else:
                    self._place(view)

    def _place(self, view: View) -> bool:
        return view.cell is not None and self._database.save_view(self.log.subject, view, self.log.number)


def _kept(log: SittingLog, measured: MeasuredHead) -> Zero:
    facing, *turned = map(log.keep_for_zero, (measured.facing, *measured.turned))
    return Zero(facing=facing, turned=turned, marks_px=measured.marks_px.tolist(), head=measured.head)
