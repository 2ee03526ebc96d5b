"""The command that exports."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from shotrank.api.limits import MOST_LISTED
from shotrank_workers.cli.common import open_collection, progress_bar
from shotrank_workers.cli.output import note
from shotrank_workers.cli.query import Like, Unlike, filtered
from shotrank_workers.cli.training import ConceptNames

if TYPE_CHECKING:
    from shotrank import Filters

app = typer.Typer()

_FORMATS = "csv, json, parquet, edl, xml, otio, vtt, vtt-zip, sheet, clips or reel"
_Where = Annotated[
    list[str] | None,
    typer.Option("--in", metavar="WHERE", help="As for `search` and `similar`."),
]


@app.command()
@filtered
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    filters: Filters,
    concepts: ConceptNames = None,
    form: Annotated[
        str | None, typer.Option("--format", help=f"{_FORMATS}. By default, from the suffix.")
    ] = None,
    n: Annotated[
        int | None,
        typer.Option("-n", min=1, max=MOST_LISTED, help="How many shots: 100, or a whole bin."),
    ] = None,
    bin: Annotated[str | None, typer.Option(metavar="NAME", help="Export a bin.")] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Export a search.")] = None,
    similar: Annotated[
        str | None, typer.Option(metavar="EXAMPLE", help="Export what is like a shot or a file.")
    ] = None,
    order: Annotated[
        Literal["mixed", "recent"] | None, typer.Option(help="Export what `shots` lists.")
    ] = None,
    in_: _Where = None,
    at_s: Annotated[
        float | None, typer.Option("--at", metavar="S", help="As for `similar`.")
    ] = None,
    like: Like = None,
    unlike: Unlike = None,
    handles: Annotated[
        float, typer.Option(metavar="S", help="Add so many seconds at each end.")
    ] = 0,
    source_order: Annotated[
        bool, typer.Option("--source-order", help="By file and time, not best first.")
    ] = False,
    keep_wrong: Annotated[
        bool, typer.Option("--keep-wrong", help="Also export what was marked wrong.")
    ] = False,
) -> None:
    """Export rankings, a bin or a search as a table, a timeline, a contact sheet or footage."""
    collection = open_collection()
    with progress_bar() as update:
        written = collection.exports.write(
            concepts or (),
            form and form.lower(),
            output,
            n,
            on_progress=_until_signalled(
                lambda share: update("Exporting, %", int(100 * share), 100)
            ),
            bin=bin,
            search=search,
            similar=similar,
            order=order,
            in_=cast(Any, in_[-1] if in_ and similar else in_),
            at_s=at_s,
            like=like,
            unlike=unlike,
            handles=handles,
            source_order=source_order,
            keep_wrong=keep_wrong,
            **filters,
        )
    for fault in written.faults:
        note(f"Warning: {fault}")
    for said in written.left_out:
        note(f"{said} See --keep-wrong.")
    note(f"Wrote {written.shots:,} shot{'s' * (written.shots != 1)} to {output}.")


def _until_signalled(show: Callable[[float], None]) -> Callable[[float], None]:
    """Have Ctrl-C and SIGTERM unwind the export, so that its draft is deleted.

    What a handler raises is lost if FFmpeg was reading through Python just then. So the next
    report of progress raises it again.
    """
    status = 0

    def stop(number: int, _: object) -> None:
        nonlocal status
        sys.exit(status := 128 + number)

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    return lambda share: sys.exit(status) if status else show(share)
