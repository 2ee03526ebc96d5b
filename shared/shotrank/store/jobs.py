"""The jobs table: the truth about what is queued, running, waiting for children, or over.

Every change that a worker makes to its job is fenced by its lease, and shares a transaction
with the stage's results. A stage may therefore run twice, but only one run counts.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from shotrank.credentials import redact
from shotrank.flows import FLOWS, Flow
from shotrank.store.alerts import announce_failures
from shotrank.store.database import Now, Row, chunks, has_come
from shotrank.store.many import insert_all
from shotrank.store.tables import batches, concepts, jobs

QUEUES = ("ingest", "training", "words")
OPEN = ("queued", "running", "waiting")

# Within a queue, work that is under way comes before new work, and reindexing comes last.
PRIORITIES = UNDER_WAY, NEW, LAST = range(3)

TRIES_AFTER_A_CRASH = 3
TRIES_AFTER_A_LOST_WORKER = 10  # That is rarely the job's fault, but running out of memory is.
LONGEST_BACKOFF_S = 60

NO_JOB = 0
"""The owner of batches that a restarted job left behind, which the clean-up then deletes."""

NOBODY = "(nobody)"
"""The worker of a runner that has no supervisor."""


FRESH: Mapping[str, Any] = {
    "state": "queued",
    "attempts": 0,
    "strikes": 0,
    "error": None,
    "refused_by": None,
    "stuck": False,
}


class LeaseLostError(Exception):
    """The job was cancelled or given to another worker, so this run's results must not count."""


@dataclass(frozen=True)
class Job[F: Flow]:
    """A job as one worker claimed it."""

    id: int
    kind: str
    stage: str
    queue: str
    source_id: int | None
    parent_id: int | None
    payload: F
    attempts: int
    strikes: float
    owner: str
    error: str | None
    refused_by: str | None


_COLUMNS = [jobs.c[name] for name in Job.__dataclass_fields__]
_OUTCOME = jobs.c["id", "queue", "source_id", "error"]
_IS_DUE = has_come(jobs.c.due_at, jobs.c.wait_s)


def enqueue(db: sa.Connection, flow: Flow, queue: str = "training", priority: int = NEW) -> int:
    return _add(db, [_begun(flow)], queue=queue, priority=priority)[0]


def enqueue_each(
    db: sa.Connection, flow: Flow, source_ids: Iterable[int], queue: str, priority: int
) -> list[int]:
    """The same job for each of some sources."""
    rows = [{"source_id": source_id} for source_id in source_ids]
    return _add(db, rows, queue=queue, priority=priority, **_begun(flow))


def _begun(flow: Flow) -> dict[str, Any]:
    return {"kind": flow.job_kind, "stage": flow.stages[0], "payload": flow.as_json()}


def _add(db: sa.Connection, rows: Sequence[Mapping[str, Any]], **shared: Any) -> list[int]:
    shared |= dict(FRESH, created_at=Now(), due_at=Now())
    return sorted(insert_all(db, sa.insert(jobs).returning(jobs.c.id), rows, **shared).scalars())


def get[G: Flow](db: sa.Connection, kind: type[G], job_id: int | None) -> G | None:
    return payloads(db, kind, jobs.c.id == job_id).get(job_id or 0)


def requested[G: Flow](
    db: sa.Connection, kind: type[G], states: Sequence[str] = OPEN
) -> dict[int, G]:
    """The jobs that `enqueue` put on the training queue, in terms that the index can answer."""
    own = jobs.c.state.in_(states), jobs.c.queue == "training", jobs.c.priority == NEW
    return payloads(db, kind, *own)


def results[G: Flow](db: sa.Connection, parent_id: int, kind: type[G]) -> list[G]:
    """A job's children of one kind, with the facts that they added."""
    return list(payloads(db, kind, jobs.c.parent_id == parent_id).values())


