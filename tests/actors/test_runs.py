from itertools import pairwise

import av
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from made_videos import levels_of, scenery, times_of, tone

from onscreen.actors.runs import KEY_EVERY_S, Runs
from onscreen.drivers.video_decoding import DecodedSound, Picture


def picture(time_s, shot=0):
    return Picture(time_s, av.VideoFrame.from_ndarray(scenery(shot), "gray"), 1.0)


def samples(time_s):
    frame = av.AudioFrame.from_ndarray(tone(np.arange(320) / 8000)[None].astype(np.float32), "fltp", "mono")
    frame.rate = 8000
    return DecodedSound(time_s, frame)


def gather(decoded, **lengths):
    runs = Runs("span", **lengths)
    return [run for item in decoded for run in runs.feed(item)] + list(runs.flush())


@given(
    st.lists(st.integers(3, 70), min_size=1, max_size=4),
    st.sampled_from([10, 23.976, 25, 60]),
    st.sampled_from([0.1, 2.0]),
    st.sampled_from([0.0, 2.5]),
    st.sampled_from([0.0, 0.09]),
)
def test_runs_tile_the_shots(lengths, rate, run_s, sound_wait_s, step_s):
    shots = np.repeat(np.arange(len(lengths)), lengths)
    pictures = [picture(index / rate, shot) for index, shot in enumerate(shots)]
    runs = gather(pictures, run_s=run_s, sound_wait_s=sound_wait_s, step_s=step_s)

    assert times_of(runs).tolist() == [item.time_s for item in pictures]
    starts = [round(run.info.times_s[0] * rate) for run in runs if run.info.starts_shot]
    assert starts == np.cumsum(lengths)[:-1].tolist()
    assert [run.info.ends_span for run in runs] == [False] * (len(runs) - 1) + [True]
    for before, after in pairwise(runs):
        assert (after.info.times_s[0] == before.info.times_s[-1]) != after.info.starts_shot
        assert after.info.sound.first == before.info.sound.first + len(before.info.sound.level_db)
    for run in runs:
        times_s = run.info.times_s
        assert times_s[-1] - times_s[0] < run_s + 1 / rate
        assert (run.pictures.keys[0], run.pictures.keys[-1], len(run.pictures.colour)) == (
            0,
            len(times_s) - 1,
            len(run.pictures.keys),
        )
        steps_s = np.diff(times_s[run.pictures.keys])
        assert (steps_s < KEY_EVERY_S * 4 / 3 + 1 / rate).all()
        assert (steps_s[:-1] >= KEY_EVERY_S - 1 / rate - 0.01).all()
        assert (np.diff(times_s) < max(step_s, 1 / rate) + 1e-9).all()


def test_a_span_without_frames_still_ends():
    (run,) = gather([])
    assert run.info.ends_span
    assert (len(run.info.times_s), run.pictures.grey, run.pictures.keys, run.pictures.colour) == (
        0,
        [],
        [],
        [],
    )


def test_runs_wait_for_late_sound():
    decoded = [samples(index / 25) for index in range(150)] + [picture(index / 25) for index in range(150)]
    decoded.sort(key=lambda item: item.time_s + isinstance(item, DecodedSound))
    levels = levels_of(gather(decoded))
    assert list(levels) == list(range(299))
    assert not np.isnan(list(levels.values())).any()


def test_live_runs_leave_at_once():
    runs = Runs("live", run_s=0.12, opening_run_s=0, sound_wait_s=0, look_ahead=0)
    left = [list(runs.feed(picture(index / 25, shot=int(index >= 8)))) for index in range(12)]
    sizes = [[len(run.pictures.grey) for run in batch] for batch in left]
    assert sizes == [[], [], [], [4], [], [], [4], [], [2, 1], [], [], [4]]
    assert left[8][1].info.starts_shot
