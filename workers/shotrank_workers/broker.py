"""The Celery app, and the dispatcher that feeds it from the jobs table.

Redis holds only a short window of messages, each naming a job and a stage. A lost message is
sent again, and a duplicate finds its stage already claimed, so Redis may be flushed at any time.
"""

import os
from collections.abc import Sequence
from typing import Any

import celery
import celery.signals
import kombu.exceptions
import redis
import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.pipeline.intake import requests_for
from shotrank.pipeline.runner import STAGES, Runner
from shotrank.store import jobs, tables, videos
from shotrank.store.database import OUTAGES, Now, chunks
from shotrank.store.store import Store
from shotrank_workers.process import outlasting

BROKER_OUTAGES = (redis.RedisError, kombu.exceptions.OperationalError, OSError)

PUBLIC_QUEUE = "shotrank"
"""Where other programs send `shotrank.ingest`."""

SENT_AT_ONCE = 32
"""A list is topped up by this many when it holds fewer."""

_job = tables.jobs.c
_DUE = (
    jobs.ready(sa.bindparam("of_queue"))
    .where(
        _job.priority.in_(sa.bindparam("with_room", expanding=True)),
        _job.sent_at.is_(None) | (_job.sent_at < Now() - sa.bindparam("overdue_s")),
    )
    .limit(SENT_AT_ONCE)
)
_MARK_SENT = (
    sa.update(tables.jobs)
    .where(_job.id.in_(_DUE.with_for_update(skip_locked=True).correlate(None)))
    .values(sent_at=Now())
    .returning(_job.priority, _job.id, _job.kind, _job.stage)
)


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
        broker_transport_options={
            "queue_order_strategy": "priority",
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
        },
    )
    return app


def redis_lists(queue: str) -> list[str]:
    """A queue has a list for each priority. Workers take from the first that has a message."""
    return [f"shotrank.{queue}.{priority}" for priority in jobs.PRIORITIES]


class Dispatcher:
    """Sends ready jobs as Celery chains of their remaining stages."""

    def __init__(self, store: Store, app: celery.Celery) -> None:
        self._store, self._app = store, app
        self._redis = redis.Redis.from_url(
            app.conf.broker_url, socket_timeout=5, socket_connect_timeout=5
        )

    def top_up(self, queue: str) -> int:
        """Send what there is room for. Returns how many messages were already waiting."""
        lengths = self._redis.pipeline(transaction=False)
        for name in redis_lists(queue):
            lengths.llen(name)
        waiting: list[int] = lengths.execute()
        parameters = {
            "of_queue": queue,
            "with_room": [level for level in jobs.PRIORITIES if waiting[level] < SENT_AT_ONCE],
            # While messages wait, a job that was sent is more likely among them than lost.
            "overdue_s": 60 if any(waiting) else 10,
        }
        with self._store.read() as db:
            any_due = db.scalar(_DUE, parameters)
        if any_due:
            with self._store.write() as db:
                marked = db.execute(_MARK_SENT, parameters).all()
            for priority, job_id, kind, stage in sorted(marked):
                self._send(job_id, jobs.FLOWS[kind], stage, redis_lists(queue), priority)
        return sum(waiting)

    def _send(
        self, job_id: int, flow: Sequence[str], stage: str, lists: list[str], priority: int
    ) -> None:
        celery.chain(
            self._app.signature(
                f"shotrank.stage.{name}",
                (job_id,),
                immutable=True,
                queue=lists[priority if name == stage else jobs.UNDER_WAY],
            )
            for name in flow[flow.index(stage) :]
        ).apply_async()


def consume_from_redis(runner: Runner, queues: Sequence[str]) -> None:
    """A worker process's loop when there is a broker: a Celery worker that runs tasks inline."""
    app = make_app(runner.store.settings.broker_url)
    for stage in STAGES:
        _register_stage(app, runner, stage)

    def ingest(source: str, id: str | None = None) -> None:
        for some in chunks(requests_for(runner.store, [source], id)[0]):
            with runner.store.write() as db:
                videos.enqueue(db, some)

    # This message is all there is of the request until the database has it.
    patient = {"autoretry_for": OUTAGES, "max_retries": None, "default_retry_delay": 5}
    app.task(ingest, name="shotrank.ingest", **patient)

    celery.signals.setup_logging.connect(lambda **_: None, weak=False)  # Keep our JSON lines.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery announces its shutdown there.
    public = [PUBLIC_QUEUE] if "ingest" in queues else []
    app.Worker(
        hostname=f"shotrank@{runner.name}",
        pool_cls="solo",
        concurrency=1,
        queues=[*public, *(name for queue in queues for name in redis_lists(queue))],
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
