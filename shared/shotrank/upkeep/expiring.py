"""Let footage go once it has been kept for its `keep_days`, in transactions that are all short."""

import logging
import math
import os
from pathlib import Path

from shotrank.flows import Expire
from shotrank.jobs.work import Work
from shotrank.store import erasure, expiry, jobs, orphans, rankings, shedding, streams, uploads
from shotrank.store.database import Row
from shotrank.store.expiry import Term
from shotrank.store.owners import Ownership
from shotrank.store.store import Store

log = logging.getLogger(__name__)


def expire(work: Work[Expire]) -> None:
    expire_footage(work.store)
    with work.store.write() as db:
        jobs.complete(db, work.job)


def expire_footage(store: Store) -> None:
    with store.read() as db:
        terms = expiry.terms(db, store.settings.keep_days)
    for term in terms:
        _expire_files(store, term)
        with store.read() as db:
            followed = expiry.streams_of(db, term)
        for stream in followed:
            _expire_stream(store, term, stream)
    if terms:
        uploads.collect_clips(store)
        streams.expire_recordings(store)
        _delete_blobs(store)


def _expire_files(store: Store, term: Term) -> None:
    last, any_uploaded = None, False
    while True:
        with store.read() as db:
            if not (some := expiry.old_files(db, term, last)):
                break
        expiry.deepen_for(store, some)
        with store.write("exclusive") as db:
            gone = expiry.expire_files(db, term, [source.id for source in some])
            # An upload is found by its source's row.
            own = [it.id for it in gone if not _is_upload(store, it)]
            erasure.forget_sources(db, own)
        for source in gone:
            details = {"source": source.name, "video": source.video_id, "shots": source.n_shots}
            log.info("footage expired", extra=details)
        last, any_uploaded = some[-1], any_uploaded or len(own) < len(gone)
    if any_uploaded:
        uploads.collect(store)


def _is_upload(store: Store, source: Row) -> bool:
    return Path(os.fsdecode(source.location)).is_relative_to(store.upload_folder)


def _expire_stream(store: Store, term: Term, stream: Row) -> None:
    with store.read() as db:
        video_ids = expiry.old_live_videos(db, term, stream.id)
    starts = [at for it in video_ids if (at := _expire_live(store, term, stream, it)) is not None]
    with store.write() as db:
        expiry.close_past(db, term, stream.id, min(starts, default=None))


def _expire_live(store: Store, term: Term, stream: Row, video_id: str) -> float | None:
    """Returns when the earliest of the shots began that have gone, if any have."""
    after_s, since, n_shots = -math.inf, None, 0
    while True:
        with store.read() as db:
            old = expiry.old_runs(db, term, video_id, after_s)
            due, is_spent = expiry.unspared(db, video_id, old), expiry.is_spent(db, video_id)
        if not old:
            break
        if due:
            rankings.deepen(store, shedding.of_runs(due))
            with store.write("exclusive") as db:
                n_shots += expiry.expire_runs(db, term, video_id, after_s)
            since = since or due[0].first_at
        after_s = old[-1].last_start_s
    if is_spent:
        with store.write("exclusive") as db:
            expiry.expire_spent(db, term, video_id)
    if n_shots or is_spent:
        details = {"source": stream.name, "video": video_id, "shots": n_shots}
        log.info("footage expired", extra=details)
    return since


def _delete_blobs(store: Store) -> None:
    """Those whose videos lost them over the retention ago. Unlike the clean-up, this lists none."""
    ownership, retention_s = Ownership(store), store.settings.retention_days * 86_400
    while True:
        with store.read() as db:
            if not (names := orphans.of_videos(db, retention_s)):
                return
            unnamed = orphans.unnamed_among(db, names)
        ownership.delete(unnamed)
        with store.write() as db:
            orphans.forget(db, names)
