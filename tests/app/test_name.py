"""The whole pipeline, as users call it."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from model_files import dlib_folder

import onscreen
from onscreen.actors import file_pipeline, frame_source
from onscreen.app.cli import main


def command(*arguments, cwd=None):
    line = [sys.executable, "-m", "onscreen", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd)


def test_the_demo_scene_is_named_and_its_extra_is_not(demo_scene, demo_result):
    score = onscreen.score(demo_result.folder, demo_scene.truth)
    assert (score.coverage, score.named_rightly, score.mixed_tracks) == (1, 1, 0)
    assert sorted(person.name for person in demo_result.cast) == ["Anselm", "Idris", "Marit"]
    assert len(demo_result.unnamed) == 1
    with demo_scene.cuts.open() as file:
        cuts_s = [float(row["time_s"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(demo_result.analysis.shot_starts_s[1:], cuts_s, atol=0.001)


def test_faces_carry_their_yaw_and_tilt(demo_result):
    with (demo_result.folder / "faces.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["name"] == "Anselm" and float(row["time_s"]) < 11.9
        ]
    # He turns from his profile to the front.
    assert (rows[0]["view"], rows[-1]["view"]) == ("profile", "frontal")
    assert float(rows[0]["yaw_deg"]) > 55 and abs(float(rows[-1]["yaw_deg"]) + 14) < 12
    assert all(abs(float(row["tilt_deg"])) < 15 for row in rows)


def test_a_listener_is_not_credited_with_the_line_heard_over_him(demo_result):
    lines, tracks = demo_result.dialogue.lines, demo_result.labels.line_tracks
    assert [line.text for line, track in zip(lines, tracks, strict=True) if track is None] == [
        "The letter went at dawn."
    ]


def test_demo_says_where_its_report_is(tmp_path):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Marit" in (tmp_path / done.stdout.split("Report: ")[1].strip()).read_text(encoding="utf-8")
    assert done.stderr.count("without a face embedding") == 1


def test_ray_gives_the_files_that_inline_gives(demo_scene, demo_result, tmp_path):
    text = ["--subtitles", demo_scene.subtitles, "--script", demo_scene.script]
    done = command("name", demo_scene.video, *text, "--engine", "ray", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    for name in ("faces.csv", "tracks.csv", "shots.csv", "speakers.vtt"):
        assert (tmp_path / "video" / name).read_bytes() == (demo_result.folder / name).read_bytes()


def test_without_text_people_are_grouped_and_nothing_is_decoded_again(demo_result, tmp_path, monkeypatch):
    shutil.copytree(demo_result.folder, tmp_path / "video")
    monkeypatch.delattr(frame_source.FrameSource, "feed")
    result = onscreen.name(demo_result.analysis.video.path, out=tmp_path, search=False)
    assert not result.cast
    assert [track.person for track in result.tracks] == [track.person for track in demo_result.tracks]


def test_tracks_continue_from_span_to_span(demo_scene, demo_result, tmp_path, monkeypatch):
    monkeypatch.setattr(file_pipeline, "plan_spans", lambda video: frame_source.plan_spans(video, span_s=3))
    pieced, whole = onscreen.name(demo_scene.video, out=tmp_path).analysis, demo_result.analysis
    np.testing.assert_array_equal(pieced.frame_times_s, whole.frame_times_s)
    assert [(t.shot, len(t.times_s)) for t in pieced.tracks] == [
        (t.shot, len(t.times_s)) for t in whole.tracks
    ]


@pytest.mark.parametrize(
    ("role", "content"),
    [
        ("video", None),
        ("video", b""),
        ("video", b"Minutes of the meeting\n" * 50),
        ("subtitles", None),
        ("subtitles", b""),
        ("script", b"Who left the dome open all night?\nI was waiting for the comet.\n"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(role, content, demo_scene, tmp_path, capsys):
    files = {name: getattr(demo_scene, name) for name in ("video", "subtitles", "script")}
    bad = files[role] = tmp_path / files[role].name
    if content is not None:
        bad.write_bytes(content)
    line = ["name", files["video"], "--subtitles", files["subtitles"], "--script", files["script"]]
    assert main([*map(str, line), "--out", str(tmp_path / "out")]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"onscreen: {bad}: ")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("embedding", [False, True])
@pytest.mark.parametrize("scene", ["office", "bridge"])
def test_real_scenes_are_named(scene, embedding, data, tmp_path):
    folder = data / "scenes" / scene
    video, subtitles, script = (next(folder.glob(f"{stem}.*")) for stem in ("video", "subtitles", "script"))
    models = dlib_folder() if embedding else None
    result = onscreen.name(video, subtitles=subtitles, script=script, models=models, out=tmp_path)
    score = onscreen.score(result.folder, folder / "faces.csv")
    assert score.named_rightly >= 0.9
    assert score.named_wrongly <= 0.03
    assert score.mixed_tracks == 0
    assert len(result.cast) == 2
