"""Voices and speech to text, from a file to its result."""

import json
import shutil

import numpy as np
import pytest
from made_videos import write_video
from model_files import stand_in_campplus, tiny_whisper

import onscreen
from onscreen.actors.transcriber import Transcriber, Word
from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.voices import speak
from onscreen.store.gallery import GalleryFile

SPEECH = speak(DEMO_SCENE).samples


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "campplus.onnx").write_bytes(stand_in_campplus())
    tiny_whisper(folder / "whisper")
    return folder


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    """Five seconds with two lines, and no faces."""
    sound = {"wave": lambda times_s: np.interp(times_s * 16_000, np.arange(len(SPEECH)), SPEECH)}
    return write_video(tmp_path_factory.mktemp("radio") / "radio.mkv", count=122, sounds=(sound,))


def test_speech_without_text_has_speakers_and_the_gallery_keeps_their_voices(radio, models, tmp_path):
    result = onscreen.name(radio, out=tmp_path / "out", models=models, gallery=tmp_path / "cast.db")
    assert sum(person.speaking_time_s for person in result.unseen) == pytest.approx(4.3, abs=0.6)
    assert sum("--transcribe" in note for note in result.notes) == 1
    onscreen.export(result, "rttm", tmp_path / "radio.rttm")
    assert " Person_" in (tmp_path / "radio.rttm").read_text()
    with GalleryFile(tmp_path / "cast.db") as file:
        for voice, kept in ((result.analysis.models["voice"], True), ("another", False)):
            people = file.load(result.analysis.models | {"voice": voice}).people
            assert any(each.descriptors for person in people for each in person.prototypes.values()) == kept
    assert not onscreen.name(radio, out=tmp_path / "deaf", models=models, voices=False).unseen


def test_silence_gets_one_line(models, tmp_path):
    video = write_video(tmp_path / "mute.mkv", sounds=({"wave": np.zeros_like},))
    notes = onscreen.name(video, out=tmp_path / "out", models=models).notes
    assert sum("No speech was heard" in note for note in notes) == 1


def test_recognised_words_stand_in_for_subtitles(radio, models, tmp_path, monkeypatch):
    """The model is converted and loaded. Its weights are noise, so its words are supplied."""
    said = {0.2: "Who left the dome open all night?", 2.6: "I was waiting for the comet."}
    words = [
        Word(start_s + 0.28 * k, start_s + 0.28 * (k + 1), f" {word}", 1.0)
        for start_s, text in said.items()
        for k, word in enumerate(text.split())
    ]
    monkeypatch.setattr(Transcriber, "_words", lambda *_: words)
    script = tmp_path / "script.txt"
    script.write_text("MARIT: {}\nIDRIS: {}\n".format(*said.values()))
    options = {"out": tmp_path / "out", "models": models, "script": script, "engine": "inline"}
    with pytest.raises(onscreen.InputError, match="--transcribe"):
        onscreen.name(radio, **options)
    result = onscreen.name(radio, transcribe=True, **options)
    assert [(line.speaker, line.text) for line in result.dialogue.lines] == list(
        zip(("Marit", "Idris"), said.values(), strict=True)
    )
    monkeypatch.setattr(Transcriber, "_words", None)  # They are stored with the analysis.
    onscreen.export(onscreen.name(radio, transcribe=True, **options), "json", tmp_path / "radio.json")
    assert json.loads((tmp_path / "radio.json").read_text())["videos"][0]["recognised"]


def test_without_its_model_transcribing_gets_one_line(radio, tmp_path, caplog):
    assert not onscreen.name(radio, out=tmp_path, transcribe=True).dialogue.lines
    assert caplog.text.count("Running without speech to text") == 1


def test_a_damaged_model_is_named(radio, models, tmp_path):
    spoilt = shutil.copytree(models, tmp_path / "models")
    for file in ("whisper/model.safetensors", "campplus.onnx"):
        (spoilt / file).write_bytes((models / file).read_bytes()[:60])
        with pytest.raises(onscreen.InputError, match=f"{file.partition('/')[0]}: damaged"):
            onscreen.name(radio, out=tmp_path / "out", models=spoilt, transcribe=True)
