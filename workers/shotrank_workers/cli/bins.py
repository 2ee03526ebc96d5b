"""Commands that keep the shots and moments that a person picks."""

import re
from typing import Annotated

import typer

from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import Format, FormatOption, note, show

app = typer.Typer()
bins = typer.Typer(help="Pick, trim and order shots and moments, for `export --bin`.")
app.add_typer(bins, name="bins")

Name = Annotated[str, typer.Argument(metavar="BIN")]
PickId = Annotated[int, typer.Argument(help="As `bins show` gives it.")]
Start = Annotated[float | None, typer.Option("--start", metavar="S", help="In its video.")]
End = Annotated[float | None, typer.Option("--end", metavar="S")]

_COLUMNS = ["place", "pick_id", "start_s", "end_s", "concept", "shot_id", "source"]
_TIME = r"(\d+(?:\.\d*)?)"


@bins.callback(invoke_without_command=True)
def _by_default(context: typer.Context, form: FormatOption = Format.TABLE) -> None:
    if context.invoked_subcommand is None:
        list_bins(form)


@bins.command("list")
def list_bins(form: FormatOption = Format.TABLE) -> None:
    """List the bins."""
    show(found := open_collection().bins.list(), form, ["name", "picks", "duration_s"])
    if not found:
        note("There is no bin yet. Start one with `shotrank bins add BIN SHOT`.")


@bins.command("show")
def show_bin(name: Name, form: FormatOption = Format.TABLE) -> None:
    """List a bin's picks, in order."""
    show(picks := open_collection().bins.picks(name), form, _COLUMNS)
    if not picks:
        note(f"{name} is empty.")
    for pick in picks:
        if pick.shot_id is None:
            note(f"Pick {pick.pick_id}: its video was removed. Ingest it again, or drop the pick.")
        elif pick.wrong:
            note(f"Pick {pick.pick_id} is marked wrong for {pick.concept}.")


@bins.command()
def create(name: Name) -> None:
    """Make an empty bin."""
    open_collection().bins.create(name)


@bins.command()
def add(
    name: Name,
    shots: Annotated[list[str], typer.Argument(metavar="SHOT[@START-END]...")],
    start_s: Start = None,
    end_s: End = None,
    concept: Annotated[
        str | None, typer.Option(help="What they show. Without times, take its peak in each.")
    ] = None,
    place: Annotated[int | None, typer.Option(min=1, help="Where, if not last.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Add shots, or other seconds of their videos, to a bin. It is made if need be."""
    collection = open_collection()
    asked = [_stretch(shot, start_s, end_s) for shot in shots]
    for shot_id, *_ in asked:  # A slip in the last must not leave the first ones added.
        collection.videos.shot(shot_id)
    picks = [
        collection.bins.add(name, *stretch, concept, place and place + at)
        for at, stretch in enumerate(asked)
    ]
    show(picks, form, _COLUMNS)


@bins.command()
def trim(pick_id: PickId, start_s: Start = None, end_s: End = None) -> None:
    """Move a pick's start or end, to any time of its video."""
    show([open_collection().bins.trim(pick_id, start_s, end_s)], columns=_COLUMNS)


@bins.command()
def move(pick_id: PickId, place: Annotated[int, typer.Argument(min=1)]) -> None:
    """Move a pick to a place in its bin, counted from 1."""
    show([open_collection().bins.move(pick_id, place)], columns=_COLUMNS)


@bins.command()
def drop(pick_id: PickId) -> None:
    """Take a pick out of its bin, and show what it was."""
    show([open_collection().bins.drop(pick_id)], columns=_COLUMNS)


@bins.command()
def rename(name: Name, new_name: str) -> None:
    """Rename a bin."""
    open_collection().bins.rename(name, new_name)


@bins.command()
def remove(name: Name) -> None:
    """Delete a bin with its picks."""
    open_collection().bins.remove(name)


def _stretch(
    text: str, start_s: float | None, end_s: float | None
) -> tuple[str, float | None, float | None]:
    shot_id, at, times = text.partition("@")
    if not at:
        return shot_id, start_s, end_s
    if not (found := re.fullmatch(f"{_TIME}-{_TIME}", times)):
        raise ShotrankError(f"Cannot read the times of {text[:100]!r}. Write SHOT@12.5-15.")
    return shot_id, float(found[1]), float(found[2])
