"""Read a collection as its users do, through the public views."""

import sqlalchemy as sa

from shotrank.jobs.runner import Runner
from shotrank.store.jobs import QUEUES

STATUS = """
    SELECT video_id, source, status, error, width, height, duration_s, frame_rate, start_timecode
    FROM video_status
"""
"""Without the dates, which differ from run to run."""


def query(collection, sql, **parameters):
    with collection.store.read() as db:
        return [tuple(row) for row in db.execute(sa.text(sql), parameters)]


def results(collection):
    """All that two runs on the same input must agree on."""
    views = ("video_shots", "shot_scores", "ranked_shots", "moments")
    queries = {"video_status": STATUS} | {view: f"SELECT * FROM {view}" for view in views}
    return {view: sorted(query(collection, sql), key=repr) for view, sql in queries.items()}


def run_until(collection, stage):
    """Do queued work here, stopping before any job reaches a stage."""
    runner = Runner(collection.store)
    waiting = "SELECT 1 FROM jobs WHERE stage = :stage AND state = 'queued'"
    while not query(collection, waiting, stage=stage):
        assert runner.run_next(QUEUES)
