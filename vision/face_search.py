"""Decides which of a run's key frames are searched for faces, and how closely. Detection is dear.

One close look shows how small the faces are, and so how coarse the other looks may be. In a file that is
the middle of each run, so the result depends on the run alone, whichever shard takes it. Live runs are too
short for that, so a close look serves a source for a while.
"""

from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from ..protocol.live_messages import LiveInfo
from ..protocol.messages import Run
from .detection import FAIR_SCORE, Detections, Detector, detect_turned
from .geometry import box_overlaps
from .yunet import YuNet

_REMEMBERED = 128
_GLANCE, _SURE_SIDEWAYS = 0.5, 0.85
_SAME_PLACE_OVERLAP = 0.4
_LIVE_CLOSE_EVERY_S = 0.45

Looks: TypeAlias = dict[int, Detections]  # By frame, in order.


class Recent(dict[Any, Any]):
    """Forgets the entry that was set longest ago."""

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pop(key, None)
        super().__setitem__(key, value)
        if len(self) > _REMEMBERED:
            del self[next(iter(self))]


class FaceSearch:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._scanned = Recent()  # A run starts on the frame that the last one ended on.
        self._close_looks = Recent()  # By live source: the time of its last, and the reduction after it.

    def looks(self, run: Run) -> Looks:
        keys = run.pictures.keys
        if len(keys) > 2:
            found = self._from_the_middle(run)
            return _without_strays({keys[index]: found[index] for index in sorted(found)})
        scan = self._scan_live if isinstance(run.info, LiveInfo) else self._scan
        return {key: scan(run, index) for index, key in enumerate(keys)}

    def _from_the_middle(self, run: Run) -> dict[int, Detections]:
        """By key. Those between two looks that found the same faces in the same places are not searched."""
        last, middle = len(run.pictures.keys) - 1, len(run.pictures.keys) // 2
        found = {middle: self._scan(run, middle)}
        if turns := self._turns_to_upright(run, middle, found[middle]):
            scan = partial(self._scan, run, reduction=_GLANCE, quarter_turns=turns)
            found[middle] = scan(middle)
        else:
            scan = partial(self._scan, run, reduction=self._reduction(run, found[middle]))
        found |= {0: scan(0), last: scan(last)}
        for before, after in pairwise(sorted(found)):
            if not _same_faces(found[before], found[after]):
                found |= {index: scan(index) for index in range(before + 1, after)}
        return found

    def _scan_live(self, run: Run, index: int) -> Detections:
        time_s = float(run.info.times_s[run.pictures.keys[index]])
        close_s, reduction = self._close_looks.get(run.info.span, (-np.inf, 1))
        if 0 < time_s - close_s < _LIVE_CLOSE_EVERY_S and not run.info.starts_shot:
            return self._scan(run, index, reduction)
        found = self._scan(run, index)
        self._close_looks[run.info.span] = time_s, self._reduction(run, found)
        return found

    def _reduction(self, run: Run, close: Detections) -> float:
        smallest = float(close.boxes[close.scores >= FAIR_SCORE, 3].min(initial=1))
        return self._detector.reduction_for(run.pictures.colour[0], smallest)

    def _turns_to_upright(self, run: Run, index: int, close: Detections) -> int:
        """Where there is no upright face, a glance to either side finds someone who is lying down."""
        if isinstance(self._detector, YuNet) and close.scores.max(initial=0) < FAIR_SCORE:
            for turns in (1, -1):
                if self._scan(run, index, _GLANCE, turns).scores.max(initial=0) >= _SURE_SIDEWAYS:
                    return turns
        return 0

    def _scan(self, run: Run, index: int, reduction: float = 1, quarter_turns: int = 0) -> Detections:
        look = run.info.span, float(run.info.times_s[run.pictures.keys[index]]), reduction, quarter_turns
        if look not in self._scanned:
            picture = run.pictures.colour[index]
            self._scanned[look] = detect_turned(self._detector, picture, reduction, quarter_turns)
        return self._scanned[look]


def _same_faces(first: Detections, second: Detections) -> bool:
    """Whether each fair face of either is in the other too, and has hardly moved."""
    near = box_overlaps(first.boxes, second.boxes) > _SAME_PLACE_OVERLAP
    return bool(
        near[first.scores >= FAIR_SCORE].any(axis=1).all()
        and near[:, second.scores >= FAIR_SCORE].any(axis=0).all()
    )


def _without_strays(looks: Looks) -> Looks:
    """Leaves out each weak detection that no other look has anything near. It is seldom a face."""
    boxes = np.concatenate([found.boxes for found in looks.values()])
    frames = np.repeat(list(looks), [len(found.boxes) for found in looks.values()])
    return {
        frame: found.only(
            (found.scores >= FAIR_SCORE) | box_overlaps(found.boxes, boxes[frames != frame]).any(axis=1)
        )
        for frame, found in looks.items()
    }
