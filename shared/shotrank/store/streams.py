"""Live streams: who follows each, the gaps in it, and its recording."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from shotrank.credentials import redact
from shotrank.store import batches, jobs, sources, tables, videos
from shotrank.store.database import Now, Row, has_come, upsert
from shotrank.store.jobs import LeaseLostError
from shotrank.store.owners import Ownership
from shotrank.store.sources import Request, source_key
from shotrank.store.store import Store
from shotrank.store.tables import gaps, recordings, shots, streams

STOPPED = "The watcher was stopped."

_source = tables.sources.c

_SEGMENTS_AT_ONCE = 200
_SOUND_LAG_S = 1
_OTHERS_LEASE_S = 60  # By which another watcher's setting may be longer.


@dataclass(frozen=True)
class Lease:
    """The right to follow a stream. Every write about the stream is fenced by it."""

    source_id: int
    owner: str


def register(db: sa.Connection, request: Request) -> int:
    """Make sure that the stream has its rows, and return the id of its source."""
    sources.register(db, [request])
    own = _source.key == source_key(request.location)
    source_id: int = db.execute(sa.select(_source.id).where(own)).scalar_one()
    jobs.discard(db, tables.jobs.c.source_id == source_id)  # It was taken for a file.
    row = {"source_id": source_id, "due_at": 0, "seen_at": datetime.now(UTC), "caught_up": False}
    db.execute(upsert(db, streams).on_conflict_do_nothing(), row)
    return source_id


def claim(db: sa.Connection, lease: Lease, lease_s: float) -> bool:
    """Take or renew the lease, unless another watcher holds it."""
    free = (streams.c.owner == lease.owner) | has_come(streams.c.due_at, lease_s + _OTHERS_LEASE_S)
    taking = sa.update(streams).where(streams.c.source_id == lease.source_id, free)
    taken = taking.values(owner=lease.owner, due_at=Now() + lease_s).returning(streams.c.source_id)
    return db.scalar(taken) is not None


def update(db: sa.Connection, lease: Lease, **values: Any) -> Row:
    """Lock the stream's row, change it, and return it."""
    held = streams.c.source_id == lease.source_id, streams.c.owner == lease.owner
    change = sa.update(streams).where(*held).values({"owner": lease.owner} | values)
    if row := db.execute(change.returning(streams)).first():
        return row
    raise LeaseLostError


def stage(db: sa.Connection, lease: Lease, row: dict[str, Any]) -> Row:
    """Add a batch, in place of any that a crash left unpublished."""
    if left := update(db, lease).batch_id:
        batches.discard(db, [left])
    [batch] = batches.stage(db, [row], job_id=None)
    update(db, lease, batch_id=batch.id)
    return batch


def interrupt(db: sa.Connection, lease: Lease, cause: str | None) -> None:
    """End the stream's video. With a cause, a gap is open until the next shot."""
    update(db, lease, video_id=None, error=cause and redact(cause))


def release(db: sa.Connection, lease: Lease) -> None:
    if update(db, lease, due_at=0).video_id:
        interrupt(db, lease, STOPPED)


def add_gap(db: sa.Connection, lease: Lease, start: datetime, end: datetime, cause: str) -> None:
    start = start if start.tzinfo else start.replace(tzinfo=UTC)  # As SQLite gives it.
    row = {"started_at": start, "ended_at": max(start, end), "cause": cause}
    db.execute(sa.insert(gaps), row | {"source_id": lease.source_id})


def outcome(db: sa.Connection, url: str) -> Row:
    """The end of the stream's latest shot, `seen_at`, and the `error` that stopped it."""
    own = streams.c.source_id == _source.id, _source.key == source_key(url)
    return db.execute(sa.select(streams.c.seen_at, streams.c.error).where(*own)).one()


def add_segment(
    db: sa.Connection, video_id: str, start_s: float, keyframe_s: float | None, blob: str
) -> None:
    """List a segment once, even if the answer to an earlier commit was lost."""
    row = {"video_id": video_id, "start_s": start_s, "keyframe_s": keyframe_s, "blob": blob}
    if not db.scalar(sa.select(recordings.c.id).filter_by(**row)):
        db.execute(sa.insert(recordings).values(recorded_at=Now()), row)


def segments_of(db: sa.Connection, video_id: str, start_s: float, end_s: float) -> list[str]:
    """The blobs that hold a time range, from a keyframe on; none if its start has expired."""
    latest = sa.select(shots.c.end_s).where(shots.c.video_id == video_id, shots.c.start_s < end_s)
    shown_until_s = db.scalar(latest.order_by(shots.c.start_s.desc()).limit(1))
    first = _run_up(db, video_id, start_s)
    if first is None or shown_until_s is None or shown_until_s <= start_s:
        return []
    segment = recordings.c
    wanted = segment.id >= first.id, segment.start_s < end_s + _SOUND_LAG_S
    own = sa.select(segment.blob).where(segment.video_id == video_id, *wanted)
    return list(db.scalars(own.order_by(segment.id)))


def _run_up(db: sa.Connection, video_id: str, time_s: float) -> Row | None:
    """The segment from which a time is played.

    It is the earlier of two, since sound, and pictures that refresh gradually, need a run-up.
    """
    segment, latest_s = recordings.c, time_s + 1e-6
    before = sa.select(segment.id, segment.start_s).where(
        segment.video_id == video_id, segment.keyframe_s <= latest_s
    )
    firsts = db.execute(before.order_by(segment.start_s.desc(), segment.id.desc()).limit(2)).all()
    return firsts[-1] if firsts else None


def expire_segments(db: sa.Connection, video_id: str, start_s: float, end_s: float) -> None:
    """Have the segments between two shots deleted, but for those that either is played from."""
    if first := _run_up(db, video_id, end_s):
        segment = recordings.c
        after_s = start_s + _SOUND_LAG_S if start_s else -math.inf
        between = segment.start_s >= after_s, segment.start_s < first.start_s
        videos.remove_recordings(
            db, segment.video_id == video_id, *between, segment.recorded_at > 0
        )


def expire_recordings(store: Store) -> None:
    """Delete the segments that are older than the retention."""
    # However long that is, it takes in the segments that `remove_recordings` has dated 1970.
    old = recordings.c.recorded_at < Now() - min(store.settings.recording_hours * 3600, 1e9)
    oldest = sa.select(recordings.c.id, recordings.c.blob).order_by(recordings.c.recorded_at)
    while True:
        with store.read() as db:
            rows = db.execute(oldest.where(old).limit(_SEGMENTS_AT_ONCE)).all()
        if not rows:
            return
        # Blobs first: on a full disk, the database needs the room.
        Ownership(store).delete(row.blob for row in rows)
        with store.write() as db:
            db.execute(sa.delete(recordings).where(recordings.c.id.in_([row.id for row in rows])))
