"""Videos that were cut as a master shot reference says, by their catalogue keys."""

from collections.abc import Iterable

import sqlalchemy as sa

from shotrank.store.database import Row
from shotrank.store.tables import catalogue_keys, shots, sources, videos

_KEYED = catalogue_keys.c.source_id == sources.c.id, videos.c.id == sources.c.video_id


def references(db: sa.Connection) -> Iterable[Row]:
    """For each catalogue key: its source's key and stamp, itself, and the cuts that were given."""
    columns = sources.c.key, sources.c.stamp, catalogue_keys.c.key, videos.c.first_frames
    return db.execute(sa.select(*columns).where(*_KEYED))


def numbered(db: sa.Connection) -> Iterable[Row]:
    """Each shot's catalogue key and number from 1; then its id, source, start and end."""
    entry = sources.c.id, catalogue_keys.c.key
    number = sa.func.row_number().over(partition_by=entry, order_by=shots.c.first_frame)
    query = sa.select(entry[1], number, shots.c.id, sources.c.name, shots.c.start_s, shots.c.end_s)
    cut_so = shots.c.video_id == videos.c.id, videos.c.first_frames.is_not(None)
    return db.execute(query.where(*_KEYED, *cut_so))
