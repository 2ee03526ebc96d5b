"""The packs that hold the features of a batch's windows. They are a cache.

A small pack, such as a photo's or a live shot's, is kept in its row. One query then reads hundreds
of them, where each blob would take a request.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.store.blobs import Blobs, Range, joined
from shotrank.store.database import Row
from shotrank.store.tables import feature_packs

_SMALL_WINDOWS, _SMALL_BYTES = 2, 48_000

_OF_BATCHES = sa.select(feature_packs).where(
    feature_packs.c.batch_id.in_(sa.bindparam("batch_ids", expanding=True))
)


def new_pack(blobs: Blobs, positions: Sequence[int], parts: Mapping[str, bytes]) -> dict[str, Any]:
    """Write a pack's blob, if it needs one. Returns the values of its row, but for the batch."""
    data, contents = joined(parts)
    row = {"positions": list(positions), "contents": contents}
    if len(positions) <= _SMALL_WINDOWS and len(data) <= _SMALL_BYTES:
        return row | {"blob": "", "codes": data}
    return row | {"blob": blobs.put(data), "codes": None}


def read_parts(blobs: Blobs, pack: Row, ranges: Sequence[Range]) -> list[bytes]:
    if not pack.blob:
        return [pack.codes[start:stop] for start, stop in ranges]
    parts = blobs.get_parts(pack.blob, ranges)
    if [len(part) for part in parts] != [stop - start for start, stop in ranges]:
        raise NotFoundError(f"Blob {pack.blob} is cut short.")
    return parts


def packs_of(db: sa.Connection, batch_ids: Sequence[int]) -> Sequence[Row]:
    return db.execute(_OF_BATCHES, {"batch_ids": batch_ids}).all()


def add_packs(db: sa.Connection, packs: Sequence[dict[str, Any]]) -> None:
    if packs:
        db.execute(sa.insert(feature_packs), packs)
