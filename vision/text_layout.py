"""How lines of text lie in a picture: which of them form one block, and whether they lie on a plate."""

import re
from itertools import pairwise

import numpy as np

from ..protocol.records import Array
from .ocr import ReadLine
from .strips import Rectangle

# In heights of the line that the block is gathered round.
_ROW_GAP, _WORD_GAP, _ALIGNED, _TALLEST = 0.7, 1.5, 1.5, 1.3
_NEXT_TALLEST = 1.1  # A role's second row, over its first.
_RULE_STEP, _RULE_SHARE = 10, 0.9  # Of brightness, and of the line's columns.
_BLACK = 24
_MOST_WORDS = 4  # Before a change of colour.
_WIDE_GAP = 2.4  # Over the usual step from one letter to the next.
_OTHER_COLOUR = 70  # In any one channel.


def shared(one: Rectangle, other: Rectangle) -> float:
    """The share of the first that the second covers."""
    across = min(one[2], other[2]) - max(one[0], other[0])
    down = min(one[3], other[3]) - max(one[1], other[1])
    return max(across, 0) * max(down, 0) / max((one[2] - one[0]) * (one[3] - one[1]), 1)


def in_rows(lines: list[Rectangle]) -> list[list[Rectangle]]:
    """From the top down, and each row from the left."""
    rows: list[list[Rectangle]] = []
    for line in sorted(lines, key=lambda line: line[1] + line[3]):
        if rows and (line[1] + line[3]) / 2 < rows[-1][0][3] - (rows[-1][0][3] - rows[-1][0][1]) / 6:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row) for row in rows]


def block_round(line: Rectangle, lines: list[Rectangle]) -> list[list[Rectangle]]:
    """Its own row from there on, the row above and up to two below. Larger type is a headline's."""
    height = line[3] - line[1]
    fitting = [each for each in lines if each[3] - each[1] <= _TALLEST * height]
    own = [line]
    for other in sorted(fitting):
        level = line[1] < (other[1] + other[3]) / 2 < line[3]
        if level and other[0] > own[-1][0] and -height < other[0] - own[-1][2] < _WORD_GAP * height:
            own.append(other)
    left, right = line[0], own[-1][2]
    aligned = [
        each
        for each in sorted(fitting, key=lambda each: each[1])
        if min(abs(each[0] - left), abs(each[2] - right), abs(each[0] + each[2] - left - right) / 2)
        < _ALIGNED * height
        and each not in own
    ]
    rows = [[each] for each in aligned if -height / 2 < line[1] - each[3] < _ROW_GAP * height][-1:]
    rows.append(own)
    for each in aligned:
        _, top, _, bottom = rows[-1][0]
        fits = rows[-1] is own or each[3] - each[1] <= _NEXT_TALLEST * (bottom - top)
        if fits and -height / 2 < each[1] - bottom < _ROW_GAP * height and each[1] > line[1]:
            rows.append([each])
    return rows[: rows.index(own) + 3]


def with_changes_of_colour(line: ReadLine, picture: Array) -> str:
    """Its text, parted where the letters or their plate change colour, as from a name to a role."""
    letters = [at for at, each in enumerate(line.text) if each != " "]
    if len(letters) < 2:
        return line.text
    places_px = line.places[letters] * picture.shape[1]
    gaps_px = np.diff(places_px)
    is_wide = gaps_px > _WIDE_GAP * np.median(gaps_px)  # The reader often gives no space between two plates.
    ends = np.flatnonzero(is_wide | (np.diff(letters) > 1))  # Of words, among the letters.
    bounds = [0, *(places_px[ends] + gaps_px[ends] / 2).astype(int).tolist(), picture.shape[1]]
    middle = picture[len(picture) // 4 : len(picture) - len(picture) // 4]
    colours = np.array(
        [_two_colours(middle[:, left : max(right, left + 1)]) for left, right in pairwise(bounds)]
    )
    for count, end in enumerate(ends[1:_MOST_WORDS].tolist(), 2):
        before, after = line.text[: letters[end] + 1], line.text[letters[end + 1] :]
        differences = np.abs(colours[:count, None] - colours[count:]).max(axis=(2, 3))
        if (
            before[-1].isalpha()
            and not re.match(r"[|Il1]? |[^\w(]", after)
            and differences.min() > _OTHER_COLOUR
        ):
            return before + ("\t" if is_wide[end] else ", ") + after
    return line.text


def _two_colours(word: Array) -> Array:
    """Of the ground, and of the ink."""
    pixels = word.reshape(-1, 3).astype(np.float32)
    ground = np.sort(pixels, axis=0)[len(pixels) // 2]  # `median` and `percentile` are far slower.
    distances = np.abs(pixels - ground).sum(axis=1)
    return np.array(
        [ground, pixels[distances >= np.sort(distances)[int(0.92 * (len(pixels) - 1))]].mean(axis=0)]
    )


def lies_on_plate(picture: Array, line: Rectangle) -> bool:
    """Whether a level edge runs the whole way along the line, as that of a bar or a rule does.

    Credits and subtitles are keyed straight onto the picture. The edge of a letterbox is no plate.
    """
    left, top, right, bottom = line
    reach = round(1.2 * (bottom - top))
    rows = picture[max(top - reach, 0) : bottom + reach]
    if len(rows) < 5 or right <= left:
        return False
    part = rows[:, left:right].astype(np.int16)
    steps = _of_any_channel(np.abs(part[2:] - part[:-2]))
    beside = np.minimum(np.roll(steps, 4, 0), np.roll(steps, -4, 0))
    ruled = ((steps >= _RULE_STEP) & (steps > 1.5 * beside)).mean(axis=1) >= _RULE_SHARE
    lit = (_of_any_channel(rows[:, ::8]) >= _BLACK).mean(axis=1)
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(lit, 1, "edge"), 5)
    is_letterbox = (nearby.min(axis=1) == 0) & (nearby.max(axis=1) > 0.5)
    return bool((ruled & ~is_letterbox).any())


def _of_any_channel(picture: Array) -> Array:
    """The greatest value. `max` over so short an axis is far slower."""
    return np.maximum(np.maximum(picture[..., 0], picture[..., 1]), picture[..., 2])
