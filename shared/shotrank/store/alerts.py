"""Rules, and the alerts that they put in the outbox, in the transaction of what they tell of."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from shotrank.credentials import without_user
from shotrank.sources.names import public_name, scheme
from shotrank.store import moments, outbox, public
from shotrank.store.database import Now, Row, has_come
from shotrank.store.tables import alert_rules, alerts, catalogue_keys, concepts, sources

Event = Literal["moment", "done", "failed"]

TYPES: Mapping[str, str] = {
    "moment": "moment.found",
    "done": "video.done",
    "failed": "video.failed",
}


@dataclass(frozen=True)
class Rule:
    """A rule as it may be shown.

    Attributes:
        webhook: The URL's scheme, host and port. The rest may be a secret.
        quieted: How many alerts its quiet time has dropped.
    """

    id: int
    on: Event
    concept: str | None
    webhook: str
    source: str | None
    quiet_s: float
    waiting: int
    failed: int
    quieted: int


_rule = alert_rules.c
_CONCEPT = sa.select(concepts.c.name).where(concepts.c.id == _rule.concept_id).scalar_subquery()
_NAMED = sa.select(alert_rules, _CONCEPT.label("concept")).order_by(_rule.id)
# The lock keeps a rule from being removed until its new alerts are there to go with it.
_IN_FORCE = _NAMED.with_for_update(read=True, key_share=True)


def add(
    db: sa.Connection,
    on: Event,
    concept_id: int | None,
    url: str,
    source: str | None,
    **values: Any,
) -> int:
    """Add a rule, or give `values` to the one that is the same. Needs the exclusive lock."""
    source = source and _comparable(source)
    key = _digest(repr((on, concept_id, url, source)))
    db.execute(sa.update(alert_rules).where(_rule.url == url).values(secret=values["secret"]))
    changes = values | {"fenced": _rule.fenced & values["fenced"]}
    same = sa.update(alert_rules).where(_rule.key == key).values(changes)
    own = {"key": key, "event": on, "concept_id": concept_id, "url": url, "receiver": _digest(url)}
    row = own | values | {"source": source and os.fsencode(source), "quiet_until": 0, "quieted": 0}
    rule_id: int | None = db.scalar(same.returning(_rule.id))
    return rule_id or db.execute(sa.insert(alert_rules).returning(_rule.id), row).scalar_one()


def secret_of(db: sa.Connection, url: str) -> str | None:
    """The rules of one URL share a secret, so that its receiver needs only one."""
    secret: str | None = db.scalar(sa.select(_rule.secret).where(_rule.url == url).limit(1))
    return secret


def get(db: sa.Connection, rule_id: int) -> Row | None:
    return db.execute(sa.select(alert_rules).where(_rule.id == rule_id)).first()


def every(db: sa.Connection) -> list[Rule]:
    tally = sa.select(alerts.c.rule_id, alerts.c.failed, sa.func.count().label("n"))
    counts = {(it[0], it[1]): it.n for it in db.execute(tally.group_by("rule_id", "failed"))}
    return [
        Rule(
            *(row.id, row.event, row.concept, row.webhook),
            source=row.source and public_name(os.fsdecode(row.source)),
            quiet_s=row.quiet_s,
            waiting=counts.get((row.id, False), 0),
            failed=counts.get((row.id, True), 0),
            quieted=row.quieted,
        )
        for row in db.execute(_NAMED)
    ]


def remove(db: sa.Connection, **which: Any) -> Sequence[int]:
    """Delete the rules that have these values, with their alerts. Returns their ids."""
    rule_ids = db.scalars(sa.select(_rule.id).filter_by(**which).with_for_update()).all()
    db.execute(sa.delete(alerts).where(alerts.c.rule_id.in_(rule_ids)))
    db.execute(sa.delete(alert_rules).where(_rule.id.in_(rule_ids)))
    return rule_ids


def announce(
    db: sa.Connection,
    source_id: int,
    batch_ids: Sequence[int] = (),
    *,
    since_s: float = 0,
    is_news: Callable[[moments.Moment], bool] = lambda _: True,
    done: str | None = None,
) -> None:
    """Tell of the moments in some batches of a source's video, and then that the video is done.

    Args:
        since_s: A moment that starts before this is no news.
        is_news: Nor is one of which this says so.
        done: The video's id, if it is done.
    """
    rules, source = _rules_for(db, source_id)
    if source is None:
        return
    if batch_ids and rules["moment"]:
        concept_ids = [rule.concept_id for rule in rules["moment"]]
        found = moments.in_batches(db, batch_ids, concept_ids, source.name)
        for rule in rules["moment"]:
            own = (it for it in found if it.concept == rule.concept and it.start_s >= since_s)
            _tell(db, rule, source, list(map(asdict, filter(is_news, own))))
    if done and rules["done"]:
        _tell_of_video(db, rules["done"], source, asdict(public.video(db, done)))


def announce_failures(db: sa.Connection, failed_jobs: Sequence[Row]) -> None:
    """Tell of those jobs that were to ingest a source. A reindex is on the other queue."""
    blank = dict.fromkeys(each.name for each in fields(public.VideoStatus))
    for job in failed_jobs:
        if job.source_id and job.queue == "ingest":
            rules, source = _rules_for(db, job.source_id)
            if source is not None:
                status = blank | {"status": "failed", "error": job.error}
                _tell_of_video(db, rules["failed"], source, status)


def _rules_for(db: sa.Connection, source_id: int) -> tuple[dict[str, list[Row]], Row | None]:
    """The rules that take in a source, by event, and the source unless there is no rule at all."""
    if not (rules := db.execute(_IN_FORCE).all()):
        return {}, None
    source = db.execute(sa.select(sources).where(sources.c.id == source_id)).one()
    names = [f"{_comparable(name)}/" for name in (os.fsdecode(source.location), source.name)]
    found: dict[str, list[Row]] = {event: [] for event in TYPES}
    for rule in rules:
        within = f"{os.fsdecode(rule.source).rstrip('/')}/" if rule.source else ""
        if any(name.startswith(within) for name in names):
            found[rule.event].append(rule)
    return found, source


def _tell_of_video(
    db: sa.Connection, rules: Sequence[Row], source: Row, status: dict[str, Any]
) -> None:
    keys = sa.select(catalogue_keys.c.key).filter_by(source_id=source.id).order_by("key")
    dates = {name: it.isoformat() for name, it in status.items() if isinstance(it, datetime)}
    data = status | dates | {"source": source.name, "external_ids": list(db.scalars(keys))}
    for rule in rules:
        _tell(db, rule, source, [data])


def _tell(db: sa.Connection, rule: Row, source: Row, events: Sequence[Mapping[str, Any]]) -> None:
    if events and rule.quiet_s:
        own = sa.update(alert_rules).where(_rule.id == rule.id)
        waking = own.where(has_come(_rule.quiet_until, _rule.quiet_s)).returning(_rule.id)
        told = len(db.execute(waking.values(quiet_until=Now() + _rule.quiet_s)).all())
        db.execute(own.values(quieted=_rule.quieted + len(events) - told))
        events = events[:told]
    if events:
        outbox.add(db, rule, TYPES[rule.event], source.id, events)


def _comparable(location: str) -> str:
    """A camera stays the same source when its password is changed."""
    return without_user(location) if scheme(location) else location


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
