import csv
from dataclasses import replace

import av
import numpy as np
import pysubs2
import pytest

from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.filming import film
from onscreen.drivers.rendering.scene import render_scene
from onscreen.drivers.rendering.screenplay import Character, Placement, Scene, StagedLine, StagedShot
from onscreen.drivers.rendering.voices import SAMPLE_RATE_HZ, speak

SCENE = Scene(
    cast=(Character("Zoë", 0, 220), Character("Bram", 1, 110), Character("Porter", 2)),
    shots=(
        StagedShot(1, (Placement("Zoë", x=0.3), Placement("Bram", x=0.7, yaw_deg=-80))),
        StagedShot(1, (Placement("Porter"), Placement("Bram", height=0.3), Placement("Zoë", x=3))),
        StagedShot(1),
    ),
    lines=(StagedLine("Zoë", 0.1, 0.9, "Mind the step."), StagedLine("Bram", 2.1, 2.9, "Too late.")),
    size=(160, 90),
    frames_per_s=20,
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return render_scene(SCENE, tmp_path_factory.mktemp("scene") / "new")


def test_the_text_files_hold_the_lines(files):
    assert files.script.read_text("utf-8") == "ZOË: Mind the step.\nBRAM: Too late.\n"
    cues = [(cue.start, cue.end, cue.text) for cue in pysubs2.load(str(files.subtitles))]
    assert cues == [(100, 900, "Mind the step."), (2100, 2900, "Too late.")]


def test_the_truth_marks_extras_hidden_faces_and_empty_frames(files):
    rows = list(csv.DictReader(files.truth.read_text("utf-8").splitlines()))
    assert [(row["time_s"], row["person"], row["view"]) for row in rows] == [
        ("0.500", "Zoë", "frontal"),
        ("0.500", "Bram", "profile"),
        ("1.500", "Bram", "other"),
        ("1.500", "person1", "frontal"),
        ("2.500", "", ""),
    ]
    assert float(rows[0]["x"]) + float(rows[0]["w"]) / 2 == pytest.approx(0.3, abs=0.02)


def test_the_picture_jumps_at_the_listed_cuts_alone(files):
    with av.open(str(files.video)) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 20)
    pictures = np.array([frame.to_ndarray(format="bgr24") for frame in frames], float)
    jumps = np.flatnonzero(abs(np.diff(pictures, axis=0)).mean(axis=(1, 2, 3)) > 10) + 1
    assert jumps.tolist() == [20, 40]
    assert files.cuts.read_text() == "time_s,kind\n1.000,cut\n2.000,cut\n"


def test_only_the_speakers_mouth_follows_the_decoded_sound(files):
    with av.open(str(files.video)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    frames = list(film(SCENE, speak(SCENE)))[1:20]
    middles = [round(frame.time_s * SAMPLE_RATE_HZ) for frame in frames]
    loudness = [samples[middle - 160 : middle + 160].std() for middle in middles]
    speaker, listener = np.array([[face.mouth for face in frame.faces] for frame in frames]).T
    assert np.corrcoef(speaker, loudness)[0, 1] > 0.95
    assert not listener.any()


def test_each_voice_has_its_own_pitch():
    samples = speak(SCENE).samples
    for line, pitch_hz in zip(SCENE.lines, (220, 110), strict=True):
        voice = samples[int(line.start_s * SAMPLE_RATE_HZ) : int(line.end_s * SAMPLE_RATE_HZ)]
        period = max(range(50, 200), key=lambda lag: voice[lag:] @ voice[:-lag])
        assert SAMPLE_RATE_HZ / period == pytest.approx(pitch_hz, rel=0.12)


def test_the_seed_decides_the_video(files, tmp_path):
    assert render_scene(SCENE, tmp_path).video.read_bytes() == files.video.read_bytes()
    assert render_scene(replace(SCENE, seed=1), tmp_path).video.read_bytes() != files.video.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cast": SCENE.cast[:2]}, "not in the cast: Porter"),
        ({"cast": SCENE.cast * 2}, "same name"),
        ({"shots": ()}, "needs shots"),
        ({"size": (161, 90)}, "even"),
        ({"lines": (StagedLine("Bram", 2, 4, "Wait."),)}, "within the scene"),
    ],
)
def test_an_impossible_scene_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        replace(SCENE, **change)


def test_the_demo_has_an_extra_profiles_and_a_reaction_shot():
    scene = replace(DEMO_SCENE, size=(64, 36), frames_per_s=3)
    frames = list(film(scene, speak(scene)))
    assert len(scene.cast) - len({line.speaker for line in scene.lines}) == 1
    assert any(abs(face.yaw_deg) > 70 for frame in frames for face in frame.faces)
    assert any(
        len(frame.faces) == 1 and frame.faces[0].name != line.speaker
        for line in scene.lines
        for frame in frames
        if line.start_s < frame.time_s < line.end_s
    )
