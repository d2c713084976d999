"""Finds cuts and dissolves between shots, on thumbnails.

Most frames cost one subtraction. Where the picture changes more than the frames around it do, optical
flow is asked to explain the change, and what it cannot explain is a cut. A missed cut mixes two people
in one track, so doubt favours the cut.
"""

from collections import deque
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from ..protocol.records import Array

LOOK_AHEAD = 2  # Frames. Anything this short is a flash, and anything longer a shot.

_WIDTH, _HEIGHT = 64, 36
_GRID = np.dstack(np.meshgrid(np.arange(_WIDTH), np.arange(_HEIGHT))).astype(np.float32)
_NOISE = 3.0  # Grey levels. Without it, grain in a black picture would count as detail.
_MIN_CHANGE = 0.05
_MIN_CONTRAST = 20.0  # In a flatter picture, a little change would count for too much.
_TITLE_SHARE = 0.04  # With less than this lit, it is words coming and going on black, not a head.
_MOTION_FRAMES = 8  # Enough to see past repeated frames.
# The more a change stands out from the motion around it, the less of it need be unexplained.
# Rows: times the motion around, least change, least mismatch.
_CUT_RULES = ((3.0, _MIN_CHANGE, 0.2), (1.3, 0.15, 0.35), (0.0, 0.4, 0.5))
# One face for another before the same backdrop: an abrupt change, and one patch that does not match.
_SWAP_SPIKE, _SWAP_MISMATCH = 3.0, 0.4
_DISSOLVE_HALVES = (6, 14)  # Frames from the middle of a dissolve to each end of what is compared.
_DISSOLVE_CHANGE, _DISSOLVE_MISMATCH, _DISSOLVE_RESIDUE = 0.3, 0.4, 0.5

# Gets a frame that was skipped, if it can.
Fetch: TypeAlias = Callable[[], Array | None]


class _Thumbnail(NamedTuple):
    fine: Array
    coarse: Array
    contrast: float
    skipped: Fetch | None  # The frame before it.

    @property
    def frames(self) -> int:
        """How many it stands for."""
        return 2 if self.skipped else 1

    def per_frame(self, change: float) -> float:
        """Motion over two frames changes a picture by less than twice as much as over one."""
        return change / self.frames**0.5

    @classmethod
    def of(cls, grey: Array, skipped: Fetch | None = None) -> "_Thumbnail":
        # Sampling first is twenty times as fast as averaging every pixel, and averages enough of them.
        fine = _halve(cv2.resize(grey, (2 * _WIDTH, 2 * _HEIGHT)))
        coarse = _halve(fine)
        return cls(fine, coarse, max(cv2.meanStdDev(coarse)[1].item(), _MIN_CONTRAST), skipped)


def _halve(picture: Array) -> Array:
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _change(a: _Thumbnail, b: _Thumbnail) -> float:
    """The mean difference against the contrast, so that dark scenes count as bright ones do."""
    return cv2.norm(a.coarse, b.coarse, cv2.NORM_L1) / a.coarse.size / max(a.contrast, b.contrast)


