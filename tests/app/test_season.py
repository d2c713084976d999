"""Several videos in one run, and runs that follow one another."""

import csv
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter

import pytest
from browser import chromium, page  # noqa: F401
from processes import wait_until
from seasons import (
    EPISODES,
    names_of,
    season,  # noqa: F401
)

import onscreen
from onscreen.actors import file_pipeline, frame_source
from onscreen.app import gallery
from onscreen.app.api import name_all
from onscreen.app.cli import main
from onscreen.naming import namer
from onscreen.protocol.subscriber import Subscriber
from onscreen.protocol.transport.addresses import FREE_ENDPOINT
from onscreen.protocol.transport.publisher import Publisher

# ruff: noqa: F811 (fixtures)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def decoded(monkeypatch):
    """The start of each span that is decoded."""
    starts, feed = [], frame_source.FrameSource.feed

    def noting(self, message):
        starts.extend([message.start_s] if hasattr(message, "start_s") else [])
        return feed(self, message)

    monkeypatch.setattr(frame_source.FrameSource, "feed", noting)
    return starts


def test_a_season_is_named_from_one_episodes_text_despite_a_bad_video(season, tmp_path, capsys, page):
    (season / "Dome.S01E04.mp4").write_bytes(b"not a video")
    (tmp_path / "aliases.txt").write_text("Idris = +<b>Idris</b>")
    out = tmp_path / "out"
    out.mkdir()
    (out / "season.csv").write_text("the user's own")
    assert main(["name", str(season), "--out", str(out), "--aliases", str(tmp_path / "aliases.txt")]) == 1
    said = capsys.readouterr().err
    assert "Dome.S01E01.mp4 + Dome.S01E01.en.srt + Scripts/1x01 - The Comet.txt" in said
    assert "1 of 4 videos failed" in said and "Dome.S01E04.mp4: not a video" in said
    first, second, third = (onscreen.load(out / name.removesuffix(".mp4")) for name in EPISODES)
    [idris] = [person.name for person in first.cast if "dris" in person.name]
    assert (names_of(second), names_of(third)) == ([idris, "Marit"], [None, "Anselm"])
    assert not list(out.rglob("*.span")) and not (out / "Dome.S01E04").exists()

    assert (out / "season.csv").read_text() == "the user's own"
    table = {(row["name"], row["episode"]): float(row["screen_time_s"]) for row in rows(out / "season-2.csv")}
    assert len(table) == 6 and ("'" + idris, "Dome.S01E02") in table
    assert table["Anselm", "Dome.S01E03"] == pytest.approx(1.6, abs=0.1)

    page.goto((out / "season-2.html").as_uri())
    assert page.locator("tbody tr", has_text="Anselm").locator("td").all_inner_texts()[2:] == ["·", "1.6 s"]
    assert idris in page.inner_text("#cast") and "Dome.S01E04.mp4" in page.inner_text("#failures")
    page.click("text=S01E02")
    assert page.inner_text("h1") == "Dome.S01E02.mp4"


def test_a_long_season_is_named_in_small_jobs_and_a_gallery_counts_it_once(season, tmp_path, monkeypatch):
    monkeypatch.setattr("onscreen.naming.season.GROUP_TRACKS", 1)
    options = {"out": tmp_path / "out", "gallery": tmp_path / "cast.db"}
    # The text comes last, so the others are named only the second time round.
    results = list(name_all([season / name for name in EPISODES[::-1]], **options).results())
    assert list(map(names_of, results[:2])) == [[None, "Anselm"], ["Idris", "Marit"]]
    people = gallery.list_people(options["gallery"])
    assert {each.name: each.videos for each in people if each.name} == {"Marit": 2, "Idris": 2, "Anselm": 2}
    tracks = [track for result in results for track in result.tracks]
    assert {track.person for track in tracks} == {each.person for each in people}
    assert {(t.person, t.name) for t in tracks if t.name} == {(p.person, p.name) for p in people if p.name}

    moved = season.rename(tmp_path / "moved")
    (moved / EPISODES[1]).rename(moved / "renamed.mp4")
    shutil.copy(moved / EPISODES[2], moved / "copy.mp4")
    again = name_all(moved, **options)
    assert again.folders[moved / EPISODES[0]] == results[2].folder
    assert names_of(onscreen.load(again.folders[moved / "copy.mp4"])) == [None, "Anselm"]
    assert gallery.list_people(options["gallery"]) == people


