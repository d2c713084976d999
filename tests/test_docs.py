"""Runs every Python example of the manual, as it stands, among the files and variables that it speaks of."""

import re
import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import cv2
import heads
import numpy as np
import pytest
import stream_servers
from fpdf import FPDF

from onscreen.app import gallery
from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.event_builder import Stamp
from onscreen.protocol.records.identities import Programme, TrackLabel
from onscreen.protocol.transport.publisher import Publisher
from onscreen.store.calibrations import calibration_json
from onscreen.store.rig_runs import RunWriter
from onscreen.vision.models.finding import find_models

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S), 1
    )
}


class Enough(Exception):
    """Ends an example that would go on for ever."""


class Desk:
    """Each method lays out what one page's examples need, and gives their variables."""

    def __init__(self, code, scene, result, own):
        self.code, self.scene, self.result, self.own = code, scene, result, own

    def architecture(self):
        from onscreen.protocol.messages import SpanJob

        jobs = [SpanJob(span="all", video=self.result.analysis.video, start_s=None, end_s=None)]
        programme = Programme.of(self.result.analysis, self.result.dialogue)
        return {"settings": find_models().settings(), "span_jobs": jobs, "programmes": [programme]}

    def archive(self):
        shutil.copytree(self.result.folder, "archive/pilot")

    def events(self):
        publisher = self.own.enter_context(Publisher(f"tcp://127.0.0.1:{stream_servers.free_port()}"))
        self.code = self.code.replace("tcp://127.0.0.1:5570", publisher.endpoint)
        label = Stamp("studio", 1.0, None, 0.0).label("new", 1, TrackLabel(person=1), (0, 0, 1, 1))

        def publish(stop):
            while not stop.wait(0.02):
                publisher.publish(label)

        def show(*_, **__):
            raise Enough

        self.own.enter_context(stream_servers.background(publish))
        return {"print": show}

    def gallery(self):
        for seed in range(1, 14):
            cv2.imwrite(f"{seed}.jpg", heads.frame((seed, 0, 0)))
        for seed in range(1, 13):
            gallery.enrol("cast.db", f"{seed}.jpg", name=f"Guest {seed}" if seed > 1 else "Dr Finch")
        shutil.copy("13.jpg", "one.jpg")
        cv2.imwrite("two.jpg", heads.frame((13, 20, 0)))

    def live(self):
        self.code = self.code.replace("rtsp://camera.example/main", "studio.ts")
        Path("studio.ts").write_bytes(stream_servers.clip(1))

    def models(self):
        return {"picture": heads.frame((1, 0, 0)), "box_px": np.array([125.0, 75, 70, 90])}

    def naming(self):
        Path("season-5").mkdir()
        for stem in ("pilot", "season-5/one"):
            shutil.copy(self.scene.video, f"{stem}.mkv")
            shutil.copy(self.scene.subtitles, f"{stem}.en.srt")
        Path("pilot.html").write_text(f"<pre>{self.scene.script.read_text()}</pre>")

    def pose(self):
        cv2.imwrite("photo.jpg", heads.frame((1, 30, 0)))

    def results(self):
        shutil.copytree(self.result.folder, "onscreen-out/episode")

    def retiming(self):
        return {"dialogue": self.result.dialogue, "analysis": self.result.analysis}

    def review(self):
        from onscreen import Review

        with Review(shutil.copytree(self.result.folder, "onscreen-out/pilot")) as review:
            review.rename("Anselm", "Dr. Holm")

    def rig(self):
        world = World(2, fps=10)
        Path("camera.json").write_bytes(calibration_json(world.calibration()))
        with closing(RunWriter(Path("take.run"), 1)) as writer:
            for reading in world.readings(1):
                writer.write(reading)

    def text(self):
        shutil.copy(self.scene.subtitles, "episode.srt")
        document = FPDF()
        document.add_page()
        document.set_font("Courier")
        document.multi_cell(0, text=self.scene.script.read_text())
        document.output("script.pdf")

    def video(self):
        shutil.copy(self.scene.video, "episode.mkv")


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_example_runs(example, demo_scene, demo_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as own, suppress(Enough):
        desk = Desk(EXAMPLES[example], demo_scene, demo_result, own)
        variables = getattr(desk, example.rpartition("-")[0].replace("-", "_"), dict)() or {}
        exec(compile(desk.code, example, "exec"), variables)
