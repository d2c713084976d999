import numpy as np
import pytest
from made_videos import read, scenery, times_of, write_video

from onscreen.drivers.video import probe
from onscreen.drivers.video_decoding import Picture
from onscreen.drivers.video_spans import SpanReader


def decoded_sooner(packet):
    """With temporal layers, x265 stamps some frames as decoded after they are shown."""
    packet.dts -= 4
    return packet


# Encoders that place their frames by rote, with no regard for cuts.
X264 = "b-adapt=0:scenecut=0"
X265 = "log-level=none:pools=none:b-adapt=0:scenecut=0"
FILES = {
    "pyramid.mp4": {"options": {"x264-params": X264, "bf": "3", "g": "30"}},
    "open.ts": {"options": {"x264-params": f"{X264}:open-gop=1:b-pyramid=none", "g": "15"}},
    "fast.mkv": {"options": {"x264-params": X264, "bf": "3"}, "rate": 60},
    "hevc.mkv": {"codec": "libx265", "options": {"x265-params": X265, "bf": "3"}},
    "layers.mp4": {
        "codec": "libx265",
        "options": {"x265-params": f"{X265}:temporal-layers=4", "bf": "7", "g": "28"},
        "edit": decoded_sooner,
    },
    "mpeg2.ts": {"codec": "mpeg2video", "options": {"sc_threshold": "1000000000"}},
    "mpeg4.mp4": {"codec": "mpeg4", "options": {"sc_threshold": "1000000000"}},
}


def pictures(path, *, skipping):
    reader = SpanReader(probe(path), None, None, skipping=skipping)
    found = [each for each in reader if isinstance(each, Picture)]
    assert not reader.notes
    return found


def shots_of(frames):
    return lambda index, size: np.roll(scenery(index // frames, size), index, axis=1)


@pytest.mark.parametrize("name", FILES)
def test_skipping_harms_no_other_frame_and_each_can_be_had_later(tmp_path, name):
    path = write_video(tmp_path / name, count=60, **FILES[name])
    whole = {each.time_s: each.frame.to_ndarray() for each in pictures(path, skipping=False)}
    decoded = pictures(path, skipping=True)
    skipped = [each.skipped for each in decoded if each.skipped]

    assert len(skipped) >= 15
    assert sorted(each.time_s for each in decoded + skipped) == list(whole)
    assert all(np.array_equal(each.frame.to_ndarray(), whole[each.time_s]) for each in decoded)
    for each in skipped:
        again = each.decode().to_ndarray().astype(float)
        assert min(whole, key=lambda time_s: np.abs(again - whole[time_s]).mean()) == each.time_s


@pytest.mark.parametrize("name", FILES)
def test_cuts_are_exact_wherever_they_fall(tmp_path, name):
    runs = read(write_video(tmp_path / name, count=143, paint=shots_of(11), **FILES[name]))
    times_s = times_of(runs)
    assert len(times_s) == 143
    assert [run.info.times_s[0] for run in runs if run.info.starts_shot] == times_s[11::11].tolist()


@pytest.mark.parametrize("how", [{"rate": 15}, {"options": {"flags": "+ildct+ilme"}}])
def test_slow_video_and_fields_are_decoded_whole(tmp_path, how):
    assert not any(each.skipped for each in pictures(write_video(tmp_path / "a.ts", **how), skipping=True))


def test_skipping_stops_once_going_back_costs_more_than_it_saves(tmp_path):
    options = {"x264-params": X264, "bf": "3", "g": "100"}
    reader = SpanReader(
        probe(write_video(tmp_path / "a.mp4", count=200, options=options)), None, None, skipping=True
    )
    fetched = [each.time_s for each in reader if getattr(each, "skipped", None) and each.skipped.decode()]
    assert 0 < max(fetched) < 3
