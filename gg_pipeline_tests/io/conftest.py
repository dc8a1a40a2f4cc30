import pytest

from gg_pipeline.io import limits
from gg_pipeline_tests.io.samples import read_path


@pytest.fixture
def write_file(tmp_path):
    """Saves text or bytes under a name that says nothing of the format."""

    def write_file(content):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_content(write_file):
    return lambda content, **settings: read_path(write_file(content), **settings)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file stream as a large one does."""
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1500)
