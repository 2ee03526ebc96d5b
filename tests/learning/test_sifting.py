"""The learner on labels that leave something open."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planted import learn_model, planted_codes
from shotrank.learning.lessons import NO_BAG, Lessons
from shotrank.learning.model import Model
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import Scorer

OF_PHOTOS = ["keyframe-a"]


def features(classes, strength=4):
    return planted_codes(classes, {"keyframe-a": strength, "motion": strength, "flow": strength})


def as_papers(codes, lessons):
    return learn_model(codes, lessons, Recipe("none", "geometric"))


def scores(model, codes):
    return Scorer([model]).score(codes)[:, 0]


@pytest.mark.parametrize("learn", [as_papers, learn_model])
@pytest.mark.parametrize(
    ("n_shots", "n_labelled", "n_classes"), [(300, 8, 10), (200, 8, 2), (12, 3, 2)]
)
def test_unlabelled_positives_are_found_however_large_their_share(
    learn, n_shots, n_labelled, n_classes
):
    classes = np.arange(n_shots) % n_classes
    codes, labelled = (
        features(classes, 8),
        (classes == 0) & (np.arange(n_shots) < n_labelled * n_classes),
    )

    model = learn(codes, Lessons.of_shots(labelled, ~labelled))

    present = scores(model, codes) >= model.threshold
    assert present[(classes == 0) & ~labelled].mean() > 0.8
    assert present[classes != 0].mean() < 0.05


@pytest.mark.parametrize("learn", [as_papers, learn_model])
@pytest.mark.parametrize("n_showing", [1, 6])
def test_a_yes_on_a_take_is_found_where_it_is(learn, n_showing):
    takes, places = np.divmod(np.arange(240), 6)
    is_listed = takes < 8
    shows = is_listed & ((places + takes) % 6 < n_showing)
    codes = features(np.where(shows, 0, 1 + takes % 5), 8)
    lessons = Lessons.of_shots(is_listed, np.zeros(240, bool), takes)

    model = learn(codes, replace(lessons, shots=takes, bags=np.where(is_listed, takes, NO_BAG)))

    assert np.mean((scores(model, codes) >= model.threshold)[is_listed] == shows[is_listed]) > 0.9


@pytest.mark.parametrize("learn", [as_papers, learn_model])
@pytest.mark.parametrize("as_photos", [False, True])
def test_scores_are_chances_and_a_precision_is_kept(learn, as_photos):
    classes = np.arange(4000) % 5
    codes, truth = features(classes, 2), classes == 0
    some = {name: rows[:1000] for name, rows in codes.items()}
    model = learn(some, Lessons.of_shots(truth[:1000], np.zeros(1000, bool)))
    unseen = {
        name: rows[1000:] * (name in OF_PHOTOS or not as_photos) for name, rows in codes.items()
    }

    said = scores(Model.from_arrays(model.to_arrays()), unseen)

    for rows in np.array_split(np.argsort(said), 6):
        assert said[rows].mean() == pytest.approx(truth[1000:][rows].mean(), abs=0.12)
    assert as_photos or truth[1000:][said >= model.threshold_at(0.7)].mean() == pytest.approx(
        0.7, abs=0.12
    )
    assert scores(model, {name: rows[7:8] for name, rows in unseen.items()}) == said[7]
