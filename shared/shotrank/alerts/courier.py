"""Empty the outbox from threads beside a supervisor, which needs neither a job nor Redis."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from shotrank.store import outbox
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

log = logging.getLogger(__name__)

POLL_S = 0.1
LONGEST_BACKOFF_S = 300

PATIENCE_S = 3
"""A command that has done its work waits this long for a receiver's next success."""

LONGEST_FLUSH_S = 10

_FAILURES_AWAITED = 3
_LEASE_SLACK_S = 5
_LONGEST_PAUSE_S = 60


class Courier:
    """Delivers alerts while it is entered. Any number may serve one collection."""

    def __init__(self, store: Store) -> None:
        self._store, self._lanes = store, dict[str, _Lane]()
        self._closed, self._looking = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        # A command may be the only chance for hours, so it does not sit out an earlier backoff.
        with _surviving():
            with self._store.read() as db:
                has_rules = outbox.receivers(db)
            if has_rules:
                with self._store.write() as db:
                    outbox.hurry(db)
        threading.Thread(target=self._keep_looking, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.flush(1)
        with self._looking:
            self._closed.set()
        for lane in self._lanes.values():
            with _surviving():
                lane.abandon()

    def flush(self, longest_s: float = LONGEST_FLUSH_S) -> None:
        """Wait for the alerts that are due, but not for a receiver that fails or hangs."""
        deadline = time.monotonic() + longest_s
        with _surviving():
            before = {lane: lane.failures for lane in self._look()}
            while time.monotonic() < deadline and any(
                lane.failures - before.get(lane, 0) < _FAILURES_AWAITED
                and time.monotonic() - lane.hopeful_at < PATIENCE_S
                for lane in self._look()
            ):
                time.sleep(POLL_S / 5)

    def _keep_looking(self) -> None:
        while not self._closed.is_set():
            with _surviving():
                self._look()
            self._closed.wait(POLL_S)

    def _look(self) -> list[_Lane]:
        """Start the lanes that have work. Returns those that are busy."""
        with self._store.read() as db:
            receivers = outbox.receivers(db)
        with self._looking:
            if self._closed.is_set():
                return []
            for receiver in receivers.keys() - self._lanes.keys():
                self._lanes[receiver] = _Lane(self._store, receiver, self._closed)
            return [lane for key, lane in self._lanes.items() if lane.tend(receivers.get(key))]


class _Lane:
    """Posts to one URL, one alert at a time, so that no receiver waits for another.

    Attributes:
        failures: How many tries have failed since the last success.
        hopeful_at: When it last started or succeeded.
    """

    def __init__(self, store: Store, receiver: str, closed: threading.Event) -> None:
        from shotrank.alerts.webhooks import post  # Only given a rule, but before its first alert.

        self._store, self._receiver, self._closed, self._post = store, receiver, closed, post
        self._thread = threading.Thread()
        self._in_hand: outbox.Letter | None = None
        self.failures, self.hopeful_at = 0, 0.0

    def tend(self, has_work: bool | None) -> bool:
        """Returns whether it is busy."""
        if self._thread.is_alive():
            return True
        if has_work:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self.hopeful_at = time.monotonic()
            self._thread.start()
        return bool(has_work)

    def abandon(self) -> None:
        """Let the next courier have the alert that is under way, without waiting for its lease."""
        if letter := self._in_hand:
            with self._store.write() as db:
                outbox.put_off(
                    db, letter, "The receiver had not answered when its sender ended.", 0
                )

    def _run(self) -> None:
        lease_s = self._store.settings.alert_timeout_s + _LEASE_SLACK_S
        with _surviving():
            while not self._closed.is_set():
                with self._store.write() as db:
                    letter = self._in_hand = outbox.claim(db, self._receiver, lease_s)
                if letter is None:
                    return
                pause_s = self._try(letter)
                self._in_hand = None
                self._closed.wait(pause_s)

    def _try(self, letter: outbox.Letter) -> float:
        """Returns how long to leave the receiver alone."""
        details = {"alert": letter.id, "rule": letter.rule_id, "attempt": letter.attempts}
        if (refusal := self._post(letter, self._store.settings)) is None:
            with self._store.write() as db:
                outbox.forget(db, letter)
            self.failures, self.hopeful_at = 0, time.monotonic()
            log.info("alert delivered", extra=details)
            return 0
        backoff_s = min(2 ** min(letter.attempts - 1, 10), LONGEST_BACKOFF_S)
        after_s = max(backoff_s * random.uniform(0.8, 1), refusal.pause_s)
        with self._store.write() as db:
            if refusal.is_final or letter.is_last_try:
                outbox.give_up(db, letter, refusal.cause)
            else:
                outbox.put_off(db, letter, refusal.cause, after_s, firmly=bool(refusal.pause_s))
        self.failures += 1
        log.info("alert not delivered", extra=details | {"cause": refusal.cause})
        # A dead receiver's backlog should not keep the database's writers busy.
        return max(min(self.failures / 100, 1), min(refusal.pause_s, _LONGEST_PAUSE_S))


@contextmanager
def _surviving() -> Iterator[None]:
    """Whatever goes wrong here, the alerts stay in the outbox, and other work must go on."""
    try:
        yield
    except OUTAGES:  # The supervisor reports these.
        time.sleep(POLL_S)
    except Exception:
        log.exception("courier failed")
        time.sleep(1)
