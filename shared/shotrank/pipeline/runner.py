"""Run claimed jobs: keep their leases, and decide what a fault means. Both runners use this."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Literal

from shotrank.errors import ShotrankError, SourceUnavailableError, StorageUnavailableError
from shotrank.pipeline.work import Work
from shotrank.store import jobs
from shotrank.store.database import OUTAGES
from shotrank.store.jobs import Job, LeaseLostError
from shotrank.store.store import Store

log = logging.getLogger(__name__)

_STAGES_OF_MODULE = {
    "ingest": ("segment", "segment_part", "describe", "score"),
    "planning": ("plan", "prepare", "backfill_features"),
    "vocabularies": ("learn_vocabulary",),
    "indexing": ("plan_index", "fill_index", "backfill_sketches", "retire_index"),
    "fitting": ("measure", "measure_concept", "fit", "fit_concept"),
    "promotion": ("rescore", "backfill_scores", "promote"),
    "cleanup": ("cleanup",),
}
STAGES: Mapping[str, str] = {
    stage: f"shotrank.pipeline.{module}"
    for module, stages in _STAGES_OF_MODULE.items()
    for stage in stages
}
"""The module of each stage's function. A process imports only those that it runs."""

Outcome = Literal["done", "failed"]


class Observer:
    """Hears how a runner is getting on. This one ignores it."""

    def started(self, job: Job) -> None: ...

    def pulse(self, seconds: float = 0) -> None: ...

    def ended(self, job: Job, outcome: Outcome, seconds: float) -> None: ...


class Runner:
    """Runs one job at a time, in the calling thread."""

    def __init__(self, store: Store, name: str = "", observer: Observer | None = None) -> None:
        self.store = store
        self.name = name or uuid.uuid4().hex
        self._observer = observer or Observer()

    def run_next(self, queues: Iterable[str]) -> bool:
        """Run one stage of the first job that is ready. Returns whether there was one."""
        for queue in queues:
            with self.store.read() as db:  # An idle runner should not hold up writers.
                if not jobs.any_ready(db, queue):
                    continue
            with self.store.write() as db:
                job = jobs.claim_next(db, queue, self.name, self.store.settings.lease_s)
            if job:
                self._run(job)
                return True
        return False

    def run_stage(self, job_id: int, stage: str) -> bool:
        """Run the stage that a message names, if it is still due. Returns whether it ran well."""
        with self.store.write() as db:
            job = jobs.claim(db, job_id, stage, self.name, self.store.settings.lease_s)
        return job is not None and self._run(job) == "done"

    def _run(self, job: Job) -> Outcome:
        outcome: Outcome = "failed"
        details = {"job": job.id, "stage": job.stage, "attempt": job.attempts}
        over = threading.Event()
        threading.Thread(target=self._keep_lease, args=(job, over), daemon=True).start()
        start = time.perf_counter()
        self._observer.started(job)
        try:
            stage: Callable[[Work], None] = getattr(import_module(STAGES[job.stage]), job.stage)
            stage(Work(self.store, job, self._observer.pulse))
            outcome = "done"
            log.info("stage done", extra=details | {"seconds": time.perf_counter() - start})
        except LeaseLostError:
            log.warning("lease lost", extra=details)
        except Exception as error:
            cause, tries = self._diagnose(error)
            unforeseen = not isinstance(error, (ShotrankError, *OUTAGES))
            log.warning("stage failed", extra=details | {"cause": cause}, exc_info=unforeseen)
            # If this cannot be recorded, the lease runs out and the sweeper takes the job back.
            with suppress(LeaseLostError, *OUTAGES), self.store.write() as db:
                jobs.fail(db, job, cause, tries)
        finally:
            over.set()
            self._observer.ended(job, outcome, time.perf_counter() - start)
        return outcome

    def _diagnose(self, error: Exception) -> tuple[str, float]:
        """The cause as users read it, and how many such faults a job may meet."""
        if isinstance(error, OUTAGES):
            return f"The database is unavailable: {error.orig}", math.inf
        if isinstance(error, StorageUnavailableError):
            return str(error), math.inf
        if isinstance(error, SourceUnavailableError):
            return str(error), self.store.settings.source_tries
        if isinstance(error, ShotrankError):
            return str(error), 1
        return f"{type(error).__name__}: {error}", jobs.TRIES_AFTER_A_CRASH

    def _keep_lease(self, job: Job, over: threading.Event) -> None:
        lease_s = self.store.settings.lease_s
        while not over.wait(lease_s / 4):
            with suppress(LeaseLostError, *OUTAGES), self.store.write() as db:
                jobs.renew(db, job, lease_s)
