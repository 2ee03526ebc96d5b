"""The options by which `top`, `search`, `similar`, `shots` and `export` narrow their shots."""

import annotationlib
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shotrank.api.limits import MOST_LISTED
from shotrank_workers.cli.output import Format, note, show

if TYPE_CHECKING:
    from shotrank import Filters

_WHEN = "2026-05, 2026-05-03, 2026-05-03T18:30, or ago: 7d, 12h"

Count = Annotated[int, typer.Option("-n", min=1, max=MOST_LISTED, help="How many shots.")]
After = Annotated[
    str | None,
    typer.Option(metavar="CURSOR", help="Go on from the result that has this `cursor`."),
]


def _many(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


Like = Annotated[list[str] | None, _many("--like", "SHOT[@S]", "More like this. Repeatable.")]
Unlike = Annotated[list[str] | None, _many("--unlike", "SHOT[@S]", "Less like this. Repeatable.")]


def _filters(
    video: Annotated[
        list[str] | None, _many("--video", "VIDEO", "An id, path, key or folder. Repeatable.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help=f"Recorded, or else ingested: {_WHEN}.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to the end of that day, month or year.")
    ] = None,
    longer: Annotated[float | None, typer.Option(metavar="S", help="Longer shots only.")] = None,
    shorter: Annotated[float | None, typer.Option(metavar="S", help="Shorter shots only.")] = None,
    meta: Annotated[
        list[str] | None, _many("--meta", "KEY=VALUE", "Repeat a key for any of several values.")
    ] = None,
    with_: Annotated[list[str] | None, _many("--with", "CONCEPT", "It is present.")] = None,
    without: Annotated[list[str] | None, _many("--without", "CONCEPT", "It is absent.")] = None,
    avoid: Annotated[
        list[str] | None, _many("--avoid", "TEXT", "Not where that is seen, said or shown.")
    ] = None,
    one_per_video: Annotated[
        bool, typer.Option("--one-per-video", help="Only the best shot of each video.")
    ] = False,
    fold: Annotated[bool, typer.Option("--fold", help="One of any near-duplicates.")] = False,
) -> None:
    """Only its signature is used."""


def filtered(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It gets those that were given as its parameter `filters`."""
    added = inspect.signature(_filters).parameters
    # That parameter's type is not imported until a command runs.
    signature = inspect.signature(command, annotation_format=annotationlib.Format.FORWARDREF)
    own = [it for it in signature.parameters.values() if it.name != "filters"]

    @wraps(command)
    def run(**options: Any) -> None:
        from shotrank.formats.fields import values_by_key

        given = {name: options.pop(name) for name in added}
        given["meta"] = given["meta"] and values_by_key(given["meta"])
        filters = {name: it for name, it in given.items() if it is not None and it is not False}
        command(**options, filters=filters)

    parameters = [it.replace(kind=it.KEYWORD_ONLY) for it in (*own, *added.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {it.name: it.annotation for it in parameters}
    return run


def show_page(results: Sequence[Any], n: int, form: Format, columns: Sequence[str]) -> None:
    """A table also shows what only some answers have, and tells a person how to go on."""
    extra = ["folded", "keys", "metadata"]
    used = (name for name in extra if any(getattr(it, name) for it in results))
    show(results, form, [*columns, *used])
    if form == Format.TABLE and len(results) == n and sys.stderr.isatty():
        note(f"For the next page, add --after {results[-1].cursor}")


def emptiness(filters: Filters, after: str | None) -> str | None:
    """Why an answer is empty, if that is down to its options."""
    return (
        "There are no more shots." if after else "No shot passes the filters." if filters else None
    )
