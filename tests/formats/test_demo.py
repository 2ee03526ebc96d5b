from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from shotrank.demo import CONCEPTS, FRAME_RATE, render_demo, render_shot
from shotrank.formats.labels import read_labels
from shotrank.media.segment import Segmenter


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return read_labels(render_demo(tmp_path_factory.mktemp("demo"))).labels


def test_every_concept_is_in_both_splits_and_no_group_is(labels):
    positives = Counter((label.concept, label.split) for label in labels if label.positive)

    assert {positives[concept, "train"] for concept in CONCEPTS} == {14}
    assert {positives[concept, "test"] for concept in CONCEPTS} == {6}
    assert len({(label.group, label.split) for label in labels}) == 10


def test_labelled_ranges_are_the_shots_that_are_found(labels):
    for source in sorted({label.source for label in labels})[:3]:
        with Path(source).open("rb") as file:
            found = [shot.end_s for shot in Segmenter(file).shots()]

        ends_s = [label.end_s for label in labels if label.source == source and label.positive]
        assert found == pytest.approx(ends_s, abs=0.45)  # A dissolve lasts 0.4 s.


@pytest.mark.parametrize("concept", CONCEPTS)
def test_shot_moves_and_depends_only_on_its_seed(concept):
    first, again, other = (np.stack(list(render_shot(concept, seed, 0.5))) for seed in (1, 1, 2))

    assert first.shape == (FRAME_RATE // 2, 180, 320, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[-1])
