"""Which blobs hold the features of a batch's shots. They are a cache."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.store.database import Row
from shotrank.store.tables import feature_packs

_OF_BATCHES = sa.select(feature_packs).where(
    feature_packs.c.batch_id.in_(sa.bindparam("batch_ids", expanding=True))
)


def packs_of(db: sa.Connection, batch_ids: Sequence[int]) -> Sequence[Row]:
    return db.execute(_OF_BATCHES, {"batch_ids": batch_ids}).all()


def add_packs(db: sa.Connection, packs: Sequence[dict[str, Any]]) -> None:
    db.execute(sa.insert(feature_packs), packs)
