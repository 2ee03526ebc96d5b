"""Read a collection as its users do, through the public views."""

import sqlalchemy as sa

from shotrank.jobs.runner import Runner
from shotrank.store.jobs import QUEUES


def query(collection, sql, **parameters):
    with collection.store.read() as db:
        return [tuple(row) for row in db.execute(sa.text(sql), parameters)]


def results(collection):
    """All that two runs on the same input must agree on."""
    views = ("video_status", "video_shots", "shot_scores", "ranked_shots", "moments")
    return {view: sorted(query(collection, f"SELECT * FROM {view}"), key=repr) for view in views}


def run_until(collection, stage):
    """Do queued work here, stopping before any job reaches a stage."""
    runner = Runner(collection.store)
    waiting = "SELECT 1 FROM jobs WHERE stage = :stage AND state = 'queued'"
    while not query(collection, waiting, stage=stage):
        assert runner.run_next(QUEUES)
