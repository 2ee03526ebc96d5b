"""The active model is the one that was asked for last, whatever else is under way."""

import pytest
import sqlalchemy as sa

from shotrank.evidence import scoring
from shotrank.flows import Promote, Train
from shotrank.jobs.runner import Runner
from shotrank.store import jobs
from shotrank.store.versions import is_overruled
from shotrank.training import fitting
from tests.sql import query, results, run_until


@pytest.fixture
def twice(trained):
    """Version 2 of snow is active."""
    trained.train("snow", selection="none", force=True)
    return trained


def active(collection):
    return collection.models.show("snow").version


def finish(collection, *job_ids):
    assert collection.jobs.wait(job_ids) == []


@pytest.mark.parametrize("stage", ["rescore", "promote"])
def test_a_cancelled_rollback_is_done_when_retried(twice, stage):
    job_id = twice.models.rollback("snow", wait=False)
    run_until(twice, stage)
    twice.jobs.cancel([job_id])
    assert active(twice) == 2

    finish(twice, *twice.jobs.retry([job_id]))

    assert active(twice) == 1
    assert query(twice, "SELECT count(replaced_model_id) FROM models") == [(1,)]


def test_a_cancelled_scheduled_training_is_done_when_retried(trained, clips):
    trained.labels.add(trained.videos.shots(clips / "snow-0.mp4")[0].shot_id, "bounce")
    with trained.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode="retrain", force=True))
    run_until(trained, "promote")
    trained.jobs.cancel([job_id])

    finish(trained, *trained.jobs.retry([job_id]))

    assert trained.models.show("bounce").version == 3


def test_the_later_of_two_promotions_wins(twice):
    first, second = (twice.models.promote("snow", version, wait=False) for version in (2, 1))
    for stage in ("rescore", "promote"):
        Runner(twice.store).run_stage(second, stage)

    finish(twice, first, second)

    assert active(twice) == 1


def test_a_training_waits_for_a_promotion_and_builds_on_it(twice):
    promotion = twice.models.promote("snow", 1, wait=False)
    training = twice.train("snow", force=True, wait=False).job_id
    Runner(twice.store).run_stage(training, "plan")
    assert twice.jobs.get(training).stage == "plan"

    finish(twice, promotion, training)

    assert twice.models.show("snow").method == twice.models.show("snow", 1).method
    twice.models.rollback("snow")
    assert active(twice) == 1


@pytest.mark.parametrize("stage", ["plan", "fit_concept", "promote"])
def test_a_promotion_outlasts_a_training_that_was_under_way(twice, stage):
    training = twice.train("snow", force=True, wait=False).job_id
    run_until(twice, stage)

    finish(twice, twice.models.promote("snow", 1, wait=False), training)

    assert active(twice) == 1


@pytest.mark.parametrize("module", [fitting, scoring])
def test_a_reindex_during_training_changes_no_score(trained, monkeypatch, module):
    """The shots move just after the stage has looked up where they are."""
    before, load_codes = results(trained)["shot_scores"], module.load_codes

    def reindex_first(*arguments):
        monkeypatch.setattr(module, "load_codes", load_codes)
        assert not trained.reindex(everything=True).failed
        return load_codes(*arguments)

    monkeypatch.setattr(module, "load_codes", reindex_first)
    trained.train("snow", force=True)

    assert module.load_codes is load_codes
    assert (active(trained), results(trained)["shot_scores"]) == (2, before)


def test_the_order_of_jobs_is_known_on_each_database(any_collection):
    with any_collection.store.write() as db:
        first, second = (jobs.enqueue(db, Promote(concept_ids=[7])) for _ in range(2))

        assert [is_overruled(db, 7, job_id) for job_id in (first, second)] == [True, False]
        assert not is_overruled(db, 8, first)

        db.execute(sa.text(f"UPDATE jobs SET created_at = created_at + 1e6 WHERE id = {second}"))
        assert not is_overruled(db, 7, first)
