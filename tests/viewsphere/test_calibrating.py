import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onscreen.drivers.rendering.camera import PinholeCamera
from onscreen.protocol.records.poses import RigidPose
from onscreen.viewsphere.rig.calibration import CannotCalibrate, calibrate, calibrate_views

SIZE = (640, 480)
CAMERA = PinholeCamera(800, (330, 232), 0.1)


def marked(seed, depth_cm=25, slope=0.0, count=40, noise_px=0.3):
    random = np.random.default_rng(seed)
    seen = random.uniform(-1, 1, (count, 3)) * (25, 18, depth_cm)
    seen[:, 2] += 100 + slope * seen[:, 0]
    world = RigidPose.from_angles(*random.uniform(-180, 180, 3), random.uniform(-99, 99, 3))
    return world.inverse().apply(seen), random.normal(CAMERA.project(seen), noise_px), world


@settings(max_examples=8)
@given(st.integers(0, 9999), st.booleans(), st.integers(0, 6))
def test_any_placing_is_found_despite_bad_points(seed, flat, bad):
    points, pixels, world = marked(seed, 0, 0.8, noise_px=0.05) if flat else marked(seed)
    pixels[:bad] += np.random.default_rng(seed).choice([-60, -15, 15, 60], (bad, 2))
    fit = calibrate(points, pixels, SIZE)
    assert fit.coplanar == flat and np.flatnonzero(~fit.kept).tolist() == list(range(bad))
    assert fit.calibration.focal_px == pytest.approx(800, rel=0.03)
    assert np.abs(fit.calibration.placement.rotation - world.rotation).max() < 0.03


def test_points_that_cannot_fix_a_camera_are_refused():
    points, pixels, _ = marked(1)
    line = np.outer(np.arange(40), (1, 2, 3))
    for given_points, given_pixels in (
        (points[:5], pixels[:5]),
        (line, pixels),
        marked(2, depth_cm=0)[:2],  # A plane that faces the camera.
        (points, pixels[::-1]),
        (points, pixels * 0),
        (points * (1, 1, -1), pixels),
    ):
        with pytest.raises(CannotCalibrate):
            calibrate(given_points, given_pixels, SIZE)


@pytest.mark.parametrize("name", ["ncc", "cc"])
def test_willsons_fits(data, name):
    table, his = (np.loadtxt(data / f"rig/willson/{name}_{part}.dat") for part in ("cd", "cpcc"))
    fit = calibrate(table[:, :3], table[:, 3:], (384, 384), his[5] / his[4] if name == "cc" else None)
    assert fit.calibration.focal_px == pytest.approx(his[9] / his[5], rel=0.005)


def test_zhangs_focal_length(data):
    target = np.pad(np.loadtxt(data / "rig/zhang/Model.txt").reshape(-1, 2), ((0, 0), (0, 1)))
    views = [(target, np.loadtxt(data / f"rig/zhang/data{n}.txt").reshape(-1, 2)) for n in range(1, 6)]
    assert calibrate_views(views, SIZE, None).calibration.focal_px == pytest.approx(832.5, rel=0.02)
