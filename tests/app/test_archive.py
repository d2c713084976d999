"""An output folder over many nights: one log of decisions, and all that is derived from it."""

import os
import shutil
from pathlib import Path

import pytest
from archives import EXTRA, INES, PORTER, TOBIAS, rows, tapes  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

import onscreen
from onscreen.app import gallery
from onscreen.app.batch import job
from onscreen.app.cli import main
from onscreen.app.results import derivation
from onscreen.protocol.errors import InputError

# ruff: noqa: F811 (fixtures)


def saved_at(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/*.*") if path.parent.name[0] != "."}


def people(out):
    return {each.name: each for each in gallery.list_people(out) if each.name}


def test_a_night_does_only_what_is_new_and_its_names_reach_earlier_videos(tapes, capsys):
    tapes.add("old", 1, None)
    tapes.name()
    assert tapes.shown("old", INES) == {""}
    new = tapes.add("new", 0)
    season = tapes.name()
    assert (season.unchanged, season.updated) == ([tapes.videos / "old.mkv"], [tapes.out / "old"])
    assert tapes.shown("old", INES) == {"Ines"} and len(tapes.decoded) == 2
    assert 'href="../season.html"' in (tapes.out / "old" / "report.html").read_text(encoding="utf-8")

    before = saved_at(tapes.out)
    assert main(["name", str(tapes.videos), "--out", str(tapes.out), "--no-retime"]) == 0
    assert "Left 2 videos alone" in capsys.readouterr().err and saved_at(tapes.out) == before

    onscreen.name(tapes.add("third", 2, None), out=tapes.out, retime=False)
    assert {row["episode"] for row in rows(tapes.out / "season.csv")} == {"old", "new", "third"}
    text = new.with_suffix(".vtt")
    text.write_text(text.read_text().replace("Ines", "Agnes"))
    (tapes.out / "third" / "faces.csv").unlink()
    assert len(tapes.name().unchanged) == 1 and len(tapes.decoded) == 3
    assert tapes.shown("old", INES) == tapes.shown("third", INES) == {"Agnes"}
    assert people(tapes.out).keys() == {"Agnes", "Tobias"} and not tapes.name(again=True).unchanged


def test_renames_hold_and_leave_no_trace_when_undone(tapes, tmp_path):
    tapes.add("one", 0), tapes.add("two", 1, None)
    tapes.name(gallery=tmp_path / "cast.db")
    numbers = {name: each.person for name, each in people(tmp_path / "cast.db").items()}
    with onscreen.Review(tapes.out / "one") as review:  # One episode's folder, and no gallery given.
        for old, new in [("Ines", "x"), ("Tobias", "Ines"), ("x", "Tobias")]:
            review.rename(old, new)
    tapes.name(again=True)
    assert tapes.shown("one", INES) == tapes.shown("two", INES) == {"Tobias"}
    assert people(tmp_path / "cast.db")["Tobias"].person == numbers["Ines"]
    with onscreen.Review(tapes.out) as review:
        review.merge("Ines", "Tobias", "one")
        review.save()
        assert people(tmp_path / "cast.db").keys() == {"Tobias"}
    tapes.name(again=True)
    with onscreen.Review(tapes.out) as review:
        while review.undo():
            pass
    for _ in range(2):
        assert [tapes.shown(stem, TOBIAS) | tapes.shown(stem, INES[:1]) for stem in ("one", "two")] == [
            {"Tobias", "Ines"}
        ] * 2
        assert {name: each.person for name, each in people(tmp_path / "cast.db").items()} == numbers
        assert [line.speaker for line in onscreen.load(tapes.out / "one").dialogue.lines[:2]] == [*numbers]
        tapes.name(again=True)


def test_a_typed_name_is_the_seasons_person_and_numbers_hold(tapes):
    tapes.add("one", 0), tapes.add("two", 1, None)
    tapes.name()
    with onscreen.Review(tapes.out) as review:
        review.name(PORTER, "Pavel", "one")
        review.split(EXTRA[:4], "two")
        review.name(EXTRA[4:], "pavel", "two")
    assert tapes.shown("two", PORTER + EXTRA[4:]) == {"Pavel"} and people(tapes.out)["Pavel"].given
    before = [rows(tapes.out / stem / "tracks.csv") for stem in ("one", "two")]
    assert len({row["person"] for table in before for row in table if row["name"] == "Pavel"}) == 1
    tapes.name(again=True)
    for stem, table in zip(("one", "two"), before, strict=True):
        now = rows(tapes.out / stem / "tracks.csv")
        assert [row["person"] for row in now if row["name"]] == [
            row["person"] for row in table if row["name"]
        ]


def test_a_stranger_who_is_given_a_name_in_use_is_told_by_their_own_number(tapes):
    tapes.add("one", 0)
    [result] = tapes.name().results()
    stranger = result.tracks[PORTER[0]].person
    with onscreen.Review(tapes.out) as review:
        review.name_person(stranger, "ines")
        assert review.last_done == review.undo() == f"Named person {stranger} Ines"


def test_a_correction_follows_its_video_and_no_other(tapes):
    video = tapes.add("one", 0, None)
    tapes.name()
    with onscreen.Review(tapes.out) as review:
        review.name(PORTER, "Pavel")
    video = video.rename(video.with_stem("renamed"))
    tapes.name()
    assert [result.folder.name for result in onscreen.load_all(tapes.out)] == ["renamed"]
    assert tapes.shown("renamed", PORTER) == {"Pavel"} and len(tapes.decoded) == 1

    with video.open("ab") as file:  # Another file of the same length.
        file.write(bytes(8))
    tapes.name()
    assert tapes.shown("renamed", PORTER) == {""} and not people(tapes.out)
    assert {each.videos for each in gallery.list_people(tapes.out)} == {1}


def test_a_video_that_grows_while_it_is_named_is_refused_and_stays_listed(tapes, monkeypatch):
    tapes.add("whole", 0)
    growing = tapes.add("growing", 1)
    with monkeypatch.context() as patch:
        patch.setattr(job, "analyse_videos", lambda *_: growing.write_bytes(growing.read_bytes() + b"\0"))
        assert "changed while" in str(tapes.name().failures[growing])
    with onscreen.Review(tapes.out) as review:
        review.rename("Ines", "Agnes")
    assert all(
        word in (tapes.out / "season.html").read_text(encoding="utf-8") for word in ("growing", "Agnes")
    )
    assert not tapes.name().failures and people(tapes.out)["Agnes"].videos == 2
    assert "changed while" not in (tapes.out / "season.html").read_text(encoding="utf-8")


def test_decisions_move_with_a_result_and_to_another_gallery(tapes, tmp_path):
    tapes.add("one", 0)
    [result] = tapes.name().results()
    gallery.rename(tapes.out, result.tracks[PORTER[0]].person, "Pavel")
    gallery.rename(tapes.out, "Ines", "Agnes")
    gallery.set_record(tapes.out, "agnes", {"actor": "Ivy Marsh"})
    assert tapes.shown("one", PORTER) == {"Pavel"}
    shutil.copytree(result.folder, tmp_path / "elsewhere" / "one")
    with onscreen.Review(tmp_path / "elsewhere") as review:
        assert {person.name for person in review.result().cast} == {"Agnes", "Tobias", "Pavel"}

    tapes.name(gallery=tmp_path / "cast.db")
    assert people(tmp_path / "cast.db").keys() == {"Agnes", "Tobias", "Pavel"}
    assert people(tmp_path / "cast.db")["Agnes"].record == {"actor": "Ivy Marsh"}
    (tmp_path / "cast.db").rename(tmp_path / "moved.db")
    with pytest.raises(InputError, match="--gallery"):
        tapes.name()
    assert tapes.name(gallery=tmp_path / "moved.db").unchanged


def test_forgetting_leaves_nothing_in_any_file_and_lasts(tapes, tmp_path, capsys):
    text = tapes.add("one", 0).with_suffix(".vtt")
    text.write_text(text.read_text().replace("Line 1.", "Where is INES? Ines, wait."))
    tapes.add("two", 1, None)
    tapes.name(gallery=tmp_path / "cast.db")
    gallery.set_record(tapes.out, "Ines", {"actor": "Ivy Marsh"})
    with onscreen.Review(tapes.out) as review:
        review.name(INES[:1], "Ines", "two")
        review.not_this_person(PORTER[:1], "Ines", "two")
        review.rename("Ines", "Agnes")
    faces = [
        onscreen.load(tapes.out / stem).analysis.tracks[t].faces[0] for stem in ("one", "two") for t in INES
    ]
    traces = [b"ines,", b"Ines", b"INES", b"Agnes", b"agnes", b"Ivy Marsh"]
    traces += [part for face in faces for part in (face.thumbnail, face.descriptors["embedding"].tobytes())]

    def holders():
        files = [tmp_path / "cast.db", *filter(Path.is_file, tapes.out.rglob("*"))]
        found = {path: path.read_bytes().replace(b"lines,", b"").replace(b"_ines,", b"") for path in files}
        return {path.name for path, content in found.items() if any(trace in content for trace in traces)}

    assert {"cast.db", "index.db", "analysis.onscreen", "season.csv", "corrections.onscreen"} <= holders()
    assert main(["forget", str(tapes.out), "Agnis"]) == 2 and "nearest is Agnes" in capsys.readouterr().err
    assert main(["forget", str(tapes.out), "agnes"]) == 0 and not holders()
    assert "Where is […]? […], wait." in (tapes.out / "one" / "speakers.vtt").read_text(encoding="utf-8")

    os.utime(tapes.videos / "two.mkv")  # So it is analysed again.
    tapes.add("three", 2)
    tapes.name(again=True)
    assert not holders() and people(tapes.out).keys() == {"Tobias"}
    for stem in ("one", "two", "three"):
        result = onscreen.load(tapes.out / stem)
        assert [bool(track.faces) for track in result.analysis.tracks] == [t not in INES for t in range(48)]
        assert tapes.shown(stem, INES) == {""} and tapes.shown(stem, TOBIAS) == {"Tobias"}


def test_forgetting_saves_each_result_once_and_review_does_not_erase_at_each_request(tapes, monkeypatch):
    def counting(function, calls):
        return lambda *given, **named: calls.append(given) or function(*given, **named)

    tapes.add("one", 0)
    tapes.name()
    saves, erasures = [], []
    monkeypatch.setattr(derivation, "write_result", counting(derivation.write_result, saves))
    onscreen.forget(tapes.out, "Ines")
    assert len(saves) == 1 and tapes.shown("one", INES) == {""}
    with onscreen.Review(tapes.out) as review:
        review.result()
        monkeypatch.setattr(derivation, "erased", counting(derivation.erased, erasures))
        assert review.questions() and not erasures


def test_the_next_run_removes_what_a_killed_one_left(tapes):
    tapes.add("one", 0)
    tapes.name()
    (tapes.out / f".onscreen-{'0' * 16}.draft").mkdir()
    (tapes.out / f".onscreen-{'1' * 16}").write_text("half a page")
    (tapes.out / ".onscreen" / "index.db").write_text("damaged")
    assert tapes.name().unchanged and not list(tapes.out.glob(".onscreen-*"))


def test_naming_keeps_to_one_thread(tapes):
    """More would only spin against each other, at five times the cost on a busy machine."""
    tapes.add("one", 0)
    counts = []
    with threadpool_limits(2):
        tapes.name(on_result=lambda _: counts.extend(pool["num_threads"] for pool in threadpool_info()))
    assert set(counts) == {1}
