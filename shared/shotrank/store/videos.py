"""Sources, the videos found in them, and their shots."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from shotrank.sources import public_name, scheme, stamp
from shotrank.store import jobs, rankings, tables
from shotrank.store.database import Row, upsert
from shotrank.store.tables import batches, feature_packs, scores, shots, sources, videos


@dataclass(frozen=True)
class Request:
    """A source to ingest.

    Attributes:
        first_frames: Cut here, as a master shot reference says, instead of finding the cuts.
        follow_redirects: False where the URL's host was checked, so that no other is reached.
    """

    location: str
    external_id: str | None = None
    first_frames: Sequence[int] | None = None
    follow_redirects: bool = True


def source_key(location: str) -> str:
    return hashlib.sha256(os.fsencode(location)).hexdigest()[:32]


def register(db: sa.Connection, requests: Sequence[Request]) -> None:
    """Make sure that each source has a row. A given catalogue key replaces the one it had."""
    rows = {
        request.location: {
            "key": source_key(request.location),
            "location": os.fsencode(request.location),
            "name": public_name(request.location),
            "name_key": source_key(public_name(request.location)),
            "external_id": request.external_id,
            "follow_redirects": request.follow_redirects,
        }
        for request in requests
    }
    insert = upsert(db, sources)
    kept = {"external_id": sa.func.coalesce(insert.excluded.external_id, sources.c.external_id)}
    db.execute(insert.on_conflict_do_update(index_elements=["key"], set_=kept), list(rows.values()))


def enqueue(db: sa.Connection, requests: Sequence[Request], *, only_new: bool = False) -> list[int]:
    """Queue the sources that need it, and return the jobs to wait for.

    A file that is already ingested and has not changed needs no job. A URL does not say
    whether it changed, so it is fetched again.

    Args:
        only_new: Also pass over unchanged sources that failed or were removed, and known URLs.
    """
    by_key = {source_key(request.location): request for request in requests}
    query = (
        sa.select(sources, tables.jobs.c.id.label("job_id"), tables.jobs.c.state)
        .outerjoin(tables.jobs, tables.jobs.c.source_id == sources.c.id)
        .where(sources.c.key.in_(by_key))
        .order_by(sources.c.id)
    )
    known = set(db.scalars(sa.select(sources.c.key).where(sources.c.key.in_(by_key))))
    register(db, requests)
    job_ids, due = [], {}
    for source in db.execute(query).all():
        request = by_key[source.key]
        mark = stamp(request.location)
        unchanged = source.key in known and mark == source.stamp and request.first_frames is None
        ingested = mark and source.video_id and source.state != "failed"
        if unchanged and source.state in jobs.OPEN:
            job_ids.append(source.job_id)
        elif not (unchanged and (ingested or only_new)):
            cuts = request.first_frames
            due[source.id] = {"stamp": mark, "first_frames": cuts, "again": cuts is not None}
    if due:
        marks = [{"source": key, "stamp": payload["stamp"]} for key, payload in due.items()]
        db.execute(sa.update(sources).where(sources.c.id == sa.bindparam("source")), marks)
    return job_ids + start_jobs(db, due, "ingest", jobs.NEW)


def start_jobs(
    db: sa.Connection, payloads: Mapping[int, jobs.Payload], queue: str, priority: int
) -> list[int]:
    """Give each source, by id, a new ingest job in place of any that it had."""
    if not payloads:
        return []
    jobs.discard(db, tables.jobs.c.source_id.in_(payloads))
    rows = [
        jobs.new("ingest", queue, payload, priority) | {"source_id": source_id}
        for source_id, payload in payloads.items()
    ]
    return sorted(db.scalars(jobs.INSERT.returning(tables.jobs.c.id), rows))


def draw(shot_id: str) -> int:
    """A shot's place in a stable random order."""
    return int.from_bytes(hashlib.blake2b(shot_id.encode(), digest_size=8).digest(), signed=True)


def shot_rows(
    video_id: str, batch_id: int, spans: Sequence[Sequence[Any]], first_frame: int
) -> list[dict[str, Any]]:
    """The rows of a batch's shots, the first of which starts at `first_frame`."""
    rows = []
    for position, (frames, start_s, end_s) in enumerate(spans):
        last_frame = first_frame + frames - 1
        shot_id = f"{video_id}_{first_frame}_{last_frame}"
        rows.append(
            {
                "id": shot_id,
                "video_id": video_id,
                "batch_id": batch_id,
                "position": position,
                "first_frame": first_frame,
                "last_frame": last_frame,
                "start_s": start_s,
                "end_s": end_s,
                "draw": draw(shot_id),
            }
        )
        first_frame = last_frame + 1
    return rows


def attach(db: sa.Connection, source: Row, video_id: str) -> None:
    """Note what a source now holds. If it held another video, this needs the exclusive lock."""
    db.execute(sa.update(sources).where(sources.c.id == source.id), {"video_id": video_id})
    if source.video_id not in (None, video_id) and not choose_first_source(db, source.video_id):
        remove(db, source.video_id)  # It was overwritten, and no copy is known.


def choose_first_source(db: sa.Connection, video_id: str) -> bool:
    """Show the video under its earliest source, passing over files that have moved away."""
    db.execute(sa.select(videos.c.id).where(videos.c.id == video_id).with_for_update())
    holders = db.execute(
        sa.select(sources.c.id, sources.c.location)
        .where(sources.c.video_id == video_id)
        .order_by(sources.c.id)
    ).all()
    if not holders:
        return False
    present = (key for key, at in holders if scheme(os.fsdecode(at)) or stamp(os.fsdecode(at)))
    first = next(present, holders[0].id)
    db.execute(sa.update(videos).where(videos.c.id == video_id).values(source_id=first))
    return True


def remove(db: sa.Connection, video_id: str) -> None:
    """Remove a video and its shots, but not its labels. Needs the exclusive lock."""
    remove_shots(db, video_id)
    db.execute(sa.delete(videos).where(videos.c.id == video_id))
    # The watcher deletes expired segments with their blobs, without waiting for a clean-up.
    segments = sa.update(tables.recordings).where(tables.recordings.c.video_id == video_id)
    db.execute(segments.values(video_id="", recorded_at=0))
    # Its sources are remembered, so that a watcher does not bring the video back.
    holders = sources.c.video_id == video_id
    jobs.discard(db, tables.jobs.c.source_id.in_(sa.select(sources.c.id).where(holders)))
    db.execute(sa.update(sources).where(holders).values(video_id=None))


def remove_shots(db: sa.Connection, video_id: str) -> None:
    removal = sa.delete(shots).where(shots.c.video_id == video_id).returning(shots.c.id)
    shot_ids = db.scalars(removal).all()
    remove_batches(db, batches.c.video_id == video_id)
    rankings.withdraw(db, shot_ids)


def remove_batches(db: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    chosen = sa.select(batches.c.id).where(condition)
    db.execute(sa.delete(scores).where(scores.c.batch_id.in_(chosen)))
    db.execute(sa.delete(feature_packs).where(feature_packs.c.batch_id.in_(chosen)))
    db.execute(sa.delete(tables.sketches).where(tables.sketches.c.batch_id.in_(chosen)))
    db.execute(sa.delete(batches).where(condition))
