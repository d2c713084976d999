import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from portraits import portrait

from onscreen.app.commands.train import read_table
from onscreen.protocol.errors import InputError
from onscreen.vision import weight_files
from onscreen.vision.crops import cut_head
from onscreen.vision.descriptors import describe, located
from onscreen.vision.haar import KIND_COUNT, BoostedTrees
from onscreen.vision.locator import Locator, shipped_locator
from onscreen.vision.pictorial import TreeMixture
from onscreen.vision.training.evaluation import locator_errors
from onscreen.vision.training.examples import read_examples, split_by_subject

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(("seed", "yaw_deg", "roll_deg"), [(0, 0, 0), (1, 20, 0), (2, -15, 8)])
def test_eyes_and_mouth_are_found_from_a_rough_box(seed, yaw_deg, roll_deg):
    face = portrait(seed, yaw_deg, roll_deg)
    features = shipped_locator().locate(face.picture, np.add(face.box_px, (4, -3, 0, 5)))
    assert (features.facing, len(features.named)) == ("frontal", 13)
    found = [features.named[name] for name in ("left_eye", "right_eye", "mouth_centre")]
    np.testing.assert_allclose(found, [*face.eyes_px, face.upper_lip_px], atol=0.05 * face.box_px[3])


def test_a_mirrored_profile_has_mirrored_features():
    face = portrait(1, -75)
    left = shipped_locator().locate(face.picture, face.box_px)
    x, y, width, height = face.box_px
    right = shipped_locator().locate(cv2.flip(face.picture, 1), np.array([239 - x - width, y, width, height]))
    assert (left.facing, right.facing) == ("left", "right")
    np.testing.assert_allclose(right.points_px * (-1, 1) + (239, 0), left.points_px, atol=1.5)
    np.testing.assert_allclose((right.five_px * (-1, 1) + (239, 0))[[1, 0, 2, 4, 3]], left.five_px, atol=1.5)
    assert left.named["nose_tip"][0] < left.named["eye_inner"][0] < left.named["eye_outer"][0]


def test_confidence_tells_a_face_from_other_things():
    face = portrait(0)
    noise = cv2.resize(np.random.default_rng(0).integers(0, 255, (20, 24), np.uint8), (240, 200))
    confidences = [
        shipped_locator().locate(picture, face.box_px, "frontal").confidence
        for picture in (face.picture, noise, np.zeros_like(noise))
    ]
    assert confidences[0] > 0.9 and confidences[1] < 0.7 and confidences[2] < 0.1


@given(st.tuples(*[st.floats(-500, 500)] * 2, *[st.floats(0, 3000)] * 2), st.integers(1, 40))
def test_any_box_in_any_picture_gives_finite_points(box, side):
    picture = np.full((side, 30), 90, np.uint8)
    features = shipped_locator().locate(picture, np.array(box), "right")
    assert np.isfinite(shipped_locator().refine(picture, features.five_px).points_px).all()


@given(seeds)
def test_the_placement_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    parents, corners = np.array([1, 1, 0]), random.integers(0, 4, (3, 2))
    # Large scores make the mean place the best place.
    offsets, variances = random.normal(0, 2, (2, 3, 2)), random.uniform(0.5, 2, (2, 3, 2)) / 1e4
    scores = random.normal(0, 2e4, (3, 3, 3))
    shape = TreeMixture(np.array([1, 0, 2]), parents, offsets, variances, np.log([0.3, 0.7]))

    cells = np.array(list(itertools.product(range(3), repeat=6))).reshape(-1, 3, 2)
    places = cells + corners
    springs = places - places[:, parents] * np.array([[1], [0], [1]])
    priors = -((springs[:, None] - offsets) ** 2 / variances + np.log(variances)).sum(axis=(2, 3)) / 2
    totals = scores[range(3), cells[..., 1], cells[..., 0]].sum(axis=1) + (priors + shape.log_weights).max(1)
    np.testing.assert_allclose(shape.place(scores, corners)[0], places[totals.argmax()], atol=0.01)


@given(seeds)
def test_windows_score_as_each_tree_would(seed):
    random = np.random.default_rng(seed)
    responses = random.integers(0, 256, (KIND_COUNT, 20, 20), np.uint8)
    features, thresholds = random.integers(0, 5, (1, 3, 6, 3)), random.integers(0, 256, (1, 3, 6), np.uint8)
    leaves = random.normal(size=(1, 4, 6)).astype(np.float32)
    expected = 0
    for tree in range(6):
        kinds, down, across = features[0, :, tree].T
        root, low, high = responses[kinds, 5 + 1 + down, 7 + 2 + across] > thresholds[0, :, tree]
        expected += leaves[0, 2 + high if root else int(low), tree]
    scores = BoostedTrees(features, thresholds, leaves).log_odds(responses, np.array([[7, 5]]), 3)
    assert scores[0, 1, 2] == pytest.approx(expected, abs=1e-4)


def head_crop(seed, yaw_deg=0, error_px=0, gain=1.0):
    face = portrait(seed, yaw_deg)
    five = shipped_locator().locate(face.picture, face.box_px).five_px + error_px
    picture = cv2.convertScaleAbs(face.picture, alpha=gain)
    return cut_head(picture, face.box_px / (240, 200, 240, 200), five / (240, 200), 0, 1)


def test_a_detectors_error_is_corrected_unless_no_face_is_there():
    right, wrong = head_crop(0), head_crop(0, error_px=4)
    corrected = located(wrong, shipped_locator())[0]
    assert np.abs(corrected.points - right.points).mean() < np.abs(wrong.points - right.points).mean() / 3
    wrong.picture[:] = 100
    assert located(wrong, shipped_locator())[0] is wrong


def test_patches_follow_the_person_and_not_the_light():
    crops = head_crop(0), head_crop(0, error_px=2, gain=0.5), head_crop(1)
    patch, dim, other = (describe(crop, 0)["patch"] for crop in crops)
    assert (patch.shape, patch.dtype) == ((13 * 49,), np.float16)
    patches = patch.astype(float).reshape(13, -1)
    np.testing.assert_allclose([patches.mean(axis=1), patches.std(axis=1) - 1], 0, atol=0.01)
    assert np.linalg.norm(patch - dim) < 0.6 * np.linalg.norm(patch - other)
    assert describe(head_crop(1, -75), -75).keys() & {"patch", "hog_profile"} == {"hog_profile"}


def test_unusable_weights_are_refused_by_name(tmp_path, monkeypatch):
    arrays = weight_files.read_weights("locator", None, dict)
    good = weight_files.packed_weights("locator", arrays)
    misfit = weight_files.packed_weights("locator", arrays | {"profile_leaves": np.zeros((2, 4, 3))})
    path = tmp_path / "mine.npz"
    for content in (b"", good[:5000], misfit, weight_files.shipped_path("detector").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"mine\.npz: damaged"):
            Locator(path)
    path.write_bytes(good)
    monkeypatch.setattr(weight_files, "_VERSION", 0)
    with pytest.raises(InputError, match="newer"):
        Locator(path)


def test_the_shipped_weights_are_small():
    assert sum(weight_files.shipped_path(kind).stat().st_size for kind in weight_files.FILE_NAMES) < 2e6


def test_people_left_out_of_training_are_located_closely(data):
    _, left_out = split_by_subject(read_examples(data / "faces", read_table), 5)
    errors = locator_errors(shipped_locator(), left_out)
    assert errors["frontal"]["mean_error"] < 0.02 and errors["profile"]["mean_error"] < 0.035
