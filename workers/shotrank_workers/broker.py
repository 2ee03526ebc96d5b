"""The Celery app, and the dispatcher that feeds it from the jobs table.

Redis holds only a short window of messages, each naming a job and a stage. A lost message is
sent again, and a duplicate finds its stage already claimed, so Redis may be flushed at any time.
"""

import os
from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import celery
import celery.signals
import kombu.exceptions
import redis

from shotrank.errors import ShotrankError
from shotrank.flows import FLOWS, STAGES, ListSource
from shotrank.formats.fields import Meta
from shotrank.jobs.process import outlasting
from shotrank.jobs.runner import Runner
from shotrank.sources.names import locate
from shotrank.store import dispatch, jobs
from shotrank.store.database import OUTAGES
from shotrank.store.dispatch import SENT_AT_ONCE
from shotrank.store.store import Store

BROKER_OUTAGES = (redis.RedisError, kombu.exceptions.OperationalError, OSError)

PUBLIC_QUEUE = "shotrank"
"""Where other programs send `shotrank.ingest`."""

OWN_LIST_S = 3600
"""How long Redis keeps the messages that were meant for a worker that is gone."""


def make_app(broker_url: str | None) -> celery.Celery:
    if not broker_url or not broker_url.startswith(("redis://", "rediss://")):
        raise ShotrankError("SHOTRANK_BROKER_URL must start with redis:// or rediss://.")
    # They are another program's, and Celery would let them beat whatever it is told here.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = celery.Celery("shotrank", broker=_verified(broker_url), set_as_current=True)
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


def _verified(url: str) -> str:
    """The URL with TLS's checks spelt out, in words that Celery and redis-py both read."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = dict(parse_qsl(parts.query))
    demand = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise ShotrankError(f"In SHOTRANK_BROKER_URL, ssl_cert_reqs is {demand!r}, not 'required'.")
    checks = {"ssl_check_hostname": "true"} if demand != "none" else {}
    return parts._replace(query=urlencode(checks | options | {"ssl_cert_reqs": demand})).geturl()


def own_list(queue: str, worker: str) -> str:
    """For jobs that others refused: from a shared list, the idle unfit would take them all."""
    return f"shotrank.{queue}.{worker}"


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

    def top_up(self, queue: str, worker: str = jobs.NOBODY) -> int:
        """Send what there is room for. Returns how many messages were already waiting."""
        shared, own = redis_lists(queue), own_list(queue, worker)
        lengths = self._redis.pipeline(transaction=False)
        for name in (*shared, own):
            lengths.llen(name)
        lengths.expire(own, OWN_LIST_S)
        waiting: list[int] = lengths.execute()[:-1]
        parameters = {
            "of_queue": queue,
            "worker": worker,
            # While messages wait, a job that was sent is more likely among them than lost.
            "overdue_s": 60 if any(waiting) else 10,
        }
        runs = groupby(jobs.PRIORITIES, lambda level: waiting[level] < SENT_AT_ONCE)
        for levels in (list(run) for has_room, run in runs if has_room):
            among = parameters | {"first": levels[0], "last": levels[-1]}
            for priority, *job in dispatch.take(self._store, dispatch.FOR_ANYONE, among):
                self._send(shared[priority], shared[jobs.UNDER_WAY], *job)
        if waiting[-1] < SENT_AT_ONCE:
            for _, *job in dispatch.take(self._store, dispatch.REFUSED_BY_OTHERS, parameters):
                self._send(own, shared[jobs.UNDER_WAY], *job)
        return sum(waiting)

    def _send(self, first_list: str, later_list: str, job_id: int, kind: str, stage: str) -> None:
        flow = FLOWS[kind].stages
        celery.chain(
            self._app.signature(
                f"shotrank.stage.{name}",
                (job_id,),
                immutable=True,
                queue=first_list if name == stage else later_list,
            )
            for name in flow[flow.index(stage) :]
        ).apply_async()


def consume_from_redis(runner: Runner, queues: Sequence[str]) -> None:
    """A worker process's loop when there is a broker: a Celery worker that runs tasks inline."""
    app = make_app(runner.store.settings.broker_url)
    for stage in STAGES:
        _register_stage(app, runner, stage)

    def ingest(source: str, id: str | None = None, meta: Meta | None = None) -> None:
        order = ListSource(location=locate(source), external_id=id, meta=meta or {})
        with runner.store.write() as db:
            jobs.enqueue(db, order, "ingest", jobs.UNDER_WAY)

    # This message is all there is of the request until the database has it.
    patient = {"autoretry_for": OUTAGES, "max_retries": None, "default_retry_delay": 5}
    app.task(ingest, name="shotrank.ingest", **patient)

    celery.signals.setup_logging.connect(lambda **_: None, weak=False)  # Keep our JSON lines.
    public = [PUBLIC_QUEUE] if "ingest" in queues else []
    lists = [
        name for each in queues for name in (own_list(each, runner.worker), *redis_lists(each))
    ]
    app.Worker(
        hostname=f"shotrank@{runner.name}",
        pool_cls="solo",
        concurrency=1,
        queues=[*public, *lists],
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
