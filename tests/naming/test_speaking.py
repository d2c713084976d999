import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onscreen.actors.speaker_detector import SpeakerDetector
from onscreen.protocol.evidence import MOUTH, SPEAKING
from onscreen.protocol.messages import Findings, RunInfo, Tracklet
from onscreen.protocol.records.analysis import Sound, series_by_frame
from onscreen.vision.speaking import SpeakingJudge, frames_to_measure, measure_lips

TIMES_S = np.arange(50) / 25


def syllables(times_s, rate_hz=3.7):
    return 0.5 - 0.5 * np.cos(2 * np.pi * rate_hz * times_s)


def mouths(opening, sway_px=0.0):
    """A textured face whose lower part drops by up to two pixels."""
    texture = cv2.resize(
        np.random.default_rng(1).integers(40, 220, (12, 10), np.uint8), (40, 48), None, 0, 0, 2
    )
    y, x = np.mgrid[:40, :32].astype(np.float32) + 4
    jaw = np.clip((y - 28) / 4, 0, 1)
    return np.array(
        [
            cv2.remap(
                texture,
                x + np.float32(sway_px * np.sin(n)),
                y - np.float32(2 * open_by) * jaw,
                cv2.INTER_CUBIC,
            )
            for n, open_by in enumerate(opening)
        ]
    )


def speaking(crops, loudness):
    judge = SpeakingJudge()
    judge.hear(Sound(first=0, level_db=(-50 + 30 * loudness).astype(np.float32)))
    return judge.judge(1, TIMES_S, *measure_lips(crops, np.zeros(len(crops)))).mean()


def test_a_mouth_in_step_with_the_sound_beats_one_out_of_step_and_a_swaying_head():
    heard = syllables(np.arange(100) / 50 - 0.04)
    in_step = speaking(mouths(syllables(TIMES_S)), heard)
    out_of_step = speaking(mouths(syllables(TIMES_S, 2.3)), heard)
    swaying = speaking(mouths(0 * TIMES_S, sway_px=0.6), heard)
    assert in_step > out_of_step + 1
    assert in_step > 0 > swaying


def test_lips_alone_decide_when_there_is_no_sound():
    none = np.full(100, np.nan)
    assert speaking(mouths(syllables(TIMES_S)), none) > 0 > speaking(mouths(0 * TIMES_S, sway_px=0.6), none)


def test_a_repeated_frame_is_not_a_still_mouth():
    change, _ = measure_lips(mouths([0, 0.5, 0.5, 1]), np.zeros(4))
    assert change[2] > 0.6 * change[1] > 1


def irregular(times_s, seed):
    """Syllables with no beat, so that no other lag fits them."""
    return np.interp(times_s, np.arange(400) / 8, np.random.default_rng(seed).random(400))


def through_the_stage(seeds, lag_s=0.04, rate=25, run_frames=50, seconds=12):
    """Each face's log-odds in every frame. The sound follows seed 0, and None is a still mouth."""
    times_s = np.arange(seconds * rate + 1) / rate
    crops = [mouths(0 * times_s if seed is None else irregular(times_s, seed)) for seed in seeds]
    levels_db = np.float32(-40 + 20 * irregular((np.arange(seconds * 50) + 0.5) / 50 - lag_s, 0))
    detector, outputs = SpeakerDetector(None), []
    for first in range(0, len(times_s) - 1, run_frames):
        run = slice(first, first + run_frames + 1)
        low, high = (round(time_s * 50) for time_s in times_s[run][[0, -1]])
        sound = Sound(first=low, level_db=levels_db[low:high])
        info = RunInfo(
            span="", index=0, times_s=times_s[run], starts_shot=False, ends_span=False, sound=sound
        )
        zeros = np.zeros(len(info.times_s))
        unused = dict.fromkeys(("boxes", "scores", "yaw_deg", "first_points", "last_points"), zeros)
        tracklets = [
            Tracklet(first=0, mouths=own[run], crops=[], track=n, **unused) for n, own in enumerate(crops)
        ]
        (findings,) = detector.feed(Findings(info=info, tracklets=tracklets))
        pieces, mouths_seen = findings.stretch().tracks, findings.observations
        outputs.append([each[1:] for each in series_by_frame(pieces, mouths_seen, MOUTH, SPEAKING)])
    return np.hstack(outputs)


@pytest.mark.parametrize(
    "how", [{}, {"lag_s": 0.2}, {"lag_s": -0.08}, {"rate": 60, "run_frames": 120}, {"run_frames": 2}], ids=str
)
def test_the_speaker_is_found_at_any_lag_frame_rate_and_length_of_run(how):
    speaker, mouthing, still = through_the_stage([0, 1, None], **how)[:, -100:].mean(axis=1)
    assert speaker > 2
    assert speaker > mouthing + 2
    assert still < -2


def test_dubbed_lips_still_count():
    dubbed, still = through_the_stage([1, None]).mean(axis=1)
    assert dubbed > 0.5 > -2 > still


def test_what_comes_later_changes_nothing():
    short = through_the_stage([0, 1], seconds=4)
    assert np.array_equal(through_the_stage([0, 1], seconds=8)[:, :100], short)


@given(st.integers(1, 130), st.sampled_from([5, 24, 30, 50, 60, 120]))
def test_the_measured_frames_span_the_run(count, rate):
    frames = frames_to_measure(np.arange(count) / rate)
    assert (frames[0], frames[-1]) == (0, count - 1)
    assert (np.diff(frames) > 0).all()
    assert len(frames) <= 2 + 30 * count / rate
