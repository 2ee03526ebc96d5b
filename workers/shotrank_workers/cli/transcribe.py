"""The command that makes words of stored videos."""

from typing import Annotated, Literal

import typer

from shotrank_workers.cli.common import NoWait, open_collection
from shotrank_workers.cli.output import note

app = typer.Typer()


@app.command()
def transcribe(
    videos: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VIDEO]...", help="Ids, sources or keys. By default, all."),
    ] = None,
    only: Annotated[
        Literal["speech", "screen", "subtitle"] | None,
        typer.Option(help="Speech includes subtitles."),
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Replace what was made before.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Put the speech, on-screen text and subtitles of stored videos into `video_text`."""
    result = open_collection().transcribe(*videos or (), only=only, again=again, wait=not no_wait)
    for source, cause in result.failed.items():
        note(f"Failed: {source}: {cause}")
    if result.failed:
        raise typer.Exit(1)
    if not result.job_ids:
        note("Everything is up to date.")
    elif no_wait:
        note(f"Queued {len(result.job_ids):,} jobs for `shotrank worker`.")
    else:
        note("The words are in `video_text`. Try `shotrank search`.")
