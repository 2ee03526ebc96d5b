"""Which words have been made of each video, and the jobs that are making them."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.flows import WORD_FLOWS
from shotrank.store import jobs, tables, words_scores
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.many import among
from shotrank.store.tables import cues, recordings, sources, streams, transcriptions, videos
from shotrank.words.cues import Cue, Kind

_job, _own = tables.jobs.c, transcriptions.c

_VIDEO = sa.select(
    videos.c.duration_s,
    videos.c.rate_numerator.is_(None).label("is_photo"),
    streams.c.source_id.is_not(None).label("is_stream"),
    sa.func.coalesce((streams.c.video_id == videos.c.id) & (streams.c.due_at > Now()), False),
).outerjoin(streams, streams.c.source_id == videos.c.source_id)


@dataclass(frozen=True)
class Footage:
    """A stored video.

    Attributes:
        is_stream: It came from a stream, so all that can be read of it is its recording.
        is_live: It is still growing.
    """

    duration_s: float
    is_photo: bool
    is_stream: bool
    is_live: bool


def footage(db: sa.Connection, video_id: str) -> Footage | None:
    row = db.execute(_VIDEO.where(videos.c.id == video_id)).first()
    return Footage(row[0], *map(bool, row[1:])) if row else None


def video_ids(db: sa.Connection) -> Sequence[str]:
    return db.scalars(sa.select(videos.c.id).order_by(videos.c.source_id, videos.c.id)).all()


def videos_at(db: sa.Connection, keys: Sequence[str]) -> Sequence[Row]:
    """Those of some sources that need no ingest: `location`, `video_id` and `had_sidecars`."""
    marked = sa.exists().where(_own.video_id == sources.c.video_id, _own.mark != "")
    unsettled = sa.exists().where(_job.source_id == sources.c.id, _job.state != "done")
    query = sa.select(sources.c.location, sources.c.video_id, marked.label("had_sidecars"))
    query = query.where(among(db, sources.c.key, keys))
    return db.execute(query.where(sources.c.video_id.is_not(None), ~unsettled)).all()


def request(
    db: sa.Connection,
    video_id: str,
    kinds: Iterable[Kind],
    *,
    sidecars: str = "",
    again: bool = False,
    follows: bool = False,
) -> list[int]:
    """Queue what a video lacks, and return the jobs to wait for. Needs the shared lock.

    Args:
        sidecars: The mark of its subtitle files. Subtitles are read anew once that changes.
        follows: Keep up with a live video until it ends. Such a job is not one to wait for.
    """
    job_ids = []
    for kind in kinds:
        video = footage(db, video_id)
        if not video or (video.is_photo and kind != "screen"):
            continue
        if video.is_stream and kind == "subtitle":
            continue
        mark, chosen = sidecars if kind == "subtitle" else "", _chosen(video_id, kind)
        # The update locks the row, so that two who ask at once take turns.
        row = upsert(db, transcriptions).values(video_id=video_id, kind=kind, mark=mark)
        row = row.on_conflict_do_update(index_elements=["video_id", "kind"], set_={"kind": kind})
        own = db.execute(row.returning(transcriptions)).one()
        job = db.execute(sa.select(_job.state, _job.payload).where(_job.id == own.job_id)).first()
        job_id, is_open = own.job_id, bool(job and job.state in jobs.OPEN)
        keeps_up = follows or bool(job and job.payload.get("follows"))
        until_s = None if again or mark != own.mark else own.until_s
        if again or mark != own.mark or not is_open:
            if until_s is not None and until_s >= video.duration_s:
                continue
            jobs.discard(db, _job.id == job_id)
            flow = WORD_FLOWS[kind](video_id=video_id, follows=keeps_up)
            # Subtitles need no extra, and are quickly read. A stream should not fall behind.
            turn = ("ingest", jobs.LAST) if kind == "subtitle" else ("words", jobs.NEW)
            job_id = jobs.enqueue(db, flow, *(("words", jobs.UNDER_WAY) if keeps_up else turn))
            values = {"job_id": job_id, "mark": mark, "until_s": until_s}
            db.execute(sa.update(transcriptions).where(*chosen), values)
        if not (keeps_up and video.is_live):
            job_ids.append(job_id)
    return job_ids


def done_until_s(db: sa.Connection, video_id: str, kind: Kind) -> float:
    return db.scalar(sa.select(_own.until_s).where(*_chosen(video_id, kind))) or 0.0


def note_done(db: sa.Connection, video_id: str, kind: Kind, until_s: float = math.inf) -> None:
    db.execute(sa.update(transcriptions).where(*_chosen(video_id, kind)).values(until_s=until_s))


def following(db: sa.Connection, job_ids: Sequence[int], queues: Collection[str]) -> list[int]:
    """The jobs on some queues for the words of what these jobs ingested, since they began."""
    ingest = tables.jobs.alias()
    query = (
        sa.select(_job.id)
        .join(transcriptions, _own.job_id == _job.id)
        .join(sources, sources.c.video_id == _own.video_id)
        .join(ingest, ingest.c.source_id == sources.c.id)
        .where(_job.queue.in_(queues), ingest.c.queue == "ingest", ingest.c.state == "done")
        .where(_job.state.in_(jobs.OPEN) | (_job.id > ingest.c.id))
    )
    found = (db.scalars(query.where(ingest.c.id.in_(some))) for some in chunks(job_ids))
    return sorted({job_id for some in found for job_id in some})


def of_streams(db: sa.Connection, keys: Sequence[str]) -> list[int]:
    """The open jobs for the words of some sources' videos."""
    query = (
        sa.select(_job.id)
        .join(transcriptions, _own.job_id == _job.id)
        .join(videos, videos.c.id == _own.video_id)
        .join(sources, sources.c.id == videos.c.source_id)
    )
    return sorted(
        db.scalars(query.where(among(db, sources.c.key, keys), _job.state.in_(jobs.OPEN)))
    )


def recorded_from_s(db: sa.Connection, video_id: str) -> float | None:
    """The earliest time of a stream that can still be decoded."""
    first = sa.select(sa.func.min(recordings.c.keyframe_s)).filter_by(video_id=video_id)
    time_s: float | None = db.scalar(first)
    return time_s


def captions_at(db: sa.Connection, video_id: str, time_s: float) -> dict[int, Cue]:
    """By id, the on-screen text that starts before a time and lasts until it."""
    own = cues.c.video_id == video_id, cues.c.kind == "screen"
    query = sa.select(cues).where(*own, cues.c.start_s < time_s, cues.c.end_s >= time_s)
    return {row.id: Cue(row.start_s, row.end_s, row.text) for row in db.execute(query)}


def prolong(db: sa.Connection, cue_id: int, end_s: float) -> None:
    """Needs the exclusive lock, as words move rankings."""
    before = db.execute(sa.select(cues.c.video_id, cues.c.end_s).filter_by(id=cue_id)).one()
    db.execute(sa.update(cues).filter_by(id=cue_id).values(end_s=end_s))
    words_scores.follow(db, before.video_id, *sorted([before.end_s, end_s]))


def remove(db: sa.Connection, *video_ids: str) -> None:
    """Forget videos, and stop their jobs."""
    gone = sa.delete(transcriptions).where(_own.video_id.in_(video_ids)).returning(_own.job_id)
    if job_ids := db.scalars(gone).all():
        jobs.discard(db, _job.id.in_(job_ids))


def _chosen(video_id: str, kind: Kind) -> tuple[sa.ColumnElement[bool], ...]:
    return _own.video_id == video_id, _own.kind == kind
