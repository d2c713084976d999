import cv2
import numpy as np

from onscreen.naming.speaking import SpeakingJudge
from onscreen.protocol.analysis import Sound
from onscreen.vision.lips import measure_lips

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
