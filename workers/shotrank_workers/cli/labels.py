"""Commands that import, add and export labels."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import Format, FormatOption, note, show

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
    """Import a labels file: all of it, or nothing. It replaces its earlier version."""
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
    collection.exports.check_output(file)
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


@labels.command("files")
def list_files(form: FormatOption = Format.TABLE) -> None:
    """List the files that labels came from."""
    show(open_collection().labels.files(), form)


@labels.command("remove")
def remove_file(file: Annotated[str, typer.Argument(help="Its path, name or id.")]) -> None:
    """Take back the import of a file. Whatever its labels overruled holds again."""
    note(f"Removed {open_collection().labels.remove_file(file):,} labels.")


def report_import(imported: Imported) -> None:
    note(f"Imported {imported.labels:,} labels of {imported.concepts:,} concepts.")
    if not imported.added and not imported.removed:
        note("Nothing has changed.")
    elif imported.removed or imported.added != imported.labels:
        note(f"Changed: {imported.added:,} labels added, {imported.removed:,} removed.")
    if imported.overruled:
        note(
            f"Rows that a correction of one shot overrules: {imported.overruled:,}. "
            "--replace would delete the corrections."
        )
    if imported.not_ingested:
        note(f"{imported.not_ingested:,} labelled videos count only once you ingest them.")
    for sentence in imported.notes:
        note(sentence)
