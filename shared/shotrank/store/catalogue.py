"""What a catalogue would say of videos: their dates, keys and metadata."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from shotrank.formats.fields import fold
from shotrank.store.database import chunks
from shotrank.store.public import Utc
from shotrank.store.tables import catalogue_keys, metadata_values, sources, videos

_value = metadata_values.c
_DATES = sa.select(
    videos.c.id, *(sa.type_coerce(it, Utc()) for it in videos.c["recorded_at", "ingested_at"])
)
_KEYS = sa.select(catalogue_keys.c.key).join(sources, sources.c.id == catalogue_keys.c.source_id)


@dataclass(frozen=True)
class Entry:
    recorded_at: datetime | None = None
    ingested_at: datetime | None = None
    keys: list[str] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)


def term(key: str, value: str) -> int:
    """What is indexed of a key and its value, which can be too long to index themselves."""
    pair = f"{fold(key)}\n{fold(value)}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(pair, digest_size=8).digest(), signed=True)


def having(key: str, values: Iterable[str]) -> sa.Select[str]:
    """The ids of the videos that have any of the values under a key."""
    return sa.select(_value.video_id).where(_value.term.in_({term(key, it) for it in values}))


def of_videos(db: sa.Connection, video_ids: Iterable[str]) -> dict[str, Entry]:
    """An entry for each id. That of a removed video has only its metadata."""
    entries = {video_id: Entry() for video_id in video_ids}
    for some in chunks(list(entries)):
        for video_id, recorded_at, ingested_at in db.execute(_DATES.where(videos.c.id.in_(some))):
            entries[video_id] = Entry(recorded_at, ingested_at)
        held = _KEYS.add_columns(sources.c.video_id).where(sources.c.video_id.in_(some))
        live = _KEYS.add_columns(videos.c.id).join(videos, videos.c.source_id == sources.c.id)
        live = live.where(videos.c.id.in_(some), sources.c.video_id.is_(None))
        for key, video_id in sorted(db.execute(sa.union(held, live))):
            entries[video_id].keys.append(key)
        own = sa.select(metadata_values).where(_value.video_id.in_(some))
        for row in db.execute(own.order_by(_value.video_id, _value.place)):
            entries[row.video_id].metadata[row.key] = row.value
    return entries
