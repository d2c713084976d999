import pytest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONSCREEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("ONSCREEN_MODELS", raising=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"
