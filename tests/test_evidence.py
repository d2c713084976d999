"""A new kind of evidence is one stage, one term and one registration."""

import math
from dataclasses import replace

import numpy as np
import pytest
from made_videos import write_video

import onscreen
from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.scene import render_scene
from onscreen.protocol.evidence import EVIDENCE, EvidenceKind
from onscreen.store.gallery import GalleryFile

BADGES = EvidenceKind(stage="toy_evidence:BadgeReader", term="toy_evidence:BadgeTerm", needs="crops")


@pytest.fixture
def register():
    before = EVIDENCE.copy()
    yield EVIDENCE.append
    EVIDENCE[:] = before


@pytest.fixture(scope="module")
def two_shot(tmp_path_factory):
    shot = next(shot for shot in DEMO_SCENE.shots if len(shot.placements) == 2)
    return render_scene(
        replace(DEMO_SCENE, shots=(shot,), lines=()), tmp_path_factory.mktemp("two-shot")
    ).video


def test_it_changes_a_name_in_a_file_and_the_gallery_keeps_it_by_term(two_shot, tmp_path, register):
    assert onscreen.name(two_shot, out=tmp_path, search=False).cast == []
    register(BADGES)
    result = onscreen.name(two_shot, out=tmp_path, search=False, gallery=tmp_path / "cast.db")
    assert [face.name for face in result.on_screen(1.0)] == ["Quill", None]
    assert result.labels.tracks[result.cast[0].tracks[0].id].reasons["badge"] >= 3
    with GalleryFile(tmp_path / "cast.db") as file:
        people = file.load(result.analysis.models).people
    assert (
        max(each.evidence["badge"]["Quill"] for person in people for each in person.prototypes.values()) >= 3
    )


@pytest.mark.parametrize("engine", ["inline", "ray"])
def test_it_changes_a_name_live(two_shot, tmp_path, register, engine):
    register(BADGES)
    with onscreen.Live(two_shot, speed=math.inf, engine=engine, out=tmp_path) as live:
        ends = [event for event in live if event.kind == "label" and event.state == "end"]
    assert [label.name for label in sorted(ends, key=lambda label: label.box)] == ["Quill", None]
    assert "badge" in {each.kind for each in onscreen.load(tmp_path).analysis.observations}


def test_a_stage_gets_the_sound_or_the_frames_that_it_needs(tmp_path, register):
    video = write_video(
        tmp_path / "tone.mkv", count=125, sounds=({"wave": lambda t: 0.5 * np.sin(2000 * np.pi * t)},)
    )
    for stage, needs in (("Listener", "sound"), ("Watcher", "frames")):
        register(EvidenceKind(stage=f"toy_evidence:{stage}", term="toy_evidence:BadgeTerm", needs=needs))
    observations = onscreen.name(video, out=tmp_path / "out").analysis.observations
    samples = np.concatenate([each.values for each in observations if each.kind == "heard"])
    assert len(samples) == pytest.approx(5 * 16_000, rel=0.02)
    spectrum = np.abs(np.fft.rfft(samples[8000:72000]))
    assert spectrum.argmax() == 4000  # 1 kHz,
    assert spectrum[4000] ** 2 > 0.99 * (spectrum**2).sum()  # and unbroken from run to run.
    assert {tuple(each.values) for each in observations if each.kind == "watched"} == {(96, 160, 3)}
