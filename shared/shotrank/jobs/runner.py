"""Run claimed jobs: keep their leases, and record their faults. Both runners use this."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from shotrank.errors import ShotrankError
from shotrank.flows import STAGES, Flow
from shotrank.jobs import faults
from shotrank.jobs.process import Outcome, Vitals
from shotrank.jobs.work import Work
from shotrank.store import downloads, jobs, workers
from shotrank.store.database import OUTAGES
from shotrank.store.jobs import Job, LeaseLostError
from shotrank.store.store import Store

log = logging.getLogger(__name__)

_STIRRING_SHARE = 0.002
"""A stage that uses less of a core than this is taken to be waiting."""


class Runner:
    """Runs one job at a time, in the calling thread.

    Args:
        worker: The name of its supervisor, whose processes all have the same extras and mounts.
    """

    def __init__(
        self,
        store: Store,
        name: str = "",
        vitals: Vitals | None = None,
        worker: str = jobs.NOBODY,
    ) -> None:
        self.store, self.worker = store, worker
        self.name = name or uuid.uuid4().hex
        self._vitals = vitals or Vitals()

    def run_next(self, queues: Iterable[str]) -> bool:
        """Run one stage of the first job that is ready. Returns whether there was one."""
        for queue in queues:
            with self.store.read() as db:  # An idle runner should not hold up writers.
                if not jobs.any_ready(db, queue, self.worker):
                    continue
            with self.store.write() as db:
                job = jobs.claim_next(
                    db, queue, self.name, self.store.settings.lease_s, self.worker
                )
            if job:
                self._run(job)
                return True
        return False

    def run_stage(self, job_id: int, stage: str) -> bool:
        """Run the stage that a message names, if it is still due. Returns whether it ran well."""
        with self.store.write() as db:
            job = jobs.claim(db, job_id, stage, self.name, self.store.settings.lease_s, self.worker)
        return job is not None and self._run(job) == "done"

    def _run(self, job: Job[Flow]) -> Outcome:
        outcome: Outcome = "failed"
        fault = None
        details = {"job": job.id, "stage": job.stage, "attempt": job.attempts}
        over = threading.Event()
        threading.Thread(target=self._keep_lease, args=(job, over), daemon=True).start()
        start = time.perf_counter()
        self._vitals.started(job)
        try:
            stage = getattr(import_module(f"shotrank.{STAGES[job.stage].module}"), job.stage)
            stage(Work(self.store, job, self._vitals.pulse, self.worker, self._vitals.decoded))
            outcome = "done"
            log.info("stage done", extra=details | {"seconds": time.perf_counter() - start})
        except LeaseLostError:
            log.warning("lease lost", extra=details)
        except Exception as error:
            fault = faults.diagnose(error, job, self.store.settings)
            unforeseen = not isinstance(error, (ShotrankError, *OUTAGES))
            log.warning("stage failed", extra=details | {"cause": fault.cause}, exc_info=unforeseen)
        finally:
            over.set()
            self._vitals.ended(job, outcome, time.perf_counter() - start)
        if fault:
            self._record(job, fault)
        elif outcome == "done" and job.error:
            with suppress(*OUTAGES), self.store.write() as db:
                workers.note_recovery(db, self.worker, job, job.error)
        with suppress(*OUTAGES):
            downloads.collect(self.store)
        return outcome

    def _record(self, job: Job[Flow], fault: faults.Fault) -> None:
        """Wait for the database, since a lease that ran out would count against the job."""
        while True:
            try:
                with suppress(LeaseLostError):
                    faults.record(self.store, job, self.worker, fault)
                return
            except OUTAGES:
                time.sleep(1)

    def _keep_lease(self, job: Job[Flow], over: threading.Event) -> None:
        """Renew the lease, and tell the supervisor for as long as the stage uses the processor."""
        settings, seen_s = self.store.settings, time.process_time()
        while not over.wait(min(settings.lease_s, settings.stall_s) / 4):
            used_s = time.process_time() - time.thread_time()
            if used_s - seen_s > settings.stall_s * _STIRRING_SHARE:
                seen_s = used_s
                self._vitals.stirred()
            with suppress(LeaseLostError, *OUTAGES), self.store.write() as db:
                jobs.renew(db, job, settings.lease_s)
