"""Collect what has been superseded for longer than the retention. Labels never are."""

import logging
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from shotrank.evidence.codes import split_key
from shotrank.jobs.work import Work
from shotrank.store import jobs, orphans, streams, tables, uploads, versions, videos
from shotrank.store.database import Now, chunks
from shotrank.store.owners import Ownership
from shotrank.store.store import Store
from shotrank.store.tables import batches, feature_packs, models, scores, vocabularies

log = logging.getLogger(__name__)


def cleanup(work: Work) -> None:
    store = work.store
    retention = timedelta(days=store.settings.retention_days)
    _collect_scores(store, datetime.now(UTC) - retention)
    with store.write() as db:
        ended = tables.jobs.c.due_at < Now() - retention.total_seconds()
        is_root = tables.jobs.c.parent_id.is_(None)
        jobs.discard(db, is_root & (tables.jobs.c.state == "done") & ended)
        videos.remove_abandoned_batches(db)
    ownership = Ownership(store, take_over=work.job.payload.get("take_over", False))
    uploads.collect(store)
    _collect_features(store)
    streams.expire_recordings(store)
    deleted, foreign = _collect_blobs(store, ownership, retention.total_seconds())
    if foreign:
        log.info("blobs left to another database", extra={"blobs": foreign})
    with store.write() as db:
        jobs.complete(db, work.job, deleted_blobs=deleted, foreign_blobs=foreign, take_over=False)


def _collect_scores(store: Store, retired_before: datetime) -> None:
    """A model keeps its weights, so it can still be promoted, at the cost of rescoring."""
    with store.write("exclusive") as db:
        old = models.c.retired_at < retired_before, models.c.id.not_in(versions.models_in_force(db))
        db.execute(sa.update(models).where(*old).values(retired_at=None))
        batch_ids = db.scalars(sa.select(scores.c.batch_id).distinct()).all()
    for some in chunks(batch_ids, 200):
        # The lock keeps a model from being nominated between this check and the deletion.
        with store.write("shared") as db:
            wanted = sa.select(models.c.id).where(_has_scores(db))
            gone = ~sa.exists().where(batches.c.id == scores.c.batch_id)
            unwanted = scores.c.model_id.not_in(wanted) | gone
            db.execute(sa.delete(scores).where(scores.c.batch_id.in_(some), unwanted))


def _has_scores(db: sa.Connection) -> sa.ColumnElement[bool]:
    return models.c.retired_at.is_not(None) | models.c.id.in_(versions.models_in_force(db))


def _collect_features(store: Store) -> None:
    """Drop the packs in which every feature is of a vocabulary that nothing uses any more."""
    with store.read() as db:
        in_use = {"", *db.scalars(sa.select(vocabularies.c.id).where(vocabularies.c.current))}
        for used in db.scalars(sa.select(models.c.vocabularies).where(_has_scores(db))):
            in_use.update(used.values())
        packs = sa.select(feature_packs.c.id, feature_packs.c.contents, batches.c.id).outerjoin(
            batches, batches.c.id == feature_packs.c.batch_id
        )
        unused = [
            pack_id
            for pack_id, contents, batch_id in db.execute(packs).yield_per(1000)
            if batch_id is None or not _is_used({split_key(key)[1] for key in contents}, in_use)
        ]
    for some in chunks(unused):
        with store.write() as db:
            videos.remove_packs(db, feature_packs.c.id.in_(some))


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
