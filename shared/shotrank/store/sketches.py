"""The short vectors that `search` and `similar` compare, one row for a batch and a space.

The *tail* of a space is the published batches that none of its shards holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.store.database import Row, chunks, upsert
from shotrank.store.tables import batches, shards, sketches

LAST_ID = 2**63 - 1

_PUBLISHED = batches.c.video_id.is_not(None)


class Tail(NamedTuple):
    """It changes whenever the tail does, since ids only grow and are never reused.

    Attributes:
        lacking: How many batches have no sketches yet.
        windows, sum_of_ids: Of the others.
    """

    lacking: int
    windows: int
    sum_of_ids: int


def tail(db: sa.Connection, space: str, sealed: Sequence[Row]) -> Tail:
    """Given the space's shards, in order."""
    own = _tail(space, sealed).subquery()
    sums = sa.func.sum(own.c.windows), sa.func.sum(own.c.id).filter(own.c.windows.is_not(None))
    row = db.execute(sa.select(sa.func.count() - sa.func.count(own.c.windows), *sums)).one()
    return Tail(*(int(it or 0) for it in row))


def sketched_in_tail(db: sa.Connection, space: str, sealed: Sequence[Row]) -> dict[int, int]:
    """How many windows each batch has, in order of id."""
    return {key: n for key, n in sorted(db.execute(_tail(space, sealed))) if n is not None}


def lacking(db: sa.Connection, space: str, sealed: Sequence[Row]) -> Iterable[Row]:
    """The `id` and `spans` of each batch that has no sketches in a space."""
    own = _tail(space, sealed)
    unsketched = own.where(own.selected_columns.windows.is_(None))
    return db.execute(unsketched.with_only_columns(*batches.c["id", "spans"]).order_by("id"))


def gaps(sealed: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """The first and last id of each range of batches that lies outside some shards."""
    firsts = [0, *(shard.last_batch + 1 for shard in sealed)]
    lasts = [*(shard.first_batch - 1 for shard in sealed), LAST_ID]
    return ((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)


def of_batches(db: sa.Connection, space: str, batch_ids: Sequence[int]) -> list[Row]:
    """The `batch_id`, number of windows and `codes` of those that are still there."""
    query = sa.select(*sketches.c["batch_id", "shots", "codes"]).filter_by(space=space)
    parts = (query.where(sketches.c.batch_id.in_(some)) for some in chunks(batch_ids))
    return sorted((row for part in parts for row in db.execute(part)), key=lambda it: it.batch_id)


def add(db: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        db.execute(upsert(db, sketches).on_conflict_do_nothing(), rows)


def join(db: sa.Connection, batch_ids: Sequence[int], into: int) -> None:
    """Give a batch the sketches of those that it replaces, in each space that has them all."""
    by_space = defaultdict(list)
    stored = db.execute(sa.select(sketches).where(sketches.c.batch_id.in_(batch_ids)))
    for row in sorted(stored, key=lambda it: batch_ids.index(it.batch_id)):
        by_space[row.space].append(row)
    rows = [
        {"space": space, "batch_id": into, "shots": sum(it.shots for it in own)}
        | {"codes": b"".join(it.codes for it in own)}
        for space, own in by_space.items()
        if len(own) == len(batch_ids)
    ]
    add(db, rows)


def exist(db: sa.Connection, kind: str) -> bool:
    return bool(db.scalar(sa.select(sa.exists().where(sketches.c.space.startswith(f"{kind} ")))))


def keep_only(db: sa.Connection, kind: str, space: str) -> None:
    # Two ranges of the primary key, which cost nothing when they are empty.
    for after, before in ((kind, space), (space, f"{kind}~")):
        db.execute(sa.delete(sketches).where(sketches.c.space > after, sketches.c.space < before))
        replaced = shards.c.space > after, shards.c.space < before
        db.execute(sa.update(shards).where(*replaced), {"space": None})


def _tail(space: str, sealed: Sequence[Row]) -> sa.Select[int, int]:
    """Each batch's `id`, and how many `windows` it has sketches of."""
    outside = [batches.c.id.between(*gap) for gap in gaps(sealed)]
    if skipped := [batch_id for shard in sealed for batch_id in shard.skipped]:
        outside.append(batches.c.id.in_(sa.bindparam("skipped", skipped, literal_execute=True)))
    own = sa.select(sketches.c.shots).filter_by(space=space, batch_id=batches.c.id)
    windows = own.scalar_subquery().label("windows")
    return sa.select(batches.c.id, windows).where(_PUBLISHED, sa.or_(*outside))
