"""Each format is read back by its own ecosystem's reader."""

import csv
import io
import json
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import made_up
import made_videos
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.app.cli import main
from onscreen.app.exports import FORMATS
from onscreen.app.exports.export import export
from onscreen.app.exports.timecodes import Timebase
from onscreen.app.results.folder import save_result
from onscreen.app.review.review import Review
from onscreen.drivers.video import probe
from onscreen.protocol.errors import InputError

AWKWARD = '=Zoë "<b>&{\\an8}-->\n\x07/..'
SHOWN = '=Zoë "<b>&{\\an8}--> \ufffd/..'
NTSC = [Fraction(24000, 1001), Fraction(30000, 1001), Fraction(60000, 1001)]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return save_result(tmp_path_factory.mktemp("out") / "the harbour", *made_up.scene(second=AWKWARD), "")


def exported(result, format, tmp_path, *options):
    path = tmp_path / f"export.{format}"
    assert main(["export", str(result.folder), "--format", format, "--out", str(path), *options]) == 0
    return str(path)


def test_vtt(result, tmp_path):
    cues = pytest.importorskip("webvtt").read(exported(result, "vtt", tmp_path))
    assert [(cue.start, cue.text) for cue in cues][1] == ("00:00:02.500", "It always is.")
    assert [cue.voice for cue in cues][::2] == ["Ines", "Radio"]
    assert "<b>" not in (tmp_path / "export.vtt").read_text(encoding="utf-8")


def test_srt_names_are_not_markup(result, tmp_path):
    path = exported(result, "srt", tmp_path)
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        cues = list(pytest.importorskip("srt").parse(file.read()))
    assert (cues[0].start.total_seconds(), cues[0].content) == (0.5, "Ines: The ferry is late.")
    assert cues[1].content.replace("\u2060", "") == f"{SHOWN}: It always is."
    with av.open(path) as container:  # As players read it.
        shown = [cue.ass.decode() for packet in container.demux() for cue in packet.decode()]
    assert "b>" in shown[1] and "{\\b1}" not in shown[1] and "{\\an8}" not in shown[1]


def test_with_no_text_subtitles_say_who_is_on_screen(tmp_path):
    analysis, _, labels = made_up.scene()
    labels.line_tracks = []
    result = save_result(tmp_path / "a", analysis, made_up.dialogue(), labels, "")
    cues = pytest.importorskip("webvtt").read(exported(result, "vtt", tmp_path))
    assert [(cue.start_in_seconds, cue.text) for cue in cues] == [
        (0, "Ines"),
        (2, "Ines, Tobias"),
        (4, "Ines"),
    ]


def test_json_and_csv(result, capsys):
    main(["export", str(result.folder), "--format", "json"])
    (video,) = json.loads(capsys.readouterr().out)["videos"]
    assert [person["name"] for person in video["cast"]] == ["Ines", AWKWARD]
    assert video["cast"][0]["appearances"] == [{"start_s": 0, "end_s": 6}]
    assert [line["track"] for line in video["lines"]] == [0, 1, None]
    main(["export", str(result.folder), "--format", "csv", "--timecode", "10:00:00:00"])
    row = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))[1]
    assert (row["name"], row["timecode_in"], row["timecode_out"]) == (
        f"'{AWKWARD}",
        "10:00:02:00",
        "10:00:04:00",
    )


def test_rttm(result, tmp_path):
    files = pytest.importorskip("pyannote.database.util").load_rttm(exported(result, "rttm", tmp_path))
    turns = [
        (turn.start, turn.end, name) for turn, _, name in files["the_harbour"].itertracks(yield_label=True)
    ]
    assert turns[::2] == [(0.5, 2.0, "Ines"), (6.0, 8.0, "Radio")] and turns[1][2].startswith("=Zoë__<b>")


def test_eaf_has_no_overlap_within_a_tier(tmp_path):
    analysis, dialogue, labels = made_up.scene(second=AWKWARD)
    dialogue.lines[2].speaker, dialogue.lines[2].start_s = "Ines", 1.5
    result = save_result(tmp_path / "a", analysis, dialogue, labels, "")
    tier = pytest.importorskip("pympi").Eaf(exported(result, "eaf", tmp_path)).get_annotation_data_for_tier
    assert tier(f"{SHOWN} on screen") == [(2000, 4000, SHOWN)]
    assert tier("Ines speaking") == [(500, 8000, "The ferry is late. Fog until noon.")]
    assert len(tier("shots")) == 3


def test_mot(result, tmp_path):
    table = pytest.importorskip("motmetrics").io.loadtxt(exported(result, "mot", tmp_path))
    assert len(table) == 250 and table.index[0] == (1, 1) and table.index[-1] == (250, 4)
    assert table.loc[51, 2][["X", "Y", "Width", "Height"]].tolist() == [768, 144, 256, 216]


