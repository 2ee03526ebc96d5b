"""A stream's process under supervision, so that a crash or a hang costs only a reconnect."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from shotrank.jobs.process import Process, Vitals, cause_of_death, outlasting, stop_on_signals
from shotrank.jobs.supervisor import open_store
from shotrank.settings import Settings
from shotrank.sources.names import public_name
from shotrank.store import streams
from shotrank.store.database import OUTAGES
from shotrank.store.jobs import LeaseLostError
from shotrank.store.sources import Request
from shotrank.store.store import Store
from shotrank_workers.logs import log_as_json
from shotrank_workers.worker import GRACE_S

log = logging.getLogger(__name__)

LONGEST_BACKOFF_S = 30
_TICK_S = 0.2


class StreamSupervisor:
    """Holds a stream's lease, and keeps a process following it.

    Args:
        to_the_end: Return when the stream ends, rather than wait for it to come back.
    """

    def __init__(self, store: Store, request: Request, *, to_the_end: bool = False) -> None:
        self._store, self._request, self._to_the_end = store, request, to_the_end
        self._details = {"source": public_name(request.location)}
        self._owner = uuid.uuid4().hex
        self.lease: streams.Lease | None = None

    def claim(self) -> bool:
        """Take or renew the lease, unless another watcher holds it."""
        with self._store.write() as db:
            source_id = self.lease.source_id if self.lease else streams.register(db, self._request)
            lease = streams.Lease(source_id, self._owner)
            is_ours = streams.claim(db, lease, self._store.settings.lease_s)
        self.lease = lease
        return is_ours

    def run(self, stop: threading.Event) -> None:
        """Stand by while another watcher has the stream, and take over if that one goes."""
        settings, crashes, was_ours = self._store.settings, 0, True
        while not stop.is_set():
            with outlasting(*OUTAGES):
                if not (is_ours := self.claim()) and was_ours:
                    log.info("standing by for another watcher", extra=self._details)
                if not (was_ours := is_ours):
                    stop.wait(settings.lease_s / 4)
                    continue
                start = time.monotonic()
                if (cause := self._supervise(stop)) is None:
                    if self._to_the_end:
                        break
                    continue
                log.warning("stream interrupted", extra=self._details | {"cause": cause})
                self._write(streams.interrupt, cause)
                crashes = crashes + 1 if time.monotonic() - start < 2 * settings.stall_s else 1
                if self._to_the_end and crashes >= settings.source_tries:
                    break
                stop.wait(min(2 ** min(crashes, 10) / 4, LONGEST_BACKOFF_S))
        with outlasting(*OUTAGES):
            self._write(streams.release)

    def _supervise(self, stop: threading.Event) -> str | None:
        """Run one process. Returns the cause if it crashed or hung."""
        process, url = Process(), self._request.location
        try:
            process.call(_follow, self._store.settings, url, self.lease, self._to_the_end)
            return self._tend(process, stop)
        finally:
            process.end()

    def _tend(self, process: Process, stop: threading.Event) -> str | None:
        settings, renewed_at = self._store.settings, time.monotonic()
        while process.poll() is None:
            if cause := process.vitals.stall(settings.stall_s):
                return cause
            if time.monotonic() - renewed_at > settings.lease_s / 4:
                renewed_at = time.monotonic()
                with outlasting(*OUTAGES):
                    if not self.claim():
                        return None
            if stop.wait(_TICK_S):
                process.terminate()  # It ranks the shot under way first.
                process.join(time.monotonic() + GRACE_S)
                return None
        return cause_of_death(process.returncode)[0] if process.returncode else None

    def _write(self, change: Callable[..., None], *arguments: str) -> None:
        if self.lease:
            with suppress(LeaseLostError), self._store.write() as db:
                change(db, self.lease, *arguments)


def _follow(
    vitals: Vitals, settings: Settings, url: str, lease: streams.Lease, to_the_end: bool
) -> None:
    logging.disable() if to_the_end else log_as_json()
    store = open_store(settings)
    stop = stop_on_signals()
    from shotrank.ingest.live import Follower

    follower = Follower(store, url, lease, stop, vitals.pulse)
    try:
        follower.to_the_end() if to_the_end else follower.forever()
    except LeaseLostError:
        log.warning("lease lost", extra={"source": public_name(url)})
    except Exception:
        log.exception("stream process failed", extra={"source": public_name(url)})
        os._exit(1)
    os._exit(0)  # The reading thread may still be waiting inside FFmpeg.
