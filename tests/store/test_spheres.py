import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.errors import InputError, OnscreenError
from onscreen.protocol.records.spheres import CELLS, View, cell_of
from onscreen.protocol.rig import HeadModel
from onscreen.store.sittings import SittingLog
from onscreen.store.spheres import SphereDatabase

AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
HEAD = HeadModel(rotation=AXES, centre_cm=(1, 2, 3), marks_cm=AXES, side_cm=24.681357)


def view(yaw=0.0, tilt=0.0, seed=0, **more):
    crop = np.random.default_rng(seed).integers(0, 256, (40, 32, 3), np.uint8)
    return View(crop=crop, yaw_deg=yaw, tilt_deg=tilt, **more)


def give_head(database, name):
    with database.writing():
        database.save_head_model(SittingLog.begin(database, name, World().calibration()).number, HEAD)


@pytest.fixture
def database(tmp_path):
    with SphereDatabase(tmp_path / "lab.db", create=True) as opened:
        yield opened


@given(st.floats(), st.floats())
def test_a_pose_is_in_the_nearest_cell_or_in_none(yaw, tilt):
    cell = cell_of(yaw, tilt)
    if abs(yaw) < 95 and abs(tilt) < 35:
        assert cell in CELLS and abs(cell[0] - yaw) <= 5 and abs(cell[1] - tilt) <= 5
    else:
        assert cell is None


def test_a_subject_is_resumed_with_exact_views(database):
    name = "O'Hara; DROP TABLE views"
    saved = view(12.25, -8.5, roll_deg=3.0, quality=0.5, box=(0.1, 0.2, 0.5, 0.6))
    assert database.head_model(name) is None
    database.save_view(name, saved)
    give_head(database, name)
    with SphereDatabase(database.path) as again:
        (read,) = again.views(name)
        assert np.array_equal(read.crop, saved.crop)
        assert (read.yaw_deg, read.tilt_deg, read.roll_deg, read.box) == (12.25, -8.5, 3.0, saved.box)
        assert again.qualities(name) == {(10, -10): 0.5}
        assert again.head_model(name) == HEAD


def test_a_cell_keeps_its_best_view_and_an_estimate_never_replaces_a_measurement(database):
    assert database.save_view("Ines", view(1, quality=9, measured=False))
    assert database.qualities("Ines") == {}
    assert database.save_view("Ines", view(2, quality=-3))
    assert not database.save_view("Ines", view(3, quality=9, measured=False))
    assert not database.save_view("Ines", view(4, quality=-4))
    assert [kept.yaw_deg for kept in database.views("Ines")] == [2]


def test_a_sequence_comes_back_in_the_order_of_time(database):
    sequence = database.start_sequence("Ines")
    database.save_frames(sequence, [view(120, time_s=2), view(5, time_s=1)])
    assert [frame.yaw_deg for frame in database.frames(sequence)] == [5, 120]
    assert database.sequences("Ines") == [sequence]


def test_a_deleted_subject_leaves_no_bytes(database):
    for place, cell in enumerate(CELLS[:30]):
        for seed, name in enumerate(("Wilhelmina", "Tomas")):
            database.save_view(name, view(*cell, seed=2 * place + seed))
    give_head(database, "Wilhelmina")
    database.save_frames(database.start_sequence("Wilhelmina"), [view(seed=99)])
    hers = database.rows("SELECT png FROM views WHERE subject = 1 UNION SELECT png FROM frames")
    traces = [b"Wilhelmina", b"24.681357", *(png[at : at + 24] for (png,) in hers for at in (99, 3000))]
    assert sum(trace in database.path.read_bytes() for trace in traces) > 55
    database.delete_subject("Wilhelmina")
    assert list(database.path.parent.iterdir()) == [database.path]
    assert not any(trace in database.path.read_bytes() for trace in traces)
    assert len(database.views("Tomas")) == 30
    with pytest.raises(InputError, match="no subject named"):
        database.delete_subject("Wilhelmina")


def test_a_full_disk_keeps_what_was_saved(database):
    database.rows("PRAGMA max_page_count = 20")
    saved = []
    with pytest.raises(OnscreenError, match="free space"):
        for cell in CELLS:
            database.save_view("Ines", view(*cell))
            saved.append(cell)
    assert saved and list(database.qualities("Ines")) == saved
    database.rows("PRAGMA max_page_count = 1000")
    assert database.save_view("Ines", view(90, 30))


def test_a_kill_loses_no_view_that_was_reported(tmp_path):
    program = """
import sys, numpy as np
from onscreen.protocol.records.spheres import View
from onscreen.store.spheres import SphereDatabase
database, crop = SphereDatabase(sys.argv[1], create=True), np.random.randint(0, 255, (200, 200), np.uint8)
for number in range(10**6):
    database.save_view(str(number), View(crop=crop, yaw_deg=0, tilt_deg=0))
    print(number, flush=True)
"""
    path = tmp_path / "lab.db"
    with subprocess.Popen(
        [sys.executable, "-c", program, path], stdout=subprocess.PIPE, text=True
    ) as process:
        reported = [process.stdout.readline() for _ in range(10)]
        process.kill()
        reported += process.stdout.readlines()
    with SphereDatabase(path) as database:
        assert all(len(database.views(name.strip())) == 1 for name in reported)
        assert database.rows("PRAGMA integrity_check") == [("ok",)]


def test_other_files_are_refused_and_left_alone(database, tmp_path):
    database.rows("PRAGMA user_version = 99")
    (tmp_path / "notes.txt").write_text("not a database, " * 50)
    other = sqlite3.connect(tmp_path / "other.db")
    other.execute("CREATE TABLE things (name)")
    other.close()
    for name, cause in (
        ("lab.db", "newer onscreen"),
        ("notes.txt", "not a view"),
        ("other.db", "not a view"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            SphereDatabase(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(InputError, match="cannot be opened"):
        SphereDatabase(tmp_path / "missing.db")
    assert not (tmp_path / "missing.db").exists()