@pytest.mark.parametrize(
    ("rate", "first", "timecode"), [(NTSC[0], 172_811, "02:00:00:11"), (NTSC[1], 217_584, "02:00:52:24")]
)
def test_markers_are_frame_exact_two_hours_in(tmp_path, rate, first, timecode):
    otio = pytest.importorskip("opentimelineio")
    # As in Matroska: times in whole milliseconds, and sound that starts before the picture.
    times_s = np.round(0.083 + np.arange(first + 200) / float(rate), 3)
    track = made_up.track(first, 77, frame_times_s=times_s)
    analysis = made_up.analysis([track], frame_times_s=times_s, cuts_s=[times_s[first - 5]])
    analysis.video.frame_rate = rate.as_integer_ratio()
    result = save_result(tmp_path / "a", analysis, made_up.dialogue(), made_up.labels(AWKWARD), "")

    (clip,) = otio.adapters.read_from_file(exported(result, "otio", tmp_path)).find_clips()
    (marker,) = clip.markers
    assert (marker.name, clip.duration().value) == (SHOWN, first + 200)
    assert (marker.marked_range.start_time.value, marker.marked_range.duration.value) == (first, 77)
    assert marker.marked_range.start_time.to_timecode(float(rate), False) == timecode

    shots = otio.adapters.read_from_file(exported(result, "edl", tmp_path), rate=float(rate)).find_clips()
    assert [shot.duration().value for shot in shots] == [first - 5, 205]
    (marker,) = shots[1].markers
    assert marker.marked_range.start_time.value == first and marker.name.startswith(SHOWN)
    if rate > 24:
        dropping = exported(result, "edl", tmp_path, "--timecode", "01:00:00;00")
        shots = otio.adapters.read_from_file(dropping, rate=float(rate)).find_clips()
        assert shots[1].source_range.start_time.value == 107_892 + first - 5


@given(st.sampled_from(NTSC), st.integers(0, 2_000_000))
def test_timecodes_agree_with_opentime_and_read_back(rate, frame):
    opentime = pytest.importorskip("opentimelineio").opentime
    timecode = Timebase(rate, drops=rate > 24).timecode(frame)
    assert timecode == opentime.RationalTime(frame, float(rate)).to_timecode()
    assert Timebase._starting(rate, 0, timecode).first == frame


@pytest.mark.parametrize("timecode", ["10:00", "00:00:00:30", "00:01:00;01"])
def test_a_timecode_that_no_frame_has_is_refused(timecode):
    with pytest.raises(InputError, match="not a timecode"):
        Timebase._starting(NTSC[1], 0, timecode)


def filmed(tmp_path, name="harbour.mkv", **options):
    analysis, dialogue, labels = made_up.scene(second="Zoë 李")
    usual = {"count": 250, "size": (320, 180), "paint": lambda _, size: np.full(size[::-1], 128, np.uint8)}
    analysis.video = probe(made_videos.write_video(tmp_path / name, **usual | options))
    return save_result(tmp_path / "out", analysis, dialogue, labels, "")


def test_the_videos_own_timecode_is_used(tmp_path):
    stamp = lambda container, _: container.metadata.update(timecode="09:59:58:00")  # noqa: E731
    (path,) = export(filmed(tmp_path, "harbour.mov", prepare=stamp, sounds=()), "edl", tmp_path / "a.edl")
    assert "* LOC: 10:00:00:00 RED     Zoë 李 (until 10:00:02:00)" in path.read_text(encoding="utf-8")


