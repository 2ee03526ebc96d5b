"""Commands that look after concepts, models and jobs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank_workers.cli.common import NoWait, missing_collection, open_collection, wait
from shotrank_workers.cli.output import Format, FormatOption, note, show, show_json

if TYPE_CHECKING:
    from shotrank import Collection
    from shotrank.store.watches import Keeping

app = typer.Typer()
concepts = typer.Typer(help="List, add, set, rename and remove concepts.", no_args_is_help=True)
models = typer.Typer(help="Inspect, promote, roll back and move models.", no_args_is_help=True)
jobs = typer.Typer(help="List, retry and cancel jobs.", no_args_is_help=True)
app.add_typer(concepts, name="concepts")
app.add_typer(models, name="models")
app.add_typer(jobs, name="jobs")

Version = Annotated[int | None, typer.Argument(min=1, help="By default, the active one.")]
JobIds = Annotated[list[int] | None, typer.Argument(metavar="[JOB]...")]

_DECISIONS = ["threshold", "holdout_precision", "holdout_recall"]


@app.command()
def status(form: FormatOption = Format.TABLE) -> None:
    """Show the size of the collection and the state of its queues."""
    from shotrank.store.status import of_nothing

    if absence := missing_collection():
        note(absence)
    collection = None if absence else open_collection()
    now = collection.status() if collection else of_nothing()
    if form == Format.JSON:
        show_json(now)
        return
    if form == Format.TABLE:
        print(f"{now.videos:,} videos, {now.shots:,} shots, {now.hours:,.1f} hours")
        print(f"{now.concepts:,} concepts, {now.trained_concepts:,} with a ranking\n")
    show(now.queues, form)
    for worker in now.unfit_workers:
        note(f"Unfit worker {worker.name}: {worker.cause}")
    for job in collection.jobs.delayed(5) if collection else []:
        note(f"Will try again: {job.source or job.kind} (job {job.id}): {job.error}")
    for job in collection.jobs.list("failed", 5) if collection else []:
        note(f"Failed: {job.source or job.kind} (job {job.id}): {job.error}")
    if now.waiting_alerts or now.failed_alerts:
        counts = f"Alerts: {now.waiting_alerts:,} waiting, {now.failed_alerts:,} failed"
        note(f"{counts}. See `shotrank alerts failures`.")
    for kept in now.keeping:
        note(_keeping(kept))
    if now.outdated_videos:
        note(f"{now.outdated_videos:,} videos have outdated evidence. Run `shotrank reindex`.")
    if now.outdated_models:
        note(
            f"Outdated models, whose scores are not chances: {', '.join(now.outdated_models)}. "
            "Run `shotrank train`, or leave it to the schedule."
        )


def _keeping(kept: Keeping) -> str:
    what = f"Footage of {kept.source}" if kept.source else "Footage that no watcher brought"
    term = f"expires after {kept.keep_days:g} days" if kept.keep_days else "no longer expires"
    if not kept.expired_at:
        return f"{what} {term}. None has yet."
    return (
        f"{what} {term}. Gone so far: {kept.expired_videos:,} videos and {kept.expired_shots:,} "
        f"shots, the last at {kept.expired_at:%Y-%m-%d %H:%M} UTC."
    )


@app.command()
def cleanup(
    take_over: Annotated[
        bool,
        typer.Option("--take-over", help="The database that this was restored from is gone."),
    ] = False,
) -> None:
    """Expire old footage, and collect superseded scores, blobs and jobs, without the schedule."""
    open_collection().cleanup(take_over=take_over)


@concepts.command("list")
def list_concepts(form: FormatOption = Format.TABLE) -> None:
    """List concepts with their label counts and active models."""
    columns = ["name", "positives", "negatives", "model_version", "detectors", "holdout_ap"]
    show(open_collection().concepts.list(), form, [*columns, *_DECISIONS])


@concepts.command("set")
def set_concept(
    concept: str,
    precision: Annotated[
        float | None, typer.Option(help="The share of the shots judged present that are right.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least score that is present.")
    ] = None,
    default: Annotated[
        bool, typer.Option("--default", help="Return to each model's own threshold.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Move where a concept says yes, with no retraining. Later models keep to it."""
    if (precision is not None) + (threshold is not None) + default != 1:
        raise typer.BadParameter("give one of --precision, --threshold and --default")
    now = open_collection().concepts.set(concept, precision=precision, threshold=threshold)
    show([now], form, ["name", *_DECISIONS, "holdout_hits", "holdout_present", "holdout_positives"])
    if now.model_version is None:
        note("It has no model yet. Its first will keep to this.")


