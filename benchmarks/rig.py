"""The rig's figures, through the commands: parsing, calibration, a stream, and a whole capture.

python benchmarks/rig.py [parsing calibration stream slip capture] [--data DIR] [--seconds 600]

The simulator runs in this process and the commands in others, so they cannot see its truth.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from measuring import ONSCREEN

from onscreen.actors.sphere_recorder import SphereRecorder
from onscreen.app.spheres.people import find_detector
from onscreen.drivers.polhemus.devices import DEVICES
from onscreen.drivers.simulated_rig.rig import simulated_rig
from onscreen.drivers.simulated_rig.world import World, number_of, wand_marks
from onscreen.protocol.records.poses import RigidPose, seen_angles
from onscreen.protocol.rig import (
    CaptureSetup,
    RigEnd,
    RigFrame,
    RigSettings,
    RigSetup,
    SensorSetup,
)
from onscreen.store.sittings import SittingLog
from onscreen.store.spheres import SphereDatabase
from onscreen.viewsphere.rig.synchroniser import Synchroniser


def onscreen(*words: object) -> subprocess.CompletedProcess[str]:
    command = [*ONSCREEN, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def parsing(args: argparse.Namespace, folder: Path) -> None:
    for log in sorted(args.data.glob("rig/*.raw")):
        row(
            log.name, f"{len(onscreen('sensor', log, '--items', '0,2,0,0,11,1').stdout.splitlines())} records"
        )


def calibration(args: argparse.Namespace, folder: Path) -> None:
    def compare(what: str, table: np.ndarray, theirs_px: float, *options: object) -> None:
        header = ",".join(["x", "y", "z", "u", "v", "view"][: table.shape[1]])
        np.savetxt(folder / "points.csv", table, delimiter=",", header=header, comments="")
        fit = json.loads(onscreen("calibrate", folder / "points.csv", *options).stdout)
        row(what, f"focal length {fit['focal_px'] / theirs_px - 1:+.2%}, {fit['rms_px']:.2f} px RMS")

    if not (args.data / "rig").is_dir():
        return
    for name, what in (("ncc", "Willson, not coplanar"), ("cc", "Willson, coplanar")):
        his = np.loadtxt(args.data / f"rig/willson/{name}_cpcc.dat")
        aspect = ["--aspect", his[5] / his[4]] if name == "cc" else []
        points = np.loadtxt(args.data / f"rig/willson/{name}_cd.dat")
        compare(what, points, his[9] / his[5], "--size", "384x384", *aspect)
    target = np.loadtxt(args.data / "rig/zhang/Model.txt").reshape(-1, 2)
    flat, views = np.zeros(len(target)), []
    for view in range(1, 6):
        pixels = np.loadtxt(args.data / f"rig/zhang/data{view}.txt").reshape(-1, 2)
        views.append(np.column_stack([target, flat, pixels, flat + view]))
        compare(f"Zhang, view {view} alone", views[-1], 832.5, "--size", "640x480")
    compare("Zhang, five views", np.vstack(views), 832.5, "--size", "640x480")


def stream(args: argparse.Namespace, folder: Path) -> None:
    with simulated_rig(device="liberty") as rig:
        done = onscreen("sensor", rig.port, "--count", round(240 * args.seconds))
    times_s = [json.loads(line)["time_s"] for line in done.stdout.splitlines()]
    lost = next((line.split()[0] for line in done.stderr.splitlines() if "were lost" in line), 0)
    rate_hz = (len(times_s) - 1) / (times_s[-1] - times_s[0])
    row(f"LIBERTY for {args.seconds:g} s", f"{len(times_s)} records at {rate_hz:.2f} Hz, {lost} lost")


def slip(args: argparse.Namespace, folder: Path) -> None:
    """Whole sittings, faster than life. The headband stays, or turns on the head half way through."""
    detector_path = find_detector(None).detector_path
    for person, turn_deg in enumerate([(0, 0)] * 8 + [(0, 5), (0, 10), (10, 0), (0, -15)]):
        world, database = World(person, fps=8), folder / f"slip-{person}.db"
        setup = CaptureSetup(
            database=str(database), subject="A", calibration=world.calibration(), detector_path=detector_path
        )
        recorder = SphereRecorder(RigSettings(setup=RigSetup(sensor=SensorSetup(port="")), capture=setup))
        mounting, said_s = world.mounting, None
        for frame in Synchroniser(delay_s=world.delay_s).run(world.readings(104)):
            if isinstance(frame, RigFrame):
                world.mounting = mounting.then(
                    RigidPose.from_angles(*turn_deg * np.array(frame.time_s > 50), 0, (0, 0, 0))
                )
                if any(
                    "slipped" in (getattr(news, "problem", "") or "") for news in list(recorder.feed(frame))
                ):
                    said_s = frame.time_s - 50
                    break
        list(recorder.feed(RigEnd()))
        with SphereDatabase(database) as opened:
            views = opened.views("A")
        truths = [seen_angles(world.head_pose(view.time_s))[:2] for view in views]
        worst_deg = np.abs(np.subtract(truths, [(view.yaw_deg, view.tilt_deg) for view in views])).max()
        said = "not said" if said_s is None else f"said after {said_s:.1f} s"
        kept = f"{len(views)} views within {worst_deg:.1f} degrees, {database.stat().st_size / 1e6:.0f} MB"
        row("Headband turned by {}, {}".format(*turn_deg), f"{said}; {kept}")


def capture(args: argparse.Namespace, folder: Path) -> None:
    np.savetxt(folder / "marks.csv", wand_marks(0.5), delimiter=",", header="x,y,z,u,v", comments="")
    onscreen("calibrate", folder / "marks.csv", "--size", "640x480", "--out", folder / "camera.json")
    with simulated_rig(World(args.person), args.device) as rig:
        start_s = time.monotonic()
        devices = ["--sensor", rig.port, "--camera", rig.camera.url, "--calibration", folder / "camera.json"]
        onscreen("acquire", folder / "lab.db", "--subject", "A", *devices)
        took_s = time.monotonic() - start_s
    truths = {number: (taken_s, pose) for number, taken_s, pose in rig.camera.taken}
    with SphereDatabase(folder / "lab.db") as database:
        views = database.views("A")
        frames = {frame.time_s: frame for log in SittingLog.of(database, "A") for _, frame in log.frames()}
    angles_deg, centres_px, mistimed_s = [], [], []
    for view in views:
        picture = frames[view.time_s].picture
        taken_s, truth = truths[number_of(picture)]
        mistimed_s.append(abs(view.time_s - taken_s))
        angles_deg.append(np.abs(np.subtract(seen_angles(truth)[:2], (view.yaw_deg, view.tilt_deg))).max())
        centre_px = rig.world.camera.project(truth.position_cm)
        centres_px.append(_off_centre(view.crop, picture, centre_px, truth.position_cm[2]))
    in_picture, in_crop = np.transpose(centres_px)
    row(f"Capture (person {args.person}, {args.device})", f"{len(views)} cells in {took_s:.0f} s")
    row("Error in a view's moment, median", f"{1000 * np.median(mistimed_s):.0f} ms")
    row("Label error, mean and worst", f"{np.mean(angles_deg):.2f}, {max(angles_deg):.2f} degrees")
    row("Crop centre, in the crop's pixels", f"{in_crop.mean():.2f}, {in_crop.max():.2f} px")
    row("Crop centre, in the camera's pixels", f"{in_picture.mean():.2f}, {in_picture.max():.2f} px")


def _off_centre(crop: np.ndarray, picture: np.ndarray, centre_px: np.ndarray, depth_cm: float) -> tuple:
    """Finds the crop in the picture. Gives its middle's distance from the truth, in the pixels of each."""
    grey, whole = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (crop, picture))
    middle, step = (len(crop) - 1) / 2, 180 / depth_cm
    start = np.column_stack([step * np.eye(2), centre_px - step * middle]).astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-6)
    alike, warp = cv2.findTransformECC(grey, cv2.blur(whole, (3, 3)), start, cv2.MOTION_AFFINE, criteria)
    assert alike > 0.97, "a crop was not found in its frame"
    off_px = np.linalg.norm(warp @ (middle, middle, 1) - centre_px)
    return off_px, off_px / warp[0, 0]


def main() -> None:
    parts = {part.__name__: part for part in (parsing, calibration, stream, slip, capture)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seconds", type=float, default=10, help="of the stream")
    parser.add_argument("--person", type=int, default=1)
    parser.add_argument("--device", choices=list(DEVICES), default="fastrak")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    print("| What | Figure |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.parts:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
