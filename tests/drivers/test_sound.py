import av
import numpy as np
import pytest
from av.stream import Disposition
from made_videos import beeps, levels_of, notes_of, read, tone, write_video

from onscreen.drivers.sound import Loudness


def feed(loudness, wave, start_s, end_s, rate=48000, kind="fltp", channels=1):
    for first in range(round(start_s * rate), round(end_s * rate), 1000):
        samples = np.tile(wave((first + np.arange(1000)) / rate), (channels, 1))
        samples = {
            "fltp": samples.astype(np.float32),
            "s16": (samples.T.reshape(1, -1) * 2**15).astype(np.int16),
            "u8": (samples.T.reshape(1, -1) * 2**7 + 128).astype(np.uint8),
        }[kind]
        frame = av.AudioFrame.from_ndarray(samples, kind, {1: "mono", 2: "stereo", 8: "7.1"}[channels])
        frame.rate = rate
        loudness.feed(first / rate, frame)
    return loudness


@pytest.mark.parametrize(
    ("rate", "kind", "channels"),
    [(48000, "fltp", 1), (44100, "s16", 2), (11025, "u8", 1), (8000, "s16", 1), (48000, "fltp", 8)],
)
def test_levels_lie_on_the_grid(rate, kind, channels):
    loudness = feed(Loudness(), beeps, 100.307, 112.2, rate, kind, channels)
    level_db = np.concatenate([loudness.take(step, step + 55).level_db for step in range(5050, 5600, 55)])
    loud = np.arange(550) % 50 < 25
    assert level_db[loud] == pytest.approx(-9.03, abs=0.2)
    assert level_db[~loud].max() < -40


@pytest.mark.parametrize("hz", [60, 8000])
def test_hum_and_hiss_do_not_count(hz):
    assert feed(Loudness(), lambda t: tone(t, hz), 0, 1).take(0, 45).level_db.max() < -45


def test_a_gap_is_unknown_and_the_format_may_change():
    loudness = feed(Loudness(), tone, 0, 1)
    feed(loudness, tone, 2, 3)
    feed(loudness, tone, 3, 4, rate=32000, kind="s16", channels=2)
    level_db = loudness.take(0, 200).level_db
    assert np.flatnonzero(np.isnan(level_db)).tolist() == list(range(50, 100))
    assert np.nanmin(level_db) > -10


def test_no_sound(tmp_path):
    runs = read(write_video(tmp_path / "video.mp4", sounds=[]))
    assert list(levels_of(runs)) == list(range(99))
    assert np.isnan(list(levels_of(runs).values())).all()
    assert "no readable sound" in notes_of(runs)


def test_surround_favours_the_centre(tmp_path):
    def mix(times_s):
        return np.array([beeps(times_s) if channel == 2 else tone(times_s, 700) for channel in range(6)])

    levels = levels_of(read(write_video(tmp_path / "video.mkv", sounds=[{"wave": mix, "layout": "5.1"}])))
    assert levels[62] > levels[87] + 9


@pytest.mark.parametrize(
    ("other", "wanted"),
    [
        (0, Disposition.default),
        (Disposition.default | Disposition.comment, 0),
        (Disposition.default, Disposition.original),
    ],
)
def test_the_dialogue_is_picked_from_several_tracks(tmp_path, other, wanted):
    sounds = [{"wave": tone, "disposition": other}, {"language": "swe", "disposition": wanted}]
    runs = read(write_video(tmp_path / "video.mkv", sounds=sounds))
    assert levels_of(runs)[87] < -40
    assert "Of 2 sound tracks, number 2 (swe) was used." in notes_of(runs)
