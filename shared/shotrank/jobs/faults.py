"""Whose fault it is when a stage fails: the file's, the worker's, or an outage's."""

import math
from dataclasses import dataclass

from shotrank.errors import (
    ChangedError,
    NoAccessError,
    ShotrankError,
    SourceUnavailableError,
    StorageUnavailableError,
    UnfitWorkerError,
)
from shotrank.flows import Flow
from shotrank.settings import Settings
from shotrank.store import jobs, workers
from shotrank.store.database import OUTAGES, Connection, DatabaseFullError, explain
from shotrank.store.store import Store

TRIES_FOR_A_WEEK = 7 * 24 * 3600 / jobs.LONGEST_BACKOFF_S
"""A source that stays away for longer than this is gone."""

TRIES_FOR_TEN_MINUTES = 600 / jobs.LONGEST_BACKOFF_S


@dataclass(frozen=True)
class Fault:
    """What a failed stage means for its job.

    Attributes:
        tries: How many such faults fail the job for good.
        patience: How many tries a call that waits for the job sits through.
        elsewhere: Another machine might not meet it, so every worker tries before it counts.
        unfit: It is surely this worker that lacks something.
        pause_s: The least time before the next try.
    """

    cause: str
    tries: float
    patience: float = math.inf
    elsewhere: bool = False
    unfit: bool = False
    pause_s: float = 0


def diagnose(error: Exception, job: jobs.Job[Flow], settings: Settings) -> Fault:
    cause, briefly = str(error), settings.source_tries
    at_length = briefly + TRIES_FOR_TEN_MINUTES
    match error:
        case DatabaseFullError():
            return Fault(explain(error), math.inf, patience=1)
        case _ if isinstance(error, OUTAGES):
            return Fault(explain(error), math.inf)
        case StorageUnavailableError():
            return Fault(cause, math.inf, elsewhere=True, unfit=True)
        case UnfitWorkerError() | ImportError() | ShotrankError(__cause__=ImportError()):
            # In a fleet, a fit worker may be about to start.
            patience = at_length if settings.broker_url else 1
            return Fault(cause, math.inf, patience, elsewhere=True, unfit=True)
        case ChangedError():
            return Fault(cause, TRIES_FOR_A_WEEK, briefly)
        case SourceUnavailableError():
            was_just_seen = error.was_seen and job.queue == "ingest"  # Unlike those of a reindex.
            return Fault(
                cause,
                TRIES_FOR_A_WEEK,
                at_length if was_just_seen else briefly,
                elsewhere=error.retry_after_s is None,
                unfit=error.is_mount,
                pause_s=error.retry_after_s or 0,
            )
        case NoAccessError():
            return Fault(cause, briefly if error.may_pass else 1, elsewhere=True)
        case ShotrankError():
            return Fault(cause, 1)
    return Fault(f"{type(error).__name__}: {error}", jobs.TRIES_AFTER_A_CRASH)


def record(store: Store, job: jobs.Job[Flow], worker: str, fault: Fault) -> None:
    """Leave the job to another worker, put it off, or fail it."""
    with store.write() as db:
        if _is_for_another(db, job, worker, fault):
            jobs.pass_on(db, job, fault.cause, _refusers(job, worker))
        else:
            stuck = job.attempts >= fault.patience
            jobs.fail(db, job, fault.cause, fault.tries, pause_s=fault.pause_s, stuck=stuck)
        if fault.unfit:
            workers.mark_unfit(db, [worker], fault.cause)


def is_final(store: Store, job: jobs.Job[Flow], worker: str, fault: Fault) -> bool:
    """Whether there is no use in trying again, here or elsewhere."""
    with store.read() as db:
        return fault.tries == 1 and not _is_for_another(db, job, worker, fault)


def _is_for_another(db: Connection, job: jobs.Job[Flow], worker: str, fault: Fault) -> bool:
    return fault.elsewhere and workers.any_untried(db, job.queue, _refusers(job, worker))


def _refusers(job: jobs.Job[Flow], worker: str) -> str:
    return f"{job.refused_by or ''} {worker}".strip()
