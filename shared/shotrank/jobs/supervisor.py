"""The one owner of child processes: one that dies or hangs is replaced, and its work retried."""

import atexit
import logging
import math
import os
import socket
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Self

from shotrank.errors import ShotrankError
from shotrank.jobs.process import Process, Vitals, cause_of_death, outlasting, stop_on_signals
from shotrank.jobs.runner import Runner
from shotrank.settings import Settings
from shotrank.store import downloads, jobs, workers
from shotrank.store.database import OUTAGES, Connection
from shotrank.store.store import Store

log = logging.getLogger(__name__)

Loop = Callable[[Runner, Sequence[str]], None]
"""What a worker process does until SIGTERM: take jobs from some queues."""

Verdict = tuple[str, int]
"""Why a process must go, and how often that may befall a job."""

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
    """How a supervisor that runs until it is stopped differs from that of a waiting call.

    Attributes:
        grace_s: How long a stage may take to finish once the supervisor is closing.
    """

    loop: Loop
    set_up_logging: Callable[[], None]
    grace_s: float


class Slot(ABC):
    """A place for one process: what it is to run, and what follows when it ends."""

    process: Process
    is_filled = False
    verdict: Verdict | None = None

    @abstractmethod
    def call(self, supervisor: Supervisor) -> tuple[Any, ...] | None:
        """The function and the arguments for a new process. None if there is to be none now."""

    @abstractmethod
    def examine(self, settings: Settings) -> Verdict | None:
        """Judge a process that is alive, and has not stalled while decoding."""

    @abstractmethod
    def settle(self, supervisor: Supervisor, cause: str, tries: int) -> None:
        """Record why the process has ended. After an outage, this is called again."""

    @abstractmethod
    def release(self, db: Connection) -> None:
        """Give back what the process held, as the supervisor closes."""


class RunnerSlot(Slot):
    """Runs the jobs of some queues."""

    def __init__(self, queues: Sequence[str], niceness: int = 0) -> None:
        self.queues, self._niceness, self._false_starts = queues, niceness, 0

    def call(self, supervisor: Supervisor) -> tuple[Any, ...]:
        self._name = f"{supervisor.name}-{uuid.uuid4().hex[:8]}"
        place = supervisor.name, self._name, self.queues, self._niceness
        return _work, supervisor.store.settings, supervisor.service, *place

    def examine(self, settings: Settings) -> Verdict | None:
        vitals = self.process.vitals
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

    def settle(self, supervisor: Supervisor, cause: str, tries: int) -> None:
        with supervisor.store.write() as db:
            for job in jobs.held_by(db, self._name):
                jobs.fail(db, job, cause, tries)
        if supervisor.is_service:
            log.warning("worker replaced", extra={"worker": self._name, "cause": cause})
        vitals = self.process.vitals
        never_ran = self.process.returncode > 0 and not (vitals.idle_since or vitals.started_at)
        self._false_starts = self._false_starts + 1 if never_ran else 0
        if self._false_starts >= _FALSE_STARTS:
            raise ShotrankError("Worker processes cannot start. Their error is above.")

    def release(self, db: Connection) -> None:
        for job in jobs.held_by(db, self._name):
            jobs.postpone(db, job)


class Supervisor:
    """Keeps a process in each slot, for as long as someone calls `tend`.

    Args:
        queues: Those that it answers for, as a worker. It has none if it only follows streams.
    """

    def __init__(self, store: Store, queues: Sequence[str], service: Service | None = None) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:4]}"
        self.store, self._queues, self.is_service = store, queues, service is not None
        self.service = service or Service(poll_the_database, logging.disable, grace_s=0.5)
        self._slots: list[Slot] = []
        self._swept_at = self._wary_until = -math.inf
        self._clock: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        deadline = time.monotonic() + self.service.grace_s
        processes = [slot.process for slot in self._slots if slot.is_filled]
        for process in processes:
            process.terminate()  # It finishes its stage, or ranks its shot, first.
        for process in processes:
            process.join(deadline)
            if process.vitals.has_returned and not self.is_service:
                spares.keep(process)
            else:
                process.end()
        with suppress(*OUTAGES), self.store.write() as db:  # Or else the leases run out.
            workers.check_out(db, self.name)
            for slot in self._slots:
                slot.release(db)

    def add(self, slot: Slot) -> None:
        self._slots.append(slot)
        with suppress(*OUTAGES):
            self._fill(slot)

    def grow(self) -> None:
        """Have a process for each job that could run now, up to one a core."""
        if len(self._slots) < (most := self.store.settings.processes):
            busy = sum(bool(slot.process.vitals.started_at) for slot in self._slots)
            with self.store.read() as db:
                ready = sum(jobs.count_ready(db, queue, most) for queue in self._queues)
            for _ in range(len(self._slots), min(busy + ready, most)):
                self.add(RunnerSlot(self._queues))

    def tend(self) -> None:
        """Replace what died or hangs, and sweep. What an outage interrupts, the next call does."""
        for slot in self._slots:
            if not slot.is_filled:
                self._fill(slot)
            elif verdict := slot.verdict or self._examine(slot):
                self.replace(slot, *verdict)
        every_s = min(_SWEEP_EVERY_S, self.store.settings.lease_s / 4)
        if self._queues and time.monotonic() - self._swept_at > every_s:
            self._sweep()

    def replace(self, slot: Slot, cause: str, tries: int) -> None:
        """Kill a slot's process, charge its work with the cause, and start another."""
        slot.verdict = cause, tries
        slot.process.end()
        slot.settle(self, cause, tries)
        slot.is_filled, slot.verdict = False, None
        self._fill(slot)

    def _fill(self, slot: Slot) -> None:
        if call := slot.call(self):
            process = (None if self.is_service else spares.take()) or Process()
            for tally in ("seconds", "done", "failed") if hasattr(slot, "process") else ():
                setattr(process.vitals, tally, getattr(slot.process.vitals, tally))
            slot.process, slot.is_filled = process, True
            process.call(*call)

    def _examine(self, slot: Slot) -> Verdict | None:
        if slot.process.is_over():
            return cause_of_death(slot.process.returncode or 0)
        if cause := slot.process.vitals.stall(self.store.settings.stall_s):
            return cause, jobs.TRIES_AFTER_A_CRASH
        return slot.examine(self.store.settings)

    def _sweep(self) -> None:
        lease_s = self.store.settings.lease_s
        with self.store.write() as db:
            clock = workers.check_in(
                db, self.name, self._queues, lease_s, is_service=self.is_service
            )
            # After an outage or a jump of the clock, even the living have yet to renew leases.
            if self._clock is not None and not 0 <= clock - self._clock < lease_s / 2:
                self._wary_until = time.monotonic() + lease_s / 2
            if time.monotonic() > self._wary_until:
                jobs.sweep(db)
                workers.sweep(db)
        self._clock, self._swept_at = clock, time.monotonic()
        downloads.collect(self.store)  # Another machine may have finished their jobs.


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


spares = _Spares()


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
