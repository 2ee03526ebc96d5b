"""`shotrank serve`."""

from typing import Annotated

import typer

from shotrank_workers.cli.output import note
from shotrank_workers.cli.services import start_service

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs SHOTRANK_TOKEN.")
    ] = "127.0.0.1",
) -> None:
    """Browse, label, retrain and export in a web app, and serve the HTTP API."""
    from shotrank_workers.web import server

    collection, stop = start_service()
    with server.listen(host, port, collection.settings.token) as listener:
        name = f"[{host}]" if ":" in host else host
        note(f"Serving {collection.settings.home} at http://{name}:{listener.getsockname()[1]}")
        server.serve(collection, listener, stop)
