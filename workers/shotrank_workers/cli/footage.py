"""Commands that bring footage in, and take it out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shotrank.formats.fields import read_pairs
from shotrank_workers.cli.common import MetaOption, NoWait, open_collection, wait
from shotrank_workers.cli.output import Format, FormatOption, note, printable, show
from shotrank_workers.cli.watch import follow_streams

if TYPE_CHECKING:
    from shotrank import Collection

app = typer.Typer()
videos = typer.Typer(help="List and remove videos.", no_args_is_help=True)
app.add_typer(videos, name="videos")

Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files, folders or URLs.")]
Video = Annotated[str, typer.Argument(help="A video's id, source or catalogue key.")]


@app.command()
def ingest(
    sources: Sources,
    no_wait: NoWait = False,
    id: Annotated[str | None, typer.Option(help="Your own catalogue key for the video.")] = None,
    pairs: MetaOption = None,
) -> None:
    """Cut videos into shots, and rank them for the trained concepts."""
    from shotrank.sources.names import serves_stream

    meta = read_pairs(pairs or ())
    collection = open_collection()
    # Where streams cannot be followed, they are left to `Collection.ingest`, which says so.
    can_follow = not no_wait and (id is None or len(sources) == 1)
    live = [url for url in dict.fromkeys(sources) if can_follow and serves_stream(url)]
    if files := [source for source in sources if source not in live]:
        ingestion = collection.ingest(files, id=id, meta=meta, wait=False)
        if meta and not ingestion.job_ids:
            note("The metadata is set.")
        with counting(ingestion.left_out):
            follow_ingest(collection, ingestion.job_ids, no_wait)
    if live and not follow_streams(collection, live, id, meta):
        raise typer.Exit(1)


@app.command()
def reindex(
    everything: Annotated[bool, typer.Option("--all", help="Cut every video anew.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Make the evidence that stored shots lack, or have in an older version."""
    collection = open_collection()
    job_ids = collection.reindex(everything=everything, wait=False).job_ids
    follow_ingest(collection, job_ids, no_wait)


@videos.command("list")
def list_videos(
    status: Annotated[str | None, typer.Option(help="queued, running, done or failed.")] = None,
    n: Annotated[int, typer.Option("-n", min=1)] = 100,
    offset: Annotated[int, typer.Option(min=0, help="Pass over this many first.")] = 0,
    search: Annotated[str | None, typer.Option(help="Words in a name, key or metadata.")] = None,
    sort: Literal["source", "name", "ingested", "recorded", "length"] = "source",
    reverse: Annotated[bool, typer.Option("--reverse", help="The last or longest first.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List videos. JSON and CSV have their dates, keys and metadata too."""
    dates = [f"{sort}_at"] if sort in ("ingested", "recorded") else []
    stored = open_collection().videos
    listed = stored.list(status, n, offset, search=search, sort=sort, reverse=reverse)
    show(listed, form, ["video_id", "status", "duration_s", *dates, "source", "error"])


@videos.command("shots")
def list_shots(video: Video, form: FormatOption = Format.TABLE) -> None:
    """List a video's shots."""
    columns = ["shot_id", "start_s", "end_s", "first_frame", "last_frame"]
    show(open_collection().videos.shots(video), form, columns)


@videos.command("remove")
def remove_video(
    video: Video,
    erase: Annotated[
        bool, typer.Option("--erase", help="At once leave nothing of the video, labels included.")
    ] = False,
) -> None:
    """Remove a video, or one of its sources or keys. Its labels and your own file stay."""
    removal = open_collection().videos.remove(video, erase=erase)
    if removal.other_sources:
        note(f"Video {removal.video_id} stays, in {', '.join(removal.other_sources)}.")
    if not erase:
        return
    note(f"Erased {removal.video_id or 'the source'}.")
    if names := ", ".join(f"{each.concept} version {each.version}" for each in removal.models):
        print(printable(f"These models learned from it: {names}."))
    if removal.vocabularies:
        print(f"{len(removal.vocabularies)} vocabularies were learned in part from its pictures.")
    if removal.models or removal.vocabularies:
        note("To train without it, run `shotrank train --new-vocabularies --force`.")
    for leftover in removal.leftovers:
        note(f"Not erased: {leftover}")
    if removal.leftovers:
        raise typer.Exit(1)


@contextmanager
def counting(left_out: Mapping[str, str]) -> Iterator[None]:
    """End a command, however it went, by saying what was left out."""
    from shotrank.sources.listing import summary

    try:
        yield
    finally:
        for line in summary(left_out):
            note(line)


def wait_for_ingest(collection: Collection, job_ids: list[int], *, words: bool = True) -> bool:
    succeeded = wait(collection, job_ids, words=words)
    status = collection.status()
    note(f"The collection has {status.videos:,} videos and {status.shots:,} shots.")
    return succeeded


def follow_ingest(collection: Collection, job_ids: list[int], no_wait: bool) -> None:
    if not job_ids:
        note("Everything is up to date.")
        if not no_wait:
            wait(collection, [])  # For any alerts that an earlier command left.
    elif no_wait:
        note(f"Queued {len(job_ids):,} videos for `shotrank worker`.")
    elif not wait_for_ingest(collection, job_ids):
        raise typer.Exit(1)
