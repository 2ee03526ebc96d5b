"""The folders, prefixes and streams that have been watched, and how long their footage is kept."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from shotrank.credentials import without_user
from shotrank.errors import ShotrankError
from shotrank.sources.names import public_name, scheme
from shotrank.store.database import Now, upsert
from shotrank.store.sources import source_key
from shotrank.store.tables import UNWATCHED, watches


@dataclass(frozen=True)
class Keeping:
    """How long some footage is kept, and how much of it has expired so far.

    Attributes:
        source: What was watched. None stands for all other footage.
        keep_days: None if nothing more expires.
        expired_at: When any last did.
    """

    source: str | None
    keep_days: float | None
    expired_videos: int
    expired_shots: int
    expired_at: datetime | None


def check_days(keep_days: float | None) -> None:
    if keep_days is not None and not keep_days > 0:
        raise ShotrankError(f"Cannot keep footage for {keep_days:g} days. Give over 0, or inf.")


def declare(db: sa.Connection, location: str, keep_days: float | None) -> str:
    """Note that a location is watched, and return its key. Without days, the setting decides."""
    # A camera stays the same when its password is changed.
    key = source_key((without_user(location) if scheme(location) else location).rstrip("/"))
    own = {"name": public_name(location), "keep_days": keep_days}
    insert = upsert(db, watches).values(key=key, **own)
    db.execute(insert.on_conflict_do_update(index_elements=["key"], set_=own))
    return key


def every(db: sa.Connection, keep_days: float | None) -> dict[str, Keeping]:
    """By key, those whose footage expires or has expired, given the setting."""
    found = {UNWATCHED: Keeping(None, _finite(keep_days), 0, 0, None)}
    for row in db.execute(sa.select(watches).order_by(watches.c.name)):
        at = row.expired_at and datetime.fromtimestamp(row.expired_at, UTC)
        days = _finite(row.keep_days or keep_days)
        found[row.key] = Keeping(row.name, days, row.expired_videos, row.expired_shots, at)
    return {key: it for key, it in found.items() if it.keep_days or it.expired_at}


def any_expire(db: sa.Connection, keep_days: float | None) -> bool:
    return any(it.keep_days for it in every(db, keep_days).values())


def tally(db: sa.Connection, key: str, n_videos: int, n_shots: int) -> None:
    db.execute(upsert(db, watches).values(key=key).on_conflict_do_nothing())
    db.execute(
        sa.update(watches)
        .filter_by(key=key)
        .values(expired_videos=watches.c.expired_videos + n_videos, expired_at=Now())
        .values(expired_shots=watches.c.expired_shots + n_shots)
    )


def _finite(days: float | None) -> float | None:
    return None if days == math.inf else days
