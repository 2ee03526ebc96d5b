"""What labels need to know of the collection's footage."""

from collections.abc import Sequence

import sqlalchemy as sa

from shotrank.store.background import KIND
from shotrank.store.database import Row, chunks
from shotrank.store.sources import source_key
from shotrank.store.tables import catalogue_keys, jobs, labels, shots, sources, videos


def sources_at(db: sa.Connection, locations: Sequence[str]) -> dict[str, Row]:
    """For each ingested location: its `video_id`, its `stamp`, and its job's `state`."""
    by_key = {source_key(location): location for location in locations}
    query = sa.select(sources.c.key, sources.c.video_id, sources.c.stamp, jobs.c.state)
    query = query.outerjoin(jobs, jobs.c.source_id == sources.c.id)
    return {
        by_key[row.key]: row
        for some in chunks(list(by_key))
        for row in db.execute(query.where(sources.c.key.in_(some), sources.c.video_id.is_not(None)))
    }


def shown_names(db: sa.Connection) -> Sequence[Row]:
    """The name and the video of every ingested source, and of every live video."""
    files = sa.select(sources.c.name, sources.c.video_id).where(sources.c.video_id.is_not(None))
    live = sa.select(sources.c.name, videos.c.id).where(
        sources.c.id == videos.c.source_id, sources.c.video_id.is_(None)
    )
    return db.execute(files.union_all(live)).all()


def keyed_names(db: sa.Connection) -> Sequence[Row]:
    """Each catalogue key, with the name and the video of each ingested source that has it."""
    held = sources.c.id == catalogue_keys.c.source_id, sources.c.video_id.is_not(None)
    return db.execute(
        sa.select(catalogue_keys.c.key, *sources.c["name", "video_id"]).where(*held)
    ).all()


def labelled_names(db: sa.Connection) -> Sequence[Row]:
    """The names under which videos were labelled, which outlast their removal."""
    return db.execute(sa.select(labels.c.source, labels.c.video_id).distinct()).all()


def stored_videos(db: sa.Connection, video_ids: Sequence[str]) -> dict[str, Row]:
    """The rows of those that are stored, each with the `name` that it is shown under."""
    query = sa.select(videos, sources.c.name).join(sources, sources.c.id == videos.c.source_id)
    queries = (query.where(videos.c.id.in_(some)) for some in chunks(video_ids))
    return {row.id: row for each in queries for row in db.execute(each)}


def cuts(db: sa.Connection, video_id: str) -> list[tuple[int, float]]:
    """The frame and the time at which each shot starts, and then those of the video's end."""
    own = sa.select(shots).where(shots.c.video_id == video_id).order_by(shots.c.first_frame)
    rows = db.execute(own).all()
    return [(it.first_frame, it.start_s) for it in rows] + [
        (it.last_frame + 1, it.end_s) for it in rows[-1:]
    ]


def shots_to_judge(db: sa.Connection, shot_ids: Sequence[str], n_spare: int) -> list[Row]:
    """Some shots, and the first others in the stable random order, all in order of id."""
    query = sa.select(shots.c.id, shots.c.video_id, shots.c.start_s, shots.c.draw)
    query = query.add_columns(shots.c.n_windows, KIND.label("kind"))
    query = query.where(videos.c.id == shots.c.video_id)
    found = {*db.execute(query.order_by(shots.c.draw).limit(n_spare))}
    for some in chunks(shot_ids):
        found.update(db.execute(query.where(shots.c.id.in_(some))))
    return sorted(found)
