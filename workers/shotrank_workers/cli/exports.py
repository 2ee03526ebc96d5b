"""The command that exports."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import note
from shotrank_workers.cli.training import ConceptNames

app = typer.Typer()


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    concepts: ConceptNames = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="csv, json, parquet, vtt, vtt-zip, edl, otio, sheet, clips or reel. "
            "By default, from the file's suffix.",
        ),
    ] = None,
    n: Annotated[int, typer.Option("-n", min=1, max=1_000_000, help="How many shots.")] = 100,
) -> None:
    """Export the best shots as a table, a timeline, a contact sheet, clips or a reel."""
    collection = open_collection()
    names = concepts or [concept.name for concept in collection.concepts.list()]
    with warnings.catch_warnings(record=True) as caught:
        count = collection.export(names, (form or _format_of(output)).lower(), output, n)
    for warning in caught:
        note(f"Warning: {warning.message}")
    note(f"Wrote {count:,} shots to {output}.")


def _format_of(path: Path) -> str:
    from shotrank.formats.exports import EXPORTS

    fitting = [name for name, kind in EXPORTS.items() if path.name.lower().endswith(kind.suffix)]
    if not fitting:
        raise ShotrankError(f"Cannot tell the format from {path.name!r}. Give --format.")
    return max(fitting, key=lambda name: len(EXPORTS[name].suffix))
