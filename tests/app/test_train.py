"""`onscreen train`, on rendered heads that the shipped locator has marked."""

import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from portraits import portrait

from onscreen.app.cli import main
from onscreen.app.commands.train import read_table
from onscreen.vision.face_views import FRONTAL
from onscreen.vision.locator import facing_of, shipped_locator
from onscreen.vision.models.finding import find_models
from onscreen.vision.training.examples import read_examples

BOX = ["box_x", "box_y", "box_w", "box_h"]


def write_labels(folder, rows, **dialect):
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8-sig") as file:
        table = csv.DictWriter(file, list({column: 0 for row in rows for column in row}), **dialect)
        table.writeheader()
        table.writerows(rows)
    return folder


def marks(named):
    return {
        f"{name}_{axis}": value for name, at in named.items() for axis, value in zip("xy", at, strict=True)
    }


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """Half of the people have only the left of their frontal faces marked, and some faces have just a box."""
    folder, rows = tmp_path_factory.mktemp("faces"), []
    for seed in range(5):
        for yaw_deg in (-80, -70, -12, 0, 5, 12, 70, 80):
            face, path = portrait(seed, yaw_deg), f"{seed}_{yaw_deg}.png"
            cv2.imwrite(str(folder / path), face.picture)
            named = shipped_locator().locate(face.picture, face.box_px, facing_of(yaw_deg)).named
            named = {name: at for name, at in named.items() if seed % 2 == 0 or "right" not in name}
            cells = dict(zip(BOX, face.box_px, strict=True)) if yaw_deg == 5 else marks(named)
            rows.append({"path": path, "subject": f"head{seed}", "yaw": yaw_deg, **cells})
    return write_labels(folder, rows)


def test_trained_weights_work_on_people_left_out_and_are_picked_up(faces, tmp_path, capsys):
    scenery, out = tmp_path / "scenery", tmp_path / "models"
    scenery.mkdir()
    noise = np.random.default_rng(0).integers(0, 255, (20, 30), np.uint8)
    cv2.imwrite(str(scenery / "noise.png"), cv2.resize(noise, (240, 160)))
    common = [str(faces), "--backgrounds", str(scenery), "--out", str(out)]

    assert main(["train", "locator", *common, "--trees", "9"]) == 0
    errors = json.loads(capsys.readouterr().out)["left_out"]
    assert (errors["frontal"]["faces"], errors["profile"]["faces"]) == (3, 4)
    assert errors["frontal"]["mean_error"] < 0.04 and errors["profile"]["median_error"] < 0.06

    assert main(["train", "detector", *common, "--mine", "20"]) == 0
    rates = json.loads(capsys.readouterr().out)["left_out"]
    assert rates["frontal"]["found"] == 1 and rates["profile"]["found"] >= 0.75

    assert sorted(path.name for path in out.iterdir()) == ["feature_locator.npz", "hog_detector.npz"]
    own, shipped = find_models(out, "hog").identities, find_models(None, "hog").identities
    assert own["detector"] != shipped["detector"] and own["locator"] != shipped["locator"]


def test_half_a_face_is_completed_from_a_spreadsheets_file(tmp_path):
    points = FRONTAL.template @ [[96, 28], [-28, 96]] + 80
    half = {name: at for name, at in zip(FRONTAL.point_names, points, strict=True) if "right" not in name}
    cells = {column.upper(): f"{value:.3f}".replace(".", ",") for column, value in marks(half).items()}
    write_labels(tmp_path, [{"path": "a.png", "yaw": 0, **cells}], delimiter=";")
    (example,) = read_examples(tmp_path, read_table)
    np.testing.assert_allclose(example.points_px, points, atol=0.01)
    np.testing.assert_allclose(example.box_px, [41, 30, 78, 100], atol=0.01)
    assert example.marked.sum() == 8


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("locator", {}, "0 frontal faces with marked points"),
        ("detector", {"yaw": 0}, "0 profile faces"),
        ("detector", {"yaw": ""}, "line 2 has no yaw"),
        ("detector", {"box_x": "wide"}, "line 2: could not convert"),
        ("detector", {"box_x": "nan"}, "out of range"),
        ("detector", {"box_w": 0.4}, "in pixels"),
        ("detector", {"box_x": 900}, "outside the picture"),
        ("detector", {"path": "absent.png"}, "absent.png: cannot read"),
        ("detector", {"path": "labels.csv"}, "not a picture"),
        ("locator", {"nose_tip_x": 3, "nose_tip_y": 4}, "line 2 has no left_eye_outer_x"),
    ],
)
def test_bad_labels_are_named_before_any_work(tmp_path, capsys, kind, change, cause):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((60, 60), np.uint8))
    row = {"path": "a.png", **dict.fromkeys(BOX, 20)}
    write_labels(tmp_path, [{**row, "yaw": yaw_deg, **change} for yaw_deg in (0, 90) * 5])
    assert main(["train", kind, str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_detecting_and_describing_load_no_scikit_learn():
    program = (
        "import sys, onscreen.actors.detector_shard, onscreen.actors.feature_locator,"
        " onscreen.vision.models.finding; print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
