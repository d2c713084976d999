"""A rendered season of three short episodes. Only the first has text, and the last adds a stranger."""

import functools
import shutil

import pytest

from onscreen.drivers.rendering.demo import DEMO_SCENE
from onscreen.drivers.rendering.scene import render_scene
from onscreen.drivers.rendering.screenplay import Character, Placement, Scene, StagedShot

EPISODES = ("Dome.S01E01.mp4", "Dome.S01E02.mp4", "Dome.S01E03.mp4")


@functools.cache
def _later_episodes(folder):
    cast = (*DEMO_SCENE.cast, Character("Courier", looks=11))
    videos = []
    for seed, names in enumerate([("Idris", "Marit"), ("Courier", "Anselm")], 1):
        shots = tuple(
            StagedShot(1.6, (Placement(name, height=0.56, yaw_deg=(-14, 0, 14)),)) for name in names
        )
        videos.append(render_scene(Scene(cast, shots, seed=seed), folder / f"later-{seed}").video)
    return videos


@pytest.fixture
def season(demo_scene, tmp_path, tmp_path_factory):
    folder = tmp_path / "season"
    (folder / "Scripts").mkdir(parents=True)
    videos = demo_scene.video, *_later_episodes(tmp_path_factory.getbasetemp())
    for video, name in zip(videos, EPISODES, strict=True):
        shutil.copy2(video, folder / name)
    shutil.copy(demo_scene.subtitles, folder / "Dome.S01E01.en.srt")
    shutil.copy(demo_scene.script, folder / "Scripts" / "1x01 - The Comet.txt")
    return folder


def names_of(result):
    return [track.name for track in result.tracks]
