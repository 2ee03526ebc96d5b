"""Selection weighs what a feature would add to the cost of each new shot."""

import numpy as np
import pytest

from benchmarks.planted import planted_codes
from shotrank.features.catalogue import ARROW, LANGUAGE, VIDEO, VISION
from shotrank.flows import Train
from shotrank.learning.learner import Learner
from shotrank.learning.lessons import Lessons
from shotrank.learning.merit import Merit
from shotrank.store import jobs
from shotrank.training.material import material_of
from shotrank.training.method import Method
from tests.sql import run_until

POSITIVE = np.arange(300) < 60
CHEAP = "keyframe-sift-fine-fisher"


def selected(strengths, paid=()):
    material = material_of(planted_codes(POSITIVE, strengths), paid=paid)
    lessons = Lessons.of_shots(POSITIVE, np.zeros_like(POSITIVE), None)
    return Learner(material, lessons, Method("neural").recipe()).model().features


@pytest.mark.parametrize(
    ("strength", "paid", "is_kept"), [(2.5, [], False), (2.5, [LANGUAGE], True), (9, [], True)]
)
def test_a_dear_feature_must_add_much_unless_it_is_paid_for(strength, paid, is_kept):
    strengths = {CHEAP: 3, VISION: 3, VIDEO: 3, LANGUAGE: strength}

    assert (LANGUAGE in selected(strengths, paid)) == is_kept


def test_photos_pay_for_one_view():
    codes = planted_codes(POSITIVE, {LANGUAGE: 1, VIDEO: 1})

    videos, photos = (material_of(it) for it in (codes, codes | {VIDEO: 0 * codes[VIDEO]}))

    assert videos.traits[LANGUAGE].cost_ms == 3 * photos.traits[LANGUAGE].cost_ms


def test_one_pass_of_a_network_is_paid_for_once():
    codes = planted_codes(POSITIVE, {VIDEO: 1, ARROW: 1, CHEAP: 1})
    subsets = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 1]], bool)

    def merits(paid):
        traits = [*material_of(codes, paid=paid).traits.values()]
        return Merit(np.ones(3), np.eye(3), traits, n_positives=50)(subsets)

    both, video, arrow = merits([VIDEO]) - merits([])

    assert both == pytest.approx(video) == pytest.approx(arrow)
    assert both > 0


def test_search_and_the_models_that_stay_pay_for_their_features(embedded, clips):
    def paid(*concepts):
        job_id = embedded.train(*concepts, detectors="neural", wait=False).job_id
        run_until(embedded, "prepare")
        with embedded.store.read() as db:
            planned = jobs.requested(db, Train)[job_id]
        embedded.jobs.cancel([job_id])
        return set(planned.paid)

    embedded.labels.import_file(clips / "labels.csv")
    embedded.train("snow", detectors="neural", selection="none")

    assert paid("bounce") == {LANGUAGE, VISION}
    assert paid("bounce", "snow") == set()
    embedded.search("a boat")
    assert paid("bounce", "snow") == {LANGUAGE}
