"""Which jobs are due to be sent to the broker, and which scheduled tasks to be queued."""

from typing import Any

import sqlalchemy as sa

from shotrank.store import jobs, tables
from shotrank.store.database import Database, Now, Row, upsert
from shotrank.store.tables import schedules

SENT_AT_ONCE = 32

_job = tables.jobs.c
_UNSENT = (
    jobs.ready(sa.bindparam("of_queue"))
    # The clock may have been put back since.
    .where(_job.sent_at.is_(None) | (sa.func.abs(Now() - _job.sent_at) > sa.bindparam("overdue_s")))
    .limit(SENT_AT_ONCE)
)
# A range is read in the index's order. For a list of priorities, PostgreSQL would sort any backlog
# that its statistics have not yet seen.
FOR_ANYONE = _UNSENT.where(
    _job.priority.between(sa.bindparam("first"), sa.bindparam("last")), _job.refused_by.is_(None)
)
REFUSED_BY_OTHERS = _UNSENT.where(
    _job.refused_by.is_not(None), jobs.open_to(sa.bindparam("worker"))
)
_MARK_SENT = {
    due: sa.update(tables.jobs)
    .where(_job.id.in_(due.with_for_update(skip_locked=True).correlate(None)))
    .values(sent_at=Now())
    .returning(_job.priority, _job.id, _job.kind, _job.stage)
    for due in (FOR_ANYONE, REFUSED_BY_OTHERS)
}


def take(database: Database, due: sa.Select[Any], parameters: dict[str, Any]) -> list[Row]:
    """Mark some jobs as sent, and return the priority, id, kind and stage of each."""
    with database.read() as db:
        if not db.scalar(due, parameters):
            return []
    with database.write() as db:
        return sorted(db.execute(_MARK_SENT[due], parameters))


def last_run(db: sa.Connection, task: str, *, if_never: float | None) -> Row:
    """Lock a task, and return when it last ran and the time now. `if_never` defaults to now."""
    first = upsert(db, schedules).values(name=task, ran_at=Now() if if_never is None else if_never)
    db.execute(first.on_conflict_do_nothing())
    last = sa.select(schedules.c.ran_at, Now()).where(schedules.c.name == task)
    return db.execute(last.with_for_update()).one()


def note_run(db: sa.Connection, task: str) -> None:
    db.execute(sa.update(schedules).filter_by(name=task).values(ran_at=Now()))
