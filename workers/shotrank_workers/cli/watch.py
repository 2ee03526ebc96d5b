"""Commands that follow footage as it comes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from shotrank.errors import ShotrankError
from shotrank.formats.fields import Meta, read_pairs
from shotrank_workers.cli.common import MetaOption, wait
from shotrank_workers.cli.output import note
from shotrank_workers.cli.services import start_service

if TYPE_CHECKING:
    from shotrank import Collection

app = typer.Typer()


@app.command()
def watch(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Folders, S3 prefixes or stream URLs.")
    ],
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Without a broker, the processes for each queue.")
    ] = None,
    pairs: MetaOption = None,
    keep_days: Annotated[
        float | None,
        typer.Option(
            help="Expire these sources' footage so many days after it came, unless it is labelled "
            "or in a bin. inf keeps it, whatever SHOTRANK_KEEP_DAYS says."
        ),
    ] = None,
) -> None:
    """Ingest new files and follow live streams until stopped."""
    from shotrank_workers import watch as service

    meta = read_pairs(pairs or ())
    collection, stop = start_service(concurrency=concurrency)
    service.watch(collection, sources, stop, meta, keep_days)


def follow_streams(collection: Collection, urls: Sequence[str], id: str | None, meta: Meta) -> bool:
    """Follow streams until they end, or Ctrl-C. Returns whether each gave its footage."""
    import logging
    import signal
    from functools import partial

    from shotrank.jobs.process import stop_on_signals
    from shotrank.sources.names import check_url, public_name
    from shotrank.store import streams, transcriptions
    from shotrank.store.sources import Request, source_key
    from shotrank_workers.watch import EXPIRY_POLL_S, keep_polling
    from shotrank_workers.watch_stream import StreamSlot, follow

    store, slots = collection.store, []
    for url in dict.fromkeys(urls):
        check_url(url)
        slots.append(StreamSlot(store, Request(url, id, meta=meta), to_the_end=True))
        if not slots[-1].claim():
            raise ShotrankError(
                f"{public_name(url)} is being followed already. If that process has died, "
                f"try again in {store.settings.lease_s:g} s."
            )
    with store.read() as db:
        before = {url: streams.outcome(db, url) for url in urls}

    logging.getLogger("shotrank_workers").setLevel(logging.ERROR)  # The outcome says what matters.
    note("Following the stream until it ends. Ctrl-C stops.")
    stop = stop_on_signals()
    keep_polling(partial(streams.expire_recordings, store), EXPIRY_POLL_S, stop)
    follow(store, slots, stop)

    with store.read() as db:
        words = transcriptions.of_streams(db, list(map(source_key, urls)))
    if words and (stop.is_set() or store.settings.broker_url):
        note("Its words are left for `shotrank worker` or `shotrank transcribe`.")
        words = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    succeeded = not words or wait(collection, words)
    for url in urls:
        with store.read() as db:
            after = streams.outcome(db, url)
        if after.seen_at == before[url].seen_at and not stop.is_set():
            note(f"Failed: {public_name(url)}: {after.error}")
            succeeded = False
        elif not stop.is_set() and after.error:
            note(f"{public_name(url)}: {after.error}")
    status = collection.status()
    note(f"The collection has {status.videos:,} videos and {status.shots:,} shots.")
    return succeeded