def payloads[G: Flow](
    db: sa.Connection, kind: type[G], *which: sa.ColumnElement[bool]
) -> dict[int, G]:
    """By id, oldest first."""
    query = sa.select(jobs.c.id, jobs.c.payload).where(jobs.c.kind == kind.job_kind, *which)
    return {row.id: kind.of(row.payload) for row in db.execute(query.order_by(jobs.c.id))}


def ready(queue: str | sa.BindParameter[str]) -> sa.Select[Any]:
    """The ids of a queue's jobs that may start now, in their order."""
    return (
        sa.select(jobs.c.id)
        .where(jobs.c.state == "queued", jobs.c.queue == queue, _IS_DUE)
        .order_by(jobs.c.priority, jobs.c.id)
    )


def open_to(worker: sa.BindParameter[str]) -> sa.ColumnElement[bool]:
    """Whether a worker has not left a job to others."""
    return jobs.c.refused_by.is_(None) | ~jobs.c.refused_by.contains(worker)


# The statements that each stage runs are built once: building costs more than running them.
_CLAIM = (
    sa.update(jobs)
    .values(
        state="running",
        owner=sa.bindparam("runner"),
        attempts=jobs.c.attempts + 1,
        # The clean-up spares what is newer than the jobs under way, so none may date from later.
        created_at=sa.case((jobs.c.created_at > Now(), Now()), else_=jobs.c.created_at),
        due_at=Now() + sa.bindparam("lease_s", type_=sa.Double),
        wait_s=sa.bindparam("lease_s", type_=sa.Double),
    )
    .returning(*_COLUMNS)
)
_OPEN_TO_WORKER = open_to(sa.bindparam("worker"))
_NEXT = ready(sa.bindparam("of_queue")).where(_OPEN_TO_WORKER).limit(1).correlate(None)
_CLAIM_NEXT = _CLAIM.where(jobs.c.id == _NEXT.with_for_update(skip_locked=True).scalar_subquery())
_CLAIM_NAMED = _CLAIM.where(
    jobs.c.id == sa.bindparam("job_id"),
    jobs.c.stage == sa.bindparam("at_stage"),
    jobs.c.state == "queued",
    _IS_DUE,
    _OPEN_TO_WORKER,
)
_AFTER_S = sa.bindparam("after_s", type_=sa.Double)
_UPDATE_HELD = (
    sa.update(jobs)
    .where(
        jobs.c.id == sa.bindparam("job_id"),
        jobs.c.state == "running",
        jobs.c.stage == sa.bindparam("at_stage"),
        jobs.c.owner == sa.bindparam("runner"),
    )
    .values(due_at=Now() + _AFTER_S, wait_s=_AFTER_S)
    .returning(*_OUTCOME)
)
# A Celery chain carries the job on to its next stage, so the dispatcher need not.
_UPDATE_CHAINED = _UPDATE_HELD.values(sent_at=Now())


def any_ready(db: sa.Connection, queue: str, worker: str = NOBODY) -> bool:
    return db.scalar(_NEXT, {"of_queue": queue, "worker": worker}) is not None


def count_ready(db: sa.Connection, queue: str, most: int) -> int:
    return len(db.execute(ready(queue).limit(most)).all())


def claim_next(
    db: sa.Connection, queue: str, runner: str, lease_s: float, worker: str = NOBODY
) -> Job[Flow] | None:
    """Claim the first job that is ready, for one process of a worker."""
    claimant = {"runner": runner, "worker": worker, "lease_s": lease_s}
    row = db.execute(_CLAIM_NEXT, claimant | {"of_queue": queue}).first()
    return _claimed(row) if row else None


def claim(
    db: sa.Connection, job_id: int, stage: str, runner: str, lease_s: float, worker: str = NOBODY
) -> Job[Flow] | None:
    """Claim the job that a message names; None if the message is stale or a duplicate."""
    claimant = {"runner": runner, "worker": worker, "lease_s": lease_s}
    row = db.execute(_CLAIM_NAMED, claimant | {"job_id": job_id, "at_stage": stage}).first()
    return _claimed(row) if row else None


