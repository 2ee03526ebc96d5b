"""Follow, retry and cancel jobs."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store import jobs as queue
from shotrank.store import uploads
from shotrank.store.database import OUTAGES, Now, Row, chunks
from shotrank.store.store import Store
from shotrank.store.tables import concepts, jobs, sources

STATES = (*queue.OPEN, "done", "failed")

ACTIVITIES = {
    "segment": "Finding shots",
    "segment_part": "Finding shots",
    "describe": "Describing shots",
    "score": "Scoring shots",
    "plan": "Reading labels",
    "learn_vocabulary": "Preparing vocabularies and networks",
    "backfill_features": "Describing labelled shots",
    "measure_concept": "Sizing selections",
    "fit_concept": "Training concepts",
    "backfill_scores": "Scoring stored shots",
    "promote": "Switching rankings",
    "backfill_sketches": "Making shots searchable",
    "cleanup": "Cleaning up",
}
"""What to tell someone who waits for a stage."""

_POLL_S = 0.1
_FOLLOWED_AT_ONCE = 500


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


@dataclass(frozen=True)
class Progress:
    """How many of the followed jobs are over, and the first that is not."""

    ended: int
    total: int
    current: JobStatus | None


JobIds = Sequence[int]
Statuses = list[JobStatus]


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self, state: str | None = None, limit: int = 100) -> Statuses:
        """The newest jobs in a state; by default, of those that are not done."""
        if state not in (None, *STATES):
            raise ShotrankError(f"Unknown state {state!r}. Choose from: {', '.join(STATES)}.")
        states = [state] if state else [*queue.OPEN, "failed"]
        return self._select(jobs.c.state.in_(states) & jobs.c.parent_id.is_(None), limit)

    def get(self, job_id: int) -> JobStatus:
        for job in self._select(jobs.c.id == job_id):
            return job
        raise NotFoundError(f"There is no job {job_id}.")

    def failures(self, job_ids: JobIds) -> Statuses:
        failed = jobs.c.state == "failed"
        return [
            job for some in chunks(job_ids) for job in self._select(failed & jobs.c.id.in_(some))
        ]

    def follow(self, job_ids: JobIds) -> Iterator[Progress]:
        """Report progress, without pausing, until the jobs are over. Survives an outage."""
        remaining, total = sorted(set(job_ids)), len(set(job_ids))
        current = None
        while remaining:
            # Jobs start in order, so a long backlog need only be watched at its head.
            head = remaining[:_FOLLOWED_AT_ONCE]
            unended = sa.select(jobs.c.id).where(jobs.c.id.in_(head), jobs.c.state.in_(queue.OPEN))
            try:
                with self._store.read() as db:
                    remaining[: len(head)] = still = sorted(db.scalars(unended))
                current = next(iter(self._select(jobs.c.id.in_(still[:1]))), None)
            except OUTAGES:
                time.sleep(1)
            yield Progress(total - len(remaining), total, current)

    def wait(self, job_ids: JobIds) -> Statuses:
        """Wait for jobs, and return those that failed. Without a broker, do the work here."""
        from shotrank.pipeline.runner import Runner

        runner = None if self._store.settings.broker_url else Runner(self._store)
        for progress in self.follow(job_ids):
            if progress.current and not (runner and runner.run_next(queue.QUEUES)):
                time.sleep(_POLL_S)
                if runner:
                    with self._store.write() as db:
                        queue.sweep(db)
        return self.failures(job_ids)

    def finish(self, job_id: int) -> None:
        """Wait for one job, and raise its error if it fails."""
        for job in self.wait([job_id]):
            raise ShotrankError(f"Job {job.id} failed during {job.stage}. {job.error}")

    def retry(self, job_ids: JobIds | None = None) -> JobIds:
        """Start failed jobs afresh: those given, or all."""
        failed = (jobs.c.state == "failed") & jobs.c.parent_id.is_(None)
        with self._store.write() as db:
            rows = db.execute(self._chosen(failed, job_ids).with_for_update()).all()
            _check_all_found(job_ids, rows, "has not failed")
            for job in rows:
                queue.restart(db, job.id, job.kind)
        return [job.id for job in rows]

    def dismiss(self, job_id: int) -> None:
        """Forget a job that failed."""
        failed = (jobs.c.state == "failed") & jobs.c.parent_id.is_(None)
        with self._store.write() as db:
            rows = db.execute(self._chosen(failed, [job_id]).with_for_update()).all()
            _check_all_found([job_id], rows, "has not failed")
            queue.discard(db, jobs.c.id == job_id)
        uploads.collect(self._store)

    def cancel(self, job_ids: JobIds | None = None) -> JobIds:
        """Stop the given jobs, or all. They count as failed, so they can be retried."""
        unended = jobs.c.state.in_(queue.OPEN) & jobs.c.parent_id.is_(None)
        with self._store.write("exclusive") as db:
            rows = db.execute(self._chosen(unended, job_ids)).all()
            _check_all_found(job_ids, rows, "is not queued or running")
            for some in chunks([job.id for job in rows]):
                queue.discard(db, jobs.c.parent_id.in_(some))
                cancelled = {"state": "failed", "error": "Cancelled.", "due_at": Now()}
                db.execute(sa.update(jobs).where(unended, jobs.c.id.in_(some)).values(cancelled))
                db.execute(
                    sa.update(concepts)
                    .where(concepts.c.pending_job_id.in_(some))
                    .values(pending_model_id=None, pending_job_id=None)
                )
        return [job.id for job in rows]

    @staticmethod
    def _chosen(condition: sa.ColumnElement[bool], job_ids: JobIds | None) -> sa.Select[Any, Any]:
        query = sa.select(jobs.c.id, jobs.c.kind).where(condition).order_by(jobs.c.id)
        return query if job_ids is None else query.where(jobs.c.id.in_(job_ids))

    def _select(self, condition: sa.ColumnElement[bool], limit: int | None = None) -> Statuses:
        shown = ("id", "kind", "stage", "state", "attempts", "error", "created_at")
        query = (
            sa.select(*(jobs.c[name] for name in shown), sources.c.name.label("source"))
            .outerjoin(sources, sources.c.id == jobs.c.source_id)
            .where(condition)
            .order_by(jobs.c.id.desc())
            .limit(limit)
        )
        with self._store.read() as db:
            return [_status(db, row) for row in db.execute(query).all()]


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
                values |= {"stage": queue.FLOWS[kind][0], "error": error or values["error"]}
    return JobStatus(**values, steps_done=steps[True], steps=steps.total())


def _check_all_found(job_ids: JobIds | None, rows: Sequence[Row], why_not: str) -> None:
    if missing := set(job_ids or ()) - {row.id for row in rows}:
        raise NotFoundError(f"Job {min(missing)} {why_not}. See `shotrank jobs list`.")
