"""Times stay right, and damage is reported."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_videos import levels_of, notes_of, read, read_spans, times_of, write_video

from onscreen.actors.frame_source import plan_spans
from onscreen.drivers.video import probe
from onscreen.drivers.video_clock import Clock


def clocked(stamps_s, splices=True):
    clock = Clock(100.0, 0.1, splices=splices)
    timed = [pair for stamp_s in stamps_s for pair in clock.feed(stamp_s, None)] + clock.flush()
    return [time_s for time_s, _ in timed]


@pytest.mark.parametrize(
    ("stamps_s", "times_s"),
    [
        ([100, 100.1, 130, 100.3], [0, 0.1, 0.2, 0.3]),
        ([100, 100.1, 7, 100.3], [0, 0.1, 0.2, 0.3]),
        ([100, 100.1, 7, 7.1], [0, 0.1, 0.2, 0.3]),
        ([100, 100.1, 9000, 9000.1], [0, 0.1, 0.2, 0.3]),
        ([100, 100.1, 130, 130.1], [0, 0.1, 30, 30.1]),
        ([100, None, 100.2, 100.2], [0, 0.1, 0.2]),
    ],
    ids=["wild ahead", "wild behind", "splice back", "splice on", "lost signal", "missing and repeated"],
)
def test_the_clock(stamps_s, times_s):
    assert clocked(stamps_s) == pytest.approx(times_s)


@given(st.lists(st.none() | st.floats(0, 300)), st.booleans())
def test_times_always_rise(stamps_s, splices):
    assert (np.diff(clocked(stamps_s, splices)) > 0).all()


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_variable_frame_rate(tmp_path, suffix):
    steps_ms = np.random.default_rng(0).choice([10, 17, 33, 40, 200], 199)
    times_s = (np.cumsum([0, *steps_ms]) / 1000).tolist()
    path = write_video(tmp_path / f"video.{suffix}", times_s=times_s, sounds=[])
    assert times_of(read(path)) == pytest.approx(times_s, abs=0.001)
    assert times_of(run for runs in read_spans(path, 4) for run in runs) == pytest.approx(times_s, abs=0.001)


@pytest.mark.parametrize("rate", [50, 60])
def test_high_rates_keep_every_frame_and_add_no_keys(tmp_path, rate):
    runs = read(write_video(tmp_path / "video.mp4", rate=rate, count=4 * rate + 1))
    assert times_of(runs) == pytest.approx(np.arange(4 * rate + 1) / rate, abs=1e-5)
    assert [len(run.pictures.keys) for run in runs] == [5, 5]


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video")])
@pytest.mark.parametrize("second_start_s", [10, 100, 5000])
def test_joined_recordings_carry_on(tmp_path, suffix, codec, second_start_s):
    parts = [
        write_video(tmp_path / f"{index}.{suffix}", codec=codec, count=100, start_s=start_s).read_bytes()
        for index, start_s in enumerate([100, second_start_s])
    ]
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))
    video, runs = probe(path), read(path)
    assert video.duration_s == pytest.approx(8.1, abs=0.2)
    assert plan_spans(video, 2) == [(None, None)]
    assert np.diff(times_of(runs)) == pytest.approx([0.04] * 199, abs=0.002)
    assert "clock jumps at 4.0 s" in notes_of(runs)
    levels = levels_of(runs)
    assert levels[312] > -12 and levels[337] < -40  # 6.25 s and 6.75 s


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_damaged_packets_are_skipped_and_reported(tmp_path, suffix):
    def spoil(packet):
        if packet.pts in range(100, 104):
            packet.update(bytes(packet)[:6] + np.random.default_rng(0).bytes(packet.size - 6))
        return packet

    path = write_video(tmp_path / f"video.{suffix}", count=250, edit=spoil)
    for runs in (read(path), [run for span in read_spans(path, 3) for run in span]):
        times_s = times_of(runs)
        assert len(times_s) >= 235
        assert times_s[-1] - times_s[0] == pytest.approx(9.96)
        assert "The picture is damaged" in notes_of(runs)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_a_hole_in_the_file_loses_only_itself(tmp_path, suffix):
    path = write_video(tmp_path / f"video.{suffix}", count=300)
    content = bytearray(path.read_bytes())
    size = len(content)
    content[size * 4 // 10 : size * 55 // 100] = bytes(size * 55 // 100 - size * 4 // 10)
    path.write_bytes(content)
    runs = read(path)
    times_s = times_of(runs)
    assert len(times_s) > 220
    assert times_s[-1] == pytest.approx(12, abs=0.1)
    assert "no new picture" in notes_of(runs)
    assert times_of(run for runs in read_spans(path, 2) for run in runs).tolist() == times_s.tolist()


@pytest.mark.parametrize(
    ("suffix", "muxer"), [("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {}), ("ts", {})]
)
def test_a_truncated_end(tmp_path, suffix, muxer):
    path = write_video(tmp_path / f"video.{suffix}", count=400, muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    runs = [run for runs in read_spans(path, 3) for run in runs]
    times_s = times_of(runs)
    assert times_s.tolist() == times_of(read(path)).tolist()
    assert 8 < times_s[-1] < 11
    assert probe(path).duration_s == pytest.approx(times_s[-1], abs=0.3)
    if suffix != "ts":  # A transport stream claims no length.
        assert notes_of(runs).count("cut short") == 1


def test_a_recording_that_starts_between_key_frames(tmp_path):
    path = write_video(tmp_path / "video.ts", count=150, options={"g": "50", "sc_threshold": "0"})
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux(video=0)][20]
    path.write_bytes(path.read_bytes()[position:])
    runs = read(path)
    assert len(times_of(runs)) == 100
    assert f"The picture before {times_of(runs)[0]:.1f} s cannot be decoded" in notes_of(runs)


def test_real_damage_is_reported_and_miscounted_packets_are_not(data):
    assert "The picture is damaged" in notes_of(read(data / "broadcast/tsduck-143.ts"))
    assert notes_of(read(data / "scenes/studio/video.ts")) == ""
