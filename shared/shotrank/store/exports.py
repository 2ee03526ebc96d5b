"""Exports that are jobs, and their files. Each lies in several blobs, to spare the memory."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.flows import WriteExport
from shotrank.store import jobs, tables
from shotrank.store.database import Now, Row, chunks
from shotrank.store.owners import Ownership
from shotrank.store.public import Utc
from shotrank.store.store import Store
from shotrank.store.tables import export_parts, exports, shots, videos

KEPT_S = 24 * 3600

_job = tables.jobs.c
_STATUS = sa.select(*(it for it in exports.c if it.name != "entries"), _job.state, _job.error).join(
    tables.jobs, _job.id == exports.c.job_id
)


def add(db: sa.Connection, flow: WriteExport, values: Mapping[str, Any]) -> int:
    # Someone is waiting for it, so it does not queue behind trainings that have not begun.
    job_id = jobs.enqueue(db, flow, priority=jobs.UNDER_WAY)
    db.execute(sa.insert(exports), {"job_id": job_id, "progress": 0, **values})
    return job_id


def get(db: sa.Connection, job_id: int) -> Row:
    """Its row, with its job's `state` and `error`."""
    if 0 < job_id < 2**63 and (row := db.execute(_STATUS.where(_job.id == job_id)).first()):
        return row
    raise NotFoundError(f"There is no export {job_id}. It was cancelled, or has expired.")


def entries(db: sa.Connection, job_id: int) -> list[dict[str, Any]]:
    return db.scalar(sa.select(exports.c.entries).filter_by(job_id=job_id)) or []


def change(db: sa.Connection, job_id: int, **values: Any) -> None:
    db.execute(sa.update(exports).filter_by(job_id=job_id).values(values))


def add_part(db: sa.Connection, job_id: int, blob: str) -> None:
    db.execute(sa.insert(export_parts), {"job_id": job_id, "blob": blob})


def parts(db: sa.Connection, job_id: int) -> Sequence[str]:
    own = sa.select(export_parts.c.blob).filter_by(job_id=job_id)
    return db.scalars(own.order_by(export_parts.c.id)).all()


def delete_parts(store: Store, blobs: Sequence[str]) -> int:
    """Returns how many blobs had to stay, as those of the collection that this is a copy of."""
    spared = Ownership(store).delete(blobs) if blobs else 0
    for some in chunks(blobs):
        with store.write() as db:
            db.execute(sa.delete(export_parts).where(export_parts.c.blob.in_(some)))
    return spared


def delete(store: Store, job_id: int) -> int:
    """Stop the job and delete its file. Its row goes last, so this can be run again."""
    with store.write() as db:
        jobs.discard(db, (_job.id == job_id) & (_job.kind == WriteExport.job_kind))
        blobs = parts(db, job_id)
    spared = delete_parts(store, blobs)
    with store.write() as db:
        db.execute(sa.delete(exports).filter_by(job_id=job_id))
    return spared


def expire(store: Store) -> None:
    in_use = _job.state.in_(jobs.OPEN) | (_job.due_at > Now() - KEPT_S)
    _delete_all(store, ~sa.exists().where(_job.id == exports.c.job_id, in_use))


def erase(store: Store, video_id: str) -> int:
    """Delete every export that holds any of a video. Returns how many blobs had to stay."""
    return _delete_all(store, sa.cast(exports.c.entries, sa.Text).contains(video_id))


def footage(db: sa.Connection, shot_ids: Collection[str]) -> dict[str, Row]:
    """By shot: its frames and times, with the row of its video and its `source`."""
    own = shots.c["first_frame", "last_frame", "start_s", "end_s"]
    query = sa.select(shots.c.id.label("shot_id"), *own, videos)
    query = query.add_columns(sa.type_coerce(shots.c.started_at, Utc()))
    query = query.add_columns(tables.sources.c.name.label("source")).where(
        videos.c.id == shots.c.video_id, tables.sources.c.id == videos.c.source_id
    )
    found = (db.execute(query.where(shots.c.id.in_(some))) for some in chunks(list(shot_ids)))
    return {row.shot_id: row for rows in found for row in rows}


def _delete_all(store: Store, which: sa.ColumnElement[bool]) -> int:
    with store.read() as db:
        job_ids = db.scalars(sa.select(exports.c.job_id).where(which)).all()
    return sum(delete(store, job_id) for job_id in job_ids)
