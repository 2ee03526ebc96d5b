"""Let footage go once it has been kept for its `keep_days`, in transactions that are all short."""

import logging
import math
import os
import time
from pathlib import Path

from shotrank.flows import Expire
from shotrank.jobs.work import Work
from shotrank.store import erasure, expiry, jobs, orphans, streams, uploads
from shotrank.store.database import Row
from shotrank.store.expiry import Term
from shotrank.store.owners import Ownership
from shotrank.store.store import Store

log = logging.getLogger(__name__)

_TURN_S = 0.05
"""A transaction takes on no further file after so long."""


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
    last, uploaded = None, []
    while True:
        with store.read() as db:
            if not (some := expiry.old_files(db, term, last)):
                break
        gone = []
        with store.write("exclusive") as db:
            until = time.monotonic() + _TURN_S
            for last in some:
                if expired := expiry.expire_file(db, term, last.id):
                    gone.append(expired)
                    if Path(os.fsdecode(expired[0].location)).is_relative_to(store.upload_folder):
                        uploaded.append(last.id)  # Its row is how the upload is found.
                    else:
                        erasure.forget_sources(db, [last.id])
                if time.monotonic() > until:
                    break
        for source, n_shots in gone:
            details = {"source": source.name, "video": source.video_id, "shots": n_shots}
            log.info("footage expired", extra=details)
    if uploaded:
        uploads.collect(store)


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
