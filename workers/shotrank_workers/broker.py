"""The Celery app, and the dispatcher that feeds it from the jobs table.

Redis holds only a short window of messages, each naming a job and a stage. A lost message is
sent again, and a duplicate finds its stage already claimed, so Redis may be flushed at any time.
"""

from collections.abc import Sequence
from typing import Any

import celery
import celery.signals
import kombu.exceptions
import redis
import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.pipeline.runner import STAGES, Runner
from shotrank.sources import expand
from shotrank.store import jobs, tables, videos
from shotrank.store.database import OUTAGES, Now, chunks
from shotrank.store.store import Store
from shotrank_workers.process import outlasting

BROKER_OUTAGES = (redis.RedisError, kombu.exceptions.OperationalError, OSError)

PUBLIC_QUEUE = "shotrank"
"""Where other programs send `shotrank.ingest`."""

WINDOW = 64
"""How many messages a queue is topped up to."""

RESEND_AFTER_S = 10


def make_app(broker_url: str | None) -> celery.Celery:
    if not broker_url or not broker_url.startswith(("redis://", "rediss://")):
        raise ShotrankError("SHOTRANK_BROKER_URL must start with redis:// or rediss://.")
    app = celery.Celery("shotrank", broker=broker_url, set_as_current=True)
    app.conf.update(
        task_default_queue=PUBLIC_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        # Acknowledged early, as by default: the jobs table redelivers, and does it better.
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 5},
    )
    return app


def redis_queue(queue: str) -> str:
    return f"shotrank.{queue}"


class Dispatcher:
    """Sends ready jobs as Celery chains of their remaining stages."""

    def __init__(self, store: Store, app: celery.Celery) -> None:
        self._store, self._app = store, app
        self._redis = redis.Redis.from_url(
            app.conf.broker_url, socket_timeout=5, socket_connect_timeout=5
        )

    def backlog(self, queue: str) -> int:
        """How many of a queue's messages wait in Redis."""
        return int(self._redis.llen(redis_queue(queue)))

    def top_up(self, queue: str, waiting: int) -> None:
        if waiting > WINDOW // 2:
            return
        job = tables.jobs.c
        unsent: sa.ColumnElement[bool] = job.sent_at.is_(None)
        if not waiting:  # Until then, a job that was sent may just be waiting its turn.
            unsent |= job.sent_at < Now() - RESEND_AFTER_S
        due = jobs.ready(queue).where(unsent).limit(WINDOW - waiting)
        with self._store.read() as db:
            if db.scalar(due) is None:
                return
        with self._store.write() as db:
            locked = job.id.in_(due.with_for_update(skip_locked=True).correlate(None))
            marking = sa.update(tables.jobs).where(locked).values(sent_at=Now())
            sent = db.execute(marking.returning(job.priority, job.id, job.kind, job.stage)).all()
        for _, job_id, kind, stage in sorted(sent):
            flow = jobs.FLOWS[kind]
            celery.chain(
                self._app.signature(
                    f"shotrank.stage.{name}", (job_id,), immutable=True, queue=redis_queue(queue)
                )
                for name in flow[flow.index(stage) :]
            ).apply_async()


def consume_from_redis(runner: Runner, queues: Sequence[str]) -> None:
    """A worker process's loop when there is a broker: a Celery worker that runs tasks inline."""
    app = make_app(runner.store.settings.broker_url)
    for stage in STAGES:
        _register_stage(app, runner, stage)

    def ingest(source: str, id: str | None = None) -> None:
        for some in chunks([videos.Request(location, id) for location in expand(source)]):
            with runner.store.write() as db:
                videos.enqueue(db, some)

    # This message is all there is of the request until the database has it.
    patient = {"autoretry_for": OUTAGES, "max_retries": None, "default_retry_delay": 5}
    app.task(ingest, name="shotrank.ingest", **patient)

    celery.signals.setup_logging.connect(lambda **_: None, weak=False)  # Keep our JSON lines.
    app.Worker(
        hostname=f"shotrank@{runner.name}",
        pool_cls="solo",
        concurrency=1,
        queues=[*map(redis_queue, queues), *([PUBLIC_QUEUE] if "ingest" in queues else [])],
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    ).start()


def _register_stage(app: celery.Celery, runner: Runner, stage: str) -> None:
    def run(task: Any, job_id: int) -> None:
        ran = False
        with outlasting(*OUTAGES):
            ran = runner.run_stage(job_id, stage)
        if not ran:
            task.request.chain = None

    app.task(run, name=f"shotrank.stage.{stage}", bind=True)
