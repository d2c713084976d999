import os
from pathlib import Path

import pytest
from hypothesis import settings

import onscreen  # noqa: F401  (switches off the telemetry of Ray and ONNX Runtime)

# The suite never asks the real hub for a model.
os.environ["HF_HUB_OFFLINE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real test material, which is not part of the project."""
    folder = Path(os.environ.get("ONSCREEN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real test data at {folder}: set ONSCREEN_DATA")
    return folder
