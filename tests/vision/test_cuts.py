import csv

import cv2
import numpy as np
import pytest
from made_videos import read, scenery

from onscreen.vision.cuts import CutDetector

SIZE = (320, 180)


def shot(seed, count, speed_px=1):
    wide = np.hstack([scenery(seed * 10 + part, SIZE) for part in range(4)])
    return [wide[:, index * speed_px : index * speed_px + SIZE[0]] for index in range(count)]


def cuts_in(frames, **how):
    detector = CutDetector(**how)
    answers = [cut for frame in frames for cut in detector.feed(frame)] + detector.flush()
    assert len(answers) == len(frames)
    return np.flatnonzero(answers).tolist()


def letterboxed(frame):
    return cv2.rectangle(np.pad(frame, ((40, 40), (0, 0))), (270, 15), (300, 50), 255, -1)


@pytest.mark.parametrize("look_ahead", [0, 2])
@pytest.mark.parametrize("change", [np.copy, lambda frame: frame // 5, letterboxed])
def test_cuts_even_around_three_frame_shots(change, look_ahead):
    frames = shot(1, 20) + shot(2, 3) + shot(1, 3) + shot(3, 20) + shot(4, 1)
    assert cuts_in([change(frame) for frame in frames], look_ahead=look_ahead) == [20, 23, 26, 46]


@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("gain", [1.3, 20])
def test_a_flash_is_no_cut(length, gain):
    frames = shot(1, 30)
    frames[10 : 10 + length] = [cv2.convertScaleAbs(frames[10], alpha=gain, beta=20)] * length
    assert cuts_in(frames) == []


def test_a_light_switched_on_is_no_cut():
    assert cuts_in([frame // 2 if index < 10 else frame for index, frame in enumerate(shot(1, 30))]) == []


def test_fast_motion_and_repeated_frames_are_no_cuts():
    frames = shot(1, 30, speed_px=14)
    assert cuts_in([frames[0]] * 10 + frames + shot(2, 20, speed_px=14)) == [40]
    assert cuts_in([frame for frame in frames for _ in range(3)]) == []


def test_one_head_for_another_before_the_same_backdrop():
    frames = [scenery(0, SIZE) for _ in range(20)]
    for index, frame in enumerate(frames):
        frame[25:115, 120:200] = cv2.resize(scenery(1 + index // 10)[:50, :40], (80, 90))
    assert cuts_in(frames) == [10]


def test_a_dissolve_is_a_cut():
    shares = np.clip((np.arange(60) - 20) / 20, 0, 1)
    frames = [cv2.addWeighted(scenery(1, SIZE), 1 - share, scenery(2, SIZE), share, 0) for share in shares]
    cuts = cuts_in(frames)
    assert len(cuts) == 1
    assert 28 <= cuts[0] <= 40


def test_grain_in_the_dark_is_no_cut():
    assert cuts_in(np.random.default_rng(0).integers(14, 22, (30, 36, 64), np.uint8)) == []


@pytest.mark.parametrize("name", ["office/video.mkv", "flat/video.mp4", "trio/video.mp4", "studio/video.ts"])
def test_real_scenes(data, name):
    path = data / "scenes" / name
    with (path.parent / "cuts.csv").open() as file:
        kinds = {float(row["time_s"]): row["kind"] for row in csv.DictReader(file)}
    found = {round(float(run.info.times_s[0]), 3) for run in read(path) if run.info.starts_shot}
    assert {time_s for time_s, kind in kinds.items() if kind == "cut"} <= found <= set(kinds)
