"""Worker processes under supervision: one that dies or hangs is replaced, and its job retried."""

import atexit
import logging
import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Self

from shotrank.errors import ShotrankError
from shotrank.jobs.process import Process, Vitals, cause_of_death, outlasting, stop_on_signals
from shotrank.jobs.runner import Runner
from shotrank.settings import Settings
from shotrank.store import jobs, workers
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

log = logging.getLogger(__name__)

Loop = Callable[[Runner, Sequence[str]], None]
"""What a worker process does until SIGTERM: take jobs from some queues."""

SPARE_FOR_S = 60
"""How long a waiting call's processes are kept, with their libraries loaded, for the next."""

TRIES_AFTER_A_HANG = 5

_IDLE_POLL_S = 0.1
_SWEEP_EVERY_S = 2
_FALSE_STARTS = 3


def poll_the_database(runner: Runner, queues: Sequence[str]) -> None:
    """The local runner's loop."""
    stop = stop_on_signals()
    while not stop.is_set():
        with outlasting(*OUTAGES):
            if not runner.run_next(queues):
                stop.wait(_IDLE_POLL_S)


@dataclass(frozen=True)
class Service:
    """How a pool that runs until it is stopped differs from one that serves a waiting call.

    Attributes:
        grace_s: How long a stage may take to finish once the pool is closing.
    """

    loop: Loop
    set_up_logging: Callable[[], None]
    grace_s: float


class Slot:
    """A place for one worker process."""

    process: Process
    name: str

    def __init__(self, queues: Sequence[str], niceness: int = 0) -> None:
        self.queues, self.niceness = queues, niceness
        self.verdict: tuple[str, int] | None = None
        """Why its process was ended, and how often that may befall a job."""


