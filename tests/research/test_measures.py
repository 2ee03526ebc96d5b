import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from shotrank.learning import measures
from shotrank.learning.measures import Curve, average_precision
from shotrank.research.intervals import RESAMPLES, Estimate, resample
from shotrank.research.simulation import DETECTOR_APS, chance_of_gain, gaussian_ap

rankings = st.lists(st.tuples(st.booleans(), st.integers(0, 6))).map(
    lambda shots: tuple(map(np.array, zip((True, 3), *shots, strict=True)))
)


@given(rankings)
def test_ap_treats_ties_as_scikit_learn_does(ranking):
    assert average_precision(*ranking) == pytest.approx(average_precision_score(*ranking))


def test_ap_at_a_depth_divides_by_at_most_the_depth():
    positive, scores = np.array([1, 0, 1, 1, 1], bool), -np.arange(5.0)

    assert average_precision(positive, scores, depth=3) == pytest.approx((1 + 2 / 3) / 3)
    assert average_precision(positive, np.zeros(5), depth=2) == pytest.approx(1.6 * 0.8 / 2)


@pytest.mark.parametrize("n_shots", [0, 3])
def test_nothing_to_find_scores_zero(n_shots):
    nothing = np.zeros(n_shots, bool), np.zeros(n_shots)

    assert average_precision(*nothing) == 0


def test_nothing_to_find_interpolates_to_zero():
    assert Curve(np.zeros(3, bool), np.zeros(3)).interpolated_average_precision() == 0


def test_interpolated_ap_takes_the_best_precision_further_down():
    positive = np.array([1, 0, 0, 1, 1], bool)

    found = Curve(positive, -np.arange(5.0)).interpolated_average_precision()

    assert found == pytest.approx((4 * 1 + 7 * 0.6) / 11)


def test_the_geometric_mean_survives_a_zero():
    assert measures.geometric_mean([0.25, 1]) == pytest.approx(0.5, abs=1e-5)
    assert measures.geometric_mean([0, 1]) == pytest.approx(1e-5**0.5, abs=2e-5)


def test_f1_variants_match_scikit_learn():
    truth, decided = np.random.default_rng(0).random((2, 40, 5)) < 0.2

    found = measures.f1_variants(truth, decided)

    for ours, theirs in {"items": "samples", "concepts": "macro", "pooled": "micro"}.items():
        expected = f1_score(truth, decided, average=theirs, zero_division=0)
        assert found[ours] == pytest.approx(expected)


def test_the_best_threshold_lies_between_the_classes():
    positive, scores = np.array([1, 1, 0], bool), np.array([0.9, 0.7, 0.1])

    assert measures.best_f1_threshold(positive, scores) == pytest.approx(0.4)


@given(rankings, st.integers(0, 99))
def test_counting_copies_equals_repeating_shots(ranking, seed):
    copies = np.random.default_rng(seed).integers(3, size=len(ranking[0]))
    repeated = [np.repeat(column, copies) for column in ranking]

    curve = Curve(*ranking, copies[None])

    assert curve.average_precision(4) == pytest.approx([average_precision(*repeated, 4)])
    expected = Curve(*repeated).interpolated_average_precision() if copies.any() else 0
    assert curve.interpolated_average_precision() == pytest.approx([expected])


def mean_of(values, groups):
    copies = np.concatenate(list(resample(groups)))
    return Estimate(copies @ values / copies.sum(axis=1))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=200)

    estimate = mean_of(np.repeat(values, 20), np.repeat(np.arange(200), 20))

    assert len(estimate.values) == RESAMPLES + 1
    assert estimate.value == pytest.approx(values.mean())
    assert np.ptp(estimate.interval) == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.1)


def test_pairing_finds_a_small_steady_gain_and_no_other():
    values, groups = np.random.default_rng(0).normal(size=100), np.arange(100)
    baseline = mean_of(values, groups)

    assert (mean_of(values + 0.01, groups) - baseline).p_value < 0.01
    assert (mean_of(values[::-1], groups) - baseline).p_value > 0.5
    assert (baseline - baseline).p_value == 1


def test_the_simulated_ap_is_that_of_drawn_scores():
    positive = np.arange(200_000) % 20 == 0
    scores = np.random.default_rng(0).normal(size=200_000) * np.where(positive, 0.8, 0.5) + positive

    [simulated] = gaussian_ap(1, np.array([[0.8], [0.5]]), prior=0.05)

    assert simulated == pytest.approx(average_precision(positive, scores), abs=0.01)


def test_averaging_helps_equal_detectors_more_than_unequal_ones():
    chances = chance_of_gain(0.5, trials=100)

    assert np.isnan(chances[DETECTOR_APS < 0.5]).all()
    assert chances[-1, -1] > 0.5 > chances[-1, 8]
