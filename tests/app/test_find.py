"""Searching an archive, and the tables that carry people's records."""

import io
import logging
import shutil

import av
import cv2
import made_up
import made_videos
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onscreen
from onscreen.app import gallery
from onscreen.app.cli import main
from onscreen.app.results.folder import save_result
from onscreen.drivers.video import probe
from onscreen.protocol.errors import InputError


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Ines is seen from 0 to 6 s and speaks from 0.5 to 2. Tobias is seen, and speaks, from 2 to 4."""
    folder = tmp_path_factory.mktemp("shelf")
    for stem, first in (("a", "Inès"), ("b", "=Other")):
        analysis, dialogue, labels = made_up.scene(first)
        analysis.video = probe(made_videos.write_video(folder / f"{stem}.mkv", count=250))
        dialogue.lines[2].text = "霧は正午まで。 Café OR fog*"
        labels.tracks[1].confidence = 0.8 if stem == "a" else 0.95
        save_result(folder / "out" / stem, analysis, dialogue, labels, f"1 {stem}")
    return folder / "out"


def found(folder, **query):
    return [
        (each.video, round(each.start_s, 2), round(each.end_s, 2), each.name)
        for each in onscreen.find(folder, **query)
    ]


def test_by_person_company_and_words(shelf):
    assert found(shelf, person="tobias") == [("b", 2, 4, "Tobias"), ("a", 2, 4, "Tobias")]
    assert (
        found(shelf, person="tobias", limit=1)
        == found(shelf / "b", person="Tobias")
        == [("b", 2, 4, "Tobias")]
    )
    assert found(shelf, person="INE\u0300S", with_="Tobias") == [("a", 2, 4, "Inès")]
    assert found(shelf, person="Inès", speaking=True) == [("a", 0.5, 2, "Inès")]
    assert not found(shelf, person="Inès", with_=["Tobias"], speaking=True)
    assert found(shelf / "a", person="Person 3") == [("a", 8, 10, None)]
    assert found(shelf, said="FERRY, is", person="inès") == [("a", 0.5, 2, "Inès")]
    assert found(shelf, said="always", with_="Inès") == [("a", 2.5, 3.5, "Tobias")]
    for words, count in [
        ("正午", 2),
        ("cafe or FOG", 2),
        ("ferry OR fog", 0),
        ("fer*", 0),
        ("late ferry", 0),
    ]:
        assert len(found(shelf, said=words)) == count
    assert not found(shelf, said="fog", speaking=True)  # It is a voice on the radio.


@given(st.text("\"'*()-:^;%_ \0\udc80aNEARO", max_size=12))
def test_words_are_never_syntax(shelf, words):
    if any(map(str.isalnum, words)):
        assert all("OR" in each.text for each in onscreen.find(shelf, said=words))
    else:
        with pytest.raises(InputError, match="give some words"):
            onscreen.find(shelf, said=words)


def test_the_index_follows_the_folder_and_needs_no_writing(shelf, tmp_path, monkeypatch):
    out = shutil.copytree(shelf, tmp_path / "out")
    assert len(found(out, person="Tobias")) == 2
    shutil.rmtree(out / "b")
    shutil.copytree(out / "a", out / "day" / "c")
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    with monkeypatch.context() as patch:
        patch.setattr("os.access", lambda *_: False)
        assert [row[0] for row in found(out, person="Tobias")] == ["a", "day/c"]
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before
    (out / ".onscreen" / "index.db").write_text("damaged")
    assert [row[0] for row in found(out, person="Tobias")] == ["a", "day/c"]
    onscreen.Review(out).rename("Tobias", "Tobi")  # It never saves.
    assert len(found(out, person="Tobi")) == 2


def test_records_reach_find_and_the_tables_that_pandas_reads(shelf, tmp_path, capsys):
    def table(*line):
        capsys.readouterr()
        assert main(list(map(str, line))) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    out = shutil.copytree(shelf / "a", tmp_path / "out" / "a").parent
    onscreen.Review(out).close()
    listed = table("gallery", "set", out, "tobias", 'actor=Ivo, "Marsh"', "name=Q42", "spare=1")
    number = listed.person[0]
    gallery.set_record(out, int(number), {"spare": ""})
    row = table("find", out, "--person", "Tobias").iloc[0].to_dict()
    assert [*row][:5] == ["video", "start_s", "end_s", "name", "confidence"] and "spare" not in row
    assert (row["timecode_in"], row["actor"], row["record_name"]) == ("00:00:02:00", 'Ivo, "Marsh"', "Q42")
    seen, lines = (table("export", out, "--format", format) for format in ("appearances", "lines"))
    assert (seen.end_s - seen.start_s).tolist() == [6, 2, 2] and seen.person.dtype == int
    assert seen.set_index("person").actor[number] == 'Ivo, "Marsh"'
    assert lines.set_index("person").text[number] == "It always is."


def test_clips_are_cut_with_their_sound_and_a_missing_video_is_one_line(shelf, tmp_path, capsys):
    analysis, dialogue, labels = made_up.scene()
    analysis.video.path = str(tmp_path / "gone.mkv")
    shutil.copytree(shelf / "a", tmp_path / "out" / "a")
    save_result(tmp_path / "out" / "b", analysis, dialogue, labels, "")
    assert main(["find", str(tmp_path / "out"), "--said", "fog", "--clips", str(tmp_path / "cuts")]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "gone.mkv: the video is no longer here" in line
    [clip] = (tmp_path / "cuts").iterdir()
    with av.open(clip) as cut, av.open(shelf.parent / "a.mkv") as whole:
        pictures, all_pictures = (
            [f.to_ndarray(format="gray") for f in each.decode(video=0)] for each in (cut, whole)
        )
        assert float(cut.streams.audio[0].duration * cut.streams.audio[0].time_base) == pytest.approx(
            2, abs=0.06
        )
    assert len(pictures) == 50 and np.argmin([cv2.norm(pictures[0], each) for each in all_pictures]) == 150


def test_the_command_says_when_nothing_matches_and_leaves_no_log_handler(shelf, capsys):
    assert main(["find", str(shelf), "--said", "submarine"]) == 0
    out, err = capsys.readouterr()
    assert (len(out.splitlines()), err) == (1, "Nothing matches.\n")
    assert not logging.getLogger("onscreen").handlers


def test_by_photo(demo_scene, demo_result, tmp_path, capsys):
    out, reader = (
        shutil.copytree(demo_result.folder, tmp_path / "out" / "video").parent,
        cv2.VideoCapture(str(demo_scene.video)),
    )
    for name, time_s in (("one", 1), ("two", 7)):
        reader.set(cv2.CAP_PROP_POS_MSEC, 1000 * time_s)
        cv2.imwrite(str(tmp_path / f"{name}.png"), reader.read()[1])
    cv2.imwrite(str(tmp_path / "none.png"), np.full((200, 300), 128, np.uint8))
    best = found(out, photo=tmp_path / "one.png")[: len(demo_result.appearances("Marit"))]
    assert {row[3] for row in best} == {"Marit"}
    for query, cause in [
        (["--photo", tmp_path / "two.png"], "2 faces"),
        (["--photo", tmp_path / "none.png"], "no face"),
        (["--person", "Marrit"], "the nearest is Marit"),
        (["--speaking"], "give a person"),
    ]:
        capsys.readouterr()
        assert main(list(map(str, ["find", out, *query]))) == 2
        [line] = capsys.readouterr().err.splitlines()
        assert cause in line