def test_videos_with_one_stem_keep_their_own_folders(season, tmp_path, decoded):
    videos = [tmp_path / disc / "title.mp4" for disc in "abc"]
    for video, name in zip(videos, EPISODES[1:] + EPISODES[1:2], strict=True):
        video.parent.mkdir()
        shutil.copy(season / name, video)
    out = tmp_path / "out"
    folders = name_all(videos[:2], out=out).folders | name_all(videos[2], out=out).folders
    assert [folder.name for folder in folders.values()] == ["title", "title-b", "title-c"]
    assert [onscreen.load(folder).analysis.video.path for folder in folders.values()] == list(
        map(str, videos)
    )
    (out / "title" / ".onscreen-video").unlink()  # As after copying without hidden files.
    assert onscreen.name(shutil.copy(videos[0], tmp_path / "title.mov"), out=out).folder != out / "title"
    shutil.rmtree(out / "title")
    decoded.clear()
    assert onscreen.name(videos[1], out=out).folder == out / "title-b" and not decoded


def test_a_killed_run_resumes_unless_the_video_has_changed(season, tmp_path, monkeypatch, decoded):
    video, out = season / EPISODES[0], tmp_path / "out"
    script = f"""
import os, pathlib, signal, time, onscreen
from onscreen.actors import classifier, frame_source
from onscreen.actors import file_pipeline
file_pipeline.plan_spans = lambda video: frame_source.plan_spans(video, span_s=6)
feed = frame_source.FrameSource.feed
def dying(self, job):
    while not job.end_s and len(list(pathlib.Path({str(out)!r}).rglob("*.span"))) < 3:
        time.sleep(0.05)
    return feed(self, job) if job.end_s else os.kill(os.getpid(), signal.SIGKILL)
frame_source.FrameSource.feed = dying
onscreen.name({str(video)!r}, out={str(out)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    monkeypatch.setattr(file_pipeline, "plan_spans", lambda video: frame_source.plan_spans(video, span_s=6))
    for name in ("changed", "damaged"):
        shutil.copytree(out, tmp_path / name)
    resumed = onscreen.name(video, out=out)
    assert len(decoded) == 1 and not list(out.rglob("*.span"))

    next((tmp_path / "damaged").rglob("*.span")).write_bytes(b"ONSCREEN")
    onscreen.name(video, out=tmp_path / "damaged")
    assert len(decoded) == 1 + 2
    os.utime(video)
    whole = onscreen.name(video, out=tmp_path / "changed")
    assert len(decoded) == 1 + 2 + 4
    assert (whole.folder / "faces.csv").read_bytes() == (resumed.folder / "faces.csv").read_bytes()


def test_odd_file_names(season, tmp_path):
    for stem in (b"caf\xe9", "=第1話 #?".encode(), b"x" * 250):
        shutil.copy(season / EPISODES[1], tmp_path / os.fsdecode(stem + b".mp4"))
    line = [sys.executable, "-m", "onscreen", "name", *tmp_path.glob("*.mp4")]
    printed = subprocess.run(line, cwd=tmp_path, capture_output=True, check=True).stdout.splitlines()
    reports = [row.removeprefix(b"Report: ") for row in printed if row.startswith(b"Report: ")]
    assert [(tmp_path / os.fsdecode(report)).is_file() for report in reports] == [True] * 3


def test_other_models_are_noticed(season, tmp_path, decoded):
    for detector in ("yunet", "yunet", "hog"):
        result = onscreen.name(season / EPISODES[1], out=tmp_path / "out", detector=detector)
    assert len(decoded) == 2 and result.analysis.models["detector"].startswith("hog")


def test_a_video_that_fails_while_it_is_decoded_stops_no_other(season, tmp_path, monkeypatch):
    feed = frame_source.FrameSource.feed

    def vanishing(self, message):
        (season / EPISODES[1]).unlink(missing_ok=True)
        return feed(self, message)

    monkeypatch.setattr(frame_source.FrameSource, "feed", vanishing)
    done = name_all([season / name for name in EPISODES[1:]], out=tmp_path / "out")
    assert list(done.folders) == [season / EPISODES[2]]
    assert "no such file" in str(done.failures[season / EPISODES[1]])


def test_a_video_that_cannot_be_named_stops_no_other(season, tmp_path, monkeypatch):
    name = namer.Namer.name

    def choking(self, programmes, *rest):
        if any(not programme.dialogue.lines for programme in programmes):
            raise MemoryError
        return name(self, programmes, *rest)

    monkeypatch.setattr(namer.Namer, "name", choking)
    done = name_all([season / name for name in EPISODES[:2]], out=tmp_path / "out")
    assert list(done.failures) == [season / EPISODES[1]]
    assert [len(result.cast) for result in done.results()] == [3]


def test_runs_at_once_share_a_gallery_and_an_out_folder(season, tmp_path):
    line = [sys.executable, "-m", "onscreen", "name", "--gallery", "cast.db", "--out", "out"]
    for disc, name in zip("ab", EPISODES[1:], strict=True):
        (tmp_path / disc).mkdir()
        (tmp_path / disc / "title.mp4").symlink_to(season / name)
    runs = [subprocess.Popen([*line, disc], cwd=tmp_path) for disc in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    shown = [
        track.person for folder in (tmp_path / "out").glob("title*") for track in onscreen.load(folder).tracks
    ]
    assert sorted(shown) == sorted(each.person for each in gallery.list_people(tmp_path / "cast.db"))
    assert len(shown) == 4


def test_corrections_survive_a_rerun_and_another_method(season, tmp_path):
    video, out = season / EPISODES[0], tmp_path / "out"
    first = onscreen.name(video, out=out)
    with onscreen.Review(first.folder) as review:
        review.name([7], "Visitor")
        review.not_a_face([5])
    for method in ("joint", "nn"):
        again = onscreen.name(video, out=out, gallery=tmp_path / "cast.db", method=method)
        names = {track.id: track.name for track in again.tracks}
        assert names[7] == "Visitor" and 5 not in names
    assert "Visitor" in {each.name for each in gallery.list_people(tmp_path / "cast.db")}


def test_a_waiting_subscriber_gets_every_event(demo_scene, demo_result, tmp_path):
    shutil.copytree(demo_result.folder, tmp_path / "video")
    with Publisher(FREE_ENDPOINT) as free:
        endpoint = free.endpoint
    events = []

    def heard(_):
        """However slow the machine, the subscriber is there before the result goes out."""
        wait_until(lambda: events, "a status")

    with Subscriber(endpoint, replay=True, until_end=True) as subscriber:
        listening = threading.Thread(target=events.extend, args=(subscriber,), daemon=True)
        listening.start()
        [result] = name_all(demo_scene.video, out=tmp_path, publish=endpoint, on_result=heard).results()
        listening.join(120)
    counts = Counter(event.kind for event in events)  # A gap has no kind.
    assert counts.pop("status") >= 3 and [e.state for e in events if e.kind == "status"][-1] == "ended"
    frames = len(result.analysis.frame_times_s)
    assert counts == {"shot": 6, "label": 2 * len(result.tracks), "faces": frames, "speech": 8}
    assert sum(len(e.faces) for e in events if e.kind == "faces") == len(rows(result.folder / "faces.csv"))
    assert {e.track: e.name for e in events if e.kind == "label"} == dict(enumerate(names_of(result)))
