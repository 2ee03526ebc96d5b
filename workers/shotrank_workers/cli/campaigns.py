"""Commands that read and write the files of TRECVID and ImageCLEF."""

import sys
from pathlib import Path, PurePath
from typing import Annotated, Literal

import typer

from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import NoWait, open_collection
from shotrank_workers.cli.footage import Sources, follow_ingest
from shotrank_workers.cli.labels import report_import
from shotrank_workers.cli.moments import annotated
from shotrank_workers.cli.output import note
from shotrank_workers.cli.research import Depth

app = typer.Typer()
trecvid = typer.Typer(help="Read and write TRECVID's files.", no_args_is_help=True)
imageclef = typer.Typer(help="Read and write ImageCLEF's files.", no_args_is_help=True)
app.add_typer(trecvid, name="trecvid")
app.add_typer(imageclef, name="imageclef")

Topics = Annotated[
    Path | None, typer.Option(help="A file with a topic's number and its concept on each line.")
]


@trecvid.command("ingest")
def ingest_master_shots(
    sources: Sources,
    listing: Annotated[Path, typer.Option("--collection", help="TRECVID's collection.xml.")],
    shots: Annotated[Path, typer.Option(help="The folder of .msb files.")],
    no_wait: NoWait = False,
) -> None:
    """Ingest videos, cut as their master shot references say."""
    from shotrank.research.trecvid import master_requests
    from shotrank.sources.listing import expand

    collection = open_collection()
    locations = [location for source in sources for location in expand(source)]
    requests = master_requests(collection.store, locations, listing, shots)
    follow_ingest(collection, collection.enqueue(requests), no_wait)


@trecvid.command("labels")
def import_judgements(
    files: Annotated[list[Path], typer.Argument(help="Files that end in .ann, or qrels.")],
    topics: Topics = None,
    split: Annotated[
        Literal["train", "test"] | None,
        typer.Option(help="By default, train for .ann files and test for qrels."),
    ] = None,
) -> None:
    """Import annotations or qrels as labels."""
    from shotrank.formats.trecvid import read_topics
    from shotrank.research.trecvid import read_judgements

    collection, named = open_collection(), read_topics(topics) if topics else None
    for file in files:
        labels, absent = read_judgements(collection.store, file, named, split)
        report_import(collection.labels.import_labels(labels))
        if absent:
            note(f"{file} also judges {absent:,} shots that are not in the collection.")


@trecvid.command("run")
def write_trecvid_run(
    topics: Topics = None,
    listing: Annotated[
        Path | None, typer.Option("--collection", help="Rank only this collection.xml's videos.")
    ] = None,
    name: Annotated[str, typer.Option(help="The run's name.")] = "shotrank",
    depth: Depth = 2000,
    form: Annotated[
        Literal["trec", "xml"], typer.Option("--format", help="For trec_eval, or a SIN submission.")
    ] = "trec",
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Of the run in XML. Repeat it.")
    ] = None,
) -> None:
    """Write each concept's best shots, under their TRECVID names, to standard output."""
    from shotrank.formats import trecvid as files
    from shotrank.research.trecvid import make_run

    pairs = [text.partition("=") for text in attribute or ()]
    if not all(key.isascii() and key.isidentifier() and equals for key, equals, _ in pairs):
        raise typer.BadParameter("write it like targetYear=13", param_hint="--attribute")
    keys = set(files.read_collection(listing).values()) if listing else None
    named = files.read_topics(topics) if topics else None
    run = make_run(open_collection().store, named, keys, depth)
    if form == "xml":
        attributes = {"sysId": name} | {key: value for key, _, value in pairs}
        files.write_sin_xml(run, attributes, sys.stdout)
    else:
        files.write_run(run, name, sys.stdout)


@imageclef.command("labels")
def import_ground_truth(
    folder: Annotated[Path, typer.Argument(help="A .txt file for each concept, or each image.")],
    images: Annotated[Path, typer.Option(help="The folder of images, named by id.")],
    split: Literal["train", "test"] | None = None,
) -> None:
    """Import ground truth as labels."""
    from shotrank.formats.imageclef import read_ground_truth
    from shotrank.sources.listing import expand

    labels = read_ground_truth(folder, expand(images), split)
    report_import(open_collection().labels.import_labels(labels))


@imageclef.command("run")
def write_imageclef_run(
    sources: Sources,
    concepts: Annotated[Path, typer.Option(help="The task's concepts in order, one a line.")],
) -> None:
    """Write each photo's confidence and decision for each concept to standard output."""
    from shotrank.formats.imageclef import read_names, write_run

    if not (names := read_names(concepts)):
        raise ShotrankError(f"{concepts} names no concept.")
    failed: list[str] = []
    for shot in annotated(sources, names, failed):
        if shot[0].end_s:
            raise ShotrankError(f"{shot[0].source} is a video. An ImageCLEF run is of photos.")
        verdicts = [(own.score, own.present) for own in shot]
        write_run([(PurePath(shot[0].source).stem, verdicts)], sys.stdout)
    if failed:
        raise typer.Exit(1)
