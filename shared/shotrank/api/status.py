"""A collection at a glance."""

from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.media.shots import VIEWS_VERSION
from shotrank.store import jobs as queue
from shotrank.store.database import Now
from shotrank.store.store import Store
from shotrank.store.tables import concepts, jobs, shots, streams, videos


@dataclass(frozen=True)
class QueueStatus:
    """`oldest_s` is how long the job at the head of the queue has been ready to start."""

    name: str
    queued: int
    running: int
    failed: int
    oldest_s: float


@dataclass(frozen=True)
class Status:
    """`outdated_videos` are those whose views `reindex` would make again."""

    videos: int
    shots: int
    hours: float
    outdated_videos: int
    concepts: int
    trained_concepts: int
    queues: list[QueueStatus]


def status(store: Store) -> Status:
    is_live = videos.c.source_id.in_(sa.select(streams.c.source_id))
    footage = sa.select(
        sa.func.count(),
        sa.select(sa.func.count()).select_from(shots).scalar_subquery(),
        sa.func.coalesce(sa.func.sum(videos.c.duration_s), 0.0) / 3600,
        sa.func.count().filter(videos.c.views_version < VIEWS_VERSION, ~is_live),
    )
    trained = sa.select(sa.func.count(), sa.func.count(concepts.c.active_model_id))
    with store.read() as db:
        n_videos, n_shots, hours, outdated = db.execute(footage).one()
        n_concepts, n_trained = db.execute(trained.where(~concepts.c.removed)).one()
        return Status(n_videos, n_shots, hours, outdated, n_concepts, n_trained, queues(db))


def queues(db: sa.Connection) -> list[QueueStatus]:
    def count(name: str, state: str, *conditions: sa.ColumnElement[bool]) -> int:
        own = jobs.c.state == state, jobs.c.queue == name, *conditions
        return db.execute(sa.select(sa.func.count()).where(*own)).scalar_one()

    return [
        QueueStatus(
            name,
            count(name, "queued"),
            count(name, "running"),
            count(name, "failed", jobs.c.parent_id.is_(None)),
            db.scalar(queue.ready(name).with_only_columns(Now() - jobs.c.due_at).limit(1)) or 0.0,
        )
        for name in queue.QUEUES
    ]
