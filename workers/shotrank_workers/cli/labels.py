"""Commands that import, add and export labels."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import note

if TYPE_CHECKING:
    from shotrank.api.labels import Imported

app = typer.Typer()
labels = typer.Typer(help="Import and export labels.", no_args_is_help=True)
app.add_typer(labels, name="labels")


@labels.command("import")
def import_labels(
    file: Annotated[Path, typer.Argument(help="CSV, .xlsx, or a folder with one per concept.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete earlier labels of the videos that it lists.")
    ] = False,
) -> None:
    """Import a labels file: all of it, or nothing."""
    report_import(open_collection().labels.import_file(file, replace=replace))


@labels.command("export")
def export_labels(
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
) -> None:
    """Write every label as CSV."""
    collection = open_collection()
    if file is None:
        collection.labels.export(sys.stdout)
        return
    with file.open("w", encoding="utf-8", newline="") as out:
        collection.labels.export(out)


@labels.command("add")
def add_label(
    concept: str,
    shot_ids: Annotated[list[str], typer.Argument(metavar="SHOT...")],
    negative: Annotated[bool, typer.Option("--negative", help="The shots do not show it.")] = False,
) -> None:
    """Label shots by id."""
    collection = open_collection()
    for shot in [collection.videos.shot(shot_id) for shot_id in shot_ids]:
        collection.labels.add(shot.shot_id, concept, not negative)


def report_import(imported: "Imported") -> None:
    note(f"Imported {imported.labels:,} labels of {imported.concepts:,} concepts.")
    if not imported.labels:
        note("The file has no row that judges anything. Is its `label` column filled in?")
    if imported.not_ingested:
        note(f"{imported.not_ingested:,} labelled videos count only once you ingest them.")
