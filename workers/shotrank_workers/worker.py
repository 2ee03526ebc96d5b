"""`shotrank worker`: supervised processes, beside the dispatcher, clean-up and courier."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from shotrank.alerts.courier import Courier
from shotrank.jobs.process import outlasting
from shotrank.jobs.supervisor import RunnerSlot, Service, Slot, Supervisor, poll_the_database
from shotrank.store import jobs
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store
from shotrank_workers.beat import read_schedule, start_due
from shotrank_workers.logs import log_as_json

if TYPE_CHECKING:
    from shotrank_workers.broker import Dispatcher

log = logging.getLogger(__name__)

GRACE_S = 8
"""Less than the ten seconds that Docker allows between SIGTERM and SIGKILL."""

SERVICE = Service(poll_the_database, log_as_json, GRACE_S)
TRAINING_NICENESS = 10
DEAF_AFTER_S = 30
TICK_S = 0.1
_SCHEDULE_EVERY_S = 5


class Worker:
    """Ingest has processes of its own, so that it and the rest cannot starve each other.

    The rest run at a lower priority: they take the cores when ingest is idle, and about a tenth
    of them when it is not. They make words when there is no training to do.
    """

    def __init__(self, store: Store, queues: Sequence[str] = jobs.QUEUES) -> None:
        self._store, self._queues = store, queues
        # A collection that has no `beat` must not fill its disk either.
        self._schedule = read_schedule(store.settings, ["cleanup", "expire"])
        self._scheduled_at = -math.inf
        self.slots: list[RunnerSlot] = []
        self.healthy_at = time.monotonic()
        """When the database and the broker last answered."""

    def run(self, stop: threading.Event, streams: Sequence[Slot] = ()) -> None:
        service = SERVICE
        outages: tuple[type[Exception], ...] = OUTAGES
        feed: Callable[[Supervisor], None] = self._check_the_database
        if self._store.settings.broker_url:
            from shotrank_workers import broker

            app = broker.make_app(self._store.settings.broker_url)
            feed = partial(self._dispatch, broker.Dispatcher(self._store, app))
            service = replace(SERVICE, loop=broker.consume_from_redis)
            outages += broker.BROKER_OUTAGES

        self._drained_at = dict.fromkeys(self._queues, time.monotonic())
        urgent = [queue for queue in self._queues if queue == "ingest"]
        rest = [queue for queue in self._queues if queue != "ingest"]
        runners = [
            RunnerSlot(queues, niceness)
            for queues, niceness in ((urgent, 0), (rest, TRAINING_NICENESS))
            if queues
            for _ in range(self._store.settings.processes)
        ]
        with Courier(self._store), Supervisor(self._store, self._queues, service) as supervisor:
            for slot in (*streams, *runners):
                supervisor.add(slot)
            self.slots = runners
            log.info("worker started", extra={"worker": supervisor.name, "processes": len(runners)})
            while not stop.is_set():
                with outlasting(*outages):
                    supervisor.tend()
                    self._keep_schedule()
                    feed(supervisor)
                    self.healthy_at = time.monotonic()
                stop.wait(TICK_S)
        log.info("worker stopped")

    def _keep_schedule(self) -> None:
        if time.monotonic() - self._scheduled_at > _SCHEDULE_EVERY_S:
            start_due(self._store, self._schedule, eager=False)
            self._scheduled_at = time.monotonic()

    def _check_the_database(self, supervisor: Supervisor) -> None:
        with self._store.read() as db:
            jobs.any_ready(db, self._queues[0])

    def _dispatch(self, dispatcher: Dispatcher, supervisor: Supervisor) -> None:
        """Feed Redis, and replace any process that idles while messages wait for it.

        A Celery worker can stay up yet deaf after its connection is reset.
        """
        now = time.monotonic()
        for queue in self._queues:
            if not dispatcher.top_up(queue, supervisor.name) or now - self.healthy_at > 1:
                self._drained_at[queue] = now
        for slot in self.slots:
            idle_since = slot.process.vitals.idle_since
            drained_at = min(self._drained_at[queue] for queue in slot.queues)
            if idle_since and now - max(idle_since, drained_at) > DEAF_AFTER_S:
                supervisor.replace(
                    slot, "Its worker took no messages.", jobs.TRIES_AFTER_A_LOST_WORKER
                )
