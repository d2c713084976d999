"""What a run on Ray connects to, and what it leaves behind."""

import os
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from processes import started, title, traced_addresses, traced_offline, wait_until

from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.scene import render_scene

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")

LONG_RUN = """if True:
    import sys, toy_stages as toy
    from onscreen.actors.engines.opening import open_engine
    with open_engine(sys.argv[1], toy.SETTINGS, toy.CHAIN) as engine:
        reports = engine.analyse(toy.span_job(str(index)) for index in range(2000))
        print(next(reports), flush=True)
        for _ in reports:
            pass
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    short = replace(DEMO_SCENE, shots=DEMO_SCENE.shots[:2], lines=DEMO_SCENE.lines[:2])
    return render_scene(short, tmp_path_factory.mktemp("scene"))


@pytest.fixture
def temp():
    """The command's temporary folder. Those of pytest have too long a path for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def name_command(scene, engine, out):
    text = ["--subtitles", scene.subtitles, "--script", scene.script]
    return [sys.executable, "-m", "onscreen", "name", scene.video, *text, "--engine", engine, "--out", out]


def test_a_run_stays_on_loopback_and_equals_the_inline_one(scene, tmp_path, temp):
    trace = tmp_path / "trace"
    commands = [
        traced_offline(name_command(scene, "ray", tmp_path / "ray"), trace),
        *(name_command(scene, kind, tmp_path / kind) for kind in ("inline", "processes")),
    ]
    for command in commands:
        with started(command, {"TMPDIR": str(temp)}) as family:
            code, _, err = family.finish()
            assert code == 0, err
            assert not family.living()
    assert not list(temp.iterdir())

    addresses = traced_addresses(trace)
    assert {call for call, _, _ in addresses} >= {"bind", "connect"}
    assert [(call, ip, port) for call, ip, port in addresses if not ip.is_loopback or port == 53] == []

    for table in ("faces.csv", "tracks.csv", "shots.csv"):
        folders = (tmp_path / kind / scene.video.stem for kind in ("ray", "inline", "processes"))
        ray, inline, processes = ((folder / table).read_text() for folder in folders)
        assert ray == inline == processes
        assert len(ray.splitlines()) > 2


@pytest.mark.parametrize(
    ("moment", "number"),
    [
        ("engines.reaper", signal.SIGINT),
        ("gcs_server", signal.SIGINT),
        ("ray::DetectorShard", signal.SIGINT),
        ("raylet", signal.SIGTERM),
    ],
)
def test_an_interrupted_command_leaves_nothing(scene, tmp_path, temp, moment, number):
    with started(name_command(scene, "ray", tmp_path), {"TMPDIR": str(temp)}) as family:
        family.await_process(moment)
        family.signal_group(number)
        code, _, err = family.finish()
        assert (code, err.splitlines()[-1]) == (130, "onscreen: interrupted")
        assert "Traceback" not in err
        wait_until(lambda: not family.living(), "its processes to end")
    assert not list(temp.iterdir())
    assert not list(tmp_path.rglob("*.csv"))


@pytest.mark.parametrize("victim", ["toy_stages", "engines.reaper", "raylet/raylet", "gcs/gcs_server"])
def test_a_kill_in_mid_run_leaves_nothing(temp, victim):
    env = {"TMPDIR": str(temp), "PYTHONPATH": os.pathsep.join(sys.path)}
    with started([sys.executable, "-c", LONG_RUN, "ray"], env) as family:
        assert "Progress" in family.command.stdout.readline()
        min(
            (each for each in family.living() if victim in title(each)), key=lambda each: len(each.parents())
        ).kill()
        code, _, err = family.finish()
        assert code == -signal.SIGKILL or "OnscreenError: the Ray engine stopped" in err
        wait_until(lambda: not family.living(), "its processes to end")
    assert not list(temp.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_worker_processes_end_quietly_with_their_caller(number):
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with started([sys.executable, "-c", LONG_RUN, "processes"], env) as family:
        assert "Progress" in family.command.stdout.readline()
        assert any("engines.processes" in title(each) for each in family.living())
        family.signal_group(number)
        code, _, err = family.finish()
        assert (code, err.count("Traceback")) == (-number, number == signal.SIGINT)
        wait_until(lambda: not family.living(), "its processes to end")
