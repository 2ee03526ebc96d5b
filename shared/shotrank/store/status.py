"""A collection at a glance."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from shotrank.store import jobs as queue
from shotrank.store import outbox, renewal, watches, workers
from shotrank.store.database import Now
from shotrank.store.tables import concepts, jobs, models, shots, streams, videos
from shotrank.store.watches import Keeping
from shotrank.store.workers import UnfitWorker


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
    """The size of a collection, and what in it needs attention.

    Attributes:
        outdated_videos: Those that `reindex` would give new evidence or cuts.
        outdated_models: The concepts whose active model is 0.1.0's, which `train` would renew.
        keeping: The footage that expires, or has expired.
    """

    videos: int
    shots: int
    hours: float
    outdated_videos: int
    concepts: int
    trained_concepts: int
    queues: list[QueueStatus]
    unfit_workers: list[UnfitWorker]
    waiting_alerts: int = 0
    failed_alerts: int = 0
    outdated_models: list[str] = field(default_factory=list)
    keeping: list[Keeping] = field(default_factory=list)


def of_nothing() -> Status:
    """The status of a collection that has not been made yet."""
    return Status(
        0, 0, 0.0, 0, 0, 0, [QueueStatus(name, 0, 0, 0, 0.0) for name in queue.QUEUES], []
    )


def of_collection(db: sa.Connection, keep_days: float | None = None) -> Status:
    is_live = videos.c.source_id.in_(sa.select(streams.c.source_id))
    footage = sa.select(
        sa.func.count(),
        sa.select(sa.func.count()).select_from(shots).scalar_subquery(),
        sa.func.coalesce(sa.func.sum(videos.c.duration_s - videos.c.expired_s), 0.0) / 3600,
        sa.func.count().filter(renewal.is_outdated(), ~is_live),
    )
    trained = sa.select(sa.func.count(), sa.func.count(concepts.c.active_model_id))
    n_concepts, n_trained = db.execute(trained.where(~concepts.c.removed)).one()
    n_videos, n_shots, hours, outdated = db.execute(footage).one()
    counts = n_videos, n_shots, hours, outdated, n_concepts, n_trained
    is_older = models.c.id == concepts.c.active_model_id, models.c.background.is_(None)
    older = db.scalars(sa.select(concepts.c.name).where(*is_older).order_by(concepts.c.key)).all()
    keeping = list(watches.every(db, keep_days).values())
    return Status(*counts, queues(db), workers.unfit(db), *outbox.counts(db), list(older), keeping)


def queues(db: sa.Connection) -> list[QueueStatus]:
    def count(name: str, state: str, *conditions: sa.ColumnElement[bool]) -> int:
        own = jobs.c.state == state, jobs.c.queue == name, *conditions
        return db.execute(sa.select(sa.func.count()).where(*own)).scalar_one()

    waited_s = sa.func.abs(Now() - jobs.c.due_at)  # The clock may have been put back since.
    return [
        QueueStatus(
            name,
            count(name, "queued"),
            count(name, "running"),
            count(name, "failed", jobs.c.parent_id.is_(None)),
            db.scalar(queue.ready(name).with_only_columns(waited_s).limit(1)) or 0.0,
        )
        for name in queue.QUEUES
    ]
