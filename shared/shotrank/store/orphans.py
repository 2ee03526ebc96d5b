"""Blobs that no row names, and since when."""

from collections.abc import Sequence

import sqlalchemy as sa

from shotrank.store import tables
from shotrank.store.database import Now, Row, upsert
from shotrank.store.tables import jobs, orphans


def unnamed(db: sa.Connection, names: set[str]) -> set[str]:
    return names.difference(*(db.scalars(sa.select(it.c.blob)) for it in tables.with_blobs()))


def unnamed_among(db: sa.Connection, names: Sequence[str]) -> set[str]:
    """The same for a few blobs of videos, by indexes."""
    packs = tables.batches, tables.inherited_packs, tables.feature_packs
    return set(names).difference(
        *(db.scalars(sa.select(it.c.blob).where(it.c.blob.in_(names))) for it in packs)
    )


def of_videos(db: sa.Connection, retention_s: float) -> Sequence[str]:
    """Some that videos lost over the retention ago. No job under way is about to name these."""
    old = orphans.c.video_id.is_not(None), orphans.c.noticed_at <= Now() - retention_s
    oldest = sa.select(orphans.c.name).where(*old).order_by(orphans.c.noticed_at)
    return db.scalars(oldest.limit(500)).all()


def noticed(db: sa.Connection) -> dict[str, Row]:
    return {row.name: row for row in db.execute(sa.select(orphans))}


def noticed_before(db: sa.Connection, retention_s: float) -> float:
    """The time by which an orphan must have been noticed, if it is to be deleted now."""
    now: float = db.execute(sa.select(Now())).scalar_one()
    # A job under way may have written blobs that no row names yet.
    under_way = jobs.c.state.in_(("running", "waiting")) | (
        (jobs.c.kind == "train") & (jobs.c.state == "queued")
    )
    oldest = db.scalar(sa.select(sa.func.min(jobs.c.created_at)).where(under_way))
    return min(now - retention_s, oldest or now)


def notice(db: sa.Connection, names: Sequence[str]) -> None:
    insert = upsert(db, orphans).values(noticed_at=Now()).on_conflict_do_nothing()
    db.execute(insert, [{"name": name} for name in names])


def forget(db: sa.Connection, names: Sequence[str]) -> None:
    db.execute(sa.delete(orphans).where(orphans.c.name.in_(names)))
