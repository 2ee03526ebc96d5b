"""`shotrank demo`."""

import shlex

import typer

from shotrank.errors import ShotrankError
from shotrank_workers.cli.common import open_collection, wait
from shotrank_workers.cli.output import note, show
from shotrank_workers.cli.training import run_everything

app = typer.Typer()

_SHEET_SHOTS = 6


@app.command()
def demo() -> None:
    """Render a small labelled collection, rank it, and find what happens in a long take."""
    from shotrank.demo import CONCEPTS, EVENTS_S, TAKE_S, render_demo

    collection = open_collection()
    folder = collection.settings.home / "demo"
    # Its made-up shots would turn up in the rankings of real concepts.
    if any(not video.source.startswith(str(folder)) for video in collection.videos.list()):
        raise ShotrankError(
            "This collection already holds your own footage. Give the demo one of its own: "
            "SHOTRANK_HOME=shotrank-demo shotrank demo"
        )
    note(f"Rendering footage into {folder}")
    render_demo(folder)
    run_everything(collection, [str(folder / "reels")], folder / "labels.csv")

    take = folder / "hills.mp4"
    wait(collection, collection.ingest(take, wait=False).job_ids)
    events = (f"a {name} from {start:g} to {end:g} s" for name, (start, end) in EVENTS_S.items())
    print(f"\n{take.name} is one take of {TAKE_S} s, with {' and '.join(events)}.")
    print("It has no labels. These moments were found in it:")
    moments = sorted(collection.moments(video=take), key=lambda moment: moment.start_s)
    show(moments, columns=["concept", "score", "start_s", "end_s"])

    sheet = collection.settings.home / "contact-sheet.jpg"
    collection.export(CONCEPTS, "sheet", sheet, _SHEET_SHOTS)

    print(f"\nThe best shots, with their tomographs: {sheet}")
    url = collection.store.engine.url
    is_sqlite = url.get_backend_name() == "sqlite"
    client = f"sqlite3 {shlex.quote(str(url.database))}" if is_sqlite else "psql"
    print(
        f"To browse and label them: SHOTRANK_HOME={shlex.quote(str(folder.parent))} shotrank serve"
    )
    print("Give your own footage another SHOTRANK_HOME, or it is ranked together with this.")
    print(f"To query them, in `{client}`:\n")
    print(
        "SELECT rank, score, source, start_s, end_s FROM ranked_shots "
        f"WHERE concept = '{CONCEPTS[0]}' ORDER BY rank LIMIT 5;"
    )
