from itertools import pairwise

import numpy as np
import pytest
from made_videos import frames_of, levels_of, notes_of, read, read_span, read_spans, times_of, write_video

from onscreen.actors.frame_source import FrameSource, plan_spans
from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Decoder
from onscreen.protocol.errors import InputError
from onscreen.protocol.messages import Message, Progress, Settings
from onscreen.protocol.transport import encoding

OPEN_GROUPS = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0", "g": "14"}
FILES = {
    "plain.mp4": {},
    "plain.mkv": {},
    "plain.ts": {},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mpeg2.mpg": {"codec": "mpeg2video"},
    "mpeg2.ts": {"codec": "mpeg2video"},
    "mpeg2.mxf": {"codec": "mpeg2video"},
    "open.mp4": {"options": OPEN_GROUPS},
    "open.mkv": {"options": OPEN_GROUPS},
    "open.ts": {"options": OPEN_GROUPS},
    "hevc.mkv": {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime", "cpu-used": "8"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "late.mkv": {"start_s": 5000},
    "late.mp4": {"start_s": 5000},
    "late.ts": {"start_s": 40000},
    "wrapping.ts": {"start_s": 95438},  # 2**33 ticks are 95443.7 s.
}


def assert_spans_are_one_pass(spans, whole):
    expected, joined = frames_of(whole), []
    filled = [times_s for runs in spans if (times_s := times_of(runs).tolist())]
    for before, after in pairwise(filled):
        assert set(before) & set(after) == {max(before)} == {min(after)}
    for times_s in filled:
        joined += times_s[bool(joined) :]
    assert joined == times_of(whole).tolist()
    for runs in spans:
        frames = frames_of(runs)
        assert all(np.array_equal(frames[time_s], expected[time_s]) for time_s in frames.keys() & expected)
        assert [run.info.index for run in runs] == list(range(len(runs)))
        assert [run.info.ends_span for run in runs] == [False] * (len(runs) - 1) + [True]
        assert not runs[0].info.starts_shot


@pytest.mark.parametrize("name", FILES)
def test_spans_hold_the_frames_and_sound_of_one_pass(tmp_path, name):
    path = write_video(tmp_path / name, count=300, **FILES[name])
    whole, spans = read(path), read_spans(path, 3)

    times_s = times_of(whole)
    assert times_s - times_s[0] == pytest.approx(np.arange(300) / 25, abs=0.002)
    assert 0 <= times_s[0] < 0.1
    assert probe(path).duration_s == pytest.approx(12.1, abs=0.15)
    assert len(spans) == 4
    assert_spans_are_one_pass(spans, whole)
    assert notes_of(whole) == notes_of(run for runs in spans for run in runs) == ""
    for runs in [whole, *spans]:
        for step, level_db in levels_of(runs).items():
            phase = (step / 50 - times_s[0]) % 1
            if 0.1 < phase < 0.4:
                assert level_db == pytest.approx(-9, abs=2)
            elif 0.6 < phase < 0.86:
                assert level_db < -40
            elif step > 5:
                assert not np.isnan(level_db)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_sparse_key_frames_leave_spans_empty(tmp_path, suffix):
    path = write_video(tmp_path / f"sparse.{suffix}", count=300, options={"g": "180", "sc_threshold": "0"})
    spans = read_spans(path, 2)
    assert [len(times_of(runs)) for runs in spans] == [181, 1, 1, 120, 0, 0]
    assert_spans_are_one_pass(spans, read(path))


def test_almost_nothing_is_decoded_twice(tmp_path, monkeypatch):
    video = probe(write_video(tmp_path / "video.mp4", count=400, sounds=[]))
    plan, fed, feed = plan_spans(video, 4), [], Decoder.feed
    monkeypatch.setattr(Decoder, "feed", lambda self, packet: fed.append(1) or feed(self, packet))
    for bounds in plan:
        read_span(video, *bounds)
    assert 400 < len(fed) <= 400 + 3 * 4


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("bare.h264", {"sounds": []}),
        ("unindexed.flv", {}),
        ("unclosed.mkv", {"muxer": {"live": "1"}}),
        ("rolling.ts", {"options": {"intra-refresh": "1", "bf": "0"}}),
    ],
)
def test_a_file_that_cannot_be_sought_is_one_span(tmp_path, name, how):
    video = probe(write_video(tmp_path / name, count=300, **how))
    assert video.duration_s == pytest.approx(12, abs=0.2)
    assert plan_spans(video, 3) == [(None, None)]
    assert np.diff(times_of(read_span(video))) == pytest.approx([0.04] * 299, abs=0.002)


def test_spans_last_about_a_minute_and_the_last_are_shorter(tmp_path):
    video = probe(write_video(tmp_path / "slow.mp4", count=200, rate=1, sounds=[]))
    starts_s, ends_s = zip(*plan_spans(video), strict=True)
    assert starts_s[1:] == ends_s[:-1] == pytest.approx((50, 100, 125, 150, 162.5, 175, 187.5), abs=1)
    assert starts_s[0] is ends_s[-1] is None


def test_runs_cross_the_wire_and_other_messages_pass(tmp_path):
    run = read(write_video(tmp_path / "video.mp4"))[0]
    assert np.array_equal(
        encoding.decode(encoding.encode(run), Message).pictures.colour[0], run.pictures.colour[0]
    )
    progress = Progress(span="other", seconds=1)
    assert list(FrameSource(Settings(detector_path="", embedder_path=None)).feed(progress)) == [progress]


def test_a_video_that_has_gone_is_named(tmp_path):
    video = probe(path := write_video(tmp_path / "gone.mp4"))
    path.unlink()
    with pytest.raises(InputError, match=r"gone\.mp4: no such file"):
        read_span(video)


@pytest.mark.parametrize(
    "name",
    [
        "scenes/studio/video.ts",
        "scenes/trio/video.mp4",
        "broadcast/BigBuckBunny_256x144-24fps.ts",
        "broadcast/sintel-captions.ts",
        "broadcast/tsduck-025.ts",
        "talkers/bbaf2n.mpg",
    ],
)
def test_spans_of_real_files(data, name):
    video = probe(data / name)
    third_s = video.duration_s / 3
    spans = [read_span(video, *bounds) for bounds in pairwise([None, third_s, 2 * third_s, None])]
    assert_spans_are_one_pass(spans, read_span(video))
