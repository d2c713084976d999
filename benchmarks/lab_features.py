"""Each feature for vision labs, through the command line and through Python, on an input and on ten times it.

The small inputs are a real FASTRAK log, Zhang's five views of a target, marks and a run from the simulated
rig, two people's view spheres from QMUL, and a clip of three people.
"""

import csv
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from measuring import ONSCREEN, measure
from videos import looped

from onscreen.actors.engines.threads import one_thread
from onscreen.actors.rig_wiring import open_rig
from onscreen.drivers.simulated_rig.world import World, wand_marks
from onscreen.protocol.rig import RigFrame, RigSetup, SensorSetup
from onscreen.store.rig_runs import RunWriter
from onscreen.viewsphere.faces import FaceFinder
from onscreen.viewsphere.methods import HeadPose
from onscreen.viewsphere.rig.head_finder import HeadFinder
from onscreen.viewsphere.rig.head_model import head_pose
from onscreen.vision.models.finding import find_models
from onscreen.vision.yunet import YuNet

Timings = Iterator[tuple[str, str, str]]  # A feature, and its seconds as a command and in Python.


def lab_rows(data: Path, work: Path) -> Iterator[list[object]]:
    work = work / "lab"
    shutil.rmtree(work, ignore_errors=True)
    yield ["Wall s", "Command", "Python", "Command, x10", "Python, x10"]
    for part in (_sensing, _calibrating, _replaying, _spheres, _tracking):
        timings = []
        for times in (1, 10):
            (folder := work / f"x{times}").mkdir(parents=True, exist_ok=True)
            timings.append(list(part(data, folder, times)))
        for small, large in zip(*timings, strict=True):
            yield [*small, *large[1:]]


def _command(*line: object) -> str:
    return f"{measure([*ONSCREEN, *line]).wall_s:.2f}"


def _python(call: Callable[[], object]) -> str:
    with one_thread():
        start_s = time.perf_counter()
        call()
        return f"{time.perf_counter() - start_s:.2f}"


def _sensing(data: Path, folder: Path, times: int) -> Timings:
    log = folder / "fastrak.raw"
    log.write_bytes((data / "rig/fastrak_5f74eccb.raw").read_bytes() * times)
    yield "`sensor`, a log of 11,789 records", _command("sensor", log, "--items", "0,2,0,0,11,1"), ""


def _calibrating(data: Path, folder: Path, times: int) -> Timings:
    def calibrate(table: np.ndarray, header: str) -> str:
        np.savetxt(folder / "points.csv", table, delimiter=",", header=header, comments="")
        return _command("calibrate", folder / "points.csv", "--size", "640x480")

    yield "`calibrate`, 27 marks", calibrate(wand_marks(rounds=times), "x,y,z,u,v"), ""
    target = np.loadtxt(data / "rig/zhang/Model.txt").reshape(-1, 2)
    flat, random, views = np.zeros(len(target)), np.random.default_rng(0), []
    for view in range(5 * times):
        pixels = np.loadtxt(data / f"rig/zhang/data{view % 5 + 1}.txt").reshape(-1, 2)
        views.append(np.column_stack([target, flat, random.normal(pixels, 0.1), flat + view]))
    yield "`calibrate`, five views of a target", calibrate(np.vstack(views), "x,y,z,u,v,view"), ""


def _replaying(_: Path, folder: Path, times: int) -> Timings:
    world, run = World(person=1, fps=10), folder / "take.run"
    calibration = world.calibration()
    finder = HeadFinder(calibration, YuNet(_detector_path()))

    def record() -> None:
        with closing(RunWriter(run, 1)) as writer:
            for reading in world.readings(10 * times):
                writer.write(reading)

    def replay(take: Callable[[RigFrame], object]) -> None:
        with open_rig(RigSetup(sensor=SensorSetup(port=str(run)), paced=False)) as rig:
            for message in rig:
                if isinstance(message, RigFrame):
                    take(message)

    def label(frame: RigFrame) -> None:
        finder.feed(frame)
        if finder.head and frame.sensor:
            head_pose(calibration, finder.head, frame.sensor)

    yield "`World.readings`, 10 s at 10 frames a second", "", _python(record)
    yield (
        "`rig replay` or `open_rig`",
        _command("rig", "replay", run),
        _python(lambda: replay(lambda _: None)),
    )
    yield "The same with `HeadFinder` and `head_pose`", "", _python(lambda: replay(label))
    assert finder.head, finder.problem


def _spheres(data: Path, folder: Path, times: int) -> Timings:
    labels, database, model = folder / "labels.csv", folder / "lab.db", folder / "lab.model"
    qmul = (data / "pose/qmul").absolute()
    header, *rows = csv.reader((qmul / "labels.csv").read_text().splitlines())
    rows = [[qmul / path, *rest] for path, *rest in rows[: 2 * 133 * times]]
    with labels.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    yield "`sphere import`, two people", _command("sphere", "import", labels, database), ""
    yield "`sphere show`", _command("sphere", "show", database, "--out", folder / "sheets"), ""
    yield "`sphere export`", _command("sphere", "export", database, "--out", folder / "export"), ""
    yield "`sphere learn`", _command("sphere", "learn", database, "--out", model), ""
    pictures = [row[0] for row in rows[::2]]

    def estimate() -> None:
        finder, estimator = FaceFinder(YuNet(_detector_path())), HeadPose(_detector_path())
        for path in pictures:
            face = finder.in_picture(cv2.imread(str(path)))
            estimator.estimate(face.picture, face.box_px)

    command = _command("sphere", "predict", model, *pictures)
    yield "`sphere predict` or `HeadPose`, 133 pictures", command, _python(estimate)


def _tracking(data: Path, folder: Path, times: int) -> Timings:
    video = looped(data / "scenes/trio/video.mp4", folder / "video.mkv", 5 * times)
    options = ["--seconds", 5 * times, "--speed", "inf", "--publish", "off"]
    yield "`track`, 5 s of three people at 360p", _command("track", video, *options), ""


def _detector_path() -> str:
    return find_models(detector="yunet", embedding=False).detector_path
