"""What the commands share: the collection, and waiting for its jobs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank.errors import NotFoundError
from shotrank_workers.cli.output import note, printable

if TYPE_CHECKING:
    from shotrank import Collection
    from shotrank.api.jobs import JobStatus, Progress

NoWait = Annotated[bool, typer.Option("--no-wait", help="Queue the work and return at once.")]
MetaOption = Annotated[
    list[str] | None,
    typer.Option("--meta", metavar="KEY=VALUE", help="Your own metadata. Repeat it for more."),
]

command: ContextVar[tuple[str, ...]] = ContextVar("command", default=())
"""The words that follow `shotrank`."""

_MAY_CREATE = (
    ("alerts", "add"),
    ("concepts", "add"),
    ("demo",),
    ("imageclef", "labels"),
    ("ingest",),
    ("labels", "import"),
    ("metadata", "import"),
    ("migrate",),
    ("models", "import"),
    ("run",),
    ("tokens", "add"),
    ("trecvid", "ingest"),
    ("trecvid", "labels"),
)
"""The commands that add something. Any other would take a mistyped home for an empty one."""


def open_collection() -> Collection:
    from shotrank import Collection

    may_create = any(command.get()[: len(words)] == words for words in _MAY_CREATE)
    if not may_create and (absence := missing_collection()):
        raise NotFoundError(absence)
    collection = Collection()
    collection.jobs.say, collection.jobs.display = note, _showing_jobs
    return collection


def missing_collection() -> str | None:
    """What to say if the settings name an SQLite file that is not there."""
    from shotrank.settings import Settings

    settings = Settings.load()
    if (url := settings.database_url) and not url.startswith("sqlite:///"):
        return None
    path = url.removeprefix("sqlite:///").partition("?")[0] if url else None
    if Path(path or settings.home / "shotrank.db").exists():
        return None
    setting = "SHOTRANK_DATABASE_URL" if url else "SHOTRANK_HOME"
    return (
        f"There is no collection at {path or settings.home}. "
        f"Check {setting}, or start one with `shotrank ingest`."
    )


def wait(collection: Collection, job_ids: Sequence[int], *, words: bool = True) -> bool:
    """Returns whether all went well, having said why for any that did not."""
    return report(collection.jobs.wait(job_ids, words=words))


def report(failures: Sequence[JobStatus]) -> bool:
    for job in reversed(failures):
        fate = "Failed" if job.state == "failed" else "Left for the workers to try again"
        note(f"{fate}: {job.source or f'job {job.id}'}: {job.error}")
    return not failures


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of what is being done, how much of it is, and how much there is."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    quiet = not console.is_terminal
    with progress.Progress(*columns, console=console, transient=True, disable=quiet) as bars:
        bar = bars.add_task("Waiting")
        yield lambda title, done, n: bars.update(bar, description=title, completed=done, total=n)


@contextmanager
def _showing_jobs() -> Iterator[Callable[[Progress], None]]:
    def show(now: Progress) -> None:
        if job := now.current:
            in_steps = now.total == 1 and job.steps
            done, total = (job.steps_done, job.steps) if in_steps else (now.ended, now.total)
            update(_describe(job), done, total)

    with progress_bar() as update:
        yield show


def _describe(job: JobStatus) -> str:
    from shotrank.flows import STAGES

    name = printable(PurePath(job.source).name)[:40] if job.source else ""
    return f"{STAGES[job.stage].title} {name}".rstrip()
