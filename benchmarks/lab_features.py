"""The CPU cost of each feature for labs and events, on an input and on ten times it: `speed.py lab`.

The small inputs are a real FASTRAK log, Zhang's five views of a target, marks and a run from the simulated
rig, two people's view spheres from QMUL, a clip of three people, and 15 people's marked photographs.
"""

import csv
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
from measuring import ONSCREEN, measure
from videos import looped

from onscreen.actors.engines.threads import one_thread
from onscreen.actors.rig_wiring import open_rig
from onscreen.actors.sitting import Sitting
from onscreen.app.web import create_app, published_events, serve
from onscreen.drivers.simulated_rig.world import World, wand_marks
from onscreen.protocol.event_builder import Stamp
from onscreen.protocol.records.identities import TrackLabel
from onscreen.protocol.records.spheres import CELLS, View
from onscreen.protocol.rig import RigFrame, RigSetup, SensorSetup
from onscreen.protocol.subscriber import Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.protocol.transport.publisher import Publisher
from onscreen.store.calibrations import calibration_json
from onscreen.store.rig_runs import RunWriter
from onscreen.store.sittings import SittingLog
from onscreen.store.spheres import SphereDatabase
from onscreen.viewsphere.faces import FaceFinder
from onscreen.viewsphere.methods import HeadPose
from onscreen.viewsphere.rig.head_finder import HeadFinder
from onscreen.viewsphere.rig.head_model import head_pose
from onscreen.vision.models.finding import find_models
from onscreen.vision.yunet import YuNet

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from brokers import Mosquitto

Timings = Iterator[tuple[str, str, str]]  # A feature, and its seconds as a command and in Python.


def lab_rows(data: Path, work: Path) -> Iterator[list[object]]:
    work = work / "lab"
    shutil.rmtree(work, ignore_errors=True)
    yield ["CPU s", "Command", "Python", "Command, x10", "Python, x10"]
    for part in (_sensing, _calibrating, _capturing, _spheres, _tracking, _events, _training):
        timings = []
        for times in (1, 10):
            (folder := work / f"x{times}").mkdir(parents=True, exist_ok=True)
            timings.append(list(part(data, folder, times)))
        for small, large in zip(*timings, strict=True):
            yield [*small, *large[1:]]


def _command(*line: object) -> str:
    return f"{measure([*ONSCREEN, *line]).cpu_s:.2f}"


def _python(call: Callable[[], object]) -> str:
    with one_thread():
        start_s = time.process_time()
        call()
        return f"{time.process_time() - start_s:.2f}"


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


def _capturing(_: Path, folder: Path, times: int) -> Timings:
    world, run, database = World(person=1, fps=10), folder / "take.run", folder / "sitting.db"
    calibration = world.calibration()
    (folder / "camera.json").write_bytes(calibration_json(calibration))
    finder = HeadFinder(calibration, YuNet(_detector_path()))
    with closing(RunWriter(run, 1)) as writer:
        for reading in world.readings(11 * times):
            writer.write(reading)

    def label() -> None:
        with open_rig(RigSetup(sensor=SensorSetup(port=str(run)), paced=False)) as rig:
            for frame in rig:
                if isinstance(frame, RigFrame) and frame.sensor:
                    finder.feed(frame)
                    if finder.head:
                        head_pose(calibration, finder.head, frame.sensor)

    title = "`rig replay` or `open_rig` with `head_pose`, 11 s at 10 frames a second"
    yield title, _command("rig", "replay", run), _python(label)
    with SphereDatabase(database, create=True) as opened:
        with opened.writing():  # So that the short run fills the sphere too, and the command succeeds.
            for yaw, tilt in CELLS[2:] if times == 1 else ():
                opened.save_view("A", View(crop=np.zeros((8, 8), np.uint8), yaw_deg=yaw, tilt_deg=tilt))
        devices = "--sensor", run, "--calibration", folder / "camera.json"
        yield "`acquire` from that run", _command("acquire", database, "--subject", "A", *devices), ""
        sitting = Sitting(*SittingLog.of(opened, "A"))
        moved = _python(lambda: sitting.correct(np.add(sitting.zero.marks_px, 1)))
    yield "`sphere undo`, or moving a mark", _command("sphere", "undo", database, "--subject", "A"), moved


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
    track = "track", video, "--speed", "inf", "--publish", FREE_ENDPOINT
    yield "`track`, 5 s of three people at 360p", _command(*track, "--seconds", 5 * times), ""
    knowing = _command(*track, "--seconds", 5, "--people", folder / "lab.db")
    yield "`track --people` for 5 s, two people", knowing, ""


def _events(_: Path, folder: Path, times: int) -> Timings:
    """Four minutes of one channel: a label for every ten frames. A reader's time includes the sender's."""
    count, stamp, app = 6000 * times, Stamp("studio", 1.0, 1.0, 0.0), create_app()
    label, box = TrackLabel(person=3, guess="Oriel Marsh", accepted=True), (0.1, 0.2, 0.3, 0.4)

    def subscribe() -> None:
        with Subscriber(publisher.endpoint) as subscriber:
            assert len(list(islice(subscriber, count))) == count

    def stream() -> None:
        with serve(app) as site, urlopen(f"{site.origin}/events?after={publisher.epoch}-0") as answer:
            assert len(list(islice((line for line in answer if line.startswith(b"data:")), count))) == count

    with Publisher(FREE_ENDPOINT) as publisher, Mosquitto(folder) as broker:
        app.get("/events")(lambda: published_events(publisher))
        for number in range(count):
            faces = stamp.faces([(1, box), (2, box)])
            publisher.publish(faces if number % 10 else stamp.label("new", 1, label, box))
        command = "subscribe", publisher.endpoint, "--count", count
        yield "`subscribe` or `Subscriber`, 6,000 events", _command(*command), _python(subscribe)
        yield "`subscribe --mqtt`", _command(*command, "--mqtt", broker.url), ""
        yield "Server-sent events", "", _python(stream)


def _training(data: Path, folder: Path, times: int) -> Timings:
    (faces := folder / "faces").mkdir()
    photos = (data / "faces").absolute()
    rows = list(csv.DictReader((photos / "labels.csv").read_text().splitlines()))
    people = sorted({row["subject"] for row in rows})[: 15 * times]
    with (faces / "labels.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(row | {"path": photos / row["path"]} for row in rows if row["subject"] in people)
    yield "`train locator`, 15 people", _command("train", "locator", faces, "--out", folder / "models"), ""
    mined = "--mine", 150 * times
    yield "`train detector --mine 150`", _command("train", "detector", faces, *mined, "--out", faces), ""


def _detector_path() -> str:
    return find_models(detector="yunet", embedding=False).detector_path
