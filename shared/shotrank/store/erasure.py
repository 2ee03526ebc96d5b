"""The rows that erasing a video reads and deletes."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.flows import Train
from shotrank.sources.names import stamp_in
from shotrank.store import batches, bins, jobs, labels, metadata, outbox, searches, tables, videos
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.orphans import unnamed
from shotrank.store.sources import HAS_NO_JOB, IS_REMOVED, holders, tombstone
from shotrank.store.tables import (
    UNWATCHED,
    concepts,
    former_shots,
    models,
    orphans,
    rankings,
    recordings,
    shots,
    sources,
    streams,
    vocabularies,
)

_job = tables.jobs.c
_PAYLOAD = sa.cast(_job.payload, sa.Text)


def is_remembered(db: sa.Connection, video_id: str) -> bool:
    """Whether anything is left of a video that is not stored."""
    columns = [table.c.video_id for table in tables.metadata.sorted_tables if "video_id" in table.c]
    return any(
        db.scalar(sa.select(column).where(column == video_id).limit(1))
        for column in (*columns, sources.c.former_video_id)
    )


def is_labelled(db: sa.Connection, video_id: str) -> bool:
    return bool(db.scalar(sa.select(sa.exists().where(tables.labels.c.video_id == video_id))))


def unrecognised(db: sa.Connection) -> Sequence[Row]:
    """Removed sources whose content was not noted."""
    unknown = sources.c.former_video_id.is_(None), sources.c.stamp.is_not(None)
    return db.execute(sa.select(sources).where(IS_REMOVED, *unknown)).all()


def recognise(db: sa.Connection, source_id: int, video_id: str) -> None:
    db.execute(sa.update(sources).where(sources.c.id == source_id).values(former_video_id=video_id))


def draws_of(db: sa.Connection, video_id: str) -> set[int]:
    """How models remember the shots that a video has, or ever had."""
    own = (sa.select(it.c.draw).where(it.c.video_id == video_id) for it in (shots, former_shots))
    return set(db.scalars(sa.union(*own)))


def unknown_draws(db: sa.Connection, draws: Collection[int]) -> set[int]:
    known = set(db.scalars(sa.select(former_shots.c.draw)))
    for some in chunks(list(draws)):
        known.update(db.scalars(sa.select(shots.c.draw).where(shots.c.draw.in_(some))))
    return set(draws) - known


def all_models(db: sa.Connection) -> Sequence[Row]:
    query = sa.select(concepts.c.name, models.c.version, models.c.blob)
    joined = query.where(concepts.c.id == models.c.concept_id)
    return db.execute(joined.order_by(concepts.c.name, models.c.version)).all()


def jobs_naming(db: sa.Connection, video_id: str) -> Sequence[int]:
    """This reads every job, so it is done without a lock."""
    naming = _PAYLOAD.contains(video_id) | _job.error.contains(video_id)
    return db.scalars(sa.select(_job.id).where(naming)).all()


def withdraw(db: sa.Connection, video_id: str, job_ids: Sequence[int]) -> None:
    """Stop all work on a video and remove it, noting its blobs. Needs the exclusive lock."""
    suspects = _job.id.in_([*job_ids, *db.scalars(sa.select(_job.id).filter_by(state="running"))])
    cutting = suspects & _job.source_id.is_not(None) & _PAYLOAD.contains(video_id)
    for job in db.execute(sa.select(_job.id, _job.source_id).where(cutting)).all():
        unread = sources.c.id == job.source_id, sources.c.video_id.is_(None)
        db.execute(sa.update(sources).where(*unread).values(former_video_id=video_id))
        jobs.discard(db, _job.id == job.id)
    # A source that was overwritten since keeps the job that will read what it holds now.
    overwritten = [
        source.id
        for source in holders(db, video_id)
        if source.seal and source.stamp != stamp_in(source.seal)
    ]
    queued = sa.select(_job.source_id).where(_job.source_id.in_(overwritten), _job.state != "done")
    db.execute(sa.update(sources).where(sources.c.id.in_(queued)).values(video_id=None, seal=None))
    live = sa.select(tables.videos.c.source_id).where(tables.videos.c.id == video_id)
    following = sources.c.id.in_(live), sources.c.id.in_(sa.select(streams.c.source_id))
    db.execute(sa.update(sources).where(*following).values(former_video_id=video_id))
    searches.erase(db, video_id, _names_of(db, holders(db, video_id)))  # While it has its keys.
    videos.remove(db, video_id)


def blobs_of(db: sa.Connection, video_id: str | None) -> set[str]:
    own = sa.select(orphans.c.name).where(orphans.c.video_id == video_id)
    # Earlier versions blanked the id of a removed video's recording.
    segments = sa.select(recordings.c.blob).where(recordings.c.video_id.in_([video_id or "", ""]))
    return unnamed(db, set(db.scalars(own))).union(db.scalars(segments))


def examples_of_trainings(db: sa.Connection) -> tuple[set[str], set[str]]:
    """The blobs that list labelled shots: of trainings that are over, and of those under way."""
    over, needed = set[str](), set[str]()
    under_way = jobs.requested(db, Train)
    for job_id, training in jobs.payloads(db, Train).items():
        (needed if job_id in under_way else over).update(plan.examples for plan in training.plans)
    return over, needed


def scrub(db: sa.Connection, video_id: str) -> list[str]:
    """Take a withdrawn video out of what no index finds it in, or is long. This needs no lock.

    Returns the vocabularies that learned from it.
    """
    job_ids = jobs_naming(db, video_id)
    outbox.erase(db, video_id)
    for table in (former_shots, orphans):
        db.execute(sa.delete(table).where(table.c.video_id == video_id))
    db.execute(sa.delete(recordings).where(recordings.c.video_id.in_([video_id, ""])))
    names = set()
    for key, name, sample in db.execute(
        sa.select(vocabularies.c.id, vocabularies.c.name, vocabularies.c.sample)
    ).all():
        if (rest := _without(sample, video_id)) != sample:
            db.execute(sa.update(vocabularies).filter_by(id=key).values(sample=rest))
            names.add(name)
    _scrub_jobs(db, video_id, job_ids)
    return sorted(names)


def forget(db: sa.Connection, video_id: str) -> None:
    """Delete the rest of what names a withdrawn video. Needs the exclusive lock."""
    labels.erase(db, video_id)
    metadata.erase(db, video_id)
    bins.erase(db, video_id)
    held = db.execute(sa.select(sources).where(sources.c.former_video_id == video_id)).all()
    searches.erase(db, video_id, _names_of(db, held))
    db.execute(sa.update(sources).filter_by(former_video_id=video_id).values(former_video_id=None))
    db.execute(sa.update(streams).filter_by(video_id=video_id).values(video_id=None))
    db.execute(sa.update(streams).filter_by(playlist_id=video_id).values(playlist_id=None))
    forget_sources(db, [source.id for source in held])
    _move_cutoffs(db, video_id)


def forget_sources(db: sa.Connection, source_ids: Sequence[int]) -> None:
    """Delete the sources that stand for nothing else: no video, no job and no followed stream."""
    in_use = sa.or_(
        sources.c.video_id.is_not(None),
        ~HAS_NO_JOB,
        sa.exists().where(tables.videos.c.source_id == sources.c.id),
        sa.exists().where(streams.c.source_id == sources.c.id, streams.c.due_at > Now()),
    )
    removal = sa.delete(sources).where(sources.c.id.in_(source_ids), ~in_use)
    gone = db.execute(removal.returning(sources)).all()
    ids, watch = [source.id for source in gone], tables.watches.c
    if staged := db.scalars(
        sa.select(streams.c.batch_id).where(streams.c.source_id.in_(ids))
    ).all():
        batches.discard(db, staged)
        # A stream's watch has its URL for a name.
        unused = ~sa.exists().where(sources.c.watch == watch.key)
        db.execute(
            sa.delete(tables.watches).where(
                watch.key.in_({it.watch for it in gone} - {UNWATCHED}), unused
            )
        )
    for table in (tables.alerts, tables.catalogue_keys, tables.gaps, streams):
        db.execute(sa.delete(table).where(table.c.source_id.in_(ids)))
    if digests := [{"digest": tombstone(it.key, it.stamp)} for it in gone if it.stamp]:
        db.execute(upsert(db, tables.tombstones).on_conflict_do_nothing(), digests)


def _names_of(db: sa.Connection, held: Sequence[Row]) -> set[str]:
    keys = tables.catalogue_keys.c
    own = sa.select(keys.key).where(keys.source_id.in_([source.id for source in held]))
    return {source.name for source in held}.union(db.scalars(own))


def _move_cutoffs(db: sa.Connection, video_id: str) -> None:
    """A ranking's cutoff may be one of the video's shots. The entry before it will do as well."""
    tied = rankings.c.concept_id == concepts.c.id, rankings.c.points == concepts.c.cutoff_points
    last = sa.select(sa.func.coalesce(sa.func.max(rankings.c.shot_id), "")).where(*tied)
    named = concepts.c.cutoff_shot_id.startswith(video_id)
    db.execute(sa.update(concepts).where(named).values(cutoff_shot_id=last.scalar_subquery()))


def _scrub_jobs(db: sa.Connection, video_id: str, job_ids: Sequence[int]) -> None:
    """A running job is queued again, lest it write back what it had read."""
    own = _job.id.in_(job_ids)
    naming = sa.select(tables.jobs).where(own, _PAYLOAD.contains(video_id))
    for job in db.execute(naming.with_for_update()).all():
        state = "queued" if job.state == "running" else job.state
        values = {"payload": _without(job.payload, video_id), "state": state, "sent_at": None}
        db.execute(sa.update(tables.jobs).where(_job.id == job.id), values)
    erased = sa.func.replace(_job.error, video_id, "(erased)")
    db.execute(sa.update(tables.jobs).where(own).values(error=erased))


def _without(value: Any, video_id: str) -> Any:
    """JSON less the keys and items that name a video or its shots."""
    if isinstance(value, dict):
        return {key: _without(it, video_id) for key, it in value.items() if video_id not in key}
    if isinstance(value, list):
        kept = (it for it in value if not (isinstance(it, str) and video_id in it))
        return [_without(it, video_id) for it in kept]
    return value.replace(video_id, "(erased)") if isinstance(value, str) else value
