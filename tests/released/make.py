"""Makes one of everything that a release stores, and notes what that release reads back from it.

Run it with the release's own Python, in an empty folder, and keep the archive beside this file:

    python make.py 0.1.0.zip

It is written for the API of 0.1.0. All pictures are rendered by onscreen itself.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onscreen
from onscreen.app import gallery
from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.scene import render_scene
from onscreen.drivers.simulated_rig.world import World
from onscreen.store.calibrations import calibration_json
from onscreen.store.rig_runs import RunWriter


def command(*words, check=True):
    run = subprocess.run(
        [sys.executable, "-m", "onscreen", *words], capture_output=True, text=True, check=check
    )
    return run.stdout


def record(path, world, seconds):
    writer = RunWriter(Path(path), 1)
    for reading in world.readings(seconds):
        writer.write(reading)
    writer.close()


Path("kept").mkdir()
scene = render_scene(
    replace(DEMO_SCENE, shots=DEMO_SCENE.shots[:4], lines=DEMO_SCENE.lines[:4]), Path("scene")
)
text = {"subtitles": scene.subtitles, "script": scene.script}
for stem in ("one", "two"):
    Path(f"{stem}.mp4").write_bytes(scene.video.read_bytes() + b"\0" * 8 * (stem == "two"))
    onscreen.name(
        f"{stem}.mp4", **(text if stem == "one" else {}), out="kept/results", gallery="kept/cast.db"
    )
with onscreen.Review("kept/results", "kept/cast.db") as review:
    first, second = review.result("one").cast[:2]
    review.name([track.id for track in first.tracks], "Orla Finch", "one")
    review.rename(second.name, "Wystan")
with onscreen.Live(scene.video, **text, out="kept/log", gallery="kept/live.db", speed=float("inf")) as live:
    list(live)

Path("kept/camera.json").write_bytes(calibration_json(World(1).calibration()))
for database, person, seconds in (("kept/lab.db", 1, 11), ("more.db", 1, 22), ("more.db", 2, 22)):
    record(run := f"{person}-{seconds}.run", World(person, fps=15), seconds)
    rig = "--calibration", "kept/camera.json", "--sensor", run
    command("acquire", database, "--subject", f"S{person}", *rig, check=False)  # The sphere stays part full.
command("sphere", "learn", "more.db", "--out", "kept/lab.model", "--method", "mean")
record("kept/take.run", World(1, fps=15), 0.2)
command("sphere", "export", "kept/lab.db", "--out", "views")
shutil.copy(sorted(Path("views").rglob("*.png"))[0], "kept/view.png")

expected = {
    "people": {
        name: [
            [each.person, each.name, each.given, each.screen_time_s]
            for each in gallery.list_people(f"kept/{name}")
        ]
        for name in ("cast.db", "live.db")
    },
    "views": Path("views/labels.csv").read_text(),
    "predicted": command("sphere", "predict", "kept/lab.model", "kept/view.png")
    .splitlines()[-1]
    .split(",")[1:],
    "replayed": command("rig", "replay", "kept/take.run"),
}
Path("kept/expected.json").write_text(json.dumps(expected))
shutil.make_archive(Path(sys.argv[1]).stem, "zip", "kept")
