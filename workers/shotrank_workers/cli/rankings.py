"""Commands that read rankings."""

from typing import Annotated

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import Format, FormatOption, note, show

app = typer.Typer()

Count = Annotated[int, typer.Option("-n", min=1, max=1_000_000, help="How many shots.")]

SHOT_COLUMNS = ["rank", "score", "start_s", "end_s", "shot_id", "source"]


@app.command()
def top(concept: str, n: Count = 20, form: FormatOption = Format.TABLE) -> None:
    """Show a concept's best shots."""
    ranked = open_collection().top(concept, n)
    show(ranked, form, SHOT_COLUMNS)
    if not ranked:
        note(f"{concept} has no ranking yet. Run `shotrank train`.")
