"""The stage that finds the sources in what another program sent, however long that takes."""

import logging
from pathlib import Path

from shotrank.errors import NoAccessError, NotFoundError, ShotrankError
from shotrank.flows import ListSource
from shotrank.ingest.intake import requests_for
from shotrank.ingest.reading import blame
from shotrank.jobs.faults import diagnose, is_final
from shotrank.jobs.work import Work
from shotrank.sources.listing import summary
from shotrank.sources.names import scheme
from shotrank.store import jobs, sources
from shotrank.store.database import chunks
from shotrank.store.sources import Request
from shotrank.store.store import Store

log = logging.getLogger(__name__)


def list_source(work: Work[ListSource]) -> None:
    store, job = work.store, work.job
    location = job.payload.location
    try:
        requests = _requests(store, job.payload)
    except ShotrankError as error:
        if not is_final(store, job, work.worker, diagnose(error, job, store.settings)):
            raise
        with store.write() as db:  # The sender looks for the outcome under the source.
            jobs.give_up(db, failed := sources.enqueue(db, [Request(location)]), str(error))
        if not failed:  # It is stored already, so only this job can tell.
            raise
        requests = []
    for some in chunks(requests):
        with store.write() as db:
            sources.enqueue(db, some)
    with store.write() as db:
        jobs.complete(db, job, ListSource())


def _requests(store: Store, order: ListSource) -> list[Request]:
    location = order.location
    try:
        if not scheme(location):
            Path(location).stat()  # It may be a folder that only other workers see.
        requests, left_out = requests_for(store, [location], order.external_id, meta=order.meta)
    except OSError as error:
        raise blame(error, location, was_seen=False) from error
    except NotFoundError as error:  # Or an empty mount point.
        raise NoAccessError(str(error)) from error
    for line in summary(left_out):
        log.info("left out", extra={"summary": line})
    return requests