def test_mp4_has_every_frame_its_sound_and_boxes(tmp_path):
    result = filmed(tmp_path, start_s=7, sounds=({"layout": "5.1"},))
    command = [sys.executable, "-m", "onscreen", "export", result.folder, "--format", "mp4"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    for source in (exported(result, "mp4", tmp_path), io.BytesIO(piped)):
        with av.open(source) as container:
            frames = list(container.decode(video=0, audio=0))
        pictures = [frame for frame in frames if isinstance(frame, av.VideoFrame)]
        sounds = [frame for frame in frames if isinstance(frame, av.AudioFrame)]
        assert len(pictures) == 250 and (pictures[0].width, pictures[0].height) == (320, 180)
        blue, _, red = pictures[10].to_ndarray(format="bgr24")[60, 32].tolist()
        assert blue > red + 50 and np.ptp(pictures[170].to_ndarray(format="bgr24")) < 8
        loud = [s.time - pictures[0].time for s in sounds if np.abs(s.to_ndarray()).max() > 0.1]
        assert max(loud) > 9 and all((time_s + 0.06) % 1 < 0.6 for time_s in loud)


@pytest.mark.parametrize(
    ("size", "options", "matrix"),
    [
        ((1280, 64), {}, "ITU709"),  # What players take for granted at this width,
        ((320, 180), {}, "ITU601"),  # and at this.
        ((1280, 64), {"options": {"colorspace": "smpte170m"}}, "ITU601"),
        ((320, 180), {"options": {"colorspace": "bt709", "color_range": "pc"}}, "ITU709"),
        ((321, 181), {"codec": "ffv1", "pix_fmt": "yuv444p10le"}, "ITU601"),
        ((320, 180), {"codec": "ffv1", "pix_fmt": "bgr0"}, None),
    ],
)
def test_mp4_keeps_the_colours_that_a_player_shows(tmp_path, size, options, matrix):
    green = lambda _, size: np.full((*size[::-1], 3), (40, 190, 70), np.uint8)  # noqa: E731
    result = filmed(tmp_path, count=10, rate=1, size=size, paint=green, sounds=(), **options)
    corners = []
    for path, stated in ((result.video_file, matrix), (exported(result, "mp4", tmp_path), None)):
        with av.open(path) as container:
            picture = next(container.decode(video=0)).to_ndarray(format="bgr24", src_colorspace=stated)
        corners.append(picture[-4, -4].astype(int))
    assert np.abs(corners[0] - corners[1]).max() <= 5


def test_mp4_is_upright_and_marks_faces_at_the_edge_of_the_picture(tmp_path):
    sideways = lambda _, stream: stream.set_display_rotation(-90)  # noqa: E731
    result = filmed(
        tmp_path, "a.mp4", count=10, rate=1, paint=made_videos.marked, prepare=sideways, sounds=()
    )
    result.analysis.tracks[0].boxes[:] = -0.1, 0.9, 0.5, 0.3
    with av.open(*export(result, "mp4", tmp_path / "drawn.mp4")) as container:
        picture = next(container.decode(video=0)).to_ndarray(format="bgr24")
    assert picture.shape == (320, 180, 3)
    assert made_videos.mark_in(picture[:200])[:2] == pytest.approx((0.75, 0.4), abs=0.02)
    blue, _, red = picture[280, 1].tolist()
    assert blue > red + 50


def test_a_video_that_moved_with_its_result_is_found_even_after_a_review(tmp_path):
    (tmp_path / "server").mkdir()
    filmed(tmp_path / "server", count=10, rate=1, sounds=())
    desk = (tmp_path / "server").rename(tmp_path / "desk")
    with Review(desk / "out") as review:
        review.rename("Ines", "Agnes")
    assert '"./../harbour.mkv"' in (desk / "out" / "report.html").read_text(encoding="utf-8")
    assert probe(*export(desk / "out", "mp4", tmp_path / "drawn.mp4")).duration_s == pytest.approx(10, abs=1)


def test_exporting_into_the_videos_folder_spares_what_may_be_an_original(tmp_path):
    result = filmed(tmp_path, count=10, rate=1, sounds=())
    (tmp_path / "Subs").mkdir()
    for format, name in [("srt", "Subs/out.srt"), ("mot", "out.txt"), ("mp4", "out.mp4")]:
        (tmp_path / name).write_text("kept")
        with pytest.raises(InputError, match="may be an original"):
            export(result, format, (tmp_path / name).parent)
        assert (tmp_path / name).read_text() == "kept"
    for format, folder in [("edl", tmp_path), ("srt", f"{tmp_path}/exports/")]:
        assert export(result, format, folder) == export(result, format, folder)


def test_one_video_is_not_drawn_on_for_several_results(tmp_path):
    result = filmed(tmp_path, count=10, rate=1, sounds=())
    shutil.copytree(result.folder, tmp_path / "second")
    with pytest.raises(InputError, match="video of 2 results"):
        export(tmp_path, "mp4", f"{tmp_path}/drawn/", video=result.video_file)


def test_nothing_of_the_users_is_overwritten(tmp_path):
    result = filmed(tmp_path, sounds=())
    for format, out in [("mp4", result.video_file), ("csv", result.folder / "faces.csv")]:
        with pytest.raises(InputError, match="another --out"):
            export(result, format, out)
    (tmp_path / "old.mp4").write_text("kept")
    with pytest.raises(InputError, match="not a TrueType"):
        export(result, "mp4", tmp_path / "old.mp4", font=result.report)
    moved = result.video_file.rename(tmp_path / "moved.mkv")
    with pytest.raises(InputError, match="--video"):
        export(result, "mp4", tmp_path / "old.mp4")
    assert (tmp_path / "old.mp4").read_text() == "kept" and not list(tmp_path.glob(".*"))
    assert probe(*export(result, "mp4", tmp_path / "old.mp4", video=moved)).duration_s == pytest.approx(10)


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"mp4"}))
def test_several_results_one_empty_and_one_of_a_stream(tmp_path, format):
    stream = made_up.scene()
    stream[0].video.path = "rtsp://user:secret@camera/1"
    save_result(tmp_path / "in" / "day" / "a", *stream, "")
    save_result(tmp_path / "in" / "a", made_up.analysis(frames=1), made_up.dialogue(), made_up.labels(), "")
    written = export(tmp_path / "in", format, f"{tmp_path}/out/")
    assert [path.relative_to(tmp_path).as_posix().partition(".")[0] for path in written] == [
        "out/a",
        "out/day/a",
    ]
    assert written[1].stat().st_size and b"secret" not in written[1].read_bytes()
    if format in ("json", "csv", "appearances", "lines", "rttm"):
        assert b"day/a" in export(tmp_path / "in", format, tmp_path / "all")[0].read_bytes()
    else:
        assert main(["export", str(tmp_path / "in"), "--format", format]) == 2
