import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from onscreen.vision.geometry import box_overlaps, similarity_transform, transform_points
from onscreen.vision.hog import cell_histograms, normalised_blocks

places = st.floats(-100, 100)
boxes = st.tuples(places, places, st.floats(0.1, 100), st.floats(0.1, 100))


@given(st.floats(-3, 3), st.floats(0.1, 10), places, places, st.integers(0, 99))
def test_a_similarity_is_recovered(angle, scale, x, y, seed):
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    truth = np.array([[cos, -sin, x], [sin, cos, y]])
    points = np.random.default_rng(seed).normal(size=(5, 2))
    np.testing.assert_allclose(
        similarity_transform(points, transform_points(truth, points)), truth, atol=1e-6
    )


@given(st.lists(boxes, min_size=1, max_size=5))
def test_overlaps_are_symmetric_and_bounded(rows):
    overlaps = box_overlaps(np.array(rows), np.array(rows))
    np.testing.assert_allclose(overlaps, overlaps.T)
    np.testing.assert_allclose(overlaps.diagonal(), 1)
    assert overlaps.min() >= 0 and overlaps.max() <= 1 + 1e-9


def test_half_a_box_overlaps_by_a_third():
    assert box_overlaps(np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 0, 2, 2]]))[0, 0] == 1 / 3


def test_hog_has_the_papers_length_and_follows_the_gradient():
    ramp = np.tile(np.arange(80, dtype=np.uint8) * 3, (80, 1))
    assert normalised_blocks(cell_histograms(ramp, 8, 6)).size == 1944
    assert (cell_histograms(ramp, 8, 6).argmax(axis=2) == 0).all()
    assert (cell_histograms(ramp.T.copy(), 8, 6).argmax(axis=2) == 3).all()
    assert (cell_histograms(ramp[:, ::-1].copy(), 8, 12, signed=True).argmax(axis=2) == 6).all()
