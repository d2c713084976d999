"""Resizing without aliasing. Halving is the one averaging resize that OpenCV does fast."""

import cv2

from ..protocol.records import Array


def halved(picture: Array) -> Array:
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    if min(height, width) == 0:
        return picture
    return cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def resized(picture: Array, width: int, height: int) -> Array:
    width, height = max(width, 1), max(height, 1)
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        picture = halved(picture)
    return picture if picture.shape[:2] == (height, width) else cv2.resize(picture, (width, height))
