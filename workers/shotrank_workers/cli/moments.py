"""Commands that say where concepts are present."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank.credentials import redact
from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.footage import Sources
from shotrank_workers.cli.output import Format, FormatOption, note, show

if TYPE_CHECKING:
    from shotrank.ingest.annotate import Verdict

app = typer.Typer()


@app.command()
def moments(
    concept: Annotated[str | None, typer.Argument(help="By default, all.")] = None,
    video: Annotated[str | None, typer.Option(help="Only in this one: an id, path or key.")] = None,
    n: Annotated[int, typer.Option("-n", min=1, max=1_000_000, help="How many moments.")] = 20,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the stretches in which a concept is judged present, the surest first."""
    found = open_collection().moments(concept, n, video=video)
    show(found, form, ["concept", "score", "start_s", "end_s", "shot_id", "source"])
    if not found:
        note("Nothing reaches the threshold. `shotrank top` shows what comes nearest.")


@app.command()
def annotate(
    sources: Sources,
    concept: Annotated[
        list[str] | None, typer.Option(help="Only this one. Repeat it for more.")
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the moments in footage, and score its other shots, without adding it."""
    failed: list[str] = []
    takes = annotated(sources, concept or (), failed)
    show((own for take in takes for own in sorted(take, key=lambda it: -it.score)), form)
    if failed:
        raise typer.Exit(1)


def annotated(
    sources: Sequence[str], concepts: Sequence[str], failed: list[str]
) -> Iterator[list[Verdict]]:
    """Each take's verdicts. A source that cannot be read is reported and added to `failed`."""
    from shotrank.sources.listing import expand
    from shotrank.sources.names import public_name

    annotator = open_collection().annotator(*concepts)
    for location in [location for source in sources for location in expand(source)]:
        try:
            yield from annotator.annotate(location)
        except ShotrankError as error:
            note(f"Failed: {public_name(location)}: {redact(str(error))}")
            failed.append(location)
