"""`shotrank watch`: keep a collection fed from folders, S3 prefixes and live streams."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from shotrank import Collection
from shotrank.errors import ShotrankError
from shotrank.formats.fields import Meta
from shotrank.ingest import intake
from shotrank.ingest.words import catch_up
from shotrank.jobs.process import outlasting
from shotrank.sources.arrivals import FolderArrivals, PrefixArrivals
from shotrank.sources.listing import Listing, check_bucket, summary
from shotrank.sources.names import check_url, is_stream, locate, public_name, scheme
from shotrank.store import streams, watches
from shotrank.store.database import chunks
from shotrank.store.sources import Request
from shotrank.store.store import Store
from shotrank_workers.watch_stream import StreamSlot, follow
from shotrank_workers.worker import Worker

log = logging.getLogger(__name__)

FOLDER_POLL_S = 1
PREFIX_POLL_S = 10
EXPIRY_POLL_S = 10
BUSY_SHARE = 0.05
"""The most of its time that a poll may take. Slower ones are repeated less often."""

_LONGEST_REST_S = 300


def watch(
    collection: Collection,
    sources: Sequence[str],
    stop: threading.Event,
    meta: Meta | None = None,
    keep_days: float | None = None,
) -> None:
    """Run until stopped. Each poll has a thread, so that a dead mount holds up no other.

    Args:
        keep_days: For all the footage of these sources, earlier too, in place of the setting.
    """
    watches.check_days(keep_days)
    store, settings = collection.store, collection.settings
    locations = list(dict.fromkeys(map(locate, sources)))
    for location in locations:
        _check(location)
    polls: list[tuple[Callable[[], None], float]] = []
    slots, fence = [], intake.own_folders(store)
    for location in locations:
        key = _declare(store, location, keep_days)
        if scheme(location) == "s3":
            objects = PrefixArrivals(location, fence)
            polls.append((Feeder(collection, objects, meta, key), PREFIX_POLL_S))
        elif scheme(location):
            slots.append(StreamSlot(store, Request(location, meta=meta, watch=key)))
        else:
            files = FolderArrivals(location, settings.settle_s, fence=fence)
            polls.append((Feeder(collection, files, meta, key), FOLDER_POLL_S))

    log.info("watcher started", extra={"folders": len(polls), "streams": len(slots)})
    keep_polling(partial(streams.expire_recordings, store), EXPIRY_POLL_S, stop)
    for poll, every_s in polls:
        keep_polling(poll, every_s, stop)
    try:
        follow(store, slots, stop) if settings.broker_url else Worker(store).run(stop, slots)
    finally:
        stop.set()
    log.info("watcher stopped")


def keep_polling(poll: Callable[[], None], every_s: float, stop: threading.Event) -> None:
    """Repeat a poll on a thread that the process need not wait for."""

    def repeat() -> None:
        while not stop.is_set():
            rest_s, start = every_s, time.monotonic()
            with outlasting(Exception):  # S3 clients raise more than OSError.
                poll()
                rest_s = max(every_s, min((time.monotonic() - start) / BUSY_SHARE, _LONGEST_REST_S))
            stop.wait(rest_s)

    threading.Thread(target=repeat, daemon=True).start()


def _check(location: str) -> None:
    if is_stream(location) or scheme(location) in ("http", "https"):
        check_url(location)
    elif scheme(location) == "s3":
        _check_bucket(location)
    elif scheme(location) or Path(location).is_file():
        raise ShotrankError(
            f"{public_name(location)} is not a folder, an S3 prefix or a stream. "
            "For a single file, use `shotrank ingest`."
        )


def _declare(store: Store, location: str, keep_days: float | None) -> str:
    with store.write() as db:
        key = watches.declare(db, location, keep_days)
    if (days := keep_days or store.settings.keep_days) and days < math.inf:
        log.info("footage will expire", extra={"source": public_name(location), "keep_days": days})
    return key


def _check_bucket(url: str) -> None:
    """Say at once if the bucket or the extra is missing, but wait for a server that is away."""
    try:
        check_bucket(url)
    except ConnectionError as error:
        log.warning("service unavailable", extra={"cause": error})


class Feeder:
    """Queues the footage among what arrives, and logs once what it leaves out."""

    def __init__(
        self,
        collection: Collection,
        arrivals: FolderArrivals | PrefixArrivals,
        meta: Meta | None = None,
        watch: str = Request.watch,
    ) -> None:
        self._collection, self._arrivals, self._meta = collection, arrivals, meta
        self._watch = watch
        self._logged: dict[str, str] = {}

    def __call__(self) -> None:
        ready = self._arrivals.ready()
        listing = Listing(dict(ready) if isinstance(ready, dict) else dict.fromkeys(ready))
        listing.sift(partial(intake.known, self._collection.store), self._arrivals.present)
        if requests := [
            Request(at, etag=etag, meta=self._meta, watch=self._watch)
            for at, etag in listing.found.items()
        ]:
            job_ids = self._collection.enqueue(requests, only_new=True)
            log.info("files found", extra={"files": len(requests), "queued": len(job_ids)})
        for some in chunks([Request(at, is_subtitled=True) for at in listing.subtitled]):
            catch_up(self._collection.store, some)  # Subtitles may come after their video.
        self._arrivals.taken(ready)
        by_name, before = self._arrivals.left_out, self._logged
        news = {name: why for name, why in by_name.items() if before.get(name) != why}
        for line in summary(news | listing.left_out):
            log.info("left out", extra={"summary": line})
        self._logged = by_name
