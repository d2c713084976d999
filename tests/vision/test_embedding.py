import cv2
import numpy as np
import onnx
import pytest
from model_files import dlib_folder, needs_makers_package, stand_in_sface

from onscreen.protocol.errors import InputError
from onscreen.vision.embedding import Embedder
from onscreen.vision.geometry import transform_points
from onscreen.vision.models import hub
from onscreen.vision.models.finding import find_models
from onscreen.vision.yunet import YuNet

pytestmark = needs_makers_package

FRONTAL = np.array([[120, 125], [182, 120], [155, 160], [130, 190], [178, 186]], np.float32)
PROFILE = np.array([[170, 120], [182, 120], [204, 152], [171, 184], [181, 184]], np.float32)


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONSCREEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield find_models


@pytest.fixture(scope="module")
def dlib(find):
    return Embedder(find(dlib_folder()).embedder_path)


def blotches(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return cv2.resize(coarse, (320, 320), interpolation=cv2.INTER_CUBIC)


def test_sface_is_aligned_and_fed_as_opencv_does(find, tmp_path):
    (tmp_path / hub.SFACE.name).write_bytes(stand_in_sface())
    ours = Embedder(find(tmp_path).embedder_path)
    opencv = cv2.FaceRecognizerSF.create(str(tmp_path / hub.SFACE.name), "")
    pictures, points = [blotches(seed) for seed in range(3)], [FRONTAL, PROFILE, FRONTAL - 100]
    for picture, five, found in zip(pictures, points, ours.embed(pictures, points), strict=True):
        face = opencv.alignCrop(picture, np.array([[0, 0, 1, 1, *five.ravel(), 1]], np.float32))
        assert np.abs(face.astype(int) - ours.align(picture, five)).mean() < 0.1
        expected = opencv.feature(face)[0]
        np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-3)


def test_prelu_is_rewritten_and_the_answer_for_no_face_is_taken_out(find, tmp_path):
    (tmp_path / hub.SFACE.name).write_bytes(stand_in_sface())
    path = find(tmp_path).embedder_path
    assert "PRelu" not in {node.op_type for node in onnx.load(path).graph.node}
    walls = [np.full((320, 320, 3), colour, np.uint8) for colour in ((60, 75, 100), (50, 60, 85))]
    pictures, embedder = [*walls, blotches(0)], Embedder(path)
    cleaned, clarity = embedder.describe(pictures, [FRONTAL] * 3)
    assert np.linalg.norm(cleaned, axis=1) == pytest.approx(1, abs=1e-4)
    assert clarity[:2].max() < 0.5 < clarity[2]


def test_a_batch_gives_what_each_face_gives_alone(dlib):
    pictures = [blotches(seed) for seed in range(10)]
    together = dlib.embed(pictures, [FRONTAL] * 10)
    assert together.shape == (10, 128) and together.dtype == np.float32
    alone = np.concatenate([dlib.embed([picture], [FRONTAL]) for picture in pictures])
    np.testing.assert_allclose(together, alone, atol=1e-5)
    assert np.linalg.norm(together[0] - together[1]) > 0.1
    assert dlib.embed([], []).shape == (0, 128)


@pytest.mark.parametrize("points", [FRONTAL, PROFILE])
def test_alignment_undoes_roll_and_zoom(dlib, points):
    picture, move = blotches(0), cv2.getRotationMatrix2D((150, 150), 25, 0.8)
    moved = dlib.align(cv2.warpAffine(picture, move, (320, 320)), transform_points(move, points))
    assert np.abs(moved.astype(int) - dlib.align(picture, points)).mean() < 2


def test_a_profile_keeps_its_size_wherever_the_hidden_points_are_guessed(dlib):
    spread = PROFILE + np.array([[-8, 0], [8, 0], [0, 0], [-8, 0], [8, 0]])
    np.testing.assert_allclose(dlib.align(blotches(0), spread), dlib.align(blotches(0), PROFILE), atol=1)


def test_points_in_one_place_give_finite_values(dlib):
    assert np.isfinite(dlib.embed([blotches(0)], [np.zeros((5, 2))])).all()


def test_another_model_is_refused(find):
    with pytest.raises(InputError, match="not an embedding model"):
        Embedder(find(None).detector_path)


def test_dlib_tells_real_people_apart_from_the_front_and_in_profile(data, find, dlib):
    detector = YuNet(find(None).detector_path)

    def embed(name):
        pictures, points = [], []
        for person in sorted((data / "faces").glob(f"*/{name}.jpg"))[-40:]:
            picture = cv2.imread(str(person))
            picture = cv2.resize(picture, None, fx=200 / len(picture), fy=200 / len(picture))
            pictures.append(cv2.copyMakeBorder(picture, 60, 60, 60, 60, cv2.BORDER_CONSTANT))
            found = detector.detect(pictures[-1])
            points.append(found.points[found.scores.argmax()] * pictures[-1].shape[1::-1])
        return dlib.embed(pictures, points)

    gallery = embed("frontal_01")
    for name, least in (("frontal_02", 0.95), ("profile_01", 0.6)):
        nearest = np.linalg.norm(embed(name)[:, None] - gallery, axis=2).argmin(axis=1)
        assert np.mean(nearest == np.arange(40)) >= least
