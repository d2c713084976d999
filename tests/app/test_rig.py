"""The rig's commands, as a technician types them."""

import json
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from browser import chromium, page  # noqa: F401
from msgspec.structs import replace
from playwright.sync_api import expect
from processes import PATIENCE_S, started, title, wait_until

from onscreen.app.cli import main
from onscreen.app.rig.calibration_page import MarkingPage
from onscreen.app.spheres.people import find_detector
from onscreen.app.web import serve
from onscreen.drivers.simulated_rig.acts import tour
from onscreen.drivers.simulated_rig.rig import simulated_rig
from onscreen.drivers.simulated_rig.world import World, wand_marks
from onscreen.protocol.records.poses import seen_angles
from onscreen.protocol.records.spheres import CELLS, View
from onscreen.protocol.rig import RigFrame, Samples
from onscreen.store.calibrations import calibration_json
from onscreen.store.rig_runs import RunWriter
from onscreen.store.spheres import SphereDatabase
from onscreen.viewsphere.rig.synchroniser import Synchroniser

ONSCREEN = [sys.executable, "-m", "onscreen"]
LOOKS = {"lens": (0, 0), "left": (20, 0), "up": (0, 20), "right": (-20, 0), "down": (0, -20)}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The options that replay the start of a sweep."""
    folder, world = tmp_path_factory.mktemp("run"), World(2, fps=15)
    (folder / "camera.json").write_bytes(calibration_json(world.calibration()))
    writer = RunWriter(folder / "run", 1)
    for reading in world.readings(15):
        writer.write(reading)
    writer.close()
    return ["--calibration", str(folder / "camera.json"), "--sensor", str(folder / "run")]


def address(family):
    for line in family.command.stderr:
        if found := re.search(r"http://\S+token=\S+", line):
            return found[0]
    raise AssertionError(family.finish())


def assert_kept(database, printed):
    reported = {tuple(line["cell"]): line["quality"] for line in map(json.loads, printed.splitlines())}
    with SphereDatabase(database) as spheres:
        kept = {view.cell: view.quality for view in spheres.views("A")}
    assert reported and all(kept[cell] >= quality for cell, quality in reported.items())
    return kept


def test_simulate_sensor_calibrate_record_and_replay(tmp_path, capsys):
    points, run = tmp_path / "points.csv", tmp_path / "run"
    with started([*ONSCREEN, "rig", "simulate", "--device", "patriot", "--points", points]) as family:
        rig = json.loads(family.command.stdout.readline())
        assert main(["sensor", rig["sensor"], "--count", "3"]) == 0
        samples = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert [(s["station"], len(s["position_cm"]), len(s["quaternion"])) for s in samples] == [
            (1, 3, 4)
        ] * 3
        record = ["rig", "record", str(run), "--sensor", rig["sensor"]]
        assert main(record) == 2 and "needs --camera" in capsys.readouterr().err
        assert main([*record, "--camera", f"{rig['camera']}/no-such-act"]) == 2 and not run.exists()
        with started([*ONSCREEN, *record, "--camera", rig["camera"]]) as recording:
            live = [recording.command.stdout.readline().strip() for _ in range(20)]
            recording.command.terminate()
            code, _, messages = recording.finish()
        assert code == 0 and "The camera" in messages
    run.write_bytes(run.read_bytes() + b"cut short")
    assert main(["rig", "replay", str(run)]) == 0
    assert set(live) <= set(capsys.readouterr().out.splitlines())

    # As a spreadsheet saves it in much of Europe.
    points.write_text(points.read_text().upper().replace(",", ";").replace(".", ","), encoding="utf-8-sig")
    assert main(["calibrate", str(points), "--size", "640x480", "--plot", str(tmp_path / "plot.svg")]) == 0
    fit = json.loads(capsys.readouterr().out)
    assert fit["focal_px"] == pytest.approx(800, rel=0.01) and fit["rms_px"] < 1
    assert (tmp_path / "plot.svg").read_text().count("<circle") == 27


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("x,y,z\n1,2,3", "no column u, v"),
        ("x,y,z,u,v\n1,2,3,4,nan", "line 2"),
        ("x,y,z,u,v\n1,5,2,5,3,5,4,5,5,5", "decimal commas"),
        ("1 2 3 4 5\n1 2 3 4 five", "line 2"),
        (" 1e0  2 3 4 5\n" * 20, "1 different points"),
        ("x,y,z,u,v,view\n1,2,3,4,5,near\n1,2,3,4,5,far", "view 1 of 2"),
    ],
)
def test_bad_points_are_explained(tmp_path, capsys, table, cause):
    (tmp_path / "points.csv").write_text(table)
    assert main(["calibrate", str(tmp_path / "points.csv"), "--size", "640x480"]) == 2
    assert cause in capsys.readouterr().err


def test_a_calibration_replaces_no_other_file_and_is_printed_if_it_cannot_be_saved(tmp_path, capsys):
    np.savetxt(points := tmp_path / "points.txt", wand_marks())
    marks, calibrate = points.read_bytes(), ["calibrate", str(points), "--size", "640x480", "--out"]
    assert main([*calibrate, str(points)]) == 2 and points.read_bytes() == marks
    assert [main([*calibrate, str(tmp_path / "camera.json")]) for _ in range(2)] == [0, 0]
    assert main([*calibrate, str(points / "camera.json")]) == 2
    assert capsys.readouterr().out == (tmp_path / "camera.json").read_text()


def test_a_sequence_of_the_length_asked_follows_the_last_cell(tmp_path, recorded, capsys):
    acquire = ["acquire", str(tmp_path / "db"), "--subject", "A", *recorded]
    with SphereDatabase(tmp_path / "db", create=True) as database:
        with database.writing():
            for yaw, tilt in set(CELLS) - {(-80, -30)}:
                database.save_view("A", View(crop=np.zeros((8, 8), np.uint8), yaw_deg=yaw, tilt_deg=tilt))
        assert main([*acquire, "--sequence", "30"]) == 0
        assert "Recorded 30 frames" in capsys.readouterr().err
        last = next(view for view in database.views("A") if view.cell == (-80, -30))
        (sequence,) = database.sequences("A")
        frames = list(database.frames(sequence))
    times_s, world = [frame.time_s for frame in frames], World(2)
    assert len(frames) == 30 and times_s[0] > last.time_s - 0.5
    assert np.diff(times_s) == pytest.approx(1 / 15, abs=0.02)
    for frame in frames:
        truth = seen_angles(world.head_pose(frame.time_s))[:2]
        assert (frame.yaw_deg, frame.tilt_deg) == pytest.approx(truth, abs=1)

    assert main(acquire) == 0 and "full already" in capsys.readouterr().err
    assert main([*acquire, "--sequence", "5000"]) == 1  # The run ends first.
    assert "of the 5,000 asked for" in capsys.readouterr().err


def test_a_full_disk_loses_no_reported_view_and_the_subject_is_resumed(tmp_path, recorded):
    command = [*ONSCREEN, "acquire", tmp_path / "db", "--subject", "A", *recorded]
    find_detector(None)  # Caches the model while there is room.
    most_bytes = 1_600_000

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    full = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill_disk)
    assert full.returncode == 1 and "free space" in full.stderr and "Traceback" not in full.stderr
    before = assert_kept(tmp_path / "db", full.stdout)
    again = subprocess.run(command, capture_output=True, text=True)
    assert f"Resuming: {len(before)} of 133" in again.stderr
    assert len(assert_kept(tmp_path / "db", full.stdout + again.stdout)) > len(before)


def test_ray_hosts_the_same_actors(tmp_path, recorded):
    with started(
        [*ONSCREEN, "acquire", tmp_path / "db", "--subject", "A", *recorded, "--engine", "ray"]
    ) as family:
        assert "RigDriver" in title(family.await_process("ray::RigDriver"))
        assert len(assert_kept(tmp_path / "db", family.finish()[1])) >= 6


def obey(page, world, cells):  # noqa: F811
    """The simulated subject does as the page says, however long that takes, until so many cells are full."""

    def follow():
        advice, target, filled = page.evaluate(
            """() => [document.getElementById('advice').textContent,
                document.querySelector('#sphere .target')?.dataset.cell,
                document.querySelectorAll('#sphere .filled').length]"""
        )
        pose = target.split(",") if target else next((at for word, at in LOOKS.items() if word in advice), ())
        if pose:
            world.play(tour([((*map(float, pose), 0, 0, 0, 0), 1, 1)]))
        return filled >= cells

    wait_until(follow, f"{cells} cells")


def test_the_page_guides_a_capture_through_unplugging_and_a_kill(tmp_path, recorded, page):  # noqa: F811
    with simulated_rig(World(2, "still", fps=10), "patriot") as rig:
        devices = ["--sensor", rig.port, "--camera", rig.camera.url, *recorded[:2]]
        with started([*ONSCREEN, "acquire", tmp_path / "db", "--subject", "A", *devices]) as family:
            page.goto(address(family))
            obey(page, rig.world, 2)
            expect(page.locator("#sphere .target")).to_have_count(1)
            page.wait_for_function("() => document.getElementById('picture').naturalWidth === 640")
            rig.tracker.plugged = False
            expect(page.locator("#sensor")).to_contain_text("check its cable")
            shown = page.locator("#sphere .filled").count() + 2
            rig.tracker.plugged = True
            obey(page, rig.world, shown)
            page.goto("about:blank")
            family.signal_group(signal.SIGKILL)
            printed = family.finish()[1]
            assert len(assert_kept(tmp_path / "db", printed)) >= shown


def test_the_operator_moves_a_mark_and_takes_it_back(tmp_path, recorded, page):  # noqa: F811
    with SphereDatabase(tmp_path / "db", create=True) as database:
        database.save_view("A", View(crop=np.zeros((8, 8), np.uint8), yaw_deg=0, tilt_deg=30))
    # The opening looks, and then the same still moment once a second, for as long as the test may take.
    looks = [((*pose, 0, 0, 0, 0), 0.1, 1.8 if pose == (0, 0) else 0.7) for pose in LOOKS.values()]
    *readings, last = World(2, tour(looks), fps=10).readings(5.5)
    still = readings[-1].samples[-1]
    with closing(RunWriter(tmp_path / "run", 1)) as writer:
        for reading in readings:
            writer.write(reading)
        for second in range(PATIENCE_S):
            times_s = still.time_s + second + np.arange(1, 21) / 20
            writer.write(replace(last, arrived_s=last.arrived_s + second))
            writer.write(Samples(samples=[replace(still, time_s=time_s) for time_s in times_s.tolist()]))
    replay = ["--sensor", tmp_path / "run", *recorded[:2], "--stay"]
    with started([*ONSCREEN, "acquire", tmp_path / "db", "--subject", "a ", *replay]) as family:
        page.goto(address(family))
        expect(page.locator("#angles")).to_contain_text("yaw")
        expect(page.locator("#sequence")).to_be_enabled()
        expect(page.locator("#no-sequence")).to_be_hidden()
        lip = page.locator("#facing circle").nth(2)
        lip.hover()
        before, box = lip.get_attribute("cy"), lip.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 4 * box["height"])
        page.mouse.up()
        expect(page.locator("#refusal")).to_contain_text("Not changed")
        expect(lip).to_have_attribute("cy", before)
        lip.press("Shift+ArrowDown")
        expect(page.locator("#undo")).to_be_enabled()
        page.reload()
        expect(lip).to_have_attribute("cy", str(float(before) + 3))
        page.click("#undo")
        expect(lip).to_have_attribute("cy", before)
        page.click("#finish")
        assert "cells are filled" in family.finish()[2]
    with SphereDatabase(tmp_path / "db") as database:
        (subject,) = database.subjects()
    expect(page.locator("#run")).to_have_text(f"Finished, {subject.views} of 133 saved.")
    expect(page.locator("#finish")).to_be_disabled()


def test_a_live_calibration_that_could_not_be_saved_is_refused_at_the_start(tmp_path, recorded, capsys):
    (tmp_path / "file").touch()
    assert main(["calibrate", *recorded[2:], "--out", str(tmp_path / "file" / "camera.json")]) == 2
    assert "cannot be written" in (said := capsys.readouterr().err) and "Mark the sensor" not in said


def test_a_frozen_rig_takes_no_marks(page):  # noqa: F811
    world, marking = World(act="wand", fps=10), MarkingPage(None)
    frame = [m for m in Synchroniser(delay_s=0.08).run(world.readings(1.2)) if isinstance(m, RigFrame)][-3]
    marking.show(frame)
    with serve(marking.app, private=True) as site:
        marking.run.alive(within_s=600)
        page.goto(site.url)
        expect(page.locator("#sensor")).to_have_text("still")
        marking.show(frame)  # And no more.
        expect(page.locator("#run")).to_contain_text("No pictures")
        expect(page.locator("#sensor")).to_have_text("not heard from")
        page.click("#marking")
        expect(page.locator("#notice")).to_contain_text("not taken")
        expect(page.locator("#verdict")).to_contain_text("0 marked")


def test_calibrating_by_clicking(tmp_path, page):  # noqa: F811
    def click(x, y):
        """Whether it was taken. On a busy machine, the picture may have stopped or lost its pose by then."""
        expect(page.locator("#sensor")).to_have_text("still")
        before, box = page.inner_text("#verdict"), page.locator("#marking").bounding_box()
        page.evaluate("() => (document.getElementById('notice').textContent = '')")
        page.mouse.click(box["x"] + x * box["width"] / 640, box["y"] + y * box["height"] / 480)
        wait_until(lambda: page.inner_text("#verdict") != before or page.text_content("#notice"), "an answer")
        return page.inner_text("#verdict") != before

    places = [
        (x * (1 + z / 90), y * (1 + z / 90), z) for z in (-25, 25) for x in (-25, 0, 25) for y in (-17, 17)
    ]
    with simulated_rig(World(act="wand", fps=15), "patriot") as rig:
        devices = ["--sensor", rig.port, "--camera", rig.camera.url]
        with started([*ONSCREEN, "calibrate", *devices, "--out", tmp_path / "camera.json"]) as family:
            page.goto(address(family))
            for count, place in enumerate(places, 1):
                rig.world.play(tour([((0, 0, 0, *place), 1, 1)]))
                moved_s = time.monotonic() + 0.2
                page.wait_for_function(
                    "s => document.getElementById('marking').dataset.time > s", arg=moved_s
                )
                wait_until(partial(click, *rig.world.sensor_px(moved_s) + 0.5), "a click to be taken")
                expect(page.locator("#marking circle:not(.expected)")).to_have_count(count)
            page.wait_for_function("() => document.getElementById('plot').naturalWidth > 0")
            fit = page.inner_text("#verdict")
            page.click("#marking", button="right")
            wait_until(partial(click, 320, 240), "a bad mark in the place of a good one")
            page.click("#undo")
            expect(page.locator("#verdict")).to_have_text(fit)
            page.click("#save")
            assert family.finish()[0] == 0
    expect(page.locator("#run")).to_contain_text(f"saved as {tmp_path / 'camera.json'}")
    assert json.loads((tmp_path / "camera.json").read_text())["focal_px"] == pytest.approx(800, rel=0.02)
    assert (tmp_path / "camera-errors.svg").exists()
    page.errors[:] = [error for error in page.errors if "409" not in error]  # Clicks that were not taken.
