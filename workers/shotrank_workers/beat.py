"""`shotrank beat`: start retraining, selection, clean-up and expiry, each on its cron setting.

A run is claimed and queued in one SQL transaction. Two beats therefore start it once, a run
that was missed starts late rather than never, and Redis plays no part.
"""

import logging
import threading
from collections.abc import Iterable
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from shotrank.errors import ShotrankError
from shotrank.flows import Cleanup, Expire, Train
from shotrank.jobs.process import outlasting
from shotrank.settings import Settings
from shotrank.store import dispatch, jobs, watches
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

log = logging.getLogger(__name__)

# Selection comes before retraining, since it retrains too and only one runs at a time.
TASKS = {
    "reselect": Train(mode="reselect"),
    "retrain": Train(mode="retrain"),
    "cleanup": Cleanup(),
    "expire": Expire(),
}

_NICKNAMES = {  # cronsim reads all the rest of cron, but not these.
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def read_schedule(settings: Settings, names: Iterable[str] = TASKS) -> dict[str, str]:
    """The cron expression of each task that is not "off"."""
    texts = {name: getattr(settings, f"{name}_cron") for name in names}
    schedule = {name: _NICKNAMES.get(text, text) for name, text in texts.items() if text != "off"}
    for name, text in schedule.items():
        if not _is_cron(text):
            raise ShotrankError(
                f"{name}_cron is {text!r}: write five cron fields, such as '0 3 * * 0', or 'off'."
            )
    return schedule


def is_due(expression: str, ran_at: float, now: float) -> bool:
    """Whether a minute that the expression names, in UTC, has begun since the last run."""
    if ran_at > now + 60:  # The clock has been put back, so nobody knows what was missed.
        return True
    return next(CronSim(expression, datetime.fromtimestamp(ran_at, UTC))).timestamp() <= now


def _is_cron(text: str) -> bool:
    try:
        is_due(text, 0, 0)
    except CronSimError, StopIteration:
        return False
    return len(text.split()) == 5


def start_due(store: Store, schedule: dict[str, str], *, eager: bool = True) -> list[str]:
    """Queue the tasks that are due. One waits while a job of its kind is unfinished.

    Args:
        eager: A task that has never run is due at once, rather than at its next minute.
    """
    started = []
    for name, expression in schedule.items():
        with store.write() as db:
            if name == "expire" and not watches.any_expire(db, store.settings.keep_days):
                continue
            last = dispatch.last_run(db, name, if_never=0 if eager else None)
            if is_due(expression, *last) and not jobs.requested(db, type(TASKS[name])):
                dispatch.note_run(db, name)
                log.info("task queued", extra={"task": name, "job": jobs.enqueue(db, TASKS[name])})
                started.append(name)
    return started


def run_beat(store: Store, stop: threading.Event) -> None:
    schedule = read_schedule(store.settings)
    log.info("beat started", extra=schedule)
    while not stop.is_set():
        with outlasting(*OUTAGES):
            start_due(store, schedule)
        stop.wait(2)
