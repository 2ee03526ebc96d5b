"""A worker's Prometheus metrics, and its health check."""

import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from shotrank.flows import STAGES
from shotrank.jobs.process import outlasting
from shotrank.store import concepts, outbox, workers
from shotrank.store.database import OUTAGES, Connection
from shotrank.store.status import queues
from shotrank.store.store import Store
from shotrank_workers.worker import Worker

UNHEALTHY_AFTER_S = 30


class WorkerCollector(Collector):
    """Stage figures are this worker's own; queue and AP figures are the collection's."""

    def __init__(self, store: Store, worker: Worker) -> None:
        self._store, self._worker = store, worker

    def collect(self) -> Iterator[Metric]:
        yield from self._stages()
        with outlasting(*OUTAGES), self._store.read() as db:
            yield from _queues(db)
            yield _precisions(db)
            yield _alerts(db)
            yield GaugeMetricFamily(
                "shotrank_unfit_workers", "Unfit workers", len(workers.unfit(db))
            )

    def _stages(self) -> Iterator[Metric]:
        seconds = SummaryMetricFamily("shotrank_stage_seconds", "Time in stages", labels=["stage"])
        failures = CounterMetricFamily("shotrank_stage_failures", "Failed runs", labels=["stage"])
        for index, stage in enumerate(STAGES):
            done, failed, total_s = (
                sum(getattr(slot.process.vitals, name)[index] for slot in self._worker.slots)
                for name in ("done", "failed", "seconds")
            )
            seconds.add_metric([stage], int(done + failed), total_s)
            failures.add_metric([stage], failed)
        yield from (seconds, failures)


def _queues(db: Connection) -> Iterator[Metric]:
    age = GaugeMetricFamily("shotrank_queue_age_seconds", "Wait of the next job", labels=["queue"])
    count = GaugeMetricFamily("shotrank_jobs", "Jobs by state", labels=["queue", "state"])
    for queue in queues(db):
        age.add_metric([queue.name], queue.oldest_s)
        for state in ("queued", "running", "failed"):
            count.add_metric([queue.name, state], getattr(queue, state))
    yield from (age, count)


def _alerts(db: Connection) -> Metric:
    gauge = GaugeMetricFamily("shotrank_alerts", "Undelivered alerts", labels=["state"])
    for state, count in zip(("waiting", "failed"), outbox.counts(db), strict=True):
        gauge.add_metric([state], count)
    return gauge


def _precisions(db: Connection) -> Metric:
    gauge = GaugeMetricFamily("shotrank_concept_ap", "Active hold-out AP", labels=["concept"])
    for concept in concepts.with_active_models(db):
        if concept.holdout_ap is not None:
            gauge.add_metric([concept.name], concept.holdout_ap)
    return gauge


def serve_metrics(store: Store, worker: Worker, host: str, port: int) -> None:
    """Answer /health, and any other path with the metrics, from a background thread."""
    registry = CollectorRegistry()
    registry.register(WorkerCollector(store, worker))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            code, body = 200, b"ok\n"
            if self.path != "/health":
                body = generate_latest(registry)
            elif time.monotonic() - worker.healthy_at > UNHEALTHY_AFTER_S:
                code, body = 503, b"the database or the broker is not answering\n"
            self.send_response(code)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            """A scrape is not news."""

    Thread(target=ThreadingHTTPServer((host, port), Handler).serve_forever, daemon=True).start()
