"""Commands for your own metadata."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank.dates import DateOrder
from shotrank.formats.fields import read_pairs
from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.footage import Video
from shotrank_workers.cli.output import Format, FormatOption, note, show, show_json

if TYPE_CHECKING:
    from shotrank.api.metadata import Catalogued, Entry

app = typer.Typer()
metadata = typer.Typer(help="Set, import and show your own metadata.", no_args_is_help=True)
app.add_typer(metadata, name="metadata")

_ROWS_NAMED = 20
_VALUES_OF_EACH_KEY, _VALUES_OF_ONE_KEY = 5, 100


@metadata.command("import")
def import_sheet(
    file: Annotated[Path, typer.Argument(help="CSV or .xlsx, with a row for each video.")],
    match: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The column that names the videos.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Of 03/05/1987.")] = None,
    skip_unmatched: Annotated[
        bool, typer.Option("--skip-unmatched", help="Leave out the rows that name no video.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete other metadata of the videos that it lists.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Import a catalogue sheet: all of it, or nothing. It replaces its earlier version."""
    imported = open_collection().metadata.import_file(
        file, match=match, date_order=date_order, skip_unmatched=skip_unmatched, replace=replace
    )
    _report(imported)
    if form == Format.JSON:
        show_json(imported)
    elif form == Format.CSV:
        rows = [{"line": line, "unmatched": name} for line, name in imported.unmatched.items()]
        show(rows, form, ["line", "unmatched"])


@metadata.command("set")
def set_metadata(
    video: Video, pairs: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]
) -> None:
    """Give a video values, whatever any sheet says."""
    _show_entry(open_collection().metadata.set(video, read_pairs(pairs)))


@metadata.command("unset")
def unset_metadata(
    video: Video, keys: Annotated[list[str], typer.Argument(metavar="KEY...")]
) -> None:
    """Take keys from a video, even those that a sheet gave it."""
    _show_entry(open_collection().metadata.unset(video, keys))


@metadata.command("show")
def show_metadata(video: Video, form: FormatOption = Format.TABLE) -> None:
    """Show a video's metadata, dates and catalogue keys."""
    _show_entry(open_collection().metadata.show(video), form)


@metadata.command("list")
def list_metadata(
    key: Annotated[str | None, typer.Argument(help="By default, every key.")] = None,
    n: Annotated[int | None, typer.Option("-n", min=1, help="Values for each key.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the keys in use, with their commonest values."""
    n = n or (_VALUES_OF_ONE_KEY if key else _VALUES_OF_EACH_KEY)
    keys = open_collection().metadata.list(key, n)
    if form == Format.JSON:
        show_json(keys)
        return
    rows = [{"key": it.key, "value": v.value, "videos": v.videos} for it in keys for v in it.values]
    show(rows, form, ["key", "value", "videos"])
    if not keys:
        note(f"No video has {f'the key {key!r}' if key else 'metadata'}.")
    elif any(it.distinct > n for it in keys):
        note(f"Only the {n:,} commonest values of a key are shown. -n shows more.")


@metadata.command("files")
def list_files(form: FormatOption = Format.TABLE) -> None:
    """List the sheets that metadata came from."""
    show(open_collection().metadata.files(), form)


@metadata.command("remove")
def remove_file(file: Annotated[str, typer.Argument(help="Its path, name or id.")]) -> None:
    """Take back the import of a sheet. Whatever its values overruled holds again."""
    note(f"Removed what it said of {open_collection().metadata.remove_file(file):,} videos.")


def _show_entry(entry: Entry, form: Format = Format.TABLE) -> None:
    if form == Format.JSON:
        show_json(entry)
        return
    show([{"key": key, "value": it} for key, it in entry.metadata.items()], form, ["key", "value"])
    dates = {"Recorded": entry.recorded_at, "Ingested": entry.ingested_at}
    facts = [f"{name} {at.astimezone():%Y-%m-%d %H:%M}." for name, at in dates.items() if at]
    facts += [f"Catalogue keys: {', '.join(entry.keys)}."] * bool(entry.keys)
    note(" ".join(facts + ["It has no metadata."] * (not entry.metadata)))


def _report(imported: Catalogued) -> None:
    keys, by = ", ".join(imported.keys), imported.matched_by
    note(f"Imported {keys} for {imported.videos:,} videos, matched by `{by}`.")
    counts = {"added": imported.added, "changed": imported.changed, "removed": imported.removed}
    changes = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    note(f"Values: {changes}." if changes else "Nothing has changed.")
    if imported.overruled:
        note(
            f"Values that those set by hand or at ingest overrule: {imported.overruled:,}. "
            "--replace would delete those."
        )
    if imported.not_ingested:
        note(f"{imported.not_ingested:,} videos get their metadata once they are ingested.")
    if unmatched := imported.unmatched:
        note(f"Skipped {len(unmatched):,} rows that name no video:")
        for line, name in islice(unmatched.items(), _ROWS_NAMED):
            note(f"  line {line}: {name or '(empty)'}")
        if len(unmatched) > _ROWS_NAMED:
            note("  and more, which --format csv lists")
    for sentence in imported.notes:
        note(sentence)
