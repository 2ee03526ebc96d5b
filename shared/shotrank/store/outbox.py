"""The alerts that are yet to be delivered. One that has been is deleted."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from shotrank.store.database import Now, Row, has_come
from shotrank.store.tables import alert_rules, alerts

GIVE_UP_AFTER_S = 3 * 24 * 3600
FEWEST_TRIES = 20
"""Age alone fails no alert, since nothing may have been running, or the clock may have jumped."""


@dataclass(frozen=True)
class Letter:
    """An alert as one courier claimed it, with what it takes to post it.

    Attributes:
        fenced: It may go only to one of `alert_hosts`.
    """

    id: str
    body: str
    rule_id: int
    url: str = field(repr=False)
    secret: str = field(repr=False)
    fenced: bool
    attempts: int = 1
    is_last_try: bool = False


@dataclass(frozen=True)
class Failure:
    """An alert whose last try failed. It is tried again unless its `state` is "failed"."""

    id: str
    rule_id: int
    webhook: str
    state: Literal["waiting", "failed"]
    attempts: int
    error: str
    type: str
    created_at: datetime
    data: dict[str, Any]


_alert = alerts.c
_IS_DUE = (_alert.failed == sa.false()) & has_come(_alert.due_at, _alert.wait_s)
_RECEIVER = sa.select(alert_rules.c.receiver).distinct().subquery().c.receiver
_RECEIVERS = sa.select(_RECEIVER, sa.exists().where(_alert.receiver == _RECEIVER, _IS_DUE))
_NEXT = (
    sa.select(_alert.serial)
    .where(_alert.receiver == sa.bindparam("to"), _IS_DUE)
    .order_by(_alert.due_at, _alert.serial)
    .limit(1)
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_AFTER_S = sa.bindparam("after_s", type_=sa.Double)
_DELAY = sa.update(alerts).values(due_at=Now() + _AFTER_S, wait_s=_AFTER_S)
_IS_SPENT = (_alert.attempts >= FEWEST_TRIES) & (_alert.queued_at < Now() - GIVE_UP_AFTER_S)
_CLAIM = (
    _DELAY.where(_alert.serial == _NEXT.scalar_subquery())
    .values(attempts=_alert.attempts + 1, held=True)
    .returning(*_alert["id", "body", "rule_id", "attempts"], _IS_SPENT.label("is_spent"))
)
_RULE = sa.select(alert_rules).where(alert_rules.c.id == sa.bindparam("rule"))
_FRESH = {"queued_at": Now(), "due_at": Now(), "wait_s": 0, "attempts": 0, "failed": False}
_INSERT = sa.insert(alerts).values(held=False, **_FRESH)


def letter(rule: Row, kind: str, data: Mapping[str, Any]) -> Letter:
    """A new alert, whose id and body are the same at every try."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    body = json.dumps({"type": kind, "timestamp": now, "data": data}, separators=(",", ":"))
    return Letter(f"msg_{uuid.uuid4().hex}", body, rule.id, rule.url, rule.secret, rule.fenced)


def add(
    db: sa.Connection, rule: Row, kind: str, source_id: int, events: Sequence[Mapping[str, Any]]
) -> None:
    own = {"rule_id": rule.id, "receiver": rule.receiver, "source_id": source_id}
    letters = (letter(rule, kind, data) for data in events)
    db.execute(_INSERT, [own | {"id": each.id, "body": each.body} for each in letters])


def receivers(db: sa.Connection) -> dict[str, bool]:
    """Whether an alert is due, for each receiver that a rule names."""
    return {receiver: is_due for receiver, is_due in db.execute(_RECEIVERS)}  # noqa: C416


def claim(db: sa.Connection, receiver: str, lease_s: float) -> Letter | None:
    row = db.execute(_CLAIM, {"to": receiver, "after_s": lease_s}).first()
    if row is None:
        return None
    rule = db.execute(_RULE, {"rule": row.rule_id}).one()
    address = rule.id, rule.url, rule.secret, rule.fenced
    return Letter(row.id, row.body, *address, row.attempts, bool(row.is_spent))


def forget(db: sa.Connection, delivered: Letter) -> None:
    db.execute(sa.delete(alerts).where(_alert.id == delivered.id))


def put_off(
    db: sa.Connection, tried: Letter, cause: str, after_s: float, *, firmly: bool = False
) -> None:
    """Try again later. Unless `firmly`, `hurry` may bring that forward."""
    db.execute(_DELAY.where(_is_ours(tried)), {"after_s": after_s, "error": cause, "held": firmly})


def give_up(db: sa.Connection, tried: Letter, cause: str) -> None:
    db.execute(sa.update(alerts).where(_is_ours(tried)).values(failed=True, error=cause))


def hurry(db: sa.Connection) -> None:
    """End the backoff of the alerts that wait."""
    db.execute(_DELAY.where(~_alert.failed, ~_alert.held, _alert.due_at > Now()), {"after_s": 0})


def retry(db: sa.Connection, ids: Sequence[str] | None) -> Sequence[str]:
    """Start afresh the alerts given, or all that have met a fault. Returns their ids."""
    chosen = _alert.error.is_not(None) if ids is None else _alert.id.in_(ids)
    again = sa.update(alerts).where(chosen).values(held=False, **_FRESH)
    return db.scalars(again.returning(_alert.id)).all()


def dismiss(db: sa.Connection, ids: Sequence[str] | None) -> Sequence[str]:
    """Delete the alerts given, or all that have failed for good. Returns their ids."""
    chosen = _alert.failed if ids is None else _alert.id.in_(ids)
    return db.scalars(sa.delete(alerts).where(chosen).returning(_alert.id)).all()


def failures(db: sa.Connection, limit: int) -> list[Failure]:
    """The newest first."""
    query = sa.select(alerts, alert_rules.c.webhook).where(_alert.rule_id == alert_rules.c.id)
    newest = query.where(_alert.error.is_not(None)).order_by(_alert.serial.desc()).limit(limit)
    return [_failure(row) for row in db.execute(newest)]


def counts(db: sa.Connection) -> tuple[int, int]:
    """How many alerts wait, and how many have failed for good."""
    query = sa.select(sa.func.count().filter(~_alert.failed), sa.func.count().filter(_alert.failed))
    waiting, failed = db.execute(query.select_from(alerts)).one()
    return waiting, failed


def erase(db: sa.Connection, video_id: str) -> None:
    """A failure may name the video only in its source or its error."""
    db.execute(sa.delete(alerts).where(_alert.body.contains(video_id)))


def _is_ours(tried: Letter) -> sa.ColumnElement[bool]:
    return (_alert.id == tried.id) & (_alert.attempts == tried.attempts)


def _failure(row: Row) -> Failure:
    body = json.loads(row.body)
    event = body["type"], datetime.fromisoformat(body["timestamp"]), body["data"]
    state: Literal["waiting", "failed"] = "failed" if row.failed else "waiting"
    return Failure(row.id, row.rule_id, row.webhook, state, row.attempts, row.error, *event)
