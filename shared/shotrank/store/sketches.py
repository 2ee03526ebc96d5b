"""The short vectors that `search` and `similar` scan, one row for a batch and a space."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.store.database import Row, upsert
from shotrank.store.tables import batches, sketches

_PUBLISHED = batches.c.video_id.is_not(None)
_STATE = sa.select(sa.func.count(), sa.func.sum(batches.c.id)).where(_PUBLISHED)


def state_of_batches(db: sa.Connection) -> Row:
    """Changes whenever the published batches do, since ids only grow and are never reused."""
    return db.execute(_STATE).one()


def published_batches(db: sa.Connection) -> Sequence[int]:
    return db.scalars(sa.select(batches.c.id).where(_PUBLISHED)).all()


def lacking(db: sa.Connection, space: str) -> Iterable[Row]:
    """The `id` and `spans` of each batch that has no sketches in a space."""
    done = sa.exists().where(sketches.c.space == space, sketches.c.batch_id == batches.c.id)
    return db.execute(
        sa.select(batches.c.id, batches.c.spans).where(_PUBLISHED, ~done).order_by("id")
    )


def of_batches(db: sa.Connection, space: str, batch_ids: Sequence[int]) -> Sequence[Row]:
    query = sa.select(*sketches.c["batch_id", "shots", "codes"]).filter_by(space=space)
    return db.execute(query.where(sketches.c.batch_id.in_(batch_ids))).all()


def add(db: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        db.execute(upsert(db, sketches).on_conflict_do_nothing(), rows)


def keep_only(db: sa.Connection, kind: str, space: str) -> None:
    # Two ranges of the primary key, which cost nothing when they are empty.
    for after, before in ((kind, space), (space, f"{kind}~")):
        db.execute(sa.delete(sketches).where(sketches.c.space > after, sketches.c.space < before))
