from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.planted import planted_codes, random_model
from shotrank.errors import ShotrankError
from shotrank.learning.calibration import CALIBRATIONS
from shotrank.learning.recipe import FUSIONS
from shotrank.learning.scoring import Bank, Scorer, detector_scores

FEATURES = [f"feature-{index}" for index in range(12)]
SIZE = 1000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def codes():
    return planted_codes(np.zeros(300, int), dict.fromkeys(FEATURES, 0), SIZE)


def test_a_score_is_the_same_to_the_bit_in_any_batch(codes, rng):
    for values in codes.values():
        values[rng.random(300) < 0.2] = 0
    models = [
        random_model(rng.choice(FEATURES, size, replace=False).tolist(), SIZE, rng, fusion, curve)
        for size, fusion, curve in product([1, 5, 12], FUSIONS, CALIBRATIONS)
    ]

    together = Scorer(models).score(codes)

    assert together.min() > 0
    assert together.max() <= 1
    for column, model in enumerate(models):
        scorer = Scorer([model])
        assert np.array_equal(scorer.score(codes)[:, 0], together[:, column])
        for row in rng.integers(300, size=5):
            shot = {feature: values[row, None] for feature, values in codes.items()}
            assert scorer.score(shot).item() == together[row, column]


def test_the_largest_possible_product_is_exact(rng):
    [detector] = random_model(["a"], SIZE, rng).detectors
    codes = (127 * np.sign(detector.weights)).astype(np.int8)[None]
    exact = (codes.astype(int) @ detector.weights) / np.linalg.norm(codes.astype(float))

    margin = Bank([detector]).margins({"a": codes}).item()

    assert margin == pytest.approx(exact.item() * detector.scale, rel=1e-14)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_fusion_follows_its_definition_over_the_views_present(codes, rng, fusion):
    model = random_model(FEATURES[:5], SIZE, rng, fusion)
    codes[FEATURES[4]][:] = 0
    scores = np.array(list(detector_scores(model, codes).values())[:4])
    yes = (Bank(model.detectors[:4]).margins(codes) > 0).sum(axis=1) >= 2
    low, high, mean = scores.min(axis=0), scores.max(axis=0), scores.mean(axis=0)
    expected = {
        "harmonic": stats.hmean(scores),
        "geometric": stats.gmean(scores),
        "arithmetic": mean,
        "odds": 1 / (1 + stats.gmean(1 / scores - 1)),
        "dynamic-mean": (1 - mean) * low + mean * high,
        "dynamic-vote": np.where(yes, high, low),
    }

    assert Scorer([model]).score(codes)[:, 0] == pytest.approx(expected[fusion])


@pytest.mark.parametrize("fusion", FUSIONS)
def test_a_shot_with_none_of_the_views_gets_the_base_rate(rng, fusion):
    model = random_model(["a"], SIZE, rng, fusion)

    assert Scorer([model]).score({"a": np.zeros((1, SIZE), np.int8)}).item() == model.base_rate


def test_only_selected_features_are_read(codes, rng):
    scorer = Scorer([random_model(FEATURES[:2], SIZE, rng), random_model(FEATURES[1:3], SIZE, rng)])

    assert scorer.features == tuple(FEATURES[:3])
    assert scorer.score({**codes, **dict.fromkeys(FEATURES[3:])}).shape == (300, 2)


def test_very_confident_scores_still_differ_at_nine_decimals(codes, rng):
    model = random_model(FEATURES[:1], SIZE, rng)
    sure = replace(model, detectors=(replace(model.detectors[0], slope=10.0, offset=50.0),))

    scores = Scorer([sure]).score(codes).round(9)

    assert scores.min() > 0.999
    assert len(np.unique(scores)) > 280


def test_codes_of_another_size_are_refused(codes, rng):
    with pytest.raises(ShotrankError, match="expects 64 values of feature-0, not 1000"):
        Scorer([random_model(FEATURES[:1], 64, rng)]).score(codes)
