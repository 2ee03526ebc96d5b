import numpy as np
import pytest

from benchmarks.planted import learn_model, planted_codes
from shotrank.features.catalogue import DEFAULT_FEATURES
from shotrank.features.sketch import sketch
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.model import Model
from shotrank.learning.scoring import Scorer, unit_rows
from shotrank.learning.suggestion import choose
from shotrank.learning.text import Description, model_from_text

CLASSES = np.arange(1200) % 10
TRUTH = CLASSES == 0
CODES = planted_codes(CLASSES, {"keyframe-words": 2.5, "motion": 2.5, "noise": 0})


def description(seed):
    """It points roughly towards the positives, as a text does."""
    units = unit_rows(CODES["keyframe-words"])
    true = units[TRUTH].mean(axis=0) - units.mean(axis=0)
    vector = true / np.linalg.norm(true) + np.random.default_rng(seed).normal(0, 0.15, len(true))
    return Description("keyframe-words", vector / np.linalg.norm(vector), offset=-4)


def train(positives, text=None, codes=CODES):
    """Label some of the first 300 shots, and borrow the rest, a tenth of which are positives."""
    labelled = TRUTH[:300] & (np.arange(300) < 10 * positives)
    some = {name: rows[:300] for name, rows in codes.items()}
    return learn_model(some, Lessons.of_shots(labelled, ~labelled), texts=[text] if text else [])


def unseen_ap(model):
    return average_precision(TRUTH[300:], Scorer([model]).score(CODES)[300:, 0])


@pytest.mark.parametrize("seed", range(3))
def test_labels_improve_on_the_text_and_the_text_on_the_labels(seed):
    text = description(seed)

    alone, one, nine = map(unseen_ap, [model_from_text(text), train(1, text), train(9, text)])

    assert max(alone, one) < nine
    assert unseen_ap(train(1)) < one


def test_the_model_survives_storage():
    model = train(3, description(0))

    stored = Model.from_arrays(model.to_arrays())

    assert np.array_equal(Scorer([stored]).score(CODES), Scorer([model]).score(CODES))


def test_example_photos_give_a_model_without_motion():
    photos = CODES | {"motion": CODES["motion"] * ~TRUTH[:, None]}

    assert "motion" not in train(3, codes=photos).features


def test_suggestions_are_doubtful_and_unlike_each_other():
    looks = np.repeat(np.eye(4, dtype=np.int8), 3, axis=0)  # Three copies of each of four shots.
    scores = np.repeat([0.5, 0.45, 0.6, 0.99], 3)

    assert [row // 3 for row in choose(scores, looks, 3)] == [0, 1, 2]
    assert choose(scores, looks, 1, aim=1) == [9]
    assert sorted(choose(scores, looks, 50)) == list(range(12))


def test_sketches_keep_likenesses():
    rng = np.random.default_rng(0)
    codes = {name: rng.integers(-60, 60, (3, 3000), np.int8) for name in DEFAULT_FEATURES[2:5]}
    for rows in codes.values():
        rows[1] += rows[0]

    first, half_alike, unrelated = unit_rows(sketch(codes))

    assert first @ half_alike == pytest.approx(0.5**0.5, abs=0.06)
    assert first @ unrelated == pytest.approx(0, abs=0.1)
