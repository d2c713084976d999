import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from onscreen.naming.retiming import retime
from onscreen.protocol.records.analysis import Sound
from onscreen.protocol.records.dialogue import Dialogue, Line


def programme(seconds=600, seed=0, sound=True, faces=True):
    """Two people in one shot, who speak at irregular times."""
    random, cues, time_s = np.random.default_rng(seed), [], 4.0
    while time_s < seconds - 8:
        length_s = random.uniform(0.8, 3.5)
        cues.append(
            (time_s, time_s + length_s, str(random.choice(["Oda", "Piet"])), "la " * round(5 * length_s))
        )
        time_s += length_s + random.choice([0.1, 0.6, 2.5])
    tracks = [made_up.track(0, seconds * 25, box) for box in (made_up.LEFT, made_up.RIGHT)]
    steps_s = np.arange(seconds * 50) / 50
    level_db = random.normal(-55, 1.5, len(steps_s))
    for track, name in zip(tracks, ["Oda", "Piet"], strict=True):
        track.speaking = random.normal(-1.5, 2, seconds * 25)
        for start_s, end_s, speaker, _ in cues:
            if speaker == name:
                track.speaking[slice(*track.times_s.searchsorted((start_s, end_s)))] += 3
                during = slice(*steps_s.searchsorted((start_s, end_s)))
                level_db[during] += 25 - 10 * np.cos(25 * steps_s[during])
    analysis = made_up.analysis(tracks * faces, frames=seconds * 25)
    analysis.sound = Sound(first=0, level_db=np.float32(level_db if sound else level_db * np.nan))
    return made_up.dialogue(*cues), analysis


def moved(dialogue, to):
    lines = [
        replace(x, start_s=max(to(x.start_s), 0), end_s=max(to(x.start_s) + x.end_s - x.start_s, 0))
        for x in dialogue.lines
    ]
    return replace(dialogue, lines=sorted(lines, key=lambda line: line.start_s))


def errors_s(found, truth):
    return np.array([abs(line.start_s - truth.lines[line.cue].start_s) for line in found.lines])


@pytest.mark.parametrize("clues", [{}, {"sound": False}, {"faces": False}], ids=str)
@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (lambda t: t + 20, "s late"),
        (lambda t: t - 1.5, "s early"),
        (lambda t: t * 23.976 / 25, "timed for 25 frames a second instead of 23.976"),
        (lambda t: t * 1.012, "s later each minute"),
        (lambda t: t + 150 * (t > 310), "s later at 5:1"),
        (lambda t: t - 4 * (t > 310), "s earlier at 5:"),
    ],
)
def test_a_fault_is_mended_and_told(fault, told, clues):
    dialogue, analysis = programme(**clues)
    retimed = retime(moved(dialogue, fault), analysis)
    assert np.mean(errors_s(retimed, dialogue) < 0.4) > 0.97
    assert told in retimed.notes[0]
    assert retime(retimed, analysis) is retimed


def test_lines_before_a_jump_keep_their_exact_times():
    dialogue, analysis = programme()
    jumping = moved(dialogue, lambda t: t + 40 * (t > 310))
    retimed = retime(jumping, analysis)
    assert retimed.lines[:50] == jumping.lines[:50]
    assert retimed.lines[-1] != jumping.lines[-1]


def test_signs_and_parts_of_cues_move_with_the_speech():
    dialogue, analysis = programme(120)
    first = dialogue.lines[0]
    dialogue.lines[:1] = [
        Line(cue=-1, start_s=1, end_s=2, text="[gulls]", spoken=False),
        replace(first, share=(0, 0.5)),
        replace(first, share=(0.5, 1)),
    ]
    sign, one, two, *_ = retime(moved(dialogue, lambda t: t + 6), analysis).lines
    assert sign.start_s == pytest.approx(1, abs=0.3)
    assert (one.start_s, one.end_s, one.share) == (two.start_s, two.end_s, (0, 0.5))


@pytest.mark.parametrize(
    "clues", [{}, {"sound": False}, {"faces": False}, {"sound": False, "faces": False}], ids=str
)
@pytest.mark.parametrize("seconds", [15, 600])
def test_right_subtitles_stay_even_when_they_outrun_the_video(seconds, clues):
    dialogue, analysis = programme(**clues)
    analysis.video.duration_s = seconds
    analysis.sound.level_db = analysis.sound.level_db[: seconds * 50]
    for track in analysis.tracks:
        track.times_s, track.speaking = track.times_s[: seconds * 25], track.speaking[: seconds * 25]
    assert retime(dialogue, analysis) is dialogue


def test_right_subtitles_stay_under_loud_music():
    dialogue, analysis = programme(faces=False)
    beats = np.arange(len(analysis.sound.level_db)) / 23 % 1
    analysis.sound.level_db = np.maximum(analysis.sound.level_db, -10 - 15 * beats)
    assert retime(dialogue, analysis) is dialogue


@pytest.mark.parametrize("seed", range(1, 5))
def test_another_programmes_subtitles_are_not_forced_to_fit_and_name_nobody(seed):
    dialogue, _ = programme(seed=seed)
    found = retime(dialogue, programme()[1])
    assert not errors_s(found, dialogue).any()
    assert not any(line.speaker for line in found.lines)
    assert "another programme's" in found.notes[-1]


@pytest.mark.parametrize("shift_s", [-2, 2])
def test_a_rendered_scene_is_retimed(demo_result, shift_s):
    dialogue, analysis = demo_result.dialogue, demo_result.analysis
    assert retime(dialogue, analysis) is dialogue
    assert errors_s(retime(moved(dialogue, lambda t: t + shift_s), analysis), dialogue)[1:].max() < 0.3


@given(
    st.lists(st.tuples(st.floats(0, 40) | st.floats(0, 1e6), st.floats(0, 5) | st.floats(0, 1e4)), max_size=8)
)
def test_any_cues_come_back_whole_and_in_order(spans):
    dialogue = made_up.dialogue(
        *((start_s, start_s + length_s, "Oda", "Yes.") for start_s, length_s in sorted(spans))
    )
    lines = retime(dialogue, programme(30)[1]).lines
    assert sorted(line.cue for line in lines) == list(range(len(spans)))
    assert all(0 <= line.start_s <= line.end_s for line in lines)
    assert lines == sorted(lines, key=lambda line: line.start_s)


def test_a_single_frame_is_no_trouble():
    dialogue = made_up.dialogue((0, 2, "Oda", "Yes."))
    assert retime(dialogue, made_up.analysis([made_up.track(0, 1)], frames=1)) is dialogue
    assert retime(Dialogue(), made_up.analysis()) == Dialogue()
