import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.drivers.rendering.camera import PinholeCamera
from onscreen.drivers.rendering.head import RenderedHead
from onscreen.drivers.rendering.raster import texture_coordinates
from onscreen.protocol.records.poses import RigidPose, angles_from_rotation, rotation_from_angles

CAMERA = PinholeCamera.centred((320, 320), 700)


@pytest.fixture(scope="module")
def heads():
    return [RenderedHead(seed) for seed in range(12)]


def portrait(head, pose, camera=CAMERA, side=320, **expression):
    picture = np.full((side, side, 3), 128, np.uint8)
    head.draw(picture, camera, pose, **expression)
    return picture


@given(st.floats(-179, 179), st.floats(-89, 89), st.floats(-179, 179))
def test_angles_survive_a_rotation(yaw, tilt, roll):
    rotation = rotation_from_angles(yaw, tilt, roll)
    assert rotation @ rotation.T == pytest.approx(np.eye(3))
    assert angles_from_rotation(rotation) == pytest.approx((yaw, tilt, roll), abs=1e-6)


def test_positive_angles_look_right_and_up_and_roll_clockwise():
    nose, crown = rotation_from_angles(30, 20) @ (0, 0, -1), rotation_from_angles(0, 0, 20) @ (0, -1, 0)
    assert nose[0] > 0 > nose[1]
    assert crown[0] > 0


@given(st.floats(-0.5, 0.5), st.floats(-0.4, 0.4), st.floats(-0.25, 0.5))
def test_distortion_is_tsais(x, y, kappa):
    distorted = (PinholeCamera(600, (310, 250), kappa).project(np.array([x, y, 1]) * 80) - (310, 250)) / 600
    assert distorted * (1 + kappa * distorted @ distorted) == pytest.approx([x, y], abs=1e-7)


def test_crossing_triangles_show_whichever_is_nearer_at_each_pixel():
    corners = [(-5, -5), (90, -5), (-5, 90)]
    level = [(x, y, 50, 1, y + 5) for x, y in corners]
    sloping = [(x, y, 50 + (x - 9.5) / 4, 2, y + 5) for x, y in corners]
    vertices = np.array(level + sloping, np.float32).T
    u, v = texture_coordinates(vertices, np.array([[0, 1, 2], [3, 4, 5]]).T, np.zeros(2, bool), (20, 20))
    assert np.allclose(u[:, :10], 2) and np.allclose(u[:, 10:], 1)
    assert np.allclose(v, np.arange(20)[:, None] + 5)


def test_people_are_reproducible_and_distinct(heads):
    pictures = [portrait(head, RigidPose.from_angles()) for head in heads]
    assert np.array_equal(pictures[4], portrait(RenderedHead(4), RigidPose.from_angles()))
    for a, b in itertools.combinations(pictures, 2):
        assert cv2.absdiff(a, b)[60:260, 90:230].mean() > 10


@pytest.mark.parametrize("angles", [(0, 0, 0), (25, 15, 10), (-25, -15, -20)])
@pytest.mark.parametrize("kappa", [0, 0.4])
def test_pupils_are_drawn_where_the_truth_says(heads, angles, kappa):
    camera, pose = (
        PinholeCamera(1600, (60, 100), kappa),
        RigidPose.from_angles(*angles, position_cm=(14, 12, 90)),
    )
    for head in (heads[0], heads[4]):
        brightness = portrait(head, pose, camera, 640).max(axis=2)
        for eye in camera.project(head.truth(camera, pose).eyes_cm):
            rows, columns = np.nonzero(brightness < 45)
            dark = np.stack([columns, rows], axis=1)
            pupil = dark[np.linalg.norm(dark - eye, axis=1) < 5.5]
            # A millimetre is two pixels here.
            assert np.linalg.norm(pupil.mean(axis=0) - eye) < 1.5


def test_speaking_changes_only_the_lower_face_and_blinking_only_the_eyes(heads):
    head, pose = heads[0], RigidPose.from_angles()
    truth, still = head.truth(CAMERA, pose), portrait(head, pose)
    spoken = np.nonzero(cv2.absdiff(still, portrait(head, pose, mouth=1)).max(axis=2) > 20)[0]
    blinked = np.nonzero(cv2.absdiff(still, portrait(head, pose, blink=1)).max(axis=2) > 20)[0]
    assert len(spoken) > 300 and spoken.min() > CAMERA.project(truth.upper_lip_cm)[1] - 10
    assert len(blinked) > 100 and abs(blinked - CAMERA.project(truth.eyes_cm)[0, 1]).max() < 10


@pytest.mark.parametrize("position", [(300, 0, 80), (0, -300, 80), (0, 0, -80), (0, 0, 0), (0, 70, 80)])
def test_a_head_out_of_view_draws_nothing(heads, position):
    assert (portrait(heads[0], RigidPose.from_angles(position_cm=position)) == 128).all()


def test_points_can_be_tracked_through_a_turn(heads):
    for head in heads:
        poses = [RigidPose.from_angles(yaw) for yaw in (20, 23)]
        before, after = (cv2.cvtColor(portrait(head, pose), cv2.COLOR_BGR2GRAY) for pose in poses)
        x, y, w, h = map(round, head.truth(CAMERA, poses[0]).box_px)
        # Keep off the outline, which stays where it is as a head turns.
        x, y, w, h = x + w // 6, y + h // 8, w * 2 // 3, h * 3 // 4
        points = cv2.goodFeaturesToTrack(before[y : y + h, x : x + w], 40, 0.01, 5) + np.float32([x, y])
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, None)
        back, _, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, None)
        held = (found.ravel() == 1) & (np.linalg.norm(back - points, axis=2).ravel() < 0.5)
        assert held.sum() >= 20
        # The face lies between 6 and 12 cm in front of the axis that it turns on.
        depths_cm = np.array([6, 12])
        least, most = CAMERA.focal_px * depths_cm * np.radians(3) * np.cos(np.radians(21)) / (80 - depths_cm)
        assert least < np.median((moved - points)[held, 0, 0]) < most


def test_yunet_finds_everyone_from_front_to_profile(heads, data):
    model = data / "models" / "face_detection_yunet_2023mar.onnx"
    detector = cv2.FaceDetectorYN.create(str(model), "", (320, 320), 0.6)
    for head, yaw in itertools.product(heads, (-90, -45, 0, 60, 90)):
        pose = RigidPose.from_angles(yaw, position_cm=(0, 0, 100))
        _, faces = detector.detect(portrait(head, pose))
        assert faces is not None, (head.looks.seed, yaw)
        assert faces[0, :4] == pytest.approx(head.truth(CAMERA, pose).box_px, abs=25)
