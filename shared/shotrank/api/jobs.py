"""Follow, retry and cancel jobs."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from shotrank.credentials import redact
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store import jobs as queue
from shotrank.store import uploads, workers
from shotrank.store.database import OUTAGES, DatabaseFullError, Row, chunks, explain
from shotrank.store.store import Store
from shotrank.store.tables import concepts, jobs, sources

log = logging.getLogger(__name__)

STATES = (*queue.OPEN, "done", "failed")

ACTIVITIES = {
    "list_source": "Listing files",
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

_POLL_S = 0.05
_WORKER_HINT_AFTER_S = 15
_FOLLOWED_AT_ONCE = 500
_STUCK = jobs.c.state.in_(queue.OPEN) & queue.is_stuck()
_AWAITED = jobs.c.state.in_(queue.OPEN) & ~queue.is_stuck()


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
    outage: str | None = None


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

    def delayed(self, limit: int = 100) -> Statuses:
        """The newest jobs that have met a fault, and will be tried again."""
        return self._select((jobs.c.state == "queued") & jobs.c.error.is_not(None), limit)

    def get(self, job_id: int) -> JobStatus:
        for job in self._select(jobs.c.id == job_id):
            return job
        raise NotFoundError(f"There is no job {job_id}.")

    def failures(self, job_ids: JobIds) -> Statuses:
        return self._among(job_ids, jobs.c.state == "failed")

    def follow(
        self, job_ids: JobIds, tend: Callable[[], object] = lambda: None
    ) -> Iterator[Progress]:
        """Report progress, without pausing, until the jobs are over or stuck. Survives an outage.

        Args:
            tend: Called before each report, while there is something to wait for.
        """
        remaining, total = sorted(set(job_ids)), len(set(job_ids))
        current = None
        awaited = sa.select(jobs.c.id).where(_AWAITED)
        while remaining:
            # Jobs start in order, so a long backlog need only be watched at its head.
            head, outage = remaining[:_FOLLOWED_AT_ONCE], None
            try:
                with self._store.read() as db:
                    still = sorted(db.scalars(awaited.where(jobs.c.id.in_(head))))
                remaining[: len(head)] = still
                current = next(iter(self._select(jobs.c.id.in_(still[:1]))), None)
                if current:
                    tend()
            except DatabaseFullError:
                raise
            except OUTAGES as error:
                outage = redact(explain(error))
                time.sleep(1)
            yield Progress(total - len(remaining), total, current, outage)

    def wait(
        self,
        job_ids: JobIds,
        *,
        on_progress: Callable[[Progress], object] = lambda progress: None,
        say: Callable[[str], object] = log.warning,
    ) -> Statuses:
        """Wait for jobs, and return those that failed. Without a broker, do the work here.

        A job whose source stays away, or that no worker is fit for, is returned too. It stays
        queued if there are workers to try it again, and otherwise fails.

        Args:
            say: Told once of each thing that holds the jobs up.
        """
        if not job_ids:
            return []
        with suppress(*OUTAGES):
            for some in chunks([job.id for job in self._among(job_ids, _STUCK)]):
                with self._store.write() as db:
                    queue.await_again(db, some)
        said, start = set(), time.monotonic()
        with self._hands(job_ids) as tend:
            # What was stuck may have got going again while the others were awaited.
            while True:
                for progress in self.follow(job_ids, tend):
                    on_progress(progress)
                    news = self._news(progress, time.monotonic() - start)
                    if news and news not in said:
                        said.add(news)
                        say(news)
                if not self._among(job_ids, _AWAITED):
                    break
        self._fail_if_alone(self._among(job_ids, _STUCK))
        return self._among(job_ids, jobs.c.state != "done")

    def finish(self, job_id: int) -> None:
        """Wait for one job, and raise its error if it fails."""
        for job in self.wait([job_id]):
            fate = "failed" if job.state == "failed" else "is left to the workers, having stopped"
            raise ShotrankError(f"Job {job.id} {fate} during {job.stage}. {job.error}")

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
                _give_up(db, some, "Cancelled.")
        return [job.id for job in rows]

    @contextmanager
    def _hands(self, job_ids: JobIds) -> Iterator[Callable[[], object]]:
        """Gives what a wait does between two looks: pause, tend a pool, or run a stage itself."""
        if self._store.settings.broker_url:
            yield lambda: time.sleep(_POLL_S)
            return

        from shotrank.jobs.runner import Runner
        from shotrank.jobs.supervisor import Pool

        # Training waits its turn behind footage, but footage does not start others' training.
        training = jobs.c.queue == "training"
        trains = any(self._select(training & jobs.c.id.in_(some), 1) for some in chunks(job_ids))
        queues = queue.QUEUES if trains else ("ingest",)
        with Pool(self._store, queues) as pool:
            runner = Runner(self._store, worker=pool.name)

            def tend() -> None:
                pool.tend()
                if self._store.settings.concurrency != 0:
                    pool.grow()
                elif runner.run_next(queues):
                    return
                time.sleep(_POLL_S)

            yield tend

    def _news(self, progress: Progress, waited_s: float) -> str | None:
        job = progress.current
        if progress.outage:
            return f"Waiting. {progress.outage}"
        if job and job.error:
            return f"Will try again: {job.source or f'job {job.id}'}: {job.error}"
        untouched = job and job.state == "queued" and job.stage == queue.FLOWS[job.kind][0]
        if untouched and self._store.settings.broker_url and waited_s > _WORKER_HINT_AFTER_S:
            return "Waiting for a free worker. Is `shotrank worker` running?"
        return None

    def _fail_if_alone(self, stuck: Statuses) -> None:
        """Where nothing will try these jobs again, they should not pass for queued."""
        if stuck and not self._store.settings.broker_url:
            with self._store.write("exclusive") as db:
                for job in [] if workers.any_service(db) else stuck:
                    _give_up(db, [job.id], str(job.error))

    def _among(self, job_ids: JobIds, condition: sa.ColumnElement[bool]) -> Statuses:
        return [
            job for some in chunks(job_ids) for job in self._select(condition & jobs.c.id.in_(some))
        ]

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


def _give_up(db: sa.Connection, job_ids: JobIds, cause: str) -> None:
    queue.give_up(db, job_ids, cause)
    db.execute(
        sa.update(concepts)
        .where(concepts.c.pending_job_id.in_(job_ids))
        .values(pending_model_id=None, pending_job_id=None)
    )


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
