"""The trainings that someone may be waiting for."""

import sqlalchemy as sa

from shotrank.store import jobs, tables


def requested(db: sa.Connection) -> dict[int, jobs.Payload]:
    """The payload of each open training that no schedule or experiment began, oldest first."""
    job = tables.jobs.c
    query = sa.select(job.id, job.payload).where(jobs.unfinished("train")).order_by(job.id)
    return {
        job_id: payload
        for job_id, payload in db.execute(query)
        if payload["mode"] == "manual" and not payload.get("features")
    }
