"""Finding speech in sound."""

import numpy as np
import pytest

from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.voices import speak
from onscreen.vision.speech import STEP, SpeechFinder

TIMES_S = np.arange(10 * 16_000) / 16_000
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIMES_S))


def pieces(wave, steps_at_once=100):
    samples, finder = np.int16(32767 * wave[: len(wave) // STEP * STEP]), SpeechFinder()
    starts = range(0, len(samples), steps_at_once * STEP)
    runs = ((start // STEP, samples[start : start + starts.step], start == starts[-1]) for start in starts)
    return [piece for run in runs for piece in finder.feed(*run)]


@pytest.mark.parametrize("steps_at_once", [7, 100, 10_000])
def test_each_line_is_found_however_the_sound_arrives(steps_at_once):
    found = pieces(speak(DEMO_SCENE).samples, steps_at_once)
    for line in DEMO_SCENE.lines:
        heard_s = sum(max(min(p.end_s, line.end_s) - max(p.start_s, line.start_s), 0) for p in found)
        assert heard_s > 0.8 * (line.end_s - line.start_s)
    assert all(
        0.29 < p.end_s - p.start_s < 2.01 and len(p.samples) == round(16_000 * (p.end_s - p.start_s))
        for p in found
    )


@pytest.mark.parametrize(
    "wave",
    [
        0 * NOISE,
        NOISE,
        NOISE * (1 + 0.5 * np.sin(30 * TIMES_S)),
        0.3 * np.sin(2000 * np.pi * TIMES_S),
        sum(0.03 / k * np.sin(2 * np.pi * k * hz * TIMES_S) for hz in (220, 277, 330) for k in range(1, 12)),
    ],
    ids=["silence", "noise", "applause", "line-up tone", "chord"],
)
def test_other_sounds_are_not_speech(wave):
    assert sum(piece.end_s - piece.start_s for piece in pieces(wave + NOISE / 300)) < 0.5


def test_a_stream_that_skips_keeps_its_times():
    samples, finder = np.int16(32767 * speak(DEMO_SCENE).samples[: 120 * STEP]), SpeechFinder()
    found = finder.feed(0, samples) + finder.feed(5000, samples, last=True)
    half = len(found) // 2
    assert half and [p.start_s + 100 for p in found[:half]] == pytest.approx(
        [p.start_s for p in found[half:]], abs=0.05
    )
