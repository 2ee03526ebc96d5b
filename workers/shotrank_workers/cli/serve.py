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
        str, typer.Option(help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
) -> None:
    """Browse, label, retrain and export in a web app, and serve the HTTP API."""
    from shotrank_workers.web import server

    collection, stop = start_service()
    token, has_named = collection.settings.token, bool(collection.tokens.list())
    with server.listen(host, port, token, has_named=has_named) as listener:
        name = f"[{host}]" if ":" in host else host
        note(f"Serving {collection.settings.home} at http://{name}:{listener.getsockname()[1]}")
        if not (token or has_named) and collection.tokens.are_needed():
            note("Every token is revoked, so nobody can sign in. See `shotrank tokens --help`.")
        server.serve(collection, listener, stop)
