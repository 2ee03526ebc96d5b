import pytest

from shotrank.formats.exports import EXPORTS


@pytest.fixture
def export(tmp_path):
    def write(name, excerpts):
        path = tmp_path / f"out{EXPORTS[name].suffix}"
        EXPORTS[name].writer(excerpts, path)
        return path

    return write
