"""The long-running commands."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import note

if TYPE_CHECKING:
    from threading import Event

    from shotrank import Collection

app = typer.Typer()


class Queue(StrEnum):
    INGEST = "ingest"
    TRAINING = "training"
    WORDS = "words"


@app.command()
def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, help="Processes for ingest, and as many for the rest. By default, one a core."
        ),
    ] = None,
    queue: Annotated[Queue | None, typer.Option(help="Serve only this queue.")] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /metrics and /health here.")
    ] = None,
    metrics_host: str = "127.0.0.1",
) -> None:
    """Run jobs until stopped: through Celery if there is a broker, or else from the database."""
    from shotrank_workers.metrics import serve_metrics
    from shotrank_workers.worker import Worker

    collection, stop = start_service(concurrency=concurrency)
    service = Worker(collection.store, [each.value for each in Queue if queue in (None, each)])
    if metrics_port:
        serve_metrics(collection.store, service, metrics_host, metrics_port)
    service.run(stop)


@app.command()
def beat() -> None:
    """Queue retraining, selection and clean-up on their cron settings."""
    from shotrank_workers.beat import run_beat

    collection, stop = start_service()
    run_beat(collection.store, stop)


@app.command()
def migrate() -> None:
    """Bring the database up to date. Any other command that opens it does this too."""
    open_collection()
    note("The database is up to date.")


def start_service(**settings: Any) -> tuple[Collection, Event]:
    """Log as JSON, and wait for the database. The event is set when the service should stop."""
    from shotrank import Collection
    from shotrank.jobs.process import outlasting, stop_on_signals
    from shotrank.store.database import OUTAGES
    from shotrank_workers.logs import log_as_json

    log_as_json()
    stop = stop_on_signals()
    while not stop.is_set():
        with outlasting(*OUTAGES):
            return Collection(**settings), stop
    raise typer.Exit
