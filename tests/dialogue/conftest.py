import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file of the given name."""

    def save(content, name="script.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
