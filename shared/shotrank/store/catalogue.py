"""What a catalogue would say of videos: their dates, keys and metadata."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from itertools import islice

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.formats.fields import fold
from shotrank.store.database import Row, chunks
from shotrank.store.public import Utc
from shotrank.store.tables import catalogue_keys, metadata_values, sources, videos

MAX_KEYS_LISTED = 500
_MAX_KEYS_NAMED = 12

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


@dataclass(frozen=True)
class ValueInUse:
    value: str
    videos: int


@dataclass(frozen=True)
class KeyInUse:
    """A key, how many `videos` have it, and the commonest of its `distinct` values."""

    key: str
    videos: int
    distinct: int
    values: list[ValueInUse]


def term(key: str, value: str) -> int:
    """What is indexed of a key and its value, which can be too long to index themselves."""
    pair = f"{fold(key)}\n{fold(value)}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(pair, digest_size=8).digest(), signed=True)


def having(key: str, values: Iterable[str]) -> sa.Select[str]:
    """The ids of the videos that have any of the values under a key."""
    return sa.select(_value.video_id).where(_value.term.in_({term(key, it) for it in values}))


def check_key(db: sa.Connection, key: str, values: Iterable[str]) -> None:
    """Refuse a key that no video has. The keys are read only if none of the values is in use."""
    if db.scalar(sa.select(having(key, values).exists())):
        return
    in_use = {fold(it): it for it in sorted(db.scalars(sa.select(_value.key).distinct()))}
    if fold(key) not in in_use:
        likeliest = get_close_matches(fold(key), in_use, _MAX_KEYS_NAMED, cutoff=0)
        names = ", ".join(in_use[it] for it in likeliest) + ", …" * (len(in_use) > len(likeliest))
        remedy = f"The keys in use are: {names}." if in_use else "None has any metadata yet."
        raise NotFoundError(f"No video has the metadata key {key[:100]!r}. {remedy}")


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


def keys_in_use(db: sa.Connection, key: str | None, n_values: int) -> list[KeyInUse]:
    """Those of stored videos, the commonest first, each under its commonest spelling."""
    is_stored = _value.video_id.in_(sa.select(videos.c.id))
    count = sa.func.count().label("videos")
    counted = sa.select(_value.key, count, sa.func.min(_value.place)).where(is_stored)
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    for spelling, n_videos, _ in sorted(db.execute(counted.group_by(_value.key)), key=_commonest):
        if key is None or fold(key) == fold(spelling):
            spellings[fold(spelling)][spelling] = n_videos
    found = []
    for own in islice(spellings.values(), MAX_KEYS_LISTED):
        values = sa.select(sa.func.min(_value.value).label("value"), count, sa.func.count().over())
        values = values.where(is_stored, _value.key.in_(own)).group_by(_value.term)
        rows = db.execute(values.order_by(count.desc(), "value").limit(n_values or 1)).all()
        commonest = [ValueInUse(*row[:2]) for row in rows[:n_values]]
        found += [KeyInUse(next(iter(own)), sum(own.values()), it[2], commonest) for it in rows[:1]]
    return found


def _commonest(counted: Row) -> tuple[int, int, str]:
    """And then in the order of a sheet's columns."""
    return -counted[1], counted[2], counted[0]