class Pool:
    """Keeps a process in each slot, for as long as someone calls `tend`."""

    def __init__(self, store: Store, queues: Sequence[str], service: Service | None = None) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:4]}"
        self.slots: list[Slot] = []
        self._store, self._queues, self._is_service = store, queues, service is not None
        self._service = service or Service(poll_the_database, logging.disable, grace_s=0.5)
        self._swept_at = self._wary_until = -math.inf
        self._clock: float | None = None
        self._false_starts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        deadline = time.monotonic() + self._service.grace_s
        for slot in self.slots:
            slot.process.terminate()
        for slot in self.slots:
            slot.process.join(deadline)
            if slot.process.vitals.has_returned and not self._is_service:
                _spares.keep(slot.process)
            else:
                slot.process.end()
        with suppress(*OUTAGES), self._store.write() as db:  # Or else the leases run out.
            workers.check_out(db, self.name)
            for job in jobs.held_by(db, [slot.name for slot in self.slots]):
                jobs.postpone(db, job)

    def add(self, slot: Slot) -> None:
        self._start(slot)
        self.slots.append(slot)

    def grow(self) -> None:
        """Have a process for each job that could run now, up to one a core."""
        if len(self.slots) < (most := self._store.settings.processes):
            busy = sum(bool(slot.process.vitals.started_at) for slot in self.slots)
            with self._store.read() as db:
                ready = sum(jobs.count_ready(db, queue, most) for queue in self._queues)
            for _ in range(len(self.slots), min(busy + ready, most)):
                self.add(Slot(self._queues))

    def tend(self) -> None:
        """Replace what died or hangs, and sweep. What an outage interrupts, the next call does."""
        for slot in self.slots:
            if verdict := slot.verdict or self._examine(slot.process):
                self.replace(slot, *verdict)
        every_s = min(_SWEEP_EVERY_S, self._store.settings.lease_s / 4)
        if time.monotonic() - self._swept_at > every_s:
            self._sweep()

    def replace(self, slot: Slot, cause: str, tries: int) -> None:
        """Kill a slot's process, charge its job with the cause, and start another."""
        old, slot.verdict = slot.process, (cause, tries)
        old.end()
        with self._store.write() as db:
            for job in jobs.held_by(db, [slot.name]):
                jobs.fail(db, job, cause, tries)
        if self._is_service:
            log.warning("worker replaced", extra={"worker": slot.name, "cause": cause})
        never_ran = old.returncode > 0 and not old.vitals.idle_since and not old.vitals.started_at
        self._false_starts = self._false_starts + 1 if never_ran else 0
        if self._false_starts >= _FALSE_STARTS * len(self.slots):
            raise ShotrankError("Worker processes cannot start. Their error is above.")
        self._start(slot)
        for tally in ("seconds", "done", "failed"):
            setattr(slot.process.vitals, tally, getattr(old.vitals, tally))

    def _start(self, slot: Slot) -> None:
        slot.name, slot.verdict = f"{self.name}-{uuid.uuid4().hex[:8]}", None
        slot.process = (None if self._is_service else _spares.take()) or Process()
        place = self.name, slot.name, slot.queues, slot.niceness
        slot.process.call(_work, self._store.settings, self._service, *place)

    def _examine(self, process: Process) -> tuple[str, int] | None:
        """Why a process must go, and how often that may befall a job. None if all is well."""
        settings, vitals = self._store.settings, process.vitals
        if process.is_over():
            return cause_of_death(process.returncode or 0)
        if cause := vitals.stall(settings.stall_s):
            return cause, jobs.TRIES_AFTER_A_CRASH
        if vitals.pulse_at or not (started_at := vitals.started_at):
            return None
        # It may be waiting with reason, for a lock or a long query, so each try gets longer.
        limit_s = settings.stall_s * 2 ** (min(vitals.attempts, TRIES_AFTER_A_HANG) - 1)
        if time.monotonic() - vitals.stirred_at > limit_s:
            return f"Its worker made no progress for {limit_s:g} s.", TRIES_AFTER_A_HANG
        if time.monotonic() - started_at > settings.stage_hours * 3600:
            cause = f"A stage took more than {settings.stage_hours:g} hours. See `stage_hours`."
            return cause, jobs.TRIES_AFTER_A_CRASH
        return None

    def _sweep(self) -> None:
        lease_s = self._store.settings.lease_s
        with self._store.write() as db:
            clock = workers.check_in(
                db, self.name, self._queues, lease_s, is_service=self._is_service
            )
            # After an outage or a jump of the clock, even the living have yet to renew leases.
            if self._clock is not None and not 0 <= clock - self._clock < lease_s / 2:
                self._wary_until = time.monotonic() + lease_s / 2
            if time.monotonic() > self._wary_until:
                jobs.sweep(db)
                workers.sweep(db)
        self._clock, self._swept_at = clock, time.monotonic()


class _Spares:
    """Idle processes, each with the timer that will end it."""

    def __init__(self) -> None:
        self._timers: dict[Process, threading.Timer] = {}
        atexit.register(self._end_all)
        os.register_at_fork(after_in_child=self._timers.clear)

    def keep(self, process: Process) -> None:
        timer = self._timers[process] = threading.Timer(SPARE_FOR_S, self._end, [process])
        timer.daemon = True
        timer.start()

    def take(self) -> Process | None:
        try:
            process, timer = self._timers.popitem()
        except KeyError:
            return None
        timer.cancel()
        return process

    def _end(self, process: Process) -> None:
        if self._timers.pop(process, None):
            process.end()

    def _end_all(self) -> None:
        for process in list(self._timers):
            self._end(process)


_spares = _Spares()


def open_store(settings: Settings) -> Store:
    """A supervised process's store. Waits for the database."""
    while True:
        with outlasting(*OUTAGES):
            return Store(settings, redoable=True)


def _work(
    vitals: Vitals,
    settings: Settings,
    service: Service,
    worker: str,
    name: str,
    queues: Sequence[str],
    niceness: int,
) -> None:
    os.nice(niceness)
    service.set_up_logging()
    with closing(open_store(settings)) as store:
        vitals.rest()
        service.loop(Runner(store, name, vitals, worker), queues)
