"""Finds cuts between shots."""

import cv2

from ..protocol.wire import Array

LOOK_AHEAD = 2


class CutDetector:
    """Feed it grey frames. It answers once for each, in order: does this frame follow a cut?"""

    def __init__(self, look_ahead: int = LOOK_AHEAD) -> None:
        self._last: Array | None = None
        self._change = 0.0

    def feed(self, grey: Array) -> list[bool]:
        small = cv2.resize(cv2.resize(grey, (64, 36)), (32, 18), interpolation=cv2.INTER_AREA)
        change = 0.0 if self._last is None else cv2.norm(small, self._last, cv2.NORM_L1) / small.size
        cut = change > 12 + 2 * self._change
        self._last, self._change = small, change
        return [cut]

    def flush(self) -> list[bool]:
        return []
