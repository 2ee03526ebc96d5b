"""What a user means by a video's id, a source or a catalogue key."""

import os
from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.sources.names import Source, locate, public_name
from shotrank.store.database import Row
from shotrank.store.sources import source_key
from shotrank.store.tables import catalogue_keys, jobs, sources, streams, videos

_CANDIDATES_SHOWN = 10

_LATEST_LIVE = (
    sa.select(videos.c.id)
    .join(streams, streams.c.source_id == videos.c.source_id)
    .where(videos.c.source_id == sources.c.id)
    .order_by(videos.c.ingested_at.desc())
    .limit(1)
    .scalar_subquery()
)
_SOURCES = (
    sa.select(sources, jobs.c.id.label("job_id"))
    .add_columns(sa.func.coalesce(sources.c.video_id, _LATEST_LIVE).label("holds"))
    .outerjoin(jobs, jobs.c.source_id == sources.c.id)
    .order_by(sources.c.id)
)


@dataclass(frozen=True)
class Named:
    """One video, or one source that has none yet.

    Attributes:
        source_ids: The sources that were meant. None are, if the whole video was.
        key: The catalogue key that named them, if one did.
    """

    video_id: str | None
    source_ids: tuple[int, ...] = ()
    key: str | None = None


def find(db: sa.Connection, video: Source, *, removed_too: bool = False) -> Named:
    """Look a name up exactly. The name that views show counts only where nothing else fits."""
    text = os.fspath(video)
    location, is_text = locate(text), "\0" not in text and _is_unicode(text)
    if is_text and db.scalar(sa.select(videos.c.id).where(videos.c.id == text)):
        return Named(text)
    exact = db.execute(_SOURCES.where(sources.c.key == source_key(location))).all()
    keyed = sources.c.id.in_(sa.select(catalogue_keys.c.source_id).filter_by(key=text))
    by_key = db.execute(_SOURCES.where(keyed)).all() if is_text else []
    rows = list({row.id: row for row in (*exact, *by_key)}.values())
    rows = rows or list(db.execute(_SOURCES.where(sources.c.name_key == source_key(location))))
    rows = [row for row in rows if row.holds or row.job_id] or (rows if removed_too else [])
    if not rows:
        raise NotFoundError(f"No video has the id, source or catalogue key {public_name(text)!r}.")
    if len({_video_in(row) or row.id for row in rows}) > 1:
        raise _ambiguity(text, rows)
    if rows[0].holds and not rows[0].video_id:  # A stream's URL names its latest video.
        return Named(rows[0].holds)
    key = text if by_key and not any(row in rows for row in exact) else None
    return Named(_video_in(rows[0]), tuple(row.id for row in rows), key)


def _video_in(source: Row) -> str | None:
    video_id: str | None = source.holds or (None if source.job_id else source.former_video_id)
    return video_id


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _ambiguity(text: str, rows: list[Row]) -> ShotrankError:
    lines = [f"{_video_in(row) or 'not ingested'}  {row.name}" for row in rows[:_CANDIDATES_SHOWN]]
    heading = f"{public_name(text)!r} names {len(rows):,} sources. Give a video's id or its source:"
    return ShotrankError("\n  ".join([heading, *lines]))
