"""The supervisors that are taking jobs, and what each has been unable to do."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.credentials import redact
from shotrank.flows import Flow
from shotrank.store.database import Now, has_come, upsert
from shotrank.store.jobs import Job
from shotrank.store.tables import jobs, workers

UNFIT_FOR_S = 3600
"""How long a worker is named after the last job that it could not do."""

_ALIVE = ~has_come(workers.c.due_at, workers.c.wait_s)


@dataclass(frozen=True)
class UnfitWorker:
    """A worker, named by its host and process id, and why it leaves jobs to others."""

    name: str
    cause: str


def check_in(
    db: sa.Connection, name: str, queues: Sequence[str], lease_s: float, *, is_service: bool
) -> float:
    """Note that a worker is alive. Returns the time on the database's clock."""
    lease = {"due_at": Now() + lease_s, "wait_s": lease_s}
    row = {"name": name, "queues": " ".join(queues), "is_service": is_service, **lease}
    renewal = (
        upsert(db, workers).values(row).on_conflict_do_update(index_elements=["name"], set_=lease)
    )
    return db.execute(renewal.returning(Now())).scalar_one()


def check_out(db: sa.Connection, name: str) -> None:
    db.execute(sa.delete(workers).where(workers.c.name == name))


def sweep(db: sa.Connection) -> None:
    """Forget the workers that vanished, and offer again the jobs that were left to them."""
    db.execute(sa.delete(workers).where(~_ALIVE))
    stranded = jobs.c.refused_by.is_not(None), ~_any_untried(jobs.c.queue, jobs.c.refused_by)
    offer = sa.update(jobs).where(jobs.c.state == "queued", *stranded)
    db.execute(offer.values(refused_by=None, sent_at=None))


def any_service(db: sa.Connection) -> bool:
    """Whether anything will take jobs once the commands that now wait have ended."""
    return bool(db.scalar(sa.select(sa.exists().where(_ALIVE, workers.c.is_service))))


def any_untried(db: sa.Connection, queue: str, refused_by: str) -> bool:
    """Whether a queue has a worker besides those that refused a job."""
    return bool(db.scalar(sa.select(_any_untried(sa.literal(queue), sa.literal(refused_by)))))


def keep_children_here(db: sa.Connection, job: Job[Flow], name: str) -> None:
    """Leave a job's children to the workers on one worker's host, for as long as it has any."""
    host = name.partition(":")[0]
    names = db.scalars(sa.select(workers.c.name).where(workers.c.queues.contains(job.queue))).all()
    elsewhere = [other for other in names if other.partition(":")[0] != host]
    if elsewhere and name in names:
        children = sa.update(jobs).where(jobs.c.parent_id == job.id)
        db.execute(children.values(refused_by=" ".join(elsewhere)))


def mark_unfit(db: sa.Connection, names: Sequence[str], cause: str) -> None:
    marked = sa.update(workers).where(workers.c.name.in_(names))
    db.execute(marked.values(unfit=redact(cause), unfit_at=Now()))


def note_recovery(db: sa.Connection, name: str, job: Job[Flow], cause: str) -> None:
    """A worker did a job that had met a fault. So the fault is not its own, but its refusers'."""
    own = workers.c.name == name, workers.c.unfit == cause
    db.execute(sa.update(workers).where(*own).values(unfit=None))
    if job.refused_by and job.kind != "listing":  # That ends well even if nobody finds the source.
        mark_unfit(db, job.refused_by.split(), cause)


def unfit(db: sa.Connection) -> list[UnfitWorker]:
    lately = workers.c.unfit.is_not(None), workers.c.unfit_at > Now() - UNFIT_FOR_S
    query = sa.select(workers.c.name, workers.c.unfit).where(_ALIVE, *lately)
    return [UnfitWorker(*row) for row in db.execute(query.order_by(workers.c.name))]


def _any_untried(queue: sa.ColumnElement[str], refused_by: sa.ColumnElement[str]) -> sa.Exists:
    untried = workers.c.queues.contains(queue), ~refused_by.contains(workers.c.name)
    return sa.exists().where(_ALIVE, *untried)
