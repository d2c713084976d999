import cv2
import numpy as np
import pytest

from onscreen.drivers.rendering.reliefs import MarkedPhoto, reliefs
from onscreen.protocol.records.poses import angles_from_rotation, rotation_from_angles

# Half a face in CFP's order: the jaw, a brow, an eye, the nose and the mouth.
SHAPE = np.array(
    [
        *np.linspace((-0.6, -0.2, 0.55), (-0.15, 0.7, -0.05), 8),
        (0, 0.75, -0.15),
        *np.linspace((-0.45, -0.35, 0), (-0.1, -0.38, -0.25), 3),
        *np.linspace((-0.37, -0.24, 0), (-0.16, -0.23, -0.17), 4),
        *[(-0.26, -0.2, -0.1)] * 2,
        *np.linspace((0, -0.25, -0.3), (0, 0.07, -0.45), 4),
        *np.linspace((0, 0.16, -0.3), (-0.12, 0.12, -0.25), 3),
        (-0.22, 0.35, -0.12),
        *np.linspace((0, 0.27, -0.3), (0, 0.42, -0.27), 4),
    ]
)


def photo(yaw, tilt):
    """Black, with a spot on the tip of the nose."""
    points = 100 * SHAPE @ rotation_from_angles(yaw, tilt)[:2].T + 150
    picture = cv2.circle(np.zeros((300, 300), np.uint8), points[21].round().astype(int), 4, 255, -1)
    return MarkedPhoto.of("A", picture, points, yaw > 45)


def test_photographs_get_their_poses_and_the_nose_goes_where_they_are_turned():
    poses = np.array([(-10, 0), (10, 0), (0, 10), (0, -10), (80, 15), (80, -15)])
    made = reliefs([photo(*pose) for pose in poses])
    assert np.abs([angles_from_rotation(each.rotation)[:2] for each in made] - poses).max() < 3

    def nose_px(rotation):
        return np.argwhere(made[0].turned(rotation) > 128).mean(axis=0)[::-1]

    wanted = rotation_from_angles(30, 20)
    moved = 54 * (wanted - np.eye(3))[:2] @ SHAPE[21]
    assert nose_px(wanted) - nose_px(np.eye(3)) == pytest.approx(moved, abs=2)
    assert made[0].turned(wanted, np.random.default_rng(0)).sum() > made[0].turned(wanted).sum()
