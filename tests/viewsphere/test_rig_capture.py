import re
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from onscreen.actors.sphere_recorder import SphereRecorder
from onscreen.app.cli import main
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


def stored(path):
    """Everything that a reader of the database gets."""
    with SphereDatabase(path) as database:
        return [(s, v.time_s, v.yaw_deg, v.tilt_deg, v.crop.tobytes()) for s, v in database.every_view("A")]


def captured(recorder, frames):
    """Some views and a sequence. Returns the zero pose."""
    messages = [*frames[:-9], Order(action="start_sequence"), *frames[-9:], Order(action="stop_sequence")]
    return fed(recorder, messages, Facing)[-1]


def correction(facing, shift_px):
    return Order(action="correct", marks_px=np.add(facing.marks_px, shift_px).tolist())


def test_corrected_marks_cut_views_and_sequences_again_and_are_taken_back_later(frames, tmp_path):
    with opened(db := tmp_path / "db") as recorder:
        facing, before = captured(recorder, frames), stored(db)
        (refused,) = fed(recorder, [correction(facing, [(0, 0), (0, 0), (0, 90)])], Facing)
        assert "upper lip" in refused.refusal and refused.marks_px == facing.marks_px and stored(db) == before
        fed(recorder, [correction(facing, (0, 6))])
        after = stored(db)
    assert sum(sequence is not None for sequence, *_ in after) >= 8
    assert [row[:2] for row in after] == [row[:2] for row in before] and not set(after) & set(before)

    with opened(db) as recorder:
        shown = fed(recorder, [Order(action="show", sitting=1), Order(action="undo")], Facing)[-1]
        assert stored(db) == before and shown.can_redo and not (shown.can_undo or shown.present)
    undo = ["sphere", "undo", str(db), "--subject", "a "]
    assert main(undo) == 2
    assert main([*undo, "--redo"]) == 0 and stored(db) == after

    with SphereDatabase(db) as database:
        database.delete_subject("A")
    assert not re.search(b"JFIF|PNG|marks_px", b"".join(path.read_bytes() for path in tmp_path.iterdir()))


def later(frames, by_s):
    return [replace(frame, time_s=frame.time_s + by_s) for frame in frames]


def test_taking_the_zero_again_leaves_time_to_obey_and_loses_nothing(recorder, frames, tmp_path):
    captured(recorder, frames)
    before = stored(tmp_path / "db")
    facing = [frame for frame in frames if 1.5 < frame.time_s < 3.3]
    news = fed(recorder, [Order(action="retake"), *later(facing, 12.6)], Facing)
    assert news[-1].marks_px is None and stored(tmp_path / "db") == before
    again = fed(recorder, later([frame for frame in frames if frame.time_s < 8], 17), Facing)[-1]
    assert (again.sitting, again.can_undo) == (1, True)
    fed(recorder, [Order(action="undo")])
    assert set(stored(tmp_path / "db")) >= set(before)


def test_a_slipping_headband_is_noticed_and_spoils_no_view(recorder, frames, tmp_path):
    def slipped(frame):
        head = truth_of(frame).then(WORLD.transmitter.inverse())
        sensor = WORLD.mounting.then(RigidPose.from_angles(0, 14, 0, (0, 0, 0))).then(head)
        moved = replace(
            frame.sensor, position_cm=sensor.position_cm.tolist(), rotation=sensor.rotation.tolist()
        )
        return replace(frame, sensor=moved)

    assert not any("slipped" in (state.problem or "") for state in fed(recorder, frames, CaptureState))
    before = stored(tmp_path / "db")
    again = later([slipped(frame) for frame in frames if frame.sensor], 14)
    states = fed(recorder, again[:45], CaptureState)
    assert "slipped" in states[-1].problem
    assert set() < set(stored(tmp_path / "db")) < set(before)  # Those since the last proof are set aside.
    assert fed(recorder, later(again, 6), Facing)[-1].sitting == 2
    with SphereDatabase(tmp_path / "db") as database:
        for view in database.views("A"):
            truth = seen_angles(WORLD.head_pose(view.time_s % 20))[:2]
            assert (view.yaw_deg, view.tilt_deg) == pytest.approx(truth, abs=1.5)
    assert main(["sphere", "undo", str(tmp_path / "db"), "--subject", "A", "--sitting", "1"]) == 0
    with SphereDatabase(tmp_path / "db") as database:
        times_s = {time_s for (time_s,) in database.rows("SELECT time_s FROM views")}
    assert times_s >= {time_s for _, time_s, *_ in before}


def test_the_operator_can_stop_the_sequence_that_follows_a_full_sphere(frames, tmp_path):
    with SphereDatabase(tmp_path / "db", create=True) as database:
        with database.writing():
            for yaw, tilt in CELLS:
                database.save_view("A", View(crop=frames[0].picture[:8, :8], yaw_deg=yaw, tilt_deg=tilt))
        with opened(tmp_path / "db", sequence_frames=5000) as recorder:
            assert not fed(recorder, frames[:-9], RigEnd)
            assert fed(recorder, [Order(action="stop_sequence"), *frames[-9:]], RigEnd)
        assert len(database.sequences("A")) == 1
