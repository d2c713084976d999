import csv
import re
import shutil

import cv2
import heads
import numpy as np
import pytest

from onscreen.app.cli import main
from onscreen.store.spheres import SphereDatabase

NAMES = ["Ines", "=Tomás/..", "Odile", "Kofi", "Yara"]


def sphere(*words):
    return main(["sphere", *map(str, words)])


def table(capsys):
    return list(csv.DictReader(capsys.readouterr().out.splitlines()))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    rows = ["Path;Subject;Yaw;Tilt"]  # As a spreadsheet saves it in much of Europe.
    for seed, name in enumerate(NAMES, 1):
        for view in heads.sphere(seed):
            cv2.imwrite(str(folder / (file := f"{seed}_{view.yaw_deg}_{view.tilt_deg}.png")), view.crop)
            rows.append(f"{file};{name};{view.yaw_deg},0;{view.tilt_deg}")
    (folder / "labels.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert sphere("import", folder / "labels.csv", folder / "lab.db") == 0
    chosen = [word for name in NAMES[:3] for word in ("--subject", name)]
    assert sphere("learn", folder / "lab.db", "--out", folder / "lab.model", *chosen) == 0
    return folder


def everything(path):
    with SphereDatabase(path) as database:
        return [
            (
                name,
                number is None,
                view.crop.tobytes(),
                view.yaw_deg,
                view.measured,
                np.round(view.box, 4).tolist(),
            )
            for name in database.chosen(None)
            for number, view in database.every_view(name)
        ]


def test_an_export_imports_as_the_same_database_and_importing_twice_adds_nothing(lab, tmp_path):
    database = shutil.copy(lab / "lab.db", tmp_path)
    (tmp_path / "more.csv").write_text(
        f"path,subject,yaw,tilt,box_x,box_y,box_w,box_h\n{lab}/2_0_0.png,Ines,1,0,20,25,70,75\n"
        f"{lab}/1_0_0.png,Ines,0,60,,,,\n"
    )
    assert sphere("import", tmp_path / "more.csv", database) == 0
    with SphereDatabase(database) as opened:  # On the rig, a frame of a sequence may also fill a cell.
        opened.save_frames(opened.start_sequence("Kofi"), opened.views("Kofi")[:1])
    before = everything(database)
    assert len(before) == 5 * 27 + 3
    assert sphere("import", lab / "labels.csv", database) == 0
    assert sphere("export", database, "--out", tmp_path / "out") == 0
    assert "\n=" not in (text := (tmp_path / "out/labels.csv").read_text()) and ",=" not in text
    assert [sphere("import", tmp_path / "out", tmp_path / "copy.db") for _ in range(2)] == [0, 0]
    assert everything(tmp_path / "copy.db") == everything(database) == before
    assert sphere("export", database, "--out", tmp_path / "out") == 2


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.png,Ines,0,0", "line 3: .*no such picture"),
        ("bad.csv,Ines,0,0", "not a picture"),
        ("head.png,Ines,left,0", "yaw should be a number"),
        ("head.png,,0,0", "no subject"),
        ("head.png,Ines,0,0,500,500,20,20", "outside the picture"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(lab, tmp_path, capsys, row, cause):
    shutil.copy(lab / "1_0_0.png", tmp_path / "head.png")
    (tmp_path / "bad.csv").write_text(f"path,subject,yaw,tilt,x,y,w,h\nhead.png,Ines,10,0\n{row}\n")
    assert sphere("import", tmp_path / "bad.csv", tmp_path / "new.db") == 2
    assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "new.db").exists()


def test_show_draws_each_view_in_its_place_and_delete_removes_a_subject(lab, tmp_path, capsys):
    database = shutil.copy(lab / "lab.db", tmp_path)
    assert sphere("delete", database, "--subject", "Odile") == 0
    assert sphere("show", database, "--out", tmp_path) == 0
    rows = table(capsys)
    assert [row["subject"] for row in rows] == ["'=Tomás/..", "Ines", "Kofi", "Yara"]
    tiles = cv2.imread(rows[1]["contact_sheet"])[44:, 44:].reshape(7, 82, 19, 82, 3)[:, :80, :, :80]
    assert np.argwhere(tiles.std(axis=(1, 3, 4)) > 0).tolist() == [
        [r, c] for r in (1, 3, 5) for c in range(1, 18, 2)
    ]
    assert np.abs(tiles[1, :, 1] - cv2.resize(heads.view(1, -80, 20).crop, (80, 80)).astype(int)).mean() < 2


@pytest.mark.parametrize("options", [[], ["--sequence"]])
def test_predict_reads_a_new_person_in_crops_and_in_whole_pictures(lab, tmp_path, capsys, options):
    cv2.imwrite(str(tmp_path / "whole.jpg"), heads.frame((5, 47, 12, 10), size=(640, 480)))
    images = [lab / "5_0_0.png", lab / "5_20_0.png", lab / "5_40_20.png", tmp_path / "whole.jpg"]
    for model in (lab / "lab.model", "shipped"):
        assert sphere("predict", model, *images, *options) == 0
        poses = [(float(row["yaw_deg"]), float(row["tilt_deg"])) for row in table(capsys)]
        assert np.abs(np.subtract(poses, [(0, 0), (20, 0), (40, 20), (47, 12)])).mean() < 5


def test_evaluate_prints_both_tables(lab, capsys):
    assert sphere("evaluate", lab / "lab.db", "--splits", 1) == 0
    text = capsys.readouterr().out
    assert "3 prototypes and 2 others" in text and "one in 2" in text
    for title in ("Person-specific", "Mean templates", "Similarity to prototypes", "-90, 0, 90", "-40, 40"):
        assert f"| {title}" in text
    errors = re.search(r"\| Discriminant \(default\) +\| ([\d.]+), ([\d.]+)", text).groups()
    assert all(0 < float(error) < 6 for error in errors)


def test_too_little_data_and_wrong_files_get_one_clear_line(lab, tmp_path, capsys):
    database, head, out = lab / "lab.db", lab / "1_0_0.png", tmp_path / "new.model"
    content = bytearray((lab / "lab.model").read_bytes())
    (tmp_path / "short.model").write_bytes(content[:5000])
    content[len(content) // 2] ^= 1
    (tmp_path / "flipped.model").write_bytes(content)
    cv2.imwrite(str(tmp_path / "wall.png"), heads.frame())
    assert sphere("enrol", tmp_path / "few.db", "--subject", "Ines", head, lab / "1_40_0.png") == 0
    for words, cause in [
        (["learn", database, "--out", out, "--subject", "Ines"], "--method person"),
        (["learn", tmp_path / "few.db", "--out", out, "--method", "person"], "1 with too few views"),
        (["learn", database, "--out", out, "--method", "person"], "--subject"),
        (["learn", database, "--out", out, "--pca", 9], "paper's methods"),
        (["learn", database, "--out", database], "is not a model"),
        (["evaluate", database, "--prototypes", 5], "too few people"),
        (["predict", tmp_path / "short.model", head], "damaged"),
        (["predict", tmp_path / "flipped.model", head], "damaged"),
        (["predict", database, head], "not written by onscreen"),
        (["predict", "shipped", lab], "is a folder"),
        (["enrol", database, "--subject", "Nobody", tmp_path / "wall.png"], "no face"),
        (["show", database, "--subject", "Nobody"], "no subject"),
    ]:
        capsys.readouterr()
        assert sphere(*words) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert not out.exists()


def test_real_people_are_read_and_recognised(data, tmp_path, capsys):
    header, *rows = (data / "pose/qmul/labels.csv").read_text().splitlines()
    some = [f"{data}/pose/qmul/{row}" for row in rows if row.endswith((",-20", ",0", ",20"))][: 12 * 57]
    (tmp_path / "some.csv").write_text("\n".join([header, *some]))
    assert sphere("import", tmp_path / "some.csv", tmp_path / "real.db") == 0
    assert (
        sphere("evaluate", tmp_path / "real.db", "--method", "discriminant", "--splits", 1, "--prototypes", 8)
        == 0
    )
    text = capsys.readouterr().out
    spread = re.search(r"\| Discriminant \(default\).*\| ([\d.]+), ([\d.]+) +\|", text).groups()
    assert max(map(float, spread)) < 7
    assert float(re.search(r"every 20 degrees \| ([\d.]+)%", text)[1]) < 3
