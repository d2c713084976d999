import csv
import re
import signal
import socket
import struct
import subprocess
import sys
from contextlib import closing, contextmanager

import cv2
import heads
import numpy as np
import psutil
import pytest
from browser import chromium, page  # noqa: F401
from model_files import dlib_folder
from processes import PATIENCE_S, actors_called

import onscreen
from onscreen.app import gallery
from onscreen.app.cli import main
from onscreen.drivers.simulated_rig.acts import tour
from onscreen.drivers.simulated_rig.camera import SimulatedCamera
from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.events import Label, Pose
from onscreen.protocol.subscriber import Subscriber
from onscreen.store.calibrations import calibration_json
from onscreen.store.rig_runs import RunWriter
from onscreen.store.spheres import SphereDatabase

NAME = "=<b>Ines</b>"
POSES = heads.turning(40, 70, 15)


def track(*words):
    return main(["track", "--publish", "off", "--speed", "inf", *map(str, words)])


@contextmanager
def tracking(*words, announces):
    command = [sys.executable, "-m", "onscreen", "track", "--publish", "0", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line.split()[1] for line in process.stderr if line.startswith(announces))
        finally:
            process.terminate()


def heard(endpoint):
    with closing(Subscriber(endpoint, ["pose.", "label."], until_end=True)) as subscriber:
        while not subscriber.ended:
            event = subscriber.receive(PATIENCE_S)
            assert event or subscriber.ended
            yield event


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Ines has enrolled by turning her head, and is later filmed in another room beside a stranger."""
    folder = tmp_path_factory.mktemp("desk")
    turn = heads.write_video(folder / "turn.mp4", (heads.frame((1, *pose)) for pose in heads.turning(40)))
    assert track(turn, "--people", folder / "people.db", "--enrol", NAME) == 0
    pictures = [heads.frame((1, *pose, -13), (3, *-pose, 13), size=(480, 320), wall=2) for pose in POSES]
    # It outlasts any test that watches it play.
    heads.repeat_video(heads.write_video(folder / "pair.mp4", pictures), folder / "long.mp4", 100)
    return folder


def test_turning_enrols_views_that_never_pass_for_measured_ones(desk):
    with SphereDatabase(desk / "people.db") as database:
        views = database.views(NAME)
    assert len(views) > 20 and np.ptp([view.yaw_deg for view in views]) > 140
    assert not any(view.measured for view in views)


def test_the_csv_and_opentrack_get_every_frame(desk, capsys):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(PATIENCE_S)
        port = listener.getsockname()[1]
        assert track(desk / "pair.mp4", "--people", desk / "people.db", "--opentrack", port) == 0
        sent = [struct.unpack("<6d", listener.recv(99))[3] for _ in POSES]
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    hers, other = ([row for row in rows if (float(row["x"]) < 0.45) == left] for left in (True, False))
    assert {row["name"] for row in hers[3:]} == {f"'{NAME}"} and {row["name"] for row in other} == {""}
    assert np.abs([(float(row["yaw_deg"]), float(row["tilt_deg"])) for row in hers] - POSES).mean() < 5
    assert np.abs(np.abs(sent) - np.abs(POSES[:, 0])).mean() < 6


def names_by_side(capsys):
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    return [{row["name"] for row in rows[20:] if (float(row["x"]) < 0.45) == left} for left in (True, False)]


@pytest.mark.parametrize("embedding", [False, True])
def test_a_sphere_goes_into_a_gallery_whose_people_are_tracked(desk, tmp_path, capsys, embedding):
    models, cast = ["--models", str(dlib_folder())] if embedding else [], tmp_path / "cast.db"
    enrol = ["gallery", "enrol", str(cast), "--sphere", str(desk / "people.db"), *models]
    assert main([*enrol, "--subject", "Nobody"]) == main([*enrol, "--name", "X"]) == 2
    assert track(desk / "pair.mp4", "--gallery", cast) == 2 and not cast.exists()
    assert main(enrol) == 0
    (member,) = gallery.list_people(cast)
    assert member.name == NAME and member.photos >= 7
    gallery.rename(cast, NAME, "Ines")
    capsys.readouterr()
    assert track(desk / "pair.mp4", "--gallery", cast, *models) == 0
    hers, other = names_by_side(capsys)
    assert other == {""}
    if not embedding:  # Naming then knows her only in the room where she was enrolled.
        assert track(desk / "turn.mp4", "--gallery", cast) == 0
        hers = set.union(*names_by_side(capsys))
    assert hers == {"Ines"}


def test_whoever_naming_has_learnt_is_tracked_by_name(demo_scene, tmp_path, capsys):
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script}
    result = onscreen.name(demo_scene.video, **text, out=tmp_path / "out", gallery=tmp_path / "cast.db")
    assert track(demo_scene.video, "--gallery", tmp_path / "cast.db") == 0
    names = {row["name"] for row in csv.DictReader(capsys.readouterr().out.splitlines())}
    assert names - {""} == {person.name for person in result.cast if person.name}


@pytest.mark.parametrize("option", ["--people", "--gallery"])
def test_an_embedding_knows_someone_at_another_sitting(data, tmp_path, capsys, option):
    def film(name, *people, series):
        rows = csv.DictReader((data / "pose/pointing04/labels.csv").read_text().splitlines())
        level = [row for row in rows if row["series"] == series and row["tilt"] == "0"]
        turns = [
            [str(data / "pose/pointing04" / r["path"]) for r in level if r["subject"] == p] for p in people
        ]
        pictures = (np.hstack(list(map(cv2.imread, paths))) for paths in list(zip(*turns, strict=True))[3:10])
        return heads.write_video(tmp_path / name, (picture for picture in pictures for _ in range(4)))

    models, known = ["--models", str(data / "models")], tmp_path / "people.db"
    assert track(film("first.mp4", "Person02", series="1"), "--people", known, "--enrol", "Ines") == 0
    if option == "--gallery":
        assert main(["gallery", "enrol", str(tmp_path / "cast.db"), "--sphere", str(known), *models]) == 0
        known = tmp_path / "cast.db"
    capsys.readouterr()
    assert track(film("later.mp4", "Person02", "Person04", series="2"), option, known, *models) == 0
    hers, other = names_by_side(capsys)
    assert "Ines" in hers and other == {""}


@pytest.mark.parametrize("method", [[], ["--method", "similarity", "--filters", "hog"]])
def test_a_learnt_model_tracks_and_names(desk, tmp_path, capsys, method):
    with SphereDatabase(tmp_path / "lab.db", create=True) as database, database.writing():
        for seed in (1, 2, 4):
            for view in heads.sphere(seed):
                database.save_view(str(seed), view)
    assert main(["sphere", "learn", str(database.path), *method, "--out", f"{tmp_path}/m"]) == 0
    assert track(desk / "turn.mp4", "--model", tmp_path / "m", "--people", database.path) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert {row["name"] for row in rows[3:]} == {"1"}
    assert np.abs([float(row["yaw_deg"]) for row in rows] - heads.turning(40)[:, 0]).mean() < 12


@pytest.mark.parametrize("engine", ["inline", "ray"])
def test_every_track_in_the_events_begins_and_ends(desk, engine):
    with tracking(f"desk={desk}/long.mp4", "--engine", engine, announces="Events:") as (process, endpoint):
        events, wanted = [], 2
        for event in heard(endpoint):
            events.append(event)
            if isinstance(event, Pose) and event.track == wanted:
                if engine == "ray" and wanted == 2:  # Its actor dies once, and is replaced.
                    (actor,) = actors_called(
                        "HeadTracker", psutil.Process(process.pid).children(recursive=True)
                    )
                    actor.kill()
                    wanted = 4
                else:
                    process.send_signal(signal.SIGINT)
                    wanted = None
        assert process.wait(PATIENCE_S) == 0
    assert {event.topic for event in events if event} == {"pose.desk.", "label.desk."}
    for number in range(1, 5 if engine == "ray" else 3):
        own = [e.state if isinstance(e, Label) else "pose" for e in events if e and e.track == number]
        assert own == ["new", *["pose"] * (len(own) - 2), "end"] and len(own) > 2


def test_the_page_shows_pins_and_identity_traces(desk, page):  # noqa: F811
    from playwright.sync_api import expect

    with tracking(desk / "long.mp4", "--people", desk / "people.db", "--web", 0, announces="Page:") as (
        _,
        url,
    ):
        page.goto(url)
        card = page.locator(".head", has=page.locator("h3", has_text=NAME))
        expect(card.locator(".identity li")).to_have_text([NAME, "unknown"])
        expect(card.locator(".traces polyline")).to_have_count(2)
        expect(page.locator(".head h3", has_text=re.compile(r"unknown \d"))).to_have_count(1)
        expect(page.locator("#boxes > div")).to_have_count(2)
        for side in (1, -1):  # This looks at every frame, and so cannot miss a turn.
            page.wait_for_function(
                "side => side * document.querySelector('.head:not(.stranger) .estimate line')"
                "?.getAttribute('x2') >= 60",
                arg=side,
            )
        page.wait_for_function("() => document.getElementById('picture').naturalWidth === 480")


def test_the_error_against_the_sensor_is_reported_and_plotted(tmp_path, capsys):
    stops = [((yaw, tilt, 0, 0, 0, 0), 1, 0) for yaw, tilt in ((0, 0), (70, 20), (0, -20), (-70, 10))]
    world = World(person=5, act=tour(stops), fps=15)
    with closing(RunWriter(tmp_path / "run", 1)) as writer:
        for reading in world.readings(4):
            writer.write(reading)
    (tmp_path / "camera.json").write_bytes(calibration_json(world.calibration(), delay_s=world.delay_s))
    assert (
        track("--sensor", tmp_path / "run", "--calibration", tmp_path / "camera.json", "--out", tmp_path) == 0
    )
    errors = re.search(r"sensor: yaw ([\d.]+), tilt ([\d.]+)", capsys.readouterr().err).groups()
    assert all(0 < float(error) < 5 for error in errors)
    assert (tmp_path / "track-errors.svg").read_text().count("<polyline") == 6
    sensor_yaws = np.loadtxt(tmp_path / "track-errors.csv", delimiter=",", skiprows=1)[:, 3]
    assert (sensor_yaws.min(), sensor_yaws.max()) == pytest.approx((-70, 70), abs=4)


def test_a_live_stream_is_tracked_for_the_time_asked(capsys):
    with closing(SimulatedCamera(World(person=3, act="still", fps=10))) as camera:
        assert track(camera.url, "--seconds", 1) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert rows and all(abs(float(row["yaw_deg"])) < 6 for row in rows)


def test_bad_input_gets_one_clear_line(desk, tmp_path, capsys):
    video, junk = desk / "pair.mp4", tmp_path / "junk"
    junk.write_text("neither a video nor a model " * 20)
    RunWriter(tmp_path / "run", 1).close()
    for words, cause in [
        ([], "SOURCE"),
        ([tmp_path / "gone.mp4"], "no such file"),
        ([junk], "junk"),
        ([video, "--model", junk], "damaged"),
        ([video, "--people", junk], "not a view-sphere database"),
        ([video, "--enrol", "Ines"], "--people"),
        ([video, "--enrol", " ", "--people", tmp_path / "new.db"], "name"),
        ([video, "--subject", "Ines"], "--sensor"),
        ([tmp_path / "run"], "give it as --sensor"),
        ([video, "--sensor", tmp_path / "run"], "takes no camera"),
    ]:
        assert track(*words) == 2
        printed = capsys.readouterr()
        assert cause in printed.err and len(printed.err.splitlines()) == 1 and not printed.out
