"""Collect what has been superseded for longer than the retention. Labels never are."""

import logging
from datetime import timedelta

from shotrank.evidence.codes import vocabulary_in
from shotrank.flows import Cleanup
from shotrank.jobs.work import Work
from shotrank.store import exports, jobs, orphans, retention, streams, uploads
from shotrank.store.database import chunks
from shotrank.store.owners import Ownership
from shotrank.store.store import Store
from shotrank.upkeep.expiring import expire_footage

log = logging.getLogger(__name__)


def cleanup(work: Work[Cleanup]) -> None:
    """A model that loses its scores keeps its weights, so it can still be promoted."""
    store = work.store
    kept_for = timedelta(days=store.settings.retention_days)
    expire_footage(store)
    with store.write("exclusive") as db:
        retention.retire_models(db, kept_for)
    with store.read() as db:
        batch_ids = retention.with_unwanted_scores(db)
        job_ids = retention.finished_jobs(db, kept_for)
    for some in chunks(batch_ids, 200):
        with store.write("shared") as db:
            retention.delete_scores(db, some)
    for some in chunks(job_ids):
        with store.write() as db:
            retention.delete_jobs(db, some, kept_for)
    retention.delete_abandoned(store)
    ownership = Ownership(store, take_over=work.job.payload.take_over)
    uploads.collect(store)
    exports.expire(store)
    _collect_features(store)
    streams.expire_recordings(store)
    deleted, foreign = _collect_blobs(store, ownership, kept_for.total_seconds())
    log.info("blobs collected", extra={"deleted": deleted, "of_another_database": foreign})
    with store.write() as db:
        jobs.advance(db, work.job, Cleanup())


def _collect_features(store: Store) -> None:
    """Drop the packs in which every feature is of a vocabulary that nothing uses any more."""
    with store.read() as db:
        in_use = {"", *retention.vocabularies_in_use(db)}
        unused = [
            pack.id
            for pack in retention.packs(db)
            if not (pack.batch_id and _is_used(set(map(vocabulary_in, pack.contents)), in_use))
        ]
    for some in chunks(unused):
        with store.write() as db:
            retention.delete_packs(db, some)


def _is_used(vocabulary_ids: set[str], in_use: set[str]) -> bool:
    """A feature without a vocabulary keeps a pack only if the pack holds no other kind."""
    return not in_use.isdisjoint(vocabulary_ids - {""} or vocabulary_ids)


def _collect_blobs(store: Store, ownership: Ownership, retention_s: float) -> tuple[int, int]:
    """Delete the blobs that have been orphans for the retention, if they are ours.

    Returns how many were deleted, and how many that no row names are another database's.
    """
    names = set(store.blobs.names())
    with store.read() as db:
        before = orphans.noticed_before(db, retention_s)
        noticed, names = orphans.noticed(db), orphans.unnamed(db, names)
    ours = set(filter(ownership.owns, names))
    due = {name for name in ours & noticed.keys() if noticed[name].noticed_at < before}
    ownership.delete(due)
    for some in chunks([name for name in noticed if name in due or name not in names]):
        with store.write() as db:
            orphans.forget(db, some)
    for some in chunks(list(ours - noticed.keys())):
        with store.write() as db:
            orphans.notice(db, some)
    return len(due), len(names - ours)
