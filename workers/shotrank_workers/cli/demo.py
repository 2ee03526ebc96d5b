"""`shotrank demo`."""

import shlex

import typer

from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import note
from shotrank_workers.cli.training import run_everything

app = typer.Typer()

_SHEET_SHOTS = 6


@app.command()
def demo() -> None:
    """Render a small labelled collection, and run the whole loop on it."""
    from shotrank.demo import CONCEPTS, render_demo

    collection = open_collection()
    folder = collection.settings.home / "demo"
    # Its made-up shots would turn up in the rankings of real concepts.
    if any(not video.source.startswith(str(folder)) for video in collection.videos.list()):
        raise ShotrankError(
            "This collection already holds your own footage. Give the demo one of its own: "
            "SHOTRANK_HOME=shotrank-demo shotrank demo"
        )
    note(f"Rendering footage into {folder}")
    run_everything(collection, [str(folder)], render_demo(folder))
    sheet = collection.settings.home / "contact-sheet.jpg"
    collection.export(CONCEPTS, "sheet", sheet, _SHEET_SHOTS)

    print(f"\nThe best shots, with their tomographs: {sheet}")
    url = collection.store.engine.url
    client = f"sqlite3 {shlex.quote(str(url.database))}" if url.host is None else "psql"
    print(
        f"To browse and label them: SHOTRANK_HOME={shlex.quote(str(folder.parent))} shotrank serve"
    )
    print("Give your own footage another SHOTRANK_HOME, or it is ranked together with this.")
    print(f"To query them, in `{client}`:\n")
    print(
        "SELECT rank, score, source, start_s, end_s FROM ranked_shots "
        f"WHERE concept = '{CONCEPTS[0]}' ORDER BY rank LIMIT 5;"
    )
