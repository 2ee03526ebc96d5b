from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from benchmarks.planted import planted_margins, pool_of
from shotrank.learning import calibration, fusion, genetic, quality, recipe, selection
from shotrank.learning.candidates import Candidates
from shotrank.learning.fitness import Fitness
from shotrank.learning.recipe import Recipe
from shotrank.learning.training import select_model

POSITIVE = np.arange(1200) % 8 == 0
GOOD, REDUNDANT, HARMFUL = {"00", "01", "02", "03"}, {"04", "05"}, {"06", "07", "08", "09"}


def all_subsets(n_detectors):
    return np.array(list(product([False, True], repeat=n_detectors))[1:])


@pytest.fixture(scope="module")
def planted():
    """Min-max scores, under which a detector that knows nothing is as loud as a good one."""
    margins = planted_margins(POSITIVE, [1.2] * 4 + [0] * 6)
    margins[:, 4:6] = margins[:, :2] + 0.2 * margins[:, 4:6]
    return Candidates(pool_of(margins, POSITIVE), Recipe(calibration="minmax"))


def test_recipes_name_exactly_what_the_tables_hold():
    assert tuple(selection.SELECTIONS) == recipe.SELECTIONS
    assert tuple(fusion.FUSIONS) == recipe.FUSIONS
    assert tuple(calibration.CALIBRATIONS) == recipe.CALIBRATIONS


@given(st.integers(0, 1000), st.integers(2, 300), st.sampled_from([1, 3, 10_000]), st.booleans())
def test_fitness_is_the_plain_ap_with_ties_and_missing_views(seed, n_shots, levels, gaps):
    rng = np.random.default_rng(seed)
    terms = rng.integers(-levels, levels, (n_shots, 3), endpoint=True) / 4
    if gaps:
        terms[rng.random(terms.shape) < 0.3] = np.nan
    positive = rng.random(n_shots) < rng.random()
    positive[:2] = True, False
    subsets = all_subsets(3)
    means = [np.ma.masked_invalid(terms[:, own]).mean(axis=1).filled(0.5) for own in subsets]

    found = Fitness(terms, positive, unseen=0.5)(subsets)

    assert found == pytest.approx([average_precision_score(positive, row) for row in means], 1e-12)


@pytest.mark.parametrize("rule", ["harmonic", "geometric", "arithmetic"])
def test_fitness_is_the_ap_of_the_fusion_that_will_be_used(rule):
    positive = np.arange(5000) % 50 == 0
    pool = pool_of(planted_margins(positive, [0.5, 1, 2]), positive)
    candidates = Candidates(pool, Recipe(fusion=rule))

    [fitness] = candidates.fitness(np.ones((1, 3), bool))

    assert fitness == pytest.approx(select_model(candidates, "none").validation_ap, abs=1e-6)


def test_equal_shots_tie_wherever_they_stand():
    terms = np.tile(np.random.default_rng(0).random(9), (2100, 1))

    assert Fitness(terms, np.arange(2100) < 21)(all_subsets(9)) == pytest.approx(0.01)


def test_children_keep_shared_detectors_and_split_all_the_others():
    parents = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 0, 1, 0, 0]], bool)

    first, second = genetic.breed(parents, np.random.default_rng(0))

    assert (first & second).tolist() == [True, True, False, False, False, False]
    assert (first | second).all()


def test_mutation_flips_fifteen_percent_of_the_genes():
    assert genetic.mutate(np.zeros((100, 20), bool), np.random.default_rng(0)).sum() == 300


def test_algorithm_1_comes_within_a_percent_of_exhaustive_search():
    margins = planted_margins(POSITIVE, np.linspace(0, 1.1, 12))
    candidates = Candidates(pool_of(margins, POSITIVE), Recipe())
    every = candidates.fitness(all_subsets(12))

    best, worst = candidates.best.overall, candidates.worst.overall

    assert candidates.fitness(best)[0] >= 0.99 * every.max()
    assert candidates.fitness(worst)[0] <= 1.01 * every.min()
    assert len(np.unique(best, axis=0)) == 500
    assert worst.any(axis=1).all()


def test_a_small_pool_keeps_a_quarter_of_its_subsets():
    candidates = Candidates(pool_of(planted_margins(POSITIVE, [0, 1, 1, 2]), POSITIVE), Recipe())

    assert len(candidates.best.overall) == len(candidates.worst.overall) == 4


@pytest.mark.parametrize("name", [n for n in recipe.SELECTIONS if "gen" in n or "bee" in n])
def test_selection_drops_the_harmful_detectors(planted, name):
    model = select_model(planted, name)

    assert {"02", "03"} <= set(model.features) <= GOOD | REDUNDANT
    assert model.validation_ap > select_model(planted, "none").validation_ap + 0.03


@pytest.mark.parametrize("name", ["regression", "gradient-ascent"])
def test_weightings_favour_the_good_detectors(planted, name):
    model = select_model(planted, name)

    assert model.fusion == "arithmetic"
    shares = {own.feature: own.share for own in model.detectors}
    assert sum(shares.get(feature, 0) for feature in HARMFUL) < 0.15 * sum(shares.values())


@pytest.mark.parametrize("curve", recipe.CALIBRATIONS)
def test_a_negative_regression_weight_cancels_shared_noise(curve):
    margins = planted_margins(POSITIVE, [4, 0.5])
    margins[:, 0] += 3 * margins[:, 1] - 1.5 * POSITIVE
    candidates = Candidates(pool_of(margins, POSITIVE), Recipe(calibration=curve))
    weights = selection.SELECTIONS["regression"].weigh(candidates, None)

    model = select_model(candidates, "regression")

    assert weights[1] < 0
    expected = average_precision_score(POSITIVE, candidates.scores @ weights)
    assert model.validation_ap == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("keep", "kept"), [(1, 1), (3, 3), (99, 10)])
def test_a_fixed_m_is_obeyed(planted, keep, kept):
    assert len(select_model(planted, "genetic", keep).features) == kept


def test_the_papers_m_is_the_mean_size_of_the_best_subsets(planted):
    lone = Candidates(pool_of(planted_margins(POSITIVE, [1]), POSITIVE), Recipe())
    size = planted.best.overall[0].sum()

    assert quality.mean_size(map(quality.best_subset_size, [planted, lone])) == (size + 2) // 2


def test_equation_7_is_the_ap_of_a_detector_in_the_list_of_best_subsets(planted):
    ranked = planted.best.overall
    expected = [average_precision_score(own, -np.arange(len(own))) for own in ranked.T]

    assert quality.precision(planted) == pytest.approx(expected)


def test_when_many_subsets_are_perfect_several_good_detectors_are_kept():
    positive = np.arange(24) < 6
    margins = planted_margins(positive, [6] * 5 + [0] * 7)

    model = select_model(Candidates(pool_of(margins, positive), Recipe()), "genetic")

    assert len({"00", "01", "02", "03", "04"} & set(model.features)) >= 3
    assert len(model.features) <= 6


def test_weak_detectors_do_not_drag_down_a_strong_one():
    margins = planted_margins(POSITIVE, [3] + [0.3] * 15)

    model = select_model(Candidates(pool_of(margins, POSITIVE), Recipe()), "genetic")

    assert "00" in model.features
    assert model.validation_ap >= average_precision_score(POSITIVE, margins[:, 0]) - 0.005
