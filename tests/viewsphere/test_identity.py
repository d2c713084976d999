import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.records.poses import seen_angles
from onscreen.protocol.rig import SensorPose
from onscreen.viewsphere.identity import KnownPerson
from onscreen.viewsphere.reading import Reading
from onscreen.viewsphere.sensor_check import PosePair, SensorCheck


@given(st.floats(-120, 120), st.sampled_from([0, 1]))
def test_unseen_views_are_interpolated_linearly_in_yaw_and_in_tilt(angle, axis):
    angles, values = [-90, -20, 40], [3.0, -1.0, 2.0]
    along = np.eye(2)[axis]
    views = [Reading(at * along, np.array([value])) for at, value in zip(angles, values, strict=True)]
    signature = KnownPerson(views, smoothing_deg=0).signature_at(angle * along)
    assert signature == pytest.approx([np.interp(angle, angles, values)], abs=1e-3)


def test_one_view_or_a_repeated_one_serves_every_pose():
    for views in ([1.0], [0.0, 2.0]):
        person = KnownPerson([Reading(np.zeros(2), np.array([value])) for value in views])
        assert person.signature_at(np.array([70.0, 20.0])) == pytest.approx([1], abs=1e-3)


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_sensors_angles_are_recovered_without_a_head_model(calibrated):
    world, random = World(act="wander", seat_cm=(10, 4, 90)), np.random.default_rng(0)
    sightings, truth = [], []
    for time_s in np.arange(0, 40, 0.2):
        head, sensor = world.head_pose(time_s), world.sensor_pose(time_s)
        truth.append(seen_angles(head)[:2])
        middle = world.camera.project(head.apply(np.array([0, 2, -6]))) / world.size
        placed = SensorPose(rotation=sensor.rotation, position_cm=sensor.position_cm, unrest_deg=0, still_s=0)
        sightings.append(PosePair(time_s, truth[-1] + random.normal(0, 3, 2), middle, placed))
    check = SensorCheck(world.calibration() if calibrated else None, None)
    check.fit(sightings)
    errors = check.angles_deg([sighting.sensor for sighting in sightings]) - truth
    assert np.abs(errors).mean() < (0.5 if calibrated else 2)
