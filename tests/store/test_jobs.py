import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from shotrank.flows import LearnVocabulary, Train
from shotrank.store import jobs, tables, workers


@pytest.fixture
def store(any_collection):
    return any_collection.store


def enqueue(store, flow=Train):
    with store.write() as db:
        return jobs.enqueue(db, flow())


def claim(store, worker="one", lease_s=60):
    with store.write() as db:
        return jobs.claim_next(db, "training", worker, lease_s)


def skip_backoff(store):
    with store.write() as db:
        db.execute(sa.update(tables.jobs).where(tables.jobs.c.state == "queued").values(due_at=0))


def test_each_job_goes_to_one_of_several_claimants(store):
    job_ids = [enqueue(store) for _ in range(40)]

    with ThreadPoolExecutor(4) as threads:
        claimed = threads.map(lambda name: list(iter(lambda: claim(store, name), None)), "abcd")

    assert sorted(job.id for own in claimed for job in own) == job_ids


def test_a_duplicate_message_claims_nothing(store):
    job_id = enqueue(store)
    with store.write() as db:
        job = jobs.claim(db, job_id, "plan", "one", 60)
        assert jobs.claim(db, job_id, "plan", "two", 60) is None
        jobs.advance(db, job)
        assert jobs.claim(db, job_id, "plan", "two", 60) is None


def test_results_of_a_worker_that_lost_its_lease_are_rolled_back(store, any_collection):
    enqueue(store)
    stale = claim(store, lease_s=-1)
    with store.write() as db:
        jobs.sweep(db)
    skip_backoff(store)
    assert claim(store, "two").attempts == 2

    with pytest.raises(jobs.LeaseLostError), store.write() as db:
        jobs.advance(db, stale, None, [LearnVocabulary(name="words")])

    assert claim(store) is None


def test_a_parent_wakes_once_its_last_child_is_done(store, any_collection):
    parent_id = enqueue(store)
    parent = claim(store)
    with store.write() as db:
        jobs.advance(db, parent, None, [LearnVocabulary(name="words")] * 8)
    children = [claim(store) for _ in range(8)]
    assert claim(store) is None

    def complete(child):
        with store.write() as db:
            jobs.complete(db, child)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(complete, children))

    woken = claim(store)
    assert (woken.id, woken.stage) == (parent_id, "prepare")


def test_a_failed_child_fails_its_parent_with_the_cause_less_credentials(store, any_collection):
    parent_id = enqueue(store)
    parent = claim(store)
    with store.write() as db:
        jobs.advance(db, parent, None, [LearnVocabulary(name="words")])
    child = claim(store)
    with store.write() as db:
        jobs.fail(db, child, "no http://me:hunter2@host/a", tries=1)

    status = any_collection.jobs.get(parent_id)
    assert (status.state, status.error) == ("failed", "no http://host/a")


@pytest.mark.parametrize(("tries", "runs"), [(1, 1), (3, 3), (math.inf, 20)])
def test_faults_back_off_and_are_bounded_by_their_kind(store, tries, runs):
    enqueue(store)
    seen = 0
    while seen < 20 and (job := claim(store)):
        seen += 1
        with store.write() as db:
            jobs.fail(db, job, "fault", tries)
            assert not jobs.any_ready(db, "training")
        skip_backoff(store)

    assert seen == runs


@pytest.mark.parametrize("ahead_s", [600, 30 * 24 * 3600])
def test_pauses_and_leases_end_when_the_clock_is_put_back(store, any_collection, ahead_s):
    running, paused, queued = (enqueue(store) for _ in range(3))
    claim(store)
    job = claim(store)
    with store.write() as db:
        jobs.fail(db, job, "fault", math.inf, pause_s=3600)
        db.execute(sa.update(tables.jobs).values(due_at=tables.jobs.c.due_at + ahead_s))

    assert any_collection.status().queues[1].oldest_s > 0
    assert [claim(store).id, claim(store).id] == [paused, queued]
    with store.write() as db:
        jobs.sweep(db)
    assert [job.id for job in any_collection.jobs.list("queued")] == [running]


def test_a_refused_job_is_kept_for_other_workers_while_there_are_any(store):
    enqueue(store)
    job = claim(store)
    with store.write() as db:
        for name in ("unfit", "able"):
            workers.check_in(db, name, jobs.QUEUES, 60, is_service=True)
        jobs.pass_on(db, job, "no extra", "unfit")
        workers.sweep(db)
        assert [jobs.any_ready(db, "training", name) for name in ("unfit", "able")] == [False, True]

        workers.check_out(db, "able")
        workers.sweep(db)
        assert jobs.any_ready(db, "training", "unfit")
