"""Commands that find shots with few labels or none."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from shotrank.api.limits import MOST_MATCHES
from shotrank_workers.cli.common import NoWait, open_collection
from shotrank_workers.cli.labels import labels
from shotrank_workers.cli.manage import concepts
from shotrank_workers.cli.output import Format, FormatOption, note, show
from shotrank_workers.cli.query import After, Like, Unlike, emptiness, filtered, show_page
from shotrank_workers.cli.rankings import SHOT_COLUMNS
from shotrank_workers.cli.training import finish_training

if TYPE_CHECKING:
    from shotrank import Filters
    from shotrank.api.results import Match
    from shotrank.api.search import Channels

app = typer.Typer()

Count = Annotated[int, typer.Option("-n", min=1, max=MOST_MATCHES, help="How many shots.")]

_EXAMPLE = "SHOT|IMAGE|CLIP"
_BEST_SHOWN = 5
_NO_SHOTS = "There are no shots to look through. Run `shotrank ingest`."
_COLUMNS = ["rank", "score", "start_s", "end_s", "peak_start_s", "peak_end_s", "shot_id", "source"]


@app.command()
@filtered
def search(
    text: str,
    filters: Filters,
    places: Annotated[
        list[str] | None,
        typer.Option(
            "--in",
            metavar="picture|speech|screen",
            help="Only there. Repeat it for more. Pictures need the `neural` extra, "
            "and speech includes subtitles.",
        ),
    ] = None,
    like: Like = None,
    unlike: Unlike = None,
    n: Count = 20,
    after: After = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the shots in which a text is seen, said or shown. Put an exact phrase in "quotes"."""
    collection, in_ = open_collection(), cast("Channels", places)
    found = collection.search(text, n, in_=in_, like=like, unlike=unlike, after=after, **filters)
    looked = collection.searches(in_)
    columns = [*_COLUMNS[:2], "present", *_COLUMNS[2:]]
    if any(match.text for match in found):
        columns += ["text_kind", "text"]
    show_page(found, n, form, columns)
    if not found:
        wordless = f"No words match {text!r}. `shotrank transcribe` reads speech and screen text."
        note(emptiness(filters, after) or (_NO_SHOTS if "picture" in looked else wordless))
    elif not (found[0].present or after):
        note(f"Nothing matches {text!r}. These shots are only the nearest.")
    if not (places or "picture" in looked):
        note("Only words were searched. Pictures need the `neural` extra.")


@app.command()
def transcript(
    video: Annotated[str, typer.Argument(help="An id, path or key.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write, if not the terminal.")
    ] = None,
    form: Annotated[
        Literal["srt", "vtt"] | None,
        typer.Option("--format", help="By default, from the file's suffix, or else srt."),
    ] = None,
    kind: Annotated[
        Literal["speech", "subtitle", "screen"] | None,
        typer.Option(help="By default, the first of these that the video has."),
    ] = None,
    track: Annotated[str | None, typer.Option(help="Among several subtitles, such as en.")] = None,
) -> None:
    """Export a video's words as SRT or WebVTT."""
    collection = open_collection()
    found = collection.transcript(video, kind=kind, track=track)
    if output:
        collection.exports.check_output(output)
        found.export(output, form)
        note(f"Wrote {len(found.cues):,} cues to {output}.")
    else:
        print(found.format(form or "srt"), end="")
    if len(found.tracks) > 1 and not (kind or track):
        first, *others = map(str, found.tracks)
        note(f"This is its {first} text. With --kind or --track, it also has: {', '.join(others)}.")


@app.command()
@filtered
def similar(
    example: Annotated[str, typer.Argument(metavar=f"{_EXAMPLE}|SOUND")],
    filters: Filters,
    in_: Annotated[
        Literal["picture", "sound"] | None,
        typer.Option("--in", help="What to compare. By default the picture, if it has one."),
    ] = None,
    like: Like = None,
    unlike: Unlike = None,
    n: Count = 20,
    after: After = None,
    at_s: Annotated[
        float | None,
        typer.Option("--at", metavar="SECONDS", help="Take only this time of its video."),
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the shots that look or sound most like a shot, an image, a clip or a sound file."""
    collection = open_collection()
    found = collection.similar(
        example, n, at_s=at_s, in_=in_, like=like, unlike=unlike, after=after, **filters
    )
    show_page(found, n, form, _COLUMNS)
    if not found:
        alone = "There is no other shot to compare. By sound, only those with a track are."
        note(emptiness(filters, after) or (alone if collection.browse.shots(n=1) else _NO_SHOTS))


@concepts.command("add")
def add_concept(
    name: str,
    text: Annotated[
        str | None,
        typer.Option(help="What is seen, which needs the `neural` extra, or said or shown."),
    ] = None,
    examples: Annotated[
        list[str] | None,
        typer.Option("--example", metavar=_EXAMPLE, help="Repeat it for more. Files are ingested."),
    ] = None,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add to a concept of that name, and replace its text.")
    ] = False,
    no_wait: NoWait = False,
) -> None:
    """Start a live ranking from a description or a few examples. Labels then refine it."""
    collection = open_collection()
    job_id = collection.concepts.add(
        name, text=text, examples=examples or (), extend=extend or None, wait=False
    )
    if no_wait:
        note(f"Queued job {job_id} for `shotrank worker`.")
        return
    finish_training(collection, job_id)
    print()
    show(collection.top(name, _BEST_SHOWN), columns=SHOT_COLUMNS)


@labels.command()
def suggest(
    concept: str,
    n: Count = 20,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Draw hold-out shots at random, to measure the AP.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the shots to label next. As CSV, they can be filled in and imported."""
    collection = open_collection()
    suggested = collection.labels.suggest(concept, n, holdout=holdout)
    if form == Format.CSV:
        name = collection.concepts.get(concept).name
        rows = [_blank_label(name, match, whole=holdout) for match in suggested]
        show(rows, form, ["path", "concept", "label"])
    else:
        show(suggested, form, _COLUMNS)
    if not suggested:
        note(f"No unlabelled shot is left to suggest for {concept}.")


def _blank_label(concept: str, match: Match, *, whole: bool) -> dict[str, object]:
    """A hold-out shot is asked about whole, lest the model choose what it is measured on."""
    start, end = (match.start_s, match.end_s) if whole else (match.peak_start_s, match.peak_end_s)
    is_photo = start == end
    return {
        "path": match.source,
        "concept": concept,
        "label": None,
        "start": None if is_photo else start,
        "end": None if is_photo else end,
        "shot_id": match.shot_id,
    }
