"""Jobs as users see them, and what users do to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from shotrank.flows import FLOWS
from shotrank.store.database import Row, chunks
from shotrank.store.jobs import OPEN
from shotrank.store.tables import jobs, sources, transcriptions, videos

Which = sa.ColumnElement[bool]

_child = jobs.alias()
# Put off too often to be waited for, itself or through a child.
_IS_STUCK = jobs.c.stuck | sa.exists().where(
    _child.c.parent_id == jobs.c.id, _child.c.state == "queued", _child.c.stuck
)
STUCK = jobs.c.state.in_(OPEN) & _IS_STUCK
AWAITED = jobs.c.state.in_(OPEN) & ~_IS_STUCK
DELAYED = (jobs.c.state == "queued") & jobs.c.error.is_not(None)
FAILED = jobs.c.state == "failed"
NOT_DONE = jobs.c.state != "done"
NOTED = (jobs.c.state == "done") & jobs.c.error.is_not(None)
OF_TRAINING = jobs.c.queue == "training"
OF_WORDS = jobs.c.queue == "words"

_TRANSCRIBED = (
    sa.select(videos.c.source_id)
    .where(transcriptions.c.job_id == sa.func.coalesce(jobs.c.parent_id, jobs.c.id))
    .where(videos.c.id == transcriptions.c.video_id)
    .correlate(jobs)
    .scalar_subquery()
)


@dataclass(frozen=True)
class JobStatus:
    """A job that a user started. `steps` counts the child jobs of its current stage."""

    id: int
    kind: str
    stage: str
    state: str
    source: str | None
    attempts: int
    error: str | None
    steps_done: int
    steps: int
    created_at: datetime


def started_by_users(states: Sequence[str]) -> Which:
    return jobs.c.state.in_(states) & jobs.c.parent_id.is_(None)


def newest(db: sa.Connection, which: Which, limit: int | None = None) -> list[JobStatus]:
    shown = jobs.c["id", "kind", "stage", "state", "attempts", "error", "created_at"]
    query = sa.select(*shown, sources.c.name.label("source")).select_from(jobs).where(which)
    query = query.outerjoin(
        sources, sources.c.id == sa.func.coalesce(jobs.c.source_id, _TRANSCRIBED)
    )
    return [
        _status(db, row) for row in db.execute(query.order_by(jobs.c.id.desc()).limit(limit)).all()
    ]


def among(db: sa.Connection, job_ids: Sequence[int], which: Which | None = None) -> list[JobStatus]:
    which = sa.true() if which is None else which
    return [job for some in chunks(job_ids) for job in newest(db, which & jobs.c.id.in_(some))]


def ids(
    db: sa.Connection, job_ids: Sequence[int] | None, which: Which, *, lock: bool = False
) -> list[int]:
    """Those of some jobs, or of all, that meet a condition, oldest first."""
    query = sa.select(jobs.c.id).where(which)
    query = query.with_for_update() if lock else query
    parts = (
        [query] if job_ids is None else [query.where(jobs.c.id.in_(it)) for it in chunks(job_ids)]
    )
    return sorted(job_id for part in parts for job_id in db.scalars(part))


def await_again(db: sa.Connection, job_ids: Sequence[int]) -> None:
    """Let stuck jobs have one more try before a call stops waiting for them."""
    for owner in (jobs.c.id, jobs.c.parent_id):
        db.execute(sa.update(jobs).where(owner.in_(job_ids), jobs.c.stuck).values(stuck=False))


def _status(db: sa.Connection, job: Row) -> JobStatus:
    values = job._asdict()
    values["created_at"] = datetime.fromtimestamp(job.created_at, UTC)
    steps: Counter[bool] = Counter()
    if job.state == "waiting":
        children = db.execute(
            sa.select(jobs.c.kind, jobs.c.state, sa.func.count(), sa.func.max(jobs.c.error))
            .where(jobs.c.parent_id == job.id)
            .group_by(jobs.c.kind, jobs.c.state)
        ).all()
        under_way = {kind for kind, state, *_ in children if state != "done"}
        for kind, state, count, error in children:
            if kind in under_way:
                steps[state == "done"] += count
                values |= {"stage": FLOWS[kind].stages[0], "error": error or values["error"]}
    return JobStatus(**values, steps_done=steps[True], steps=steps.total())
