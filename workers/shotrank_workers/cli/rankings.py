"""Commands that list shots: a concept's best, or any."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import Format, FormatOption, note
from shotrank_workers.cli.query import After, Count, emptiness, filtered, show_page

if TYPE_CHECKING:
    from shotrank import Filters

app = typer.Typer()

SHOT_COLUMNS = ["rank", "score", "start_s", "end_s", "shot_id", "source"]


@app.command()
@filtered
def top(
    concept: str,
    filters: Filters,
    n: Count = 20,
    after: After = None,
    skip_wrong: Annotated[
        bool, typer.Option("--skip-wrong", help="Leave out what was marked wrong.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show a concept's best shots."""
    collection = open_collection()
    if skip_wrong:
        filters["skip_wrong"] = True
    ranked = collection.top(concept, n, after=after, **filters)
    show_page(ranked, n, form, SHOT_COLUMNS)
    if not ranked:
        is_ranked = collection.top(concept, 1)
        untrained = f"{concept} has no ranking yet. Run `shotrank train`."
        note((is_ranked and emptiness(filters, after)) or untrained)


@app.command()
@filtered
def shots(
    filters: Filters,
    order: Annotated[
        Literal["mixed", "recent"], typer.Option(help="Random but stable, or the newest first.")
    ] = "mixed",
    n: Count = 20,
    after: After = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Browse the shots of the whole collection."""
    found = open_collection().browse.shots(order, n, after=after, **filters)
    show_page(found, n, form, ["start_s", "end_s", "shot_id", "source"])
    if not found:
        note(emptiness(filters, after) or "There are no shots yet. Run `shotrank ingest`.")
