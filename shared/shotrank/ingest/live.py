"""Follow a live stream: each connection is a video, to which shots are added as they close.

This bypasses the job queue, so no backlog delays a live shot. While the database or the blob
store is away, each step waits for it, and packets gather in the connection's buffer.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shotrank.errors import ShotrankError, StorageUnavailableError
from shotrank.formats.fields import Meta
from shotrank.ingest.live_video import LiveVideo, warm_up
from shotrank.media.streams import Connection
from shotrank.sources.names import public_name
from shotrank.store import streams
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

log = logging.getLogger(__name__)

FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.5, 30
STEADY_AFTER_S = 10
"""A connection that brought this much footage was sound, so the backoff starts afresh."""


@dataclass(frozen=True)
class Follower:
    """Follows one stream, for as long as it holds the lease.

    Attributes:
        pulse: Called whenever there is progress, or a wait that is no hang.
        meta: The metadata of each of its videos.
    """

    store: Store
    url: str
    lease: streams.Lease
    stop: threading.Event
    pulse: Callable[[], None] = lambda: None
    meta: Meta | None = None

    def forever(self) -> None:
        """Reconnect until stopped. A finished playlist is read once, but may go live again."""
        failures = 0
        while not self.stop.is_set():
            footage_s, _ = self._connect()
            failures = 0 if footage_s >= STEADY_AFTER_S else failures + 1
            self._back_off(failures)

    def to_the_end(self) -> None:
        """Reconnect only after a fault, and only while the stream keeps coming back."""
        self.write(streams.update, caught_up=False)
        total_s, failures = 0.0, 0
        while not self.stop.is_set() and failures < self.store.settings.source_tries:
            footage_s, has_ended = self._connect()
            total_s += footage_s
            if has_ended or not total_s:
                return
            failures = 0 if footage_s else failures + 1
            self._back_off(failures)

    def persist[**Arguments, Result](
        self, step: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run a step, as often as it takes to outlast an outage."""
        while True:
            self.pulse()
            try:
                return step(*args, **kwargs)
            except (*OUTAGES, StorageUnavailableError) as error:
                log.warning("service unavailable", extra={"cause": getattr(error, "orig", error)})
                time.sleep(1)

    def write[Result](self, change: Callable[..., Result], *args: Any, **values: Any) -> Result:
        """Persist in a transaction of one function of `streams`, under the lease."""

        def step() -> Result:
            with self.store.write() as db:
                return change(db, self.lease, *args, **values)

        return self.persist(step)

    @cached_property
    def _warming_up(self) -> threading.Thread:
        thread = threading.Thread(target=warm_up, args=(self.store,), daemon=True)
        thread.start()
        return thread

    def _connect(self) -> tuple[float, bool]:
        """Follow one connection. Returns the seconds gained, and whether the stream is over."""
        details = {"source": public_name(self.url)}
        stream = self.write(streams.update)
        known, warming_up = stream.keyframes or [], self._warming_up
        video, cause, has_ended = None, None, True
        try:
            with Connection(self.url, self.stop, known) as connection:
                if not (connection.is_finished and stream.caught_up):
                    log.info("stream connected", extra=details)
                    video = LiveVideo(self, connection, stream)
                    warming_up.join()
                    video.run()
                    if connection.is_finished and not self.stop.is_set():
                        self.persist(video.finish)
                    else:
                        cause = connection.fault or "The stream ended."
                        # A playlist ends in the same way when its server goes away.
                        has_ended = not (connection.fault or connection.is_playlist)
        except ShotrankError as error:
            cause, has_ended = str(error), False
        if cause and self.stop.is_set():
            cause = stream.error if video is None and stream.error else streams.STOPPED
        elif cause:
            log.warning("stream interrupted", extra=details | {"cause": cause})
        self.write(streams.interrupt, cause)
        return video.duration_s if video else 0.0, has_ended

    def _back_off(self, failures: int) -> None:
        until = time.monotonic() + min(FIRST_BACKOFF_S * 2 ** min(failures, 10), LONGEST_BACKOFF_S)
        while time.monotonic() < until and not self.stop.wait(0.25):
            self.pulse()
