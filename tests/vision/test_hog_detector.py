import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from portraits import portrait

import onscreen
from onscreen.vision.geometry import box_overlaps
from onscreen.vision.hog_detector import HogDetector, merge_views
from onscreen.vision.models import finding
from onscreen.vision.windows import CHANNELS, Level, dense_hog, mirrored


@pytest.fixture(scope="module")
def detector():
    return HogDetector()


@pytest.mark.parametrize("yaw_deg", [0, -75, 75])
@pytest.mark.parametrize("distance_cm", [45, 240])
def test_a_face_is_found_once_with_its_side(detector, yaw_deg, distance_cm):
    face = portrait(1, yaw_deg, size=(480, 360), distance_cm=distance_cm)
    found = detector.detect(face.picture)
    assert len(found.scores) == 1 and found.scores[0] > 0.8
    assert box_overlaps(found.boxes * (480, 360, 480, 360), face.box_px[None])[0, 0] > 0.5
    assert found.yaw_deg[0] == pytest.approx(yaw_deg, abs=20)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (29, 29), (1080, 1920)])
def test_a_picture_of_any_size_without_faces_gives_none(detector, size):
    noise = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
    found = detector.detect(cv2.resize(noise, size[::-1]))
    assert (found.boxes.shape, found.points.shape, found.yaw_deg.shape) == ((0, 4), (0, 5, 2), (0,))


def test_mirroring_features_equals_mirroring_the_picture():
    grey = cv2.cvtColor(portrait(1, -60).picture, cv2.COLOR_BGR2GRAY)
    # Angles are rounded to bytes, so the two agree only nearly.
    np.testing.assert_allclose(mirrored(dense_hog(grey)), dense_hog(cv2.flip(grey, 1)), atol=0.05)


@given(st.integers(0, 4), st.integers(0, 6))
def test_a_windows_score_is_its_product_with_the_filter(row, column):
    random = np.random.default_rng(0)
    features, filters = random.random((CHANNELS, 13, 15)), random.normal(size=(2, CHANNELS, 9, 9))
    expected = np.tensordot(filters, features[:, row : row + 9, column : column + 9], 3)
    np.testing.assert_allclose(Level(features, np.ones(2)).scores(filters)[:, row, column], expected)


def test_hits_on_one_face_merge_and_a_chain_does_not_join_neighbours():
    boxes = np.array([[x, 0, 100, 100] for x in (0, 30, 85, 400)], float)
    assert merge_views(boxes, np.array([0.7, 0.9, 0.8, 0.6])).tolist() == [1, 2, 3]
    assert merge_views(np.empty((0, 4)), np.empty(0)).tolist() == []


@pytest.fixture
def no_yunet(monkeypatch, tmp_path):
    monkeypatch.setenv("ONSCREEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(finding, "_makers_library", lambda: None)


def test_without_yunet_the_demo_scene_is_still_named(no_yunet, demo_scene, tmp_path, caplog):
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script}
    score = onscreen.score(onscreen.name(demo_scene.video, **text, out=tmp_path).folder, demo_scene.truth)
    assert caplog.text.count("Detecting with HOG") == 1
    assert score.coverage >= 0.8 and score.named_rightly >= 0.8 and score.mixed_tracks == 0


def test_most_faces_of_a_real_scene_are_found(no_yunet, data, tmp_path):
    scene = data / "scenes" / "office"
    score = onscreen.score(onscreen.name(scene / "video.mkv", out=tmp_path).folder, scene / "faces.csv")
    assert score.coverage >= 0.8 and score.mixed_tracks == 0
