"""DVD, Blu-ray and DVB subtitles, inside a video and beside it."""

import contextlib
import math
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_subtitles import mux, write_sup
from made_videos import write_video
from PIL import ImageFont

import onscreen
from onscreen.actors import subtitle_pictures
from onscreen.actors.subtitle_pictures import read_pictures
from onscreen.app.cli import main
from onscreen.drivers.streams.items import Notice
from onscreen.drivers.streams.stream import Stream
from onscreen.drivers.text_tracks import picture_file, read_text_track
from onscreen.drivers.video import probe
from onscreen.protocol.errors import InputError, PictureSubtitlesError

CUES = [(0.4, 1.6, "MARIT: Who left the dome open?\nI'll close it."), (2.0, 3.2, "IDRIS: I was waiting.")]
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg makes the streams")


@pytest.fixture(scope="module")
def sup(tmp_path_factory):
    return write_sup(tmp_path_factory.mktemp("pictures") / "dome.sup", CUES, (720, 576))


@pytest.fixture(scope="module")
def video(sup):
    return write_video(sup.with_name("plain.mkv"), count=100, sounds=[])


def assert_same(cues):
    assert [text for *_, text in cues] == [text for *_, text in CUES]
    assert [times for *times, _ in cues] == [pytest.approx(times, abs=0.1) for *times, _ in CUES]


@needs_ffmpeg
@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "copy"), ("b.mkv", "dvdsub"), ("c.ts", "dvbsub")])
def test_inside_a_video_in_a_file_and_live(sup, video, tmp_path, name, codec):
    path = mux(video, sup, tmp_path / name, codec)
    assert_same(read_text_track(probe(path), None, read_pictures).cues)
    with onscreen.Live(path, speed=math.inf, engine="inline") as live:
        assert [event.speaker for event in live if event.kind == "speech"] == ["Marit", "Idris"]


def test_beside_a_video_in_a_file_and_live(sup, video, tmp_path):
    lines = onscreen.name(video, subtitles=sup, out=tmp_path).dialogue.lines
    assert [line.speaker for line in lines] == ["Marit", "Idris"]
    with onscreen.Live(video, subtitles=sup, speed=math.inf, engine="inline") as live:
        assert [event.speaker for event in live if event.kind == "speech"] == ["Marit", "Idris"]


@pytest.mark.parametrize("style", [{"fill": 0, "outline": 255}, {"outline": None}, {"fill": 90, "box": True}])
def test_any_colours(tmp_path, style):
    assert_same(read_pictures(picture_file(write_sup(tmp_path / "a.sup", CUES, **style))).cues)


def test_a_track_is_read_only_once(sup, monkeypatch):
    read_pictures(picture_file(sup))
    monkeypatch.setattr(subtitle_pictures, "SubtitleReader", None)
    assert_same(read_pictures(picture_file(sup)).cues)


def test_what_was_read_is_deleted_when_someone_in_it_is_forgotten(sup, video, tmp_path, monkeypatch):
    onscreen.name(video, subtitles=sup, out=tmp_path)
    onscreen.forget(tmp_path, "Idris")
    monkeypatch.setattr(subtitle_pictures, "SubtitleReader", None)
    with pytest.raises(TypeError):
        read_pictures(picture_file(sup))


def test_align_takes_them(sup, capsys):
    assert main(["align", str(sup)]) == 0
    assert [row.split(",")[2] for row in capsys.readouterr().out.splitlines()[1:]] == ["Marit", "Idris"]


def test_an_alphabet_that_the_model_lacks_gets_advice(tmp_path):
    try:
        font = ImageFont.truetype("DejaVuSans.ttf", 36)
    except OSError:
        pytest.skip("no typeface with Cyrillic letters")
    cues = [(1, 2, "Кто оставил купол открытым на всю ночь?\nЯ ждал комету, а она не пришла.")]
    with pytest.raises(PictureSubtitlesError, match=r"alphabet.*`ffmpeg -i '.*a b\.sup' -map 0:0"):
        read_pictures(picture_file(write_sup(tmp_path / "a b.sup", cues, font=font)))


def test_half_of_a_pair_says_what_is_missing(tmp_path):
    (tmp_path / "a.idx").write_text("# VobSub index file, v7\n")
    with pytest.raises(InputError, match=r"a\.sub is missing"):
        picture_file(tmp_path / "a.idx")


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=6), st.integers(0, 30_000))
def test_a_damaged_file_gives_cues_or_a_clear_error(sup, changes, length):
    data = bytearray(sup.read_bytes())
    for at, value in changes:
        data[at] = value
    sup.with_name("damaged.sup").write_bytes(data[:length])
    with contextlib.suppress(InputError):
        track = picture_file(sup.with_name("damaged.sup"))
        assert all(cue.end_s > cue.start_s and cue.pictures for cue in (track.cues() if track else ()))


@needs_ffmpeg
def test_real_teletext_gets_the_command_that_extracts_it(data, video, tmp_path):
    real = data / "broadcast/tsduck-143.ts"
    with pytest.raises(PictureSubtitlesError, match=r"teletext.*`ffmpeg .* -map 0:7 out\.srt`"):
        read_text_track(probe(real), None, read_pictures)
    only = tmp_path / "teletext.ts"
    options = ["-map", "0:v", "-map", "1:7", "-c", "copy", "-frames:s", "2"]
    subprocess.run(["ffmpeg", "-v", "quiet", "-i", video, "-i", real, *options, only], check=True)
    with Stream(str(only), speed=math.inf) as stream:
        assert any("teletext" in item.detail for item in stream if isinstance(item, Notice))