def _without_bars(a: Array, b: Array, lit: Array) -> tuple[Array, Array]:
    """The edges of black bars would match across any cut."""
    # A channel's logo often reaches into a bar.
    rows, columns = (np.flatnonzero(lit.mean(axis=axis) > 0.2) for axis in (1, 0))
    if len(rows) < 8 or len(columns) < 8:
        return a, b
    inside = np.s_[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    return cv2.resize(a[inside], (_WIDTH, _HEIGHT)), cv2.resize(b[inside], (_WIDTH, _HEIGHT))


def _detail(picture: Array) -> Array:
    values = picture.astype(np.float32)
    return values - cv2.blur(values, (9, 9))


class CutDetector:
    """Feed it grey frames. It answers once for each, in order: does this frame follow a cut?

    Answers come `look_ahead` frames late. With none, a flash that burns the picture out is a cut.
    A dissolve is answered as one cut, a little past its middle.
    """

    def __init__(self, look_ahead: int = LOOK_AHEAD) -> None:
        self._look_ahead = look_ahead
        self._waiting: deque[_Thumbnail] = deque()
        self._shot: deque[_Thumbnail] = deque(maxlen=2 * max(_DISSOLVE_HALVES) + 1)  # Without flashes.
        self._motion: deque[float] = deque([0.0], maxlen=_MOTION_FRAMES)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)

    def feed(self, grey: Array, skipped: Fetch | None = None) -> list[bool]:
        """`skipped` is called if a cut may lie beside that frame, which then gets an answer too."""
        self._waiting.append(_Thumbnail.of(grey, skipped))
        return self._decide() if len(self._waiting) > self._look_ahead else []

    def flush(self) -> list[bool]:
        return [answer for _ in range(len(self._waiting)) for answer in self._decide()]

    def _decide(self) -> list[bool]:
        frame = self._waiting.popleft()
        if not self._shot:
            self._shot.append(frame)
            return [False]
        before = self._shot[-1]
        change = _change(before, frame)
        cut = change >= _MIN_CHANGE and self._is_break(before, frame, change)
        if cut and self._comes_back(before, change):
            return [False]
        if cut and frame.skipped and (grey := frame.skipped()) is not None:
            self._waiting.extendleft([frame._replace(skipped=None), _Thumbnail.of(grey)])
            return self._decide() + self._decide()
        self._motion.append(0.0 if cut else frame.per_frame(change))
        self._shot += [frame] * frame.frames
        cut = cut or any(self._is_dissolve(half) for half in _DISSOLVE_HALVES)
        if cut:
            self._shot.clear()
            self._shot.append(frame)
        return [cut]

    def _is_break(self, before: _Thumbnail, frame: _Thumbnail, change: float) -> bool:
        ahead = [b.per_frame(_change(a, b)) for a, b in pairwise([frame, *self._waiting])]
        # The lesser, since the next change may be a flash or a cut too.
        spike = change / (max(*self._motion, min(ahead, default=0.0)) + 0.005)
        enough = [mismatch for times, least, mismatch in _CUT_RULES if spike >= times and change >= least]
        if not enough:
            return False
        whole, worst_patch = self._mismatch(before, frame)
        return whole >= min(enough) or (spike >= _SWAP_SPIKE and worst_patch >= _SWAP_MISMATCH)

    def _comes_back(self, before: _Thumbnail, change: float) -> bool:
        return any(
            (left := _change(before, later)) < change / 3
            or (left < 0.7 * change and self._mismatch(before, later)[0] < _CUT_RULES[0][2] < left)
            for later, frames in zip(self._waiting, accumulate(e.frames for e in self._waiting), strict=True)
            if frames <= self._look_ahead + 1
        )

    def _is_dissolve(self, half: int) -> bool:
        """Two unlike pictures, with their blend between them. Motion gives no blend."""
        if len(self._shot) <= 2 * half:
            return False
        first, middle, last = self._shot[-2 * half - 1], self._shot[-half - 1], self._shot[-1]
        if _change(first, last) < _DISSOLVE_CHANGE:
            return False
        blend = cv2.addWeighted(first.coarse, 0.5, last.coarse, 0.5, 0)
        if cv2.norm(middle.coarse, blend) > _DISSOLVE_RESIDUE * cv2.norm(first.coarse, last.coarse) / 2:
            return False
        return self._mismatch(first, last)[0] >= _DISSOLVE_MISMATCH

    def _mismatch(self, before: _Thumbnail, after: _Thumbnail) -> tuple[float, float]:
        """One minus the correlation of detail once motion is undone: overall, and in the worst patch."""
        brighter = np.maximum(before.fine, after.fine)
        lit = brighter > brighter.min() + _NOISE
        if lit.mean() < _TITLE_SHARE:
            return 0.0, 0.0
        a, b = _without_bars(before.fine, after.fine, lit)
        # Flow assumes steady light.
        even_a, even_b = cv2.equalizeHist(a), cv2.equalizeHist(b)
        flow = self._flow.calc(even_b, even_a, None)  # pyright: ignore[reportArgumentType, reportCallIssue]
        xs, ys = cv2.split(_GRID + flow)
        moved = cv2.remap(a, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # Captions come and go in the bottom quarter.
        a, b = (_detail(picture[: _HEIGHT * 3 // 4]) for picture in (moved, b))
        products = np.dstack([a * b, a * a, b * b]) + np.float32(_NOISE)
        ab, aa, bb = products.mean(axis=(0, 1))
        patches = cv2.blur(products, (13, 13))[6:-6, 6:-6] + (aa + bb) / 20
        matches = patches[..., 0] / np.sqrt(patches[..., 1] * patches[..., 2])
        return float(1 - ab / np.sqrt(aa * bb)), float(1 - matches.min())
