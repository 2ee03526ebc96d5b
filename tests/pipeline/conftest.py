import numpy as np
import pytest

from shotrank.media.writing import write_video


@pytest.fixture
def tiny(tmp_path):
    """Writes a clip of a few frames, whose content depends on the seed alone."""

    def write(name, seed=0, frames=4):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
        write_video(draft := tmp_path / ".draft.mp4", [image] * frames, 2)
        path.write_bytes(draft.read_bytes())
        draft.unlink()
        return path

    return write
