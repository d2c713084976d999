"""The gallery, as `name` and the `gallery` command use it."""

import csv
import io
import struct

import cv2
import numpy as np
import pytest
from seasons import EPISODES, names_of, season  # noqa: F401

import onscreen
from onscreen.app import gallery
from onscreen.app.cli import main

# ruff: noqa: F811 (fixtures)


def photo(video, time_s, path, *, sideways=False):
    reader = cv2.VideoCapture(str(video))
    reader.set(cv2.CAP_PROP_POS_MSEC, 1000 * time_s)
    picture = reader.read()[1]
    jpeg = cv2.imencode(".jpg", np.rot90(picture) if sideways else picture)[1].tobytes()
    if sideways:  # As a phone saves it: orientation 6.
        exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
        jpeg = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg)
    return path


def test_people_are_known_next_time_and_edits_stick(season, tmp_path, capsys):
    def command(action, *arguments):
        assert main(["gallery", action, str(cast), *arguments]) == 0
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    def name(episode):
        return onscreen.name(season / EPISODES[episode], out=tmp_path / "out", gallery=cast)

    cast = tmp_path / "cast.db"
    name(0)
    assert names_of(name(1)) == ["Idris", "Marit"]
    assert names_of(name(2)) == [None, "Anselm"]

    command("rename", "marit", "=Dr Holm")
    command("rename", str(name(2).tracks[0].person), "Courier")
    assert {row["name"] for row in command("list")} - {""} == {"'=Dr Holm", "Idris", "Anselm", "Courier"}
    assert {person.name for person in name(0).cast} == {"=Dr Holm", "Idris", "Anselm"}
    assert not name(0).unseen
    assert names_of(name(2)) == ["Courier", "Anselm"]

    [face] = [each.thumbnail for each in gallery.list_people(cast) if each.name == "Idris"]
    command("forget", "Idris")
    assert b"Idris" not in cast.read_bytes() and face[-300:] not in cast.read_bytes()
    assert names_of(name(1)) == [None, "=Dr Holm"]
    assert main(["gallery", "merge", str(cast), "Idris", "Anselm"]) == 2


@pytest.mark.parametrize("seen_before", [False, True])
def test_enrolled_people_are_named_without_text(seen_before, season, tmp_path, caplog):
    first, cast = season / EPISODES[0], tmp_path / "cast.db"
    for time_s in (0.4, 1.0, 1.6):
        photo(first, time_s, tmp_path / "people" / "Marit_Holm" / f"{time_s}.jpg", sideways=True)
        photo(first, time_s + 2.8, tmp_path / "people" / "Idris" / f"{time_s}.JPG")
    photo(first, 7, tmp_path / "people" / "Idris" / "party.jpg")
    (tmp_path / "people" / "Idris" / "broken.png").write_text("x")
    if seen_before:
        onscreen.name(season / EPISODES[1], out=tmp_path / "out", gallery=cast)
    for _ in range(2):
        enrolled = gallery.enrol(cast, tmp_path / "people")
    assert {each.name: each.photos for each in enrolled} == {"Marit Holm": 3, "Idris": 3}
    assert "party.jpg: it shows 2 faces" in caplog.text and "broken.png: is damaged" in caplog.text
    names = [
        names_of(onscreen.name(season / each, out=tmp_path / "out", gallery=cast)) for each in EPISODES[1:]
    ]
    assert names == [["Idris", "Marit Holm"], [None, None]]


def test_what_cannot_be_used_is_refused_and_left_alone(season, tmp_path, capsys):
    blank, cast = tmp_path / "wall.png", tmp_path / "cast.db"
    cv2.imwrite(str(blank), np.full((200, 300), 128, np.uint8))
    for line, cause in [
        (["gallery", "enrol", cast, blank, "--name", "Idris"], "no face"),
        (["gallery", "enrol", cast, blank], "--name"),
        (["gallery", "list", cast], "cannot be opened"),
        (["name", season, "--gallery", blank, "--out", tmp_path / "out"], "not a gallery"),
    ]:
        assert main(list(map(str, line))) == 2
        assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not cast.exists() and not (tmp_path / "out").exists()
