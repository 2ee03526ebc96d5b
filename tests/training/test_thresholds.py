import math

import pytest

from shotrank import ShotrankError
from tests.sql import query


def decision(collection):
    """The threshold, precision and recall of snow, on which every door must agree."""
    [row] = query(
        collection,
        "SELECT threshold, holdout_precision, holdout_recall FROM concept_models "
        "WHERE concept = 'snow' AND active",
    )
    [measured] = collection.evaluate("snow")
    assert (measured.threshold, measured.precision, measured.recall) == tuple(row)
    for shown in collection.concepts.get("snow"), collection.models.show("snow"):
        assert (shown.threshold, shown.holdout_precision, shown.holdout_recall) == tuple(row)
        counts = shown.holdout_hits, shown.holdout_present, shown.holdout_positives
        assert counts == (measured.hits, measured.present, measured.positives)
    return tuple(row)


def test_a_threshold_moves_the_moments_and_the_figures_and_can_be_undone(trained):
    before, moments = decision(trained), trained.moments("snow")

    for _ in range(2):
        trained.concepts.set("snow", threshold=0)
    assert decision(trained) == (0, 3 / 9, 1)
    assert len(trained.moments("snow")) == 27
    trained.concepts.set("snow", threshold=1)
    assert decision(trained) == (1, None, 0)

    trained.concepts.set("snow")
    assert (decision(trained), trained.moments("snow")) == (before, moments)
    assert len(trained.models.list("snow")) == 1


def test_a_higher_precision_has_a_higher_threshold(trained):
    found = [trained.concepts.set("snow", precision=it).threshold for it in (0.4, 0.8, 0.99)]

    assert 0 < found[0] < found[1] < found[2] < 1


def test_a_threshold_outlasts_every_change_of_model(trained, tmp_path):
    trained.models.export("snow", tmp_path / "snow.npz")
    pending = trained.train("snow", force=True, wait=False).job_id
    trained.concepts.set("snow", threshold=0.125)

    for change in (
        lambda: trained.jobs.finish(pending),
        lambda: trained.models.rollback("snow"),
        lambda: trained.models.promote("snow", 2),
        lambda: trained.models.import_file(tmp_path / "snow.npz"),
    ):
        change()
        assert decision(trained)[0] == 0.125


@pytest.mark.parametrize(
    "asked",
    [
        {"precision": 0},
        {"precision": 1},
        {"precision": 90},
        {"threshold": math.nan},
        {"threshold": -0.1},
        {"precision": 0.9, "threshold": 0.5},
    ],
)
def test_a_senseless_wish_changes_nothing(trained, asked):
    before = trained.concepts.get("snow")

    with pytest.raises(ShotrankError, match="Give a"):
        trained.concepts.set("snow", **asked)

    assert trained.concepts.get("snow") == before
