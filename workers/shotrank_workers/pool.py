"""Worker processes under supervision: one that dies or hangs is replaced, and its job retried."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Self

from shotrank.pipeline.runner import STAGES, Observer, Outcome, Runner
from shotrank.settings import Settings
from shotrank.store import jobs, tables
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store
from shotrank_workers.process import log_as_json, outlasting, stop_on_signals

log = logging.getLogger(__name__)

Loop = Callable[[Runner, Sequence[str]], None]
"""What a worker process does until SIGTERM: take jobs from some queues."""

TALLIES = ("seconds", "done", "failed")

SPAWN = multiprocessing.get_context("spawn")
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_IDLE_POLL_S = 0.1
_SWEEP_EVERY_S = 2


class Vitals(Observer):
    """What a worker tells its supervisor, in shared memory with no lock that a kill could jam."""

    def __init__(self) -> None:
        self.pulse_at = SPAWN.RawValue("d", 0.0)  # Zero unless it is decoding.
        self.idle_since = SPAWN.RawValue("d", 0.0)  # Zero while it starts up or has a job.
        self.tallies = {name: SPAWN.RawArray("d", len(STAGES)) for name in TALLIES}

    def started(self, job: jobs.Job) -> None:
        self.idle_since.value = 0

    def pulse(self, seconds: float = 0) -> None:
        self.pulse_at.value = time.monotonic()

    def ended(self, job: jobs.Job, outcome: Outcome, seconds: float) -> None:
        self.rest()
        stage = list(STAGES).index(job.stage)
        self.tallies["seconds"][stage] += seconds
        self.tallies[outcome][stage] += 1

    def rest(self) -> None:
        self.pulse_at.value, self.idle_since.value = 0, time.monotonic()


class Slot:
    """A place for one worker process."""

    def __init__(self, queues: Sequence[str], niceness: int = 0) -> None:
        self.queues, self.niceness = queues, niceness
        self.vitals = Vitals()

    def start(self, settings: Settings, loop: Loop, quiet: bool) -> None:
        self.name = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self.vitals.pulse_at.value = self.vitals.idle_since.value = 0
        arguments = (settings, loop, self.name, self.queues, self.vitals, self.niceness, quiet)
        self.process = SPAWN.Process(target=_work, args=arguments)
        self.process.start()


class Pool:
    """Keeps a process in each slot, for as long as someone calls `tend`.

    Args:
        grace_s: How long a stage may take to finish once the pool is closing.
        quiet: Log nothing, because a progress bar is showing.
    """

    def __init__(
        self, store: Store, slots: Sequence[Slot], loop: Loop, *, grace_s: float, quiet: bool
    ) -> None:
        self.slots = slots
        self._store, self._grace_s = store, grace_s
        self._launch = store.settings, loop, quiet
        self._swept_at = 0.0

    def __enter__(self) -> Self:
        limit_threads()
        for slot in self.slots:
            slot.start(*self._launch)
        return self

    def __exit__(self, *exception: object) -> None:
        deadline = time.monotonic() + self._grace_s
        for slot in self.slots:
            slot.process.terminate()
        for slot in self.slots:
            slot.process.join(max(deadline - time.monotonic(), 0))
            slot.process.kill()
            slot.process.join()
        with outlasting(*OUTAGES), self._store.write() as db:
            for job in jobs.running(db, tables.jobs.c.owner.in_([s.name for s in self.slots])):
                jobs.postpone(db, job)

    def tend(self) -> None:
        stall_s = self._store.settings.stall_s
        for slot in self.slots:
            pulse_at, code = slot.vitals.pulse_at.value, slot.process.exitcode
            if code is not None:
                self.replace(slot, *cause_of_death(code))
            elif pulse_at and time.monotonic() - pulse_at > stall_s:
                cause = f"Decoding made no progress for {stall_s:g} s."
                self.replace(slot, cause, jobs.TRIES_AFTER_A_CRASH)
        if time.monotonic() - self._swept_at > _SWEEP_EVERY_S:
            self._swept_at = time.monotonic()
            with outlasting(*OUTAGES), self._store.write() as db:
                jobs.sweep(db)

    def replace(self, slot: Slot, cause: str, tries: int) -> None:
        """Kill a slot's process, charge its job with the cause, and start another."""
        slot.process.kill()
        slot.process.join()
        log.warning("worker replaced", extra={"worker": slot.name, "cause": cause})
        with outlasting(*OUTAGES), self._store.write() as db:
            for job in jobs.running(db, tables.jobs.c.owner == slot.name):
                jobs.fail(db, job, cause, tries)
        slot.start(*self._launch)


def poll_the_database(runner: Runner, queues: Sequence[str]) -> None:
    """The local runner's loop."""
    stop = stop_on_signals()
    while not stop.is_set():
        with outlasting(*OUTAGES):
            if not runner.run_next(queues):
                stop.wait(_IDLE_POLL_S)


def limit_threads() -> None:
    """Make each process that starts from now on use one core."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


def cause_of_death(code: int) -> tuple[str, int]:
    if code == -signal.SIGKILL:
        return "Its worker was killed, perhaps for lack of memory.", jobs.TRIES_AFTER_A_LOST_WORKER
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return f"Its worker crashed: {how}.", jobs.TRIES_AFTER_A_CRASH


def _work(
    settings: Settings,
    loop: Loop,
    name: str,
    queues: Sequence[str],
    vitals: Vitals,
    niceness: int,
    quiet: bool,
) -> None:
    os.nice(niceness)
    runner = Runner(settle_in(settings, quiet=quiet), name, vitals)
    vitals.rest()
    loop(runner, queues)


def settle_in(settings: Settings, *, quiet: bool) -> Store:
    """What a supervised process does first. Waits for the database."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The supervisor decides when to stop.
    threading.Thread(target=_die_with_the_supervisor, daemon=True).start()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # They would break the log's lines.
    if quiet:
        logging.disable()
    log_as_json()
    while True:
        with outlasting(*OUTAGES):
            return Store(settings, redoable=True)


def _die_with_the_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os._exit(1)
