"""What the commands share: the collection, and waiting for its jobs."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank_workers.cli.output import note, printable

if TYPE_CHECKING:
    from shotrank import Collection
    from shotrank.api.jobs import JobStatus
    from shotrank_workers.pool import Pool

NoWait = Annotated[bool, typer.Option("--no-wait", help="Queue the work and return at once.")]

_WORKER_HINT_AFTER_S = 15


def open_collection() -> "Collection":
    from shotrank import Collection

    return Collection()


class Waiter:
    """Follows jobs with a progress bar. Without a broker, its pool of processes does them."""

    def __init__(self, collection: "Collection", pool: "Pool | None") -> None:
        self._collection, self._pool = collection, pool

    def wait(self, job_ids: Sequence[int]) -> bool:
        """Returns whether all went well, having said why for any that did not."""
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        )
        console, said, start = Console(stderr=True), set(), time.monotonic()
        quiet = not console.is_terminal
        with progress.Progress(*columns, console=console, transient=True, disable=quiet) as bars:
            bar = bars.add_task("Waiting")
            for now in self._collection.jobs.follow(job_ids):
                if self._pool:
                    self._pool.tend()
                if job := now.current:
                    done, total = now.ended, now.total
                    if total == 1 and job.steps:
                        done, total = job.steps_done, job.steps
                    bars.update(bar, description=_describe(job), completed=done, total=total)
                    news = self._news(job, time.monotonic() - start)
                    if news and news not in said:
                        said.add(news)
                        note(news)
                    time.sleep(0.1)
        failures = self._collection.jobs.failures(job_ids)
        for job in reversed(failures):
            note(f"Failed: {job.source or f'job {job.id}'}: {job.error}")
        return not failures

    def finish(self, job_id: int) -> None:
        """Wait for one job, and end the command if it fails."""
        if not self.wait([job_id]):
            raise typer.Exit(1)

    def _news(self, job: "JobStatus", waited_s: float) -> str | None:
        if job.error:
            return f"Will try again: {job.source or f'job {job.id}'}: {job.error}"
        untouched = job.state == "queued" and job.stage in ("segment", "plan") and not job.attempts
        if untouched and not self._pool and waited_s > _WORKER_HINT_AFTER_S:
            return "Waiting for a free worker. Is `shotrank worker` running?"
        return None


@contextmanager
def waiting(collection: "Collection", *queues: str) -> Iterator[Waiter]:
    """A waiter whose processes, if it needs any, serve the given queues or else all."""
    if collection.settings.broker_url:
        yield Waiter(collection, None)
        return

    import logging

    from shotrank.store.jobs import QUEUES
    from shotrank_workers.pool import Pool, Slot, poll_the_database

    logging.getLogger("shotrank_workers").setLevel(logging.ERROR)  # The waiter says what matters.
    slots = [Slot(queues or QUEUES) for _ in range(collection.settings.processes)]
    with Pool(collection.store, slots, poll_the_database, grace_s=0, quiet=True) as pool:
        yield Waiter(collection, pool)


def finish(collection: "Collection", job_id: int) -> None:
    with waiting(collection) as waiter:
        waiter.finish(job_id)


def _describe(job: "JobStatus") -> str:
    from shotrank.api.jobs import ACTIVITIES

    name = printable(PurePath(job.source).name)[:40] if job.source else ""
    return f"{ACTIVITIES.get(job.stage, 'Preparing')} {name}".rstrip()
