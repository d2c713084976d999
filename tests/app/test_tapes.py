"""Files as archives really hold them: timecodes, old tags, odd paths, and disks that take no writes."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from made_videos import write_video
from processes import lacking

import onscreen
from onscreen.app.batch.manifest import read_manifest
from onscreen.app.exports.export import export
from onscreen.app.spheres.exchange import read_labels
from onscreen.drivers.video import probe, start_timecode
from onscreen.store.gallery import GalleryFile


def tagged(**tags):
    return lambda container, _: container.metadata.update(tags)


def test_a_matroska_timecode_places_the_subtitles_and_starts_the_edl(tmp_path):
    video = write_video(tmp_path / "a.mkv", prepare=tagged(TIMECODE="10:00:00:00"))
    (tmp_path / "a.srt").write_text("1\n10:00:00,500 --> 10:00:01,500\nPETRA: Load it.\n")
    result = onscreen.name(video, out=tmp_path / "out")
    assert [line.start_s for line in result.dialogue.lines] == [0.5]
    export(result.folder, "edl", tmp_path / "a.edl")
    assert "10:00:00:00" in (tmp_path / "a.edl").read_text()
    assert "without a face embedding" in result.summary()
    assert "without a face embedding" in result.report.read_text().partition('id="cast"')[0]


def test_a_tape_that_is_off_line_keeps_its_timecodes(tmp_path):
    video = write_video(tmp_path / "a.mkv", prepare=tagged(TIMECODE="10:00:00:00"))
    (tmp_path / "a.srt").write_text("1\n10:00:01,000 --> 10:00:01,500\nPETRA: Load it.\n")
    onscreen.name(video, out=tmp_path / "out")
    video.unlink()
    with onscreen.Review(tmp_path / "out") as review:
        review.rename("Petra", "Orla")
    [match] = onscreen.find(tmp_path / "out", said="load it")
    assert (match.name, match.timecode_in) == ("Orla", "10:00:01:00")
    [edl] = export(tmp_path / "out", "edl", tmp_path / "a.edl")
    assert "10:00:00:00" in edl.read_text()


def test_mpeg2_keeps_its_timecode_in_the_picture_stream(tmp_path):
    video = write_video(tmp_path / "a.ts", codec="mpeg2video", options={"gop_timecode": "09:59:30:07"})
    assert start_timecode(video) == "09:59:30:07"


def test_tags_need_not_be_utf8(tmp_path):
    video = write_video(tmp_path / "a.mkv", prepare=tagged(title="cafe-x"))
    video.write_bytes(video.read_bytes().replace(b"cafe-x", b"caf\xe9-x"))
    assert probe(video).duration_s == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("stem", ["Ren’s", "Rene\u0301e"])
def test_paths_in_tables_are_not_tidied(tmp_path, stem):
    (tmp_path / f"{stem}.png").write_bytes(cv2.imencode(".png", np.zeros((40, 40), np.uint8))[1].tobytes())
    (tmp_path / "a.csv").write_text(
        f"path,subject,yaw,tilt,video\n{stem}.png,a,0,0,{stem}.png\n", encoding="utf-8"
    )
    assert len(list(read_labels(tmp_path / "a.csv"))) == 1
    assert read_manifest(tmp_path / "a.csv")[0].video.exists()


@pytest.mark.parametrize("command", ["name", "live"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_gallery_that_cannot_be_written_is_refused_first(tmp_path, command, exists):
    video, locked = write_video(tmp_path / "a.mkv"), tmp_path / "locked"
    locked.mkdir()
    if exists:
        GalleryFile(locked / "cast.db", create=True).close()
    # Permissions would not stop root.
    read_only = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', locked]
    if sys.platform != "linux" or subprocess.run([*read_only, "true"]).returncode:
        lacking("cannot mount a folder read-only here")
    words = [command, video, "--gallery", locked / "cast.db", "--out", tmp_path / "out"]
    run = subprocess.run(
        [*read_only, sys.executable, "-m", "onscreen", *words], capture_output=True, text=True
    )
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert "cast.db: cannot be" in run.stderr
    assert not (tmp_path / "out").exists()
