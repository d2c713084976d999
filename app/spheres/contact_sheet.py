"""One subject's sphere as a picture, as in figure 2 of BMVC 1998."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...protocol.records import Array
from ...protocol.records.spheres import TILTS_DEG, YAWS_DEG, View
from ...vision.resampling import resized

_TILE_PX, _GAP_PX, _MARGIN_PX = 80, 2, 44
_PAPER, _EMPTY, _INK = 250, 222, (60, 60, 60)


def contact_sheet(views: Sequence[View]) -> Array:
    """Yaw runs to the right and tilt upward, so each head looks toward its own place."""
    step = _TILE_PX + _GAP_PX
    sheet = np.full(
        (_MARGIN_PX + step * len(TILTS_DEG), _MARGIN_PX + step * len(YAWS_DEG), 3), _PAPER, np.uint8
    )
    filled = {view.cell: view for view in views}
    for row, tilt in enumerate(reversed(TILTS_DEG)):
        top = _MARGIN_PX + row * step
        _write(sheet, str(tilt), _MARGIN_PX // 2, top + _TILE_PX // 2)
        for column, yaw in enumerate(YAWS_DEG):
            left, view = _MARGIN_PX + column * step, filled.get((yaw, tilt))
            sheet[top : top + _TILE_PX, left : left + _TILE_PX] = _tile(view) if view else _EMPTY
    for column, yaw in enumerate(YAWS_DEG):
        _write(sheet, str(yaw), _MARGIN_PX + column * step + _TILE_PX // 2, _MARGIN_PX - 14)
    _write(sheet, "yaw", _MARGIN_PX + _TILE_PX // 2, 10)
    _write(sheet, "tilt", _MARGIN_PX // 2, _MARGIN_PX + 10)
    return sheet


def _tile(view: View) -> Array:
    x, y, width, height = view.box_px
    side = min(round(max(width, height)), 2 * max(view.crop.shape))
    square = cv2.getRectSubPix(view.crop, (side, side), (x + (width - 1) / 2, y + (height - 1) / 2))
    return np.atleast_3d(resized(square, _TILE_PX, _TILE_PX))


def _write(sheet: Array, text: str, x: int, y: int) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    cv2.putText(
        sheet, text, (x - width // 2, y + height // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA
    )
