from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from onscreen.actors.sphere_recorder import SphereRecorder
from onscreen.app.spheres.people import find_detector
from onscreen.drivers.simulated_rig.world import World, number_of
from onscreen.protocol.records.poses import RigidPose, seen_angles
from onscreen.protocol.records.spheres import CELLS, View
from onscreen.protocol.rig import (
    CaptureSetup,
    CaptureState,
    Facing,
    Order,
    RigEnd,
    RigFrame,
    RigSettings,
    RigSetup,
    Samples,
    Saved,
    SensorSetup,
)
from onscreen.store.spheres import SphereDatabase
from onscreen.viewsphere.rig.synchroniser import Synchroniser

# Off to one side, with the sensor over the other ear, and a slow camera.
WORLD = World(
    4, seat_cm=(12, -5, 80), mounting=RigidPose.from_angles(-70, 20, 100, (-8, -6, 3)), fps=15, delay_s=0.15
)


@pytest.fixture(scope="module")
def readings():
    return list(WORLD.readings(14))


@pytest.fixture(scope="module")
def frames(readings):
    return [message for message in Synchroniser().run(readings) if isinstance(message, RigFrame)]


@contextmanager
def opened(database, **options):
    given = {"calibration": WORLD.calibration(), "detector_path": find_detector(None).detector_path}
    capture = CaptureSetup(database=str(database), subject="A", **given, **options)
    recorder = SphereRecorder(RigSettings(setup=RigSetup(sensor=SensorSetup(port="")), capture=capture))
    yield recorder
    list(recorder.feed(RigEnd()))


@pytest.fixture
def recorder(tmp_path):
    with opened(tmp_path / "db") as recorder:
        yield recorder


def fed(recorder, messages, kind=Saved):
    return [news for message in messages for news in recorder.feed(message) if isinstance(news, kind)]


def truth_of(frame):
    return WORLD.head_pose(number_of(frame.picture) / WORLD.fps)


def test_the_cameras_delay_is_measured(frames):
    assert frames[0].delay_s is None
    assert frames[-1].delay_s == pytest.approx(0.15, abs=0.011)


def test_labels_and_head_points_are_true(recorder, frames, tmp_path):
    states = fed(recorder, frames, CaptureState)
    for frame, state in zip(frames, states, strict=True):
        if state.pose_deg and frame.sensor.unrest_deg < 1:
            assert state.pose_deg == pytest.approx(seen_angles(truth_of(frame))[:2], abs=1)
            assert np.linalg.norm(state.square_px[:2] - WORLD.camera.project(truth_of(frame).position_cm)) < 2
    with SphereDatabase(tmp_path / "db") as database:
        assert {view.cell for view in database.views("A")} >= {(yaw, -30) for yaw in range(-90, -30, 10)}
    assert states[-1].target not in states[-1].filled


def test_flagged_samples_never_become_poses(readings):
    def flagged(reading):
        if not isinstance(reading, Samples):
            return reading
        bad = {"fault": "error a", "position_cm": (0, 0, 0)}
        return Samples(samples=[replace(s, **bad) if 2 < s.time_s < 3 else s for s in reading.samples])

    posed = [
        m for m in Synchroniser(delay_s=0.15).run(map(flagged, readings[:120])) if isinstance(m, RigFrame)
    ]
    assert all(frame.sensor is None for frame in posed if 2 < frame.time_s < 3)
    assert all(frame.sensor.unrest_deg < 1 for frame in posed if 3.05 < frame.time_s < 3.5)


def test_blurred_frames_are_not_kept(recorder, frames):
    blurred = [replace(f, picture=cv2.blur(f.picture, (9, 9))) if f.time_s > 8 else f for f in frames]
    assert [saved for saved in fed(recorder, blurred) if saved.time_s > 8] == []


def test_corrected_marks_cut_the_saved_views_again(recorder, frames, tmp_path):
    (facing,) = fed(recorder, frames[:-9], Facing)
    with SphereDatabase(tmp_path / "db") as database:
        before = database.views("A")[0]
        marks_px = np.add(facing.marks_px, (0, 6)).tolist()
        fed(
            recorder,
            [Order(action="correct", marks_px=marks_px), Order(action="start_sequence"), *frames[-9:]],
        )
        fed(recorder, [Order(action="stop_sequence")])
        after = database.views("A")[0]
        assert len(list(database.frames(*database.sequences("A")))) >= 8
    assert after.time_s == before.time_s and cv2.absdiff(after.crop, before.crop).mean() > 2


def test_the_operator_can_stop_the_sequence_that_follows_a_full_sphere(frames, tmp_path):
    with SphereDatabase(tmp_path / "db", create=True) as database:
        with database.writing():
            for yaw, tilt in CELLS:
                database.save_view("A", View(crop=frames[0].picture[:8, :8], yaw_deg=yaw, tilt_deg=tilt))
        with opened(tmp_path / "db", sequence_frames=5000) as recorder:
            assert not fed(recorder, frames[:-9], RigEnd)
            assert fed(recorder, [Order(action="stop_sequence"), *frames[-9:]], RigEnd)
        assert len(database.sequences("A")) == 1
