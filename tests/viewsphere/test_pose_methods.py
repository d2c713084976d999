from functools import cache

import heads
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.app.spheres.people import Eyes, find_detector
from onscreen.protocol.records.poses import angles_from_rotation, rotation_from_angles
from onscreen.protocol.records.spheres import Recipe
from onscreen.viewsphere import evaluation
from onscreen.viewsphere.appearance import face_canvas
from onscreen.viewsphere.faces import FoundFace
from onscreen.viewsphere.filters import aligned
from onscreen.viewsphere.kalman import PoseFilter
from onscreen.viewsphere.methods import HeadPose, PosedFaces, learn, open_reader, shipped_model
from onscreen.viewsphere.network import PoseNetwork, learn_network
from onscreen.viewsphere.reading import Follower
from onscreen.viewsphere.templates import similarities
from onscreen.viewsphere.variants import rolled


@pytest.fixture(scope="module")
def eyes():
    return Eyes()


@pytest.fixture(scope="module")
def people(eyes):
    return [eyes.person(heads.sphere(seed)) for seed in range(1, 5)]


@pytest.fixture(scope="module")
def between(eyes):
    """Someone new, at poses that no prototype has."""
    return eyes.person([heads.view(5, yaw, tilt) for tilt in (-12, 7) for yaw in range(-70, 71, 20)])


@pytest.fixture(scope="module")
def reader(eyes, people):
    return open_reader(learn(people, Recipe()), cache(eyes.appearance.both_ways), eyes.finder)


def test_the_default_reads_poses_between_the_views_of_other_people(reader, between):
    assert (np.abs(evaluation.single_errors(reader, between)).mean(axis=0) < 5).all()


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(method="similarity"),
        Recipe(method="similarity", measure="euclidean", filters="hog", components=30),
        Recipe(method="similarity", measure="gaussian", filters="oriented", align=True),
        Recipe(method="mean", filters="hog"),
        Recipe(method="person", filters="gabor"),
    ],
    ids=repr,
)
def test_each_of_the_papers_methods_finds_the_nearest_views(recipe, people, eyes):
    reader, person = open_reader(learn(people, recipe), eyes.appearance.of_face, eyes.finder), people[0]
    assert np.mean(np.abs(evaluation.single_errors(reader, person)).max(axis=1) < 5) > 0.75
    walk = evaluation.random_walk(person.poses_deg, np.random.default_rng(0))[:40]
    assert np.abs(evaluation.tracked_errors(reader, person, walk, kalman=True)).mean() < 6
    # Live, only the detector's box is known, and the model must place the rig's crop itself.
    live = PosedFaces(
        [FoundFace(face.picture, face.box_px) for face in person.faces], person.poses_deg, None, 1
    )
    assert np.abs(evaluation.tracked_errors(reader, live, walk, kalman=False)).mean() < 12
    # A head that turned while it was hidden is far beyond the reach of a search from its last pose.
    left, right = (int(np.abs(person.poses_deg - (yaw, 0)).sum(axis=1).argmin()) for yaw in (-60, 60))
    assert abs(evaluation.tracked_errors(reader, live, [left, left, right], kalman=False)[-1, 0]) < 25


def test_the_three_measures_are_the_papers():
    x, others = np.array([1.0, 2, 4]), np.array([[3.0, 5, 9], [4, 2, 1]])
    distances = np.linalg.norm(others - x, axis=1)
    assert similarities(x, others, "pearson", 1) == pytest.approx(np.corrcoef(x, others)[0, 1:])
    assert similarities(x, others, "gaussian", 3) == pytest.approx(np.exp(-(distances**2) / 18))
    assert similarities(x, others, "euclidean", 1) == pytest.approx(1 / distances, rel=0.03)


def test_alignment_undoes_a_shift(people):
    face = people[0].faces[13]
    target, shifted = (
        face_canvas(face.picture, np.add(face.box_px, (shift, 0, 0, 0)))[::2, ::2] for shift in (0, 2)
    )
    misses = [np.abs(picture - target.astype(int)).mean() for picture in (shifted, aligned(shifted, target))]
    assert misses[1] < misses[0] / 2