def renew(db: sa.Connection, job: Job[Flow], lease_s: float) -> None:
    _update(db, job, _UPDATE_HELD, after_s=lease_s)


def advance[G: Flow](
    db: sa.Connection, job: Job[G], payload: G | None = None, children: Sequence[Flow] = ()
) -> None:
    """End the stage. The next one starts, with any new payload, once the children are all done."""
    stages = job.payload.stages
    if job.stage == stages[-1]:
        complete(db, job, payload)
        return
    values = {**FRESH, "stage": stages[stages.index(job.stage) + 1], **_as_values(payload)}
    if children:
        values["state"] = "waiting"
        _add(db, list(map(_begun, children)), queue=job.queue, priority=UNDER_WAY, parent_id=job.id)
    _update(db, job, _UPDATE_CHAINED, **values)


def complete[G: Flow](
    db: sa.Connection, job: Job[G], payload: G | None = None, *, note: str | None = None
) -> None:
    """End the job, whatever stages remain. A `note` says what it had to leave out."""
    ended = {"state": "done", "error": note and redact(note), "refused_by": None, "stuck": False}
    _update(db, job, _UPDATE_HELD, **ended, **_as_values(payload))
    _join(db, job.parent_id)


def postpone(db: sa.Connection, job: Job[Flow], delay_s: float = 0) -> None:
    """Give the job back, through no fault of its own."""
    _update(db, job, _UPDATE_HELD, after_s=delay_s, state="queued", sent_at=None)


def pass_on(db: sa.Connection, job: Job[Flow], cause: str, refused_by: str) -> None:
    """Leave the job to the workers that have not refused it. This run does not count as a try."""
    values = {"error": redact(cause), "refused_by": refused_by, "attempts": job.attempts - 1}
    _update(db, job, _UPDATE_HELD, state="queued", sent_at=None, **values)


def fail(
    db: sa.Connection,
    job: Job[Flow],
    cause: str,
    tries: float,
    *,
    pause_s: float = 0,
    stuck: bool = False,
) -> None:
    """Try again later, or give up once the job has met `tries` faults like this one.

    Args:
        pause_s: The least time before the next try.
        stuck: Calls that wait for the job should stop waiting.
    """
    strikes = job.strikes + 1 / tries
    values = {"strikes": strikes, "error": redact(cause), "sent_at": None, "refused_by": None}
    if strikes < 1 - 1e-9:
        # Celery's or tenacity's retries would live in a broker or a process, and be lost with it.
        backoff_s = min(2 ** min(job.attempts - 1, 10), LONGEST_BACKOFF_S)
        if job.source_id and job.attempts >= TRIES_AFTER_A_CRASH:
            values["priority"] = LAST  # Or a lost disk's backlog would starve the other sources.
        after_s = max(backoff_s, pause_s)
        _update(db, job, _UPDATE_HELD, after_s=after_s, state="queued", stuck=stuck, **values)
    else:
        announce_failures(db, [_update(db, job, _UPDATE_HELD, state="failed", **values)])
        _join(db, job.parent_id)


def give_up(db: sa.Connection, job_ids: Sequence[int], cause: str) -> None:
    """Fail those that are open, whoever holds them, and drop their children and nominees."""
    failure = sa.update(jobs).where(jobs.c.state.in_(OPEN), jobs.c.id.in_(job_ids))
    failure = failure.values(state="failed", error=redact(cause), due_at=Now())
    failed = db.execute(failure.returning(*_OUTCOME)).all()
    announce_failures(db, failed)
    discard(db, jobs.c.parent_id.in_([job.id for job in failed]))
    nominating = sa.update(concepts).where(concepts.c.pending_job_id.in_(job_ids))
    db.execute(nominating.values(pending_model_id=None, pending_job_id=None))


