"""Everything that 0.1.0 stored opens whole. `make.py` made the archive, with that release."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import onscreen
from onscreen.app import gallery
from onscreen.app.cli import main
from onscreen.drivers.simulated_rig.world import World
from onscreen.protocol.evidence import MOTION, MOUTH, SPEAKING
from onscreen.protocol.records.analysis import series_by_frame
from onscreen.store.calibrations import load_calibration
from onscreen.store.gallery import GalleryFile
from onscreen.store.spheres import SphereDatabase


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("folder", ["results/one", "results/two", "log"])
def test_a_result_has_the_names_and_faces_of_its_tables(folder):
    result = onscreen.load(folder)
    rows = list(csv.DictReader((result.folder / "tracks.csv").read_text().splitlines()))
    assert [(str(each.person), each.name or "") for each in result.tracks] == [
        (row["person"], row["name"]) for row in rows
    ]
    tracks, observations = result.analysis.tracks, result.analysis.observations
    assert (
        sum(len(track.times_s) for track in tracks)
        == len((result.folder / "faces.csv").read_text().splitlines()) - 1
    )
    assert all(face.descriptors and face.thumbnail for track in tracks for face in track.faces)
    assert all(
        np.isfinite(each[2:]).all() for each in series_by_frame(tracks, observations, MOUTH, MOTION, np.nan)
    )
    assert max(each.mean() for each in series_by_frame(tracks, observations, MOUTH, SPEAKING)) > 1


def test_corrections_hold_and_can_be_undone(expected):
    numbers = {name: person for person, name, *_ in expected["people"]["cast.db"]}
    before = [(numbers[track.name], track.name) for track in onscreen.load("results/one").tracks]
    with onscreen.Review("results", "cast.db") as review:
        assert [(track.person, track.name) for track in review.result("one").tracks] == before
        assert {"Orla Finch", "Wystan"} <= {person.name for person in review.result("one").cast}
        assert "Orla Finch" in {person.name for person in review.result("two").cast}
        assert review.undo().endswith("to Wystan")
        assert review.undo().endswith("Orla Finch")
    assert {person.name for person in onscreen.load("results/one").cast} <= {"Marit", "Idris", "Anselm"}
    assert {each.name for each in gallery.list_people("cast.db")} <= {"Marit", "Idris", "Anselm", None}


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize("name", ["cast.db", "live.db"])
def test_a_gallery_has_its_people(expected, name, writable, monkeypatch):
    before = Path(name).read_bytes()
    with closing(sqlite3.connect(name)) as old:
        [(prototypes,)] = old.execute("SELECT count(*) FROM portraits")
    monkeypatch.setattr("os.access", lambda *_: writable)
    listed = [[each.person, each.name, each.given, each.screen_time_s] for each in gallery.list_people(name)]
    assert listed == expected["people"][name]
    with GalleryFile(name) as file:
        assert sum(len(person.prototypes) for person in file.load({}).people) == prototypes
    assert (Path(name).read_bytes() != before) == writable


@pytest.mark.parametrize(
    ("name", "names"), [("cast.db", {"Orla Finch", "Wystan"}), ("live.db", {"Marit", "Idris"})]
)
def test_a_gallery_still_names_its_people(demo_scene, name, names):
    assert names <= {
        person.name for person in onscreen.name(demo_scene.video, search=False, gallery=name).cast
    }


def test_the_labs_files(expected, capsys):
    assert load_calibration(Path("camera.json")).focal_px == World(1).calibration().focal_px
    with SphereDatabase("lab.db") as database:
        assert database.head_model("S1")
    assert main(["sphere", "export", "lab.db", "--out", "views"]) == 0
    rows, old_rows = (
        list(csv.DictReader(text.splitlines()))
        for text in (Path("views/labels.csv").read_text(), expected["views"])
    )
    assert [{column: row[column] for column in old_rows[0]} for row in rows] == old_rows
    capsys.readouterr()
    assert main(["sphere", "predict", "lab.model", "view.png"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split(",")[1:3] == expected["predicted"][:2]
    assert main(["rig", "replay", "take.run"]) == 0
    assert capsys.readouterr().out == expected["replayed"]
