"""Reads the words of subtitles that are pictures. On their blank background, rows are easy to find."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

from ..protocol.records import Array
from .ocr import ReadLine, read_line

_LEAST_ROW_PX, _MOST_ROWS = 7, 8
_MARGIN = 0.2  # Round a row, in its height.
_VALLEY = 0.15  # Between two rows that touch, there is less than this share of the ink on either side.
_SURE = 0.9
_JUDGED_FROM, _SETTLED_FROM = 20, 150  # Characters
_MOST_UNSURE = 0.4
_SQUEEZE = 0.85


class SubtitleReader:
    """Reads one track, and learns on the way whether it knows the track's alphabet."""

    def __init__(self) -> None:
        self._sure = self._expected = 0.0
        self._read_row = lru_cache(maxsize=16)(self._read_row_afresh)  # Live subtitles repeat their rows.

    @property
    def is_legible(self) -> bool:
        """Unknown letters are left out, or unsurely read as look-alikes."""
        return self._expected < _JUDGED_FROM or self._sure >= (1 - _MOST_UNSURE) * self._expected

    @property
    def has_seen_enough(self) -> bool:
        return self._expected >= _SETTLED_FROM

    def read(self, pictures: Sequence[Array]) -> str:
        rows = [row for picture in pictures for row in _rows(_ink(picture))][:_MOST_ROWS]
        return "\n".join(filter(None, (self._read_row(row.tobytes(), len(row)) for row in rows)))

    def _read_row_afresh(self, pixels: bytes, height_px: int) -> str:
        row, margin = np.frombuffer(pixels, np.uint8).reshape(height_px, -1), round(_MARGIN * height_px)
        line = read_line(cv2.cvtColor(np.pad(row, margin), cv2.COLOR_GRAY2BGR), _SQUEEZE)
        self._judge(line, row)
        return _mended(line.text)

    def _judge(self, line: ReadLine, row: Array) -> None:
        letters = line.sureness[[not each.isspace() for each in line.text]] if line.text else np.empty(0)
        self._sure += int(np.count_nonzero(letters >= _SURE))
        # No alphabet's letters are much wider than a row is high.
        self._expected += max(len(letters), 0.8 * int(np.count_nonzero(row.any(axis=0))) / len(row))


def _ink(picture: Array) -> Array:
    """Bright letters on black, whatever their colour, outline or box."""
    brightness, opacity = picture.transpose(2, 0, 1).astype(np.float32)
    opacity /= opacity.max()
    solid = opacity > 0.4
    inner = cv2.erode(solid.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=0).view(bool)
    rim = brightness[solid & ~inner]
    contrast = np.abs(brightness - np.median(rim))
    if np.mean(contrast[solid & ~inner] < 24) > 0.75 and np.mean(contrast[solid] > 48) > 0.04:
        ink = contrast * opacity  # A DVD's palette is in another file, so the rim may have any brightness.
    else:
        ink = np.maximum(brightness - 16, 0 if brightness[solid].max() > 64 else 1) * opacity
    return (255 * (ink / np.percentile(ink[ink > 0.1 * ink.max()], 70)).clip(0, 1)).astype(np.uint8)


def _rows(ink: Array) -> Iterator[Array]:
    """Splits at the emptiest level that has a row of letters on either side. Accents are too thin for one."""
    rows, columns = np.flatnonzero(ink.max(axis=1) > 96), np.flatnonzero(ink.max(axis=0) > 96)
    if not len(rows) or rows[-1] - rows[0] < _LEAST_ROW_PX:
        return
    ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    amounts = (ink > 96).sum(axis=1)
    above, below = np.maximum.accumulate(amounts), np.maximum.accumulate(amounts[::-1])[::-1]
    levels = np.cumsum(amounts > 0)
    is_between = np.minimum(levels, levels[-1] - levels) >= max(_LEAST_ROW_PX + 1, 0.2 * min(levels[-1], 160))
    depths = np.where(is_between, amounts / np.minimum(above, below), 1)
    if depths.min() < _VALLEY:
        at = int(depths.argmin())
        yield from _rows(ink[:at])
        yield from _rows(ink[at:])
    else:
        yield ink


def _mended(text: str) -> str:
    """Many typefaces have one stroke for a capital I and a small l."""
    text = re.sub(r"(?<![\w'’])[l|](?=$|[\s,.?!]|['’](?:m|d|ve|[lI]{2})\b)", "I", text)
    text = re.sub(r"(?<=[a-z]{2})I|(?<=[a-z])I(?=[a-z])", "l", text)
    return re.sub(r"(?<=\w['’])[lI]{2}\b", lambda found: "LL" if text.isupper() else "ll", text)