@concepts.command("rename")
def rename_concept(concept: str, new_name: str) -> None:
    """Rename a concept. Its labels, models and ranking follow."""
    open_collection().concepts.rename(concept, new_name)


@concepts.command("remove")
def remove_concept(concept: str) -> None:
    """Remove a concept with its models and ranking. Its labels are kept."""
    open_collection().concepts.remove(concept)


@models.command("list")
def list_models(
    concept: Annotated[str | None, typer.Argument()] = None, form: FormatOption = Format.TABLE
) -> None:
    """List every version of a concept's model, or of all."""
    columns = ["concept", "version", "state", "holdout_ap", "trained_at", "reason"]
    show(open_collection().models.list(concept), form, columns)


@models.command("show")
def show_model(concept: str, version: Version = None) -> None:
    """Show a model's detectors, method, AP, precision and recall, as JSON."""
    show_json(open_collection().models.show(concept, version))


@models.command()
def promote(
    concept: str, version: Annotated[int, typer.Argument(min=1)], no_wait: NoWait = False
) -> None:
    """Make a version active, whatever the promotion check said of it."""
    collection = open_collection()
    _switch(collection, collection.models.promote(concept, version, wait=False), no_wait)


@models.command()
def rollback(concept: str, no_wait: NoWait = False) -> None:
    """Return to the model that the active one replaced."""
    collection = open_collection()
    _switch(collection, collection.models.rollback(concept, wait=False), no_wait)


@models.command("export")
def export_model(concept: str, file: Path, version: Version = None) -> None:
    """Write a model and its vocabularies to a file."""
    open_collection().models.export(concept, file, version)


@models.command("import")
def import_model(
    file: Path,
    concept: Annotated[str | None, typer.Option(help="By default, the file's own.")] = None,
    no_wait: NoWait = False,
) -> None:
    """Rank this collection with an exported model."""
    collection = open_collection()
    _switch(collection, collection.models.import_file(file, concept, wait=False), no_wait)


@jobs.command("list")
def list_jobs(
    state: Annotated[
        str | None, typer.Option(help="queued, running, waiting, failed or done.")
    ] = None,
    n: Annotated[int, typer.Option("-n", min=1)] = 100,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the newest jobs that are not done, or those in one state."""
    columns = ["id", "kind", "stage", "state", "attempts", "source", "error"]
    show(open_collection().jobs.list(state, n), form, columns)


@jobs.command()
def retry(job_ids: JobIds = None, no_wait: NoWait = False) -> None:
    """Start failed jobs afresh: those given, or all."""
    collection = open_collection()
    retried = collection.jobs.retry(job_ids or None)
    note(f"Queued {len(retried):,} jobs again.")
    if not no_wait and not wait(collection, retried):
        raise typer.Exit(1)


@jobs.command()
def cancel(
    job_ids: JobIds = None,
    everything: Annotated[bool, typer.Option("--all", help="Every unfinished job.")] = False,
) -> None:
    """Stop jobs. They count as failed, and can be retried."""
    if bool(job_ids) == everything:
        raise typer.BadParameter("give either job ids or --all")
    note(f"Cancelled {len(open_collection().jobs.cancel(job_ids or None)):,} jobs.")


def _switch(collection: Collection, job_id: int, no_wait: bool) -> None:
    if no_wait:
        note(f"Queued job {job_id} for `shotrank worker`.")
    else:
        collection.jobs.finish(job_id)
        note("The ranking has switched.")
