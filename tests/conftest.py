import os
from pathlib import Path

import pytest
from hypothesis import settings

import onscreen  # Also switches off the telemetry of ONNX Runtime.

# The suite never asks the real hub for a model.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("ONSCREEN_MODELS", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real test material, which is not part of the project."""
    folder = Path(os.environ.get("ONSCREEN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real test data at {folder}: set ONSCREEN_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the developer's downloaded models out of the tests."""
    os.environ["ONSCREEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def demo_scene(tmp_path_factory):
    """The files of the rendered demo scene. Tests share them, so none may change them."""
    from onscreen.drivers.rendering.demo import DEMO_SCENE
    from onscreen.drivers.rendering.scene import render_scene

    return render_scene(DEMO_SCENE, tmp_path_factory.mktemp("demo-scene"), label_step_s=0.4)


@pytest.fixture(scope="session")
def demo_result(demo_scene, tmp_path_factory):
    """The demo scene, named with no embedding. Copy its folder before changing anything."""
    text = {"subtitles": demo_scene.subtitles, "script": demo_scene.script}
    return onscreen.name(demo_scene.video, **text, out=tmp_path_factory.mktemp("demo-result"))