def test_a_crooked_headband_is_taken_out_of_a_prototype_and_of_a_sequence(eyes, people, between):
    crooked = [
        PosedFaces(person.faces, person.poses_deg + zero, eyes.appearance, 10**6)
        for person, zero in zip(people, [(10, 0), (-10, 0), (8, 0), (-8, 0)], strict=True)
    ]
    model = learn(crooked, Recipe())
    reader = open_reader(model, eyes.appearance.both_ways, eyes.finder)
    assert 6 < model.zero_spread_deg[0] < 11
    assert np.abs(evaluation.single_errors(reader, between)[:, 0]).mean() < 5

    def yaws(*true_yaws):
        follower = Follower(reader, zero=True)
        return [follower.step(eyes.finder.in_view(heads.view(5, yaw, 0)))[0] for yaw in true_yaws]

    assert yaws(12, 32) == pytest.approx([0, 20], abs=6)
    assert yaws(50, 32) == pytest.approx([50, 32], abs=6)  # That first frame is plainly not the front.


@pytest.mark.parametrize("step_deg", [0, 0.5, 3, 10, 25])
def test_the_filter_leans_on_no_step_size(step_deg):
    random = np.random.default_rng(0)
    truth = np.cumsum(random.integers(-1, 2, (400, 2)) * step_deg, axis=0)
    readings, pose_filter = truth + random.normal(0, 1.5, truth.shape), PoseFilter()
    filtered = np.array([pose_filter.update(reading) for reading in readings])
    assert np.abs(filtered - truth).mean() < np.abs(readings - truth).mean() * (0.7 if step_deg < 1 else 1.08)


@given(st.floats(-85, 85), st.floats(-40, 40), st.floats(-25, 25))
def test_a_rolled_picture_has_the_pose_of_a_rolled_head(yaw, tilt, roll):
    turned = rotation_from_angles(0, 0, roll) @ rotation_from_angles(yaw, tilt)
    assert rolled(np.array([[yaw, tilt]]), np.array([roll]))[0] == pytest.approx(
        angles_from_rotation(turned)[:2]
    )


def test_a_canvas_rolls_clockwise():
    picture = np.zeros((64, 64), np.uint8)
    picture[30:34, 54:58] = 255
    assert face_canvas(picture, np.array([0, 0, 64, 64]), roll_deg=20).sum(axis=1).argmax() > 37


@pytest.mark.parametrize("shipped", [True, False])
def test_yaw_and_tilt_hold_when_the_head_rolls(eyes, reader, shipped):
    if shipped:
        reader = open_reader(shipped_model(), eyes.appearance.both_ways, eyes.finder)
    truth = np.array([(0, 0, 30), (25, 15, -30), (-35, -10, 30), (10, -20, -30), (-15, 10, 0)])
    faces = (eyes.finder.in_picture(heads.frame((5, yaw, tilt), roll=roll)) for yaw, tilt, roll in truth)
    assert (np.abs([reader.read(face).angles_deg for face in faces] - truth).mean(axis=0) < (6, 6, 4)).all()


def test_the_network_learns_rotations():
    random = np.random.default_rng(0)
    angles = random.uniform(-1, 1, (2100, 3)) * (90, 30, 30)
    rotations = np.array([rotation_from_angles(*each) for each in angles])
    descriptors = np.tanh(rotations.reshape(-1, 9) @ random.normal(size=(9, 120))).astype(np.float32)
    network = PoseNetwork(learn_network(descriptors[:2000], rotations[:2000], epochs=30))
    assert np.abs([network.angles_deg(each[None]) for each in descriptors[2000:]] - angles[2000:]).mean() < 4


def test_the_shipped_model_reads_any_detected_face(eyes):
    estimator, errors = HeadPose(find_detector(None).detector_path), []
    for seed, pose in enumerate([(-75, 10), (-30, -20), (0, 0), (25, 25), (60, -10)]):
        (face,) = eyes.finder.anywhere(heads.frame((1 + seed, *pose), wall=seed), 320)
        errors.append(np.subtract(estimator.estimate(face.picture, face.box_px), pose))
    assert np.abs(errors).mean() < 5
    assert np.isfinite(estimator.estimate(np.zeros((9, 9), np.uint8), np.array([-40.0, 5, 30, 30]))).all()