def restart(db: sa.Connection, job_id: int, payload: Flow | None = None, **values: Any) -> None:
    """Queue a job again from its first stage, forgetting what it had done."""
    discard(db, jobs.c.parent_id == job_id)
    db.execute(sa.update(batches).where(batches.c.job_id == job_id).values(job_id=NO_JOB))
    first = sa.case({kind: flow.stages[0] for kind, flow in FLOWS.items()}, value=jobs.c.kind)
    again = dict(FRESH, stage=first, created_at=Now(), due_at=Now(), sent_at=None)
    db.execute(sa.update(jobs).filter_by(id=job_id).values(again | _as_values(payload) | values))


def restart_failed(db: sa.Connection, kind: type[Flow], cause: str) -> None:
    """Restart the jobs whose error begins with a cause."""
    failed = jobs.c.state == "failed", jobs.c.kind == kind.job_kind, jobs.c.error.startswith(cause)
    for job_id in db.scalars(sa.select(jobs.c.id).where(*failed).with_for_update()).all():
        restart(db, job_id)


def dismiss(db: sa.Connection, job_ids: Sequence[int]) -> None:
    for some in chunks(job_ids):
        discard(db, jobs.c.id.in_(some) & (jobs.c.state == "failed"))


def discard(db: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Delete jobs and their children. Any that are running lose their leases."""
    gone = db.scalars(sa.delete(jobs).where(condition).returning(jobs.c.id)).all()
    for some in chunks(gone):
        db.execute(sa.delete(jobs).where(jobs.c.parent_id.in_(some)))


def discard_children(db: sa.Connection, job: Job[Flow]) -> None:
    discard(db, jobs.c.parent_id == job.id)


def held_by(db: sa.Connection, runner: str) -> list[Job[Flow]]:
    return _running(db, jobs.c.owner == runner)


def _running(db: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Job[Flow]]:
    """Lock and return the running jobs that meet a condition, to act for their workers."""
    query = sa.select(*_COLUMNS).where(jobs.c.state == "running", condition)
    return [_claimed(row) for row in db.execute(query.with_for_update(skip_locked=True))]


def sweep(db: sa.Connection) -> None:
    """Take back the jobs whose workers have stopped renewing their leases."""
    for job in _running(db, _IS_DUE):
        fail(db, job, f"Its worker vanished during {job.stage}.", TRIES_AFTER_A_LOST_WORKER)


def _claimed(row: Row) -> Job[Flow]:
    return replace(Job(*row), payload=FLOWS[row.kind].of(row.payload))


def _as_values(payload: Flow | None) -> dict[str, Any]:
    return {"payload": payload.as_json()} if payload else {}


def _update(db: sa.Connection, job: Job[Flow], statement: sa.Executable, **values: Any) -> Row:
    fence = {"job_id": job.id, "at_stage": job.stage, "runner": job.owner, "after_s": 0}
    if (outcome := db.execute(statement, fence | values).first()) is None:
        raise LeaseLostError
    return outcome


def _join(db: sa.Connection, parent_id: int | None) -> None:
    """Wake the parent when its last child ends, or fail it if one of them failed."""
    if parent_id is None:
        return
    parent = sa.and_(jobs.c.id == parent_id, jobs.c.state == "waiting")
    # Without the lock, the last two children could each see the other still running.
    db.execute(sa.select(jobs.c.id).where(parent).with_for_update())
    children = sa.select(jobs.c.error).where(jobs.c.parent_id == parent_id).limit(1)
    if db.execute(children.where(jobs.c.state.in_(OPEN))).first():
        return
    error = db.scalar(children.where(jobs.c.state == "failed"))
    state = "failed" if error else "queued"
    ended = sa.update(jobs).where(parent).values(state=state, error=error, due_at=Now())
    outcome = db.execute(ended.values(sent_at=None).returning(*_OUTCOME)).all()
    if error:
        announce_failures(db, outcome)
