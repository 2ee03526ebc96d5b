"""Browsers that are signed in. They are in the database so that every server sees one end."""

import sqlalchemy as sa

from shotrank.store.database import Now
from shotrank.store.tables import sessions

_EXPIRED = sessions.c.expires_at <= Now()
# Built once, since each keyframe of a page asks.
_OPEN = sa.select(sessions.c.key).where(sessions.c.key == sa.bindparam("key"), ~_EXPIRED)


def start(db: sa.Connection, key: str, lifetime_s: float) -> None:
    db.execute(sa.insert(sessions).values(key=key, expires_at=Now() + lifetime_s))


def is_open(db: sa.Connection, key: str) -> bool:
    return db.scalar(_OPEN, {"key": key}) is not None


def end(db: sa.Connection, key: str) -> None:
    """Forget a session, and with it all that have expired."""
    db.execute(sa.delete(sessions).where((sessions.c.key == key) | _EXPIRED))
