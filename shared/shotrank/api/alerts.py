"""Have webhooks told of new moments, and of videos that are done or have failed."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from shotrank.alerts.courier import Courier
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.sources.names import Source, locate
from shotrank.store import alerts, concepts, outbox
from shotrank.store.alerts import Event, Rule
from shotrank.store.database import Connection
from shotrank.store.outbox import Failure
from shotrank.store.store import Store

__all__ = ["AddedRule", "Alerts", "Event", "Failure", "Rule"]

Rules = list[Rule]
Failures = list[Failure]
Ids = Sequence[str]


@dataclass(frozen=True)
class AddedRule(Rule):
    """A rule, with the secret that signs its alerts. Nothing else shows that."""

    secret: str | None = field(repr=False)


class Alerts:
    """Rules, and the alerts that their receivers have not taken yet."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self,
        concept: str | None = None,
        webhook: str = "",
        *,
        on: Event = "moment",
        source: Source | None = None,
        quiet_s: float = 0,
        secret: str | None = None,
        fenced: bool = False,
    ) -> AddedRule:
        """Post to a URL each new moment of a concept, or each video that is "done" or "failed".

        Adding a rule again only sets its quiet time, and its secret if one is given.

        Args:
            source: Only for this file, stream or URL, or for what is in this folder.
            quiet_s: After an alert, drop the rule's others for this long.
            secret: For all the rules of this URL. By default, the one they have or a new one.
            fenced: For a caller who is not the operator. Its alerts go only to `alert_hosts`,
                and it is not shown a secret that was there before.
        """
        from shotrank.alerts import webhooks

        _check(concept, on, quiet_s)
        values = {"webhook": webhooks.origin(webhook), "quiet_s": quiet_s, "fenced": fenced}
        location = None if source is None else locate(source)
        if secret is not None:
            webhooks.signing_key(secret)
        with self._store.write("exclusive") as db:
            concept_id = None if concept is None else concepts.find(db, concept).id
            kept = None if secret else alerts.secret_of(db, webhook)
            secret = secret or kept or webhooks.new_secret()
            rule_id = alerts.add(db, on, concept_id, webhook, location, secret=secret, **values)
            [rule] = (each for each in alerts.every(db) if each.id == rule_id)
        return AddedRule(**vars(rule), secret=None if fenced and kept else secret)

    def list(self) -> Rules:
        with self._store.read() as db:
            return alerts.every(db)

    def remove(self, rule: int | str, webhook: str | None = None) -> Sequence[int]:
        """Remove a rule by its id, or a concept's by its name, with any undelivered alerts.

        Args:
            webhook: Only those that post to this URL.

        Returns:
            The ids of the rules that were removed.
        """
        # An empty webhook, as from a variable that is not set, must not stand for all.
        posting = {} if webhook is None else {"url": webhook}
        with self._store.write("exclusive") as db:
            if isinstance(rule, int):
                which = {"id": _storable(rule)}
            else:
                which = {"concept_id": concepts.find(db, rule).id}
            if removed := alerts.remove(db, **which, **posting):
                return removed
        raise _no_rule(rule, " with that webhook" if posting else "")

    def test(self, rule_id: int) -> None:
        """Post an `alert.test` to a rule's webhook, once. Raises the cause if it is not taken."""
        from shotrank.alerts.webhooks import post

        with self._store.read() as db:
            rule = alerts.get(db, _storable(rule_id))
        if rule is None:
            raise _no_rule(rule_id)
        letter = outbox.letter(rule, "alert.test", {"rule_id": rule_id})
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has an event loop.
            if refusal := thread.submit(post, letter, self._store.settings).result():
                raise ShotrankError(f"The test did not reach {rule.webhook}. {refusal.cause}")

    def failures(self, n: int = 100) -> Failures:
        """The newest alerts that were tried in vain, whether or not they will be again."""
        if n < 0:
            raise ShotrankError(f"Cannot show {n} alerts: give 0 or more.")
        with self._store.read() as db:
            return outbox.failures(db, _storable(n))

    def retry(self, ids: Ids | None = None, *, wait: bool = True) -> Ids:
        """Start afresh the alerts given, or all of `failures`. Returns their ids.

        Args:
            wait: Send all that waits from here, for as long as `ingest` would.
        """
        retried = self._change(outbox.retry, ids)
        if wait:
            with Courier(self._store) as courier:
                courier.flush()
        return retried

    def dismiss(self, ids: Ids | None = None) -> Ids:
        """Forget the alerts given, or all that have failed for good. Returns their ids."""
        return self._change(outbox.dismiss, ids)

    def _change(self, change: Callable[[Connection, Ids | None], Ids], ids: Ids | None) -> Ids:
        with self._store.write() as db:
            changed = change(db, ids)
            if missing := set(ids or ()).difference(changed):
                raise NotFoundError(
                    f"No undelivered alert has the id {min(missing)!r}. "
                    "See `shotrank alerts failures`."
                )
        return changed


def _check(concept: str | None, on: str, quiet_s: float) -> None:
    if on not in alerts.TYPES:
        raise ShotrankError(f"Unknown event {on!r}. Choose from: {', '.join(alerts.TYPES)}.")
    if (on == "moment") == (concept is None):
        raise ShotrankError(
            "A rule is either for a concept's moments, or on videos that are 'done' or 'failed'. "
            "Give one of the two."
        )
    if not 0 <= quiet_s < math.inf:
        raise ShotrankError(f"The quiet time is {quiet_s}: give 0 or more seconds.")


def _storable(number: int) -> int:
    """Databases refuse integers of over 64 bits, and no id or count comes near that."""
    return min(max(number, 0), 2**63 - 1)


def _no_rule(rule: int | str, detail: str = "") -> NotFoundError:
    which = rule if isinstance(rule, int) else f"for {rule!r}"
    return NotFoundError(f"There is no rule {which}{detail}. See `shotrank alerts list`.")
