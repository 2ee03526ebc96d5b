"""The rows that the clean-up deletes once they have been superseded for long enough."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from shotrank.store import batches, jobs, tables, versions, vocabularies
from shotrank.store.database import Database, Now, Row, by_indexes, chunks
from shotrank.store.many import among
from shotrank.store.tables import feature_packs, models, scores

_batch = tables.batches.c


def retire_models(db: sa.Connection, retention: timedelta) -> None:
    """Let long inactive models lose their scores."""
    old = models.c.retired_at < datetime.now(UTC) - retention
    inactive = models.c.id.not_in(versions.models_in_force(db))
    db.execute(sa.update(models).where(old, inactive).values(retired_at=None))


def with_unwanted_scores(db: sa.Connection) -> Sequence[int]:
    """The batches for `delete_scores`. This reads all scores, so it is done without a lock."""
    unwanted = sa.select(scores.c.batch_id).where(_is_unwanted(db, sa.true()))
    return db.scalars(unwanted.distinct().order_by(scores.c.batch_id)).all()


def delete_scores(db: sa.Connection, batch_ids: Sequence[int]) -> None:
    """Needs the shared lock, lest a model be nominated between the check and the deletion."""
    by_indexes(db)
    unwanted = _is_unwanted(db, among(db, _batch.id, batch_ids))
    db.execute(sa.delete(scores).where(among(db, scores.c.batch_id, batch_ids), unwanted))


def finished_jobs(db: sa.Connection, retention: timedelta) -> Sequence[int]:
    return db.scalars(sa.select(tables.jobs.c.id).where(_ended_before(retention))).all()


def delete_jobs(db: sa.Connection, job_ids: Sequence[int], retention: timedelta) -> None:
    jobs.discard(db, tables.jobs.c.id.in_(job_ids) & _ended_before(retention))


def delete_abandoned(database: Database) -> None:
    """Delete what jobs had stored before they were cancelled, restarted or discarded."""
    with database.read() as db:
        batch_ids = batches.abandoned(db)
    for some in chunks(batch_ids, 200):
        with database.write() as db:
            batches.discard(db, some)


def vocabularies_in_use(db: sa.Connection) -> set[str]:
    of_models = db.scalars(sa.select(models.c.vocabularies).where(_has_scores(db))).all()
    return {key for used in (vocabularies.current(db), *of_models) for key in used.values()}


def packs(db: sa.Connection) -> Iterator[Row]:
    """Each pack's `id` and `contents`, and its `batch_id` if that batch is still there."""
    query = sa.select(feature_packs.c.id, feature_packs.c.contents, _batch.id.label("batch_id"))
    joined = query.outerjoin(tables.batches, _batch.id == feature_packs.c.batch_id)
    return iter(db.execute(joined).yield_per(1000))


def delete_packs(db: sa.Connection, pack_ids: Sequence[int]) -> None:
    batches.remove_packs(db, feature_packs.c.id.in_(pack_ids))


def _ended_before(retention: timedelta) -> sa.ColumnElement[bool]:
    job = tables.jobs.c
    ended = job.due_at < Now() - retention.total_seconds()
    return job.parent_id.is_(None) & (job.state == "done") & ended


def _is_unwanted(db: sa.Connection, in_question: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """PostgreSQL hashes every batch that is in question, anew for each statement."""
    wanted = sa.select(models.c.id).where(_has_scores(db))
    is_there = sa.exists().where(_batch.id == scores.c.batch_id, in_question)
    return scores.c.model_id.not_in(wanted) | ~is_there


def _has_scores(db: sa.Connection) -> sa.ColumnElement[bool]:
    return models.c.retired_at.is_not(None) | models.c.id.in_(versions.models_in_force(db))
