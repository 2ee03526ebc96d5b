"""`shotrank serve`: the web app and, where no broker has workers, a worker of its own."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from shotrank import Collection
from shotrank.errors import ShotrankError
from shotrank_workers.web.app import create_app
from shotrank_workers.web.guard import is_loopback
from shotrank_workers.worker import Worker

MIN_TOKEN_LENGTH = 16
"""Long enough that guesses need no rate limit, which would let anyone lock the users out."""


def listen(host: str, port: int, token: str | None, *, has_named: bool = False) -> socket.socket:
    remedy = "Set SHOTRANK_TOKEN to a long random string, such as `openssl rand -hex 24` prints."
    if token and not (len(token) >= MIN_TOKEN_LENGTH and token.isascii()):
        raise ShotrankError(
            f"The token needs {MIN_TOKEN_LENGTH} or more ASCII characters. {remedy}"
        )
    if not (token or has_named or is_loopback(host)):
        raise ShotrankError(
            f"On {host}, other machines could read and change everything. {remedy} "
            "Or run `shotrank tokens add NAME`."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ShotrankError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host."
        ) from None
    # asyncio sets this only on sockets that it makes. Without it, a reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(collection: Collection, listener: socket.socket, stop: threading.Event) -> None:
    """Run until told to stop, or until either half fails."""
    config = uvicorn.Config(
        create_app(collection, closed=not is_loopback(listener.getsockname()[0])),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(server.run, [listener])
        serving.add_done_callback(lambda _: stop.set())
        try:
            if collection.settings.broker_url:
                stop.wait()
            else:
                Worker(collection.store).run(stop)
        finally:
            server.should_exit = True
        serving.result()
