"""Batches of consecutive shots: staged for a job or a stream, published, and removed."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.store import tables
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.tables import batches, feature_packs, inherited_packs, jobs, orphans

_SPANS = sa.select(batches.c.id, batches.c.spans)
_STAGE = sa.insert(batches).returning(batches.c.id, batches.c.spans, sort_by_parameter_order=True)
_STAGED = _SPANS.where(batches.c.job_id.in_(sa.bindparam("job_ids", expanding=True)))
_PUBLISH = sa.update(batches).where(batches.c.id == sa.bindparam("batch_id"))
_BATCH_IDS: sa.BindParameter[Any] = sa.bindparam("batch_ids", expanding=True)
_PACKS = sa.union_all(
    *(
        sa.select(key, key.table.c.blob, key.table.c.contents).where(key.in_(_BATCH_IDS))
        for key in (batches.c.id, inherited_packs.c.batch_id)
    )
)


def stage(db: sa.Connection, rows: Sequence[dict[str, Any]], job_id: int | None) -> Sequence[Row]:
    """Add batches that no reader sees yet. Returns the `id` and `spans` of each."""
    return db.execute(_STAGE, [row | {"job_id": job_id} for row in rows]).all() if rows else []


def staged(db: sa.Connection, job_id: int, *, in_parts: bool = False) -> list[Row]:
    """The `id` and `spans` of the batches of a job and of its parts, in order of time."""
    parts = db.scalars(sa.select(jobs.c.id).where(jobs.c.parent_id == job_id)) if in_parts else ()
    rows = db.execute(_STAGED, {"job_ids": [job_id, *parts]})
    return sorted(rows, key=lambda row: row.spans[0][1])


def publish(db: sa.Connection, video_id: str, some: Sequence[Row]) -> None:
    db.execute(_PUBLISH, [{"batch_id": it.id, "video_id": video_id, "job_id": None} for it in some])


def spans(db: sa.Connection, batch_ids: Sequence[int]) -> list[Row]:
    """The `id` and `spans` of those of some batches that are still there."""
    queries = (_SPANS.where(batches.c.id.in_(some)) for some in chunks(batch_ids))
    return [row for query in queries for row in db.execute(query)]


def packs(db: sa.Connection, batch_ids: Sequence[int]) -> Sequence[Row]:
    """The `blob` and `contents` of each pack of evidence, with its batch's `id`."""
    return db.execute(_PACKS, {"batch_ids": batch_ids}).all()


def remove(db: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    chosen = sa.select(batches.c.id).where(condition)
    for table in (feature_packs, inherited_packs):
        remove_packs(db, table.c.batch_id.in_(chosen), table)
    for table in (tables.scores, tables.sketches, tables.windows):
        db.execute(sa.delete(table).where(table.c.batch_id.in_(chosen)))
    owned = sa.select(batches.c.blob, sa.func.max(batches.c.video_id)).group_by(batches.c.blob)
    _orphan(db, owned.where(condition))
    db.execute(sa.delete(batches).where(condition))


def discard(db: sa.Connection, batch_ids: Sequence[int]) -> None:
    remove(db, batches.c.id.in_(batch_ids))


def abandoned(db: sa.Connection) -> Sequence[int]:
    """Those that were staged for a job that is gone."""
    no_job = ~sa.exists().where(jobs.c.id == batches.c.job_id)
    return db.scalars(sa.select(batches.c.id).where(batches.c.job_id.is_not(None), no_job)).all()


def remove_packs(
    db: sa.Connection, condition: sa.ColumnElement[bool], table: sa.Table = feature_packs
) -> None:
    batch = batches.alias()
    owned = sa.select(table.c.blob, sa.func.max(batch.c.video_id)).group_by(table.c.blob)
    in_blobs = owned.where(condition, table.c.blob != "")
    _orphan(db, in_blobs.outerjoin(batch, batch.c.id == table.c.batch_id))
    db.execute(sa.delete(table).where(condition))


def _orphan(db: sa.Connection, blobs: sa.Select[Any, Any]) -> None:
    """Note whose blobs are about to lose a row, so that erasing the video finds them."""
    columns = ["name", "video_id", "noticed_at"]
    insert = upsert(db, orphans).from_select(columns, blobs.add_columns(Now()))
    # A staged batch, which has no video yet, may share its blobs with one that has.
    owner = sa.func.coalesce(insert.excluded.video_id, orphans.c.video_id)
    again = {"video_id": owner, "noticed_at": insert.excluded.noticed_at}
    db.execute(insert.on_conflict_do_update(index_elements=["name"], set_=again))
