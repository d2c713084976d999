"""A z-buffered triangle rasteriser in which every step is one array operation over all triangles."""

import cv2
import numpy as np

# Depth and triangle number share one integer, so that a single minimum settles what each pixel shows.
_TRIANGLE_BITS = 14
_DEPTH_STEPS = 60_000
_EMPTY = 2**31 - 1
_OFF_TEXTURE = -8


def texture_coordinates(
    vertices: np.ndarray, triangles: np.ndarray, two_sided: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The texture's u and v at each pixel of a (width, height) picture, negative where nothing is drawn.

    `vertices` is (5, n) float32 with rows x, y, depth, u, v. `triangles` is (3, m) indices, with m under
    16,384. Those that run anticlockwise in the picture face away, and are drawn only if `two_sided`.
    """
    width, height = size
    x, y = vertices[0].take(triangles), vertices[1].take(triangles)
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    top, bottom = np.ceil(y.min(0)).clip(0, height), np.ceil(y.max(0)).clip(0, height)
    drawn = np.flatnonzero(((area > 0.01) | two_sided & (area < -0.01)) & (bottom > top))
    corners = vertices.take(triangles.take(drawn, axis=1), axis=1)
    x, y, values = corners[0], corners[1], corners[2:]
    nearest = vertices[2].min()
    values[0] = (values[0] - nearest) * (_DEPTH_STEPS / np.ptp(vertices[2])) + _DEPTH_STEPS / 2

    # Depth, u and v are each a plane over the picture: base + along_x * x + along_y * y.
    first, second = (values[:, 1] - values[:, 0]) / area[drawn], (values[:, 2] - values[:, 0]) / area[drawn]
    along_x = first * (y[2] - y[0]) - second * (y[1] - y[0])
    along_y = second * (x[1] - x[0]) - first * (x[2] - x[0])
    base = values[:, 0] - along_x * x[0] - along_y * y[0]

    owner, row, left, length = _spans(x, y, top[drawn], bottom[drawn], width)
    slope = along_x[0].take(owner)
    depth = base[0].take(owner) + slope * left + along_y[0].take(owner) * row
    start = np.cumsum(length, dtype=np.int32) - length
    step = slope.astype(np.int32) << _TRIANGLE_BITS
    # These products may wrap round, but the wraps cancel in each pixel's sum.
    key = (depth.astype(np.int32) << _TRIANGLE_BITS) + owner.astype(np.int32) - step * start
    offset = (row * width + left).astype(np.int32) - start
    fragments = np.repeat(np.stack([key, step, offset, offset], axis=1), length, axis=0)
    count = np.arange(len(fragments), dtype=np.int32)
    shown = np.full(height * width, _EMPTY, np.int32)
    np.minimum.at(shown, fragments[:, 2] + count, fragments[:, 0] + fragments[:, 1] * count)
    shown &= 2**_TRIANGLE_BITS - 1

    planes = np.zeros((2**_TRIANGLE_BITS, 6), np.float32)
    planes[: len(drawn)] = np.concatenate([base[1:], along_x[1:], along_y[1:]]).T
    planes[-1, :2] = _OFF_TEXTURE
    return _evaluate(planes, shown.reshape(height, width))


def _spans(
    x: np.ndarray, y: np.ndarray, top: np.ndarray, bottom: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The triangle, row, first column and length of each run of pixels that a triangle covers."""
    order = y.argsort(0)
    x, y = np.take_along_axis(x, order, 0), np.take_along_axis(y, order, 0)
    rows = (bottom - top).astype(np.intp)
    owner = np.repeat(np.arange(len(rows)), rows)
    row = (np.arange(len(owner)) + (top - (np.cumsum(rows) - rows)).take(owner)).astype(np.float32)

    def crossing(upper: int, lower: int) -> np.ndarray:
        # Neighbours compute a shared edge from the same numbers, which leaves no cracks.
        slope = (x[lower] - x[upper]) / np.maximum(y[lower] - y[upper], 1e-6)
        return x[upper].take(owner) + slope.take(owner) * (row - y[upper].take(owner))

    long, short = crossing(0, 2), np.where(row < y[1].take(owner), crossing(0, 1), crossing(1, 2))
    left = np.ceil(np.minimum(long, short)).clip(0, width)
    right = np.ceil(np.maximum(long, short)).clip(0, width)
    return owner, row, left, (right - left).astype(np.int32)


def _evaluate(planes: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = shown.shape
    u, v = np.empty((2, height, width), np.float32)
    columns = np.arange(width, dtype=np.float32)
    # In bands, so that the gathered planes stay in the processor's cache.
    for top in range(0, height, 32):
        band = slice(top, top + 32)
        rows = np.arange(height, dtype=np.float32)[band, None]
        terms = cv2.split(planes.take(shown[band], axis=0))
        u[band] = terms[0] + terms[2] * columns + terms[4] * rows
        v[band] = terms[1] + terms[3] * columns + terms[5] * rows
    return u, v
