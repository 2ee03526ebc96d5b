"""The learner, where the room tells more about the labels than the action does."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planted import learn_model, planted_codes
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.model import Model
from shotrank.learning.recipe import Recipe
from shotrank.learning.scenes import find_scenes
from shotrank.learning.scoring import Scorer

ROWS = np.arange(480)
ROOMS, SEEN = ROWS // 20, ROWS < 160
ACTIONS = np.where(SEEN, ROOMS % 4, ROWS % 4)  # In training, a room has one action.
ROOM_CODES = planted_codes(ROOMS, {"keyframe-a": 30, "keyframe-b": 30, "tomograph": 30})
CODES = ROOM_CODES | planted_codes(ACTIONS, {"subject-a": 4})


def rows(codes, which):
    return {name: values[which] for name, values in codes.items()}


def labelled(positive, groups=None):
    return Lessons.of_shots(positive, np.zeros_like(positive), groups)


def ap(model, codes, truth):
    return average_precision(truth, Scorer([model]).score(codes)[:, 0])


def test_scenes_are_found_and_no_group_is_split():
    looks = [CODES["keyframe-a"][SEEN]]

    alone, joined = (find_scenes(looks, it[SEEN]) for it in (ROWS, np.where(ROWS < 40, 0, ROWS)))

    assert len(set(alone)) == len(set(zip(alone, ROOMS[SEEN], strict=True))) == 8
    assert len(set(joined[:40])) == 1


@pytest.mark.parametrize("n_rooms", [4, 8])
@pytest.mark.parametrize("groups", [ROWS, ROOMS])
def test_the_action_is_learned_and_not_the_room(n_rooms, groups):
    taught = n_rooms > ROOMS
    codes, lessons = rows(CODES, taught), labelled(ACTIONS[taught] == 0, groups[taught])

    chosen, equal = (
        learn_model(codes, lessons, Recipe(it, weighed=True)) for it in ("genetic", "none")
    )

    unseen = rows(CODES, ~SEEN), ACTIONS[~SEEN] == 0
    assert ap(chosen, *unseen) > max(0.8, ap(equal, *unseen) + 0.05)
    assert len(chosen.features) < len(equal.features) == 4


def test_a_concept_that_is_a_place_is_learned_by_its_looks():
    codes = ROOM_CODES | planted_codes(ROOMS, {"subject-a": 0})
    taught = SEEN & (ROWS % 4 > 0)

    model = learn_model(rows(codes, taught), labelled(ROOMS[taught] == 0))

    assert ap(model, rows(codes, SEEN & ~taught), ROOMS[SEEN & ~taught] == 0) > 0.95


@pytest.mark.parametrize("recipe", [Recipe(weighed=True), Recipe("genetic-a"), Recipe(keep=1)])
@pytest.mark.parametrize("n_others", [1, 2, 30])
@pytest.mark.parametrize("background", [False, True])
def test_one_positive_is_enough(recipe, n_others, background):
    taught = np.r_[0, 20 : 20 + n_others]
    lessons = Lessons.of_shots(taught == 0, (taught > 0) & background)

    model = Model.from_arrays(learn_model(rows(CODES, taught), lessons, recipe).to_arrays())

    scores = Scorer([model]).score(rows(CODES, taught))[:, 0]
    assert scores[0] >= model.threshold > scores[1:].max()


def test_a_video_that_lacks_a_newer_view_is_calibrated_as_a_video():
    classes = np.arange(900) % 5
    codes = planted_codes(classes, {"keyframe-a": 2, "flow": 3, "subject-a": 3})
    is_old = (classes > 0) & (np.arange(900) % 7 > 0)  # Every positive is new.
    codes["subject-a"] *= ~is_old[:, None]

    model = learn_model(rows(codes, slice(400)), labelled(classes[:400] == 0))

    unseen = rows(codes, slice(400, None))
    scores = Scorer([model]).score(unseen)[:, 0]
    assert (scores >= model.threshold)[(~is_old & (classes > 0))[400:]].mean() < 0.1
    other_photo_line = replace(model, lines=model.lines + np.array([[0, 0], [1, 3]]))
    assert np.array_equal(Scorer([other_photo_line]).score(unseen)[:, 0], scores)


def test_a_refit_keeps_the_selection_and_its_weights():
    codes = rows(CODES, SEEN)
    first = learn_model(codes, labelled(ACTIONS[SEEN] == 0))

    second = learn_model(codes, labelled(ROOMS[SEEN] == 1), earlier=first)

    assert [(it.feature, it.share) for it in second.detectors] == [
        (it.feature, it.share) for it in first.detectors
    ]
