"""The job that writes an export into the blob store."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shotrank.errors import NoAccessError, ShotrankError, SourceUnavailableError
from shotrank.exporting.excerpts import gather
from shotrank.flows import WriteExport
from shotrank.formats.excerpts import Entry
from shotrank.formats.exports import EXPORTS
from shotrank.jobs.work import Work
from shotrank.store import exports, jobs
from shotrank.store.database import OUTAGES
from shotrank.store.uploads import drafting

_PART_BYTES = 16 << 20
_REPORT_EVERY_S = 0.4
"""A report also finds out whether the job was cancelled."""

_WRITING_SHARE = 0.95
"""The rest of the progress is that of storing the file."""


def write_export(work: Work[WriteExport]) -> None:
    store, job, order = work.store, work.job, work.job.payload
    with store.write() as db:
        jobs.renew(db, job, store.settings.lease_s)
        entries = [Entry(**entry) for entry in exports.entries(db, job.id)]
        stale, notes = exports.parts(db, job.id), exports.get(db, job.id).notes
    exports.delete_parts(store, stale)  # Those of a try that crashed.
    kind, report = EXPORTS[order.format], _reporter(work)
    excerpts, faults = gather(
        store, entries, order.handles_s, kind.needs_sound, lambda it: report(it * _WRITING_SHARE)
    )
    blobs: list[str] = []
    try:
        with drafting(store.clip_folder) as scratch:
            kind.writer(excerpts, path := scratch / f"export{kind.suffix}")
            work.decoded()
            size = _store_file(work, path, blobs)
        with store.write() as db:
            jobs.complete(db, job)
            exports.change(db, job.id, progress=1, size=size, notes=[*notes, *faults])
    except BaseException as error:
        with suppress(ShotrankError, *OUTAGES):  # Then the clean-up does it.
            exports.delete_parts(store, blobs)
        if isinstance(error, SourceUnavailableError):  # Someone is waiting, and not for a week.
            raise NoAccessError(str(error)) from error
        raise


def _reporter(work: Work[WriteExport]) -> Callable[[float], None]:
    reported_at = -math.inf

    def report(share: float) -> None:
        nonlocal reported_at
        work.pulse()
        if time.monotonic() - reported_at > _REPORT_EVERY_S:
            with suppress(*OUTAGES), work.store.write() as db:
                jobs.renew(db, work.job, work.store.settings.lease_s)
                exports.change(db, work.job.id, progress=share)
            reported_at = time.monotonic()

    return report


def _store_file(work: Work[WriteExport], path: Path, blobs: list[str]) -> int:
    store, size = work.store, path.stat().st_size
    with path.open("rb") as file:
        while data := file.read(_PART_BYTES):
            blobs.append(store.blobs.put(data))
            share = _WRITING_SHARE + (1 - _WRITING_SHARE) * file.tell() / size
            with store.write() as db:
                jobs.renew(db, work.job, store.settings.lease_s)
                exports.add_part(db, work.job.id, blobs[-1])
                exports.change(db, work.job.id, progress=share)
    return size
