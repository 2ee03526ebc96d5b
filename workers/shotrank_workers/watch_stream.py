"""A stream's process under supervision, so that a crash or a hang costs only a reconnect."""

import logging
import math
import os
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from shotrank.alerts.courier import Courier
from shotrank.jobs.process import Vitals, outlasting, stop_on_signals
from shotrank.jobs.supervisor import Slot, Supervisor, Verdict, open_store
from shotrank.settings import Settings
from shotrank.sources.names import public_name
from shotrank.store import streams
from shotrank.store.database import OUTAGES, Connection
from shotrank.store.jobs import LeaseLostError
from shotrank.store.sources import Request
from shotrank.store.store import Store
from shotrank_workers.logs import log_as_json
from shotrank_workers.worker import SERVICE, TICK_S

log = logging.getLogger(__name__)

LONGEST_BACKOFF_S = 30


class StreamSlot(Slot):
    """Holds a stream's lease, and follows the stream unless another watcher has it.

    Args:
        to_the_end: Be done when the stream ends, rather than wait for it to come back.
    """

    def __init__(self, store: Store, request: Request, *, to_the_end: bool = False) -> None:
        self._store, self._request, self._to_the_end = store, request, to_the_end
        self._details = {"source": public_name(request.location)}
        self._owner, self._is_ours, self.is_done = uuid.uuid4().hex, True, False
        self._crashes, self._started_at, self._claim_at = 0, 0.0, 0.0
        self._lease: streams.Lease | None = None

    def claim(self) -> bool:
        """Take or renew the lease, unless another watcher holds it."""
        with self._store.write() as db:
            source_id = (
                self._lease.source_id if self._lease else streams.register(db, self._request)
            )
            lease = streams.Lease(source_id, self._owner)
            is_ours = streams.claim(db, lease, self._store.settings.lease_s)
        if self._is_ours and not is_ours:
            log.info("standing by for another watcher", extra=self._details)
        self._lease, self._is_ours = lease, is_ours
        return is_ours

    def call(self, supervisor: Supervisor) -> tuple[Any, ...] | None:
        if not self._claim_if_due():
            return None
        self._started_at = time.monotonic()
        return _follow, self._store.settings, self._request, self._lease, self._to_the_end

    def examine(self, settings: Settings) -> Verdict | None:
        self._claim_if_due()
        return None if self._is_ours else ("Another watcher has taken over.", 0)

    def settle(self, supervisor: Supervisor, cause: str, tries: int) -> None:
        settings, now = self._store.settings, time.monotonic()
        has_crashed = self._is_ours and self.process.returncode != 0
        crashes = self._crashes + 1 if now - self._started_at < 2 * settings.stall_s else 1
        is_done = self._to_the_end and (not has_crashed or crashes >= settings.source_tries)
        with suppress(LeaseLostError), self._store.write() as db:
            if has_crashed and self._lease:
                log.warning("stream interrupted", extra=self._details | {"cause": cause})
                streams.interrupt(db, self._lease, cause)
            if is_done:
                self.release(db)
        self._crashes, self.is_done = crashes if has_crashed else self._crashes, is_done
        backoff_s = min(2 ** min(crashes, 10) / 4, LONGEST_BACKOFF_S) if has_crashed else 0
        self._claim_at = math.inf if is_done else now + backoff_s

    def release(self, db: Connection) -> None:
        if self._lease:
            with suppress(LeaseLostError):
                streams.release(db, self._lease)

    def _claim_if_due(self) -> bool:
        if time.monotonic() < self._claim_at:
            return False
        is_ours = self.claim()
        self._claim_at = time.monotonic() + self._store.settings.lease_s / 4
        return is_ours


def follow(store: Store, slots: Sequence[StreamSlot], stop: threading.Event) -> None:
    """Supervise streams and no jobs, until stopped or until all of them are done."""
    with Courier(store) as courier, Supervisor(store, (), SERVICE) as supervisor:
        for slot in slots:
            supervisor.add(slot)
        while not (stop.wait(TICK_S) or (slots and all(slot.is_done for slot in slots))):
            with outlasting(*OUTAGES):
                supervisor.tend()
        if not stop.is_set():
            courier.flush()


def _follow(
    vitals: Vitals, settings: Settings, request: Request, lease: streams.Lease, to_the_end: bool
) -> None:
    logging.disable() if to_the_end else log_as_json()
    store = open_store(settings)
    stop = stop_on_signals()
    from shotrank.ingest.live import Follower

    url = request.location
    follower = Follower(store, url, lease, stop, vitals.pulse, request.meta)
    try:
        follower.to_the_end() if to_the_end else follower.forever()
    except LeaseLostError:
        log.warning("lease lost", extra={"source": public_name(url)})
    except Exception:
        log.exception("stream process failed", extra={"source": public_name(url)})
        os._exit(1)
    os._exit(0)  # The reading thread may still be waiting inside FFmpeg.
