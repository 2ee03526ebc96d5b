import numpy as np
import pytest

from shotrank.demo import CONCEPTS, FRAME_RATE, render_shot


@pytest.mark.parametrize("concept", CONCEPTS)
def test_shot_moves_and_depends_only_on_its_seed(concept):
    first, again, other = (np.stack(list(render_shot(concept, seed, 0.5))) for seed in (1, 1, 2))

    assert first.shape == (FRAME_RATE // 2, 180, 320, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[-1])
