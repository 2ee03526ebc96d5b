from collections import Counter, UserDict

import numpy as np
import pytest

from benchmarks.planted import planted_codes, train_model
from shotrank.errors import ShotrankError
from shotrank.learning.measures import average_precision
from shotrank.learning.model import Model
from shotrank.learning.pool import fit_pool
from shotrank.learning.recipe import FUSIONS, SELECTIONS, Recipe
from shotrank.learning.scoring import Scorer, detector_scores

POSITIVE = np.arange(400) % 4 == 0
TRAIN, TEST = slice(200), slice(200, None)


@pytest.fixture
def codes():
    return planted_codes(POSITIVE, {"keyframe-a": 1.8, "ch-a": 2.5, "cv-a": 2.5, "cv-noise": 0})


def rows(codes, which):
    return {feature: values[which] for feature, values in codes.items()}


def train(codes, trained_on=(), **choices):
    labels = POSITIVE[TRAIN], np.arange(200) // 2
    return train_model(rows(codes, TRAIN), *labels, Recipe(**choices), dict(trained_on))


def decide(model, codes):
    return Scorer([model]).score(codes)[:, 0] >= model.threshold


def held_out_ap(model, codes):
    return average_precision(POSITIVE[TEST], Scorer([model]).score(rows(codes, TEST))[:, 0])


@pytest.mark.parametrize(
    "choices",
    [{"selection": name} for name in SELECTIONS]
    + [{"fusion": name, "calibration": "minmax"} for name in FUSIONS],
    ids=str,
)
def test_every_recipe_learns_and_survives_storage(codes, choices):
    model = train(codes, **choices)
    stored = Model.from_arrays(model.to_arrays())

    assert held_out_ap(model, codes) > 0.85
    assert np.array_equal(Scorer([stored]).score(codes), Scorer([model]).score(codes))
    assert np.mean(decide(stored, rows(codes, TEST)) == POSITIVE[TEST]) > 0.85


def test_training_is_repeatable_whatever_the_order_of_features(codes):
    first, second = train(codes).to_arrays(), train(dict(reversed(codes.items()))).to_arrays()

    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_each_feature_is_fetched_once(codes):
    fetched = Counter()

    class Watched(UserDict):
        def __getitem__(self, feature):
            fetched[feature] += 1
            return self.data[feature]

    fit_pool(Watched(codes), POSITIVE, np.arange(400), trained_on={"cv-a": "ch-a"})

    assert fetched == Counter(list(codes))


def test_recognising_a_group_earns_no_validation_ap():
    groups = np.arange(400) // 5
    codes = planted_codes(groups, {"scene": 20}, size=256)

    model = train_model(codes, groups % 4 == 0, groups, Recipe())

    assert model.validation_ap < 0.45


def test_two_groups_of_each_class_suffice():
    positive = np.array([True, True, False, False])
    codes = planted_codes(positive, {"a": 30, "b": 30})

    model = train_model(codes, positive, np.arange(4), Recipe())

    assert decide(model, codes).tolist() == positive.tolist()


def test_identical_shots_give_finite_scores():
    codes = {"flat": np.full((400, 8), 5, np.int8)}

    model = Model.from_arrays(train(codes).to_arrays())

    assert Scorer([model]).score(codes) == pytest.approx(0.25, abs=0.1)


def test_a_detector_scores_another_view_of_its_feature(codes):
    codes["late-a"] = codes["keyframe-a"]

    scores = detector_scores(train(codes, {"late-a": "keyframe-a"}, selection="none"), codes)

    assert np.array_equal(scores["late-a"], scores["keyframe-a"])


def test_a_view_that_no_label_has_gets_no_detector(codes):
    codes["ch-a"][:] = 0

    assert "ch-a" not in train(codes, selection="none").features
    with pytest.raises(ShotrankError, match="No detector can be trained"):
        train({"ch-a": codes["ch-a"]})


def test_photos_and_videos_train_together(codes):
    for feature in ("ch-a", "cv-a", "cv-noise"):
        codes[feature][::3] = 0

    assert held_out_ap(train(codes), codes) > 0.8


@pytest.mark.parametrize("fusion", FUSIONS)
def test_a_keyframe_stands_in_for_tomographs_on_photos_alone(codes, fusion):
    model = train(codes, keep=1, fusion=fusion)
    tomograph, keyframe = model.features
    alone = detector_scores(model, codes)
    photos = {**codes, tomograph: np.zeros_like(codes[tomograph])}

    assert keyframe == "keyframe-a"
    assert Scorer([model]).score(codes)[:, 0] == pytest.approx(alone[tomograph])
    assert Scorer([model]).score(photos)[:, 0] == pytest.approx(alone[keyframe])


def test_an_unknown_choice_lists_the_known_ones():
    with pytest.raises(ShotrankError, match=r"'median'.*harmonic, geometric"):
        Recipe(fusion="median")


@pytest.mark.parametrize(
    "damage",
    [
        {"features": np.array(["a"] * 4)},
        {"lengths": np.array([64, 64, 64, 63])},
        {"lengths": np.array([128, 128, 64, -64])},
        {"weights": np.full(256, -32768, np.int16)},
        {"weights": np.zeros(256)},
        {"bias": np.full(4, np.nan)},
        {"share": np.zeros(4)},
        {"fusion": np.array(["median"])},
        {"base_rate": np.array([2.0])},
        {"threshold": np.array(0.5)},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_model_is_refused(codes, damage):
    arrays = train(codes, selection="none").to_arrays()

    with pytest.raises(ShotrankError):
        Model.from_arrays({**arrays, **damage})
