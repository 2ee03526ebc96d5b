"""`shotrank beat`: start retraining, selection and clean-up, each on its cron setting.

A run is claimed and queued in one SQL transaction. Two beats therefore start it once, a run
that was missed starts late rather than never, and Redis plays no part.
"""

import logging
import threading
from datetime import UTC, datetime

import sqlalchemy as sa
from celery.schedules import ParseException, crontab

from shotrank.errors import ShotrankError
from shotrank.settings import Settings
from shotrank.store import jobs, tables
from shotrank.store.database import OUTAGES, Now, upsert
from shotrank.store.store import Store
from shotrank.store.tables import schedules
from shotrank_workers.process import outlasting

log = logging.getLogger(__name__)

# Selection comes before retraining, since it retrains too and only one runs at a time.
TASKS: dict[str, tuple[str, jobs.Payload]] = {
    "reselect": ("train", {"mode": "reselect"}),
    "retrain": ("train", {"mode": "retrain"}),
    "cleanup": ("cleanup", {}),
}


def read_schedule(settings: Settings) -> dict[str, str]:
    """The cron expression of each task that is not "off"."""
    expressions = {name: getattr(settings, f"{name}_cron") for name in TASKS}
    schedule = {name: text for name, text in expressions.items() if text != "off"}
    for name, text in schedule.items():
        try:
            is_due(text, 0, 0)
        except (ParseException, ValueError, RuntimeError) as error:
            raise ShotrankError(
                f"{name}_cron is {text!r}: write five cron fields, such as '0 3 * * 0', or 'off'."
            ) from error
    return schedule


def is_due(expression: str, ran_at: float, now: float) -> bool:
    """Whether a minute that the expression names, in UTC, has begun since the last run."""
    cron = crontab.from_string(expression)
    cron.nowfun = lambda: datetime.fromtimestamp(now, UTC)
    return bool(cron.remaining_estimate(datetime.fromtimestamp(ran_at, UTC)).total_seconds() <= 0)


def start_due(store: Store, schedule: dict[str, str]) -> list[str]:
    """Queue the tasks that are due. One waits while a job of its kind is unfinished."""
    started = []
    for name, expression in schedule.items():
        kind, payload = TASKS[name]
        unfinished = sa.select(tables.jobs.c.id).where(jobs.unfinished(kind))
        own = schedules.c.name == name
        with store.write() as db:
            db.execute(upsert(db, schedules).on_conflict_do_nothing(), {"name": name, "ran_at": 0})
            last = sa.select(schedules.c.ran_at, Now()).where(own).with_for_update()
            if is_due(expression, *db.execute(last).one()) and not db.scalar(unfinished.limit(1)):
                db.execute(sa.update(schedules).where(own).values(ran_at=Now()))
                log.info(
                    "task queued", extra={"task": name, "job": jobs.enqueue(db, kind, payload)}
                )
                started.append(name)
    return started


def run_beat(store: Store, stop: threading.Event) -> None:
    schedule = read_schedule(store.settings)
    log.info("beat started", extra=schedule)
    while not stop.is_set():
        with outlasting(*OUTAGES):
            start_due(store, schedule)
        stop.wait(2)
