"""Browsers that are signed in. They are in the database so that every server sees one end."""

import sqlalchemy as sa

from shotrank.store.database import Now, Row
from shotrank.store.tables import collection, sessions

_EXPIRED = sessions.c.expires_at <= Now()
# Built once, since each keyframe of a page asks.
_OPEN = sa.select(sessions.c.token).where(sessions.c.key == sa.bindparam("key"), ~_EXPIRED)


def start(db: sa.Connection, key: str, lifetime_s: float, token: str | None) -> None:
    """`token` is the digest of the named token that began it, if one did."""
    db.execute(sa.insert(sessions).values(key=key, expires_at=Now() + lifetime_s, token=token))


def find(db: sa.Connection, key: str) -> Row | None:
    """An open session, with its `token`."""
    return db.execute(_OPEN, {"key": key}).first()


def end(db: sa.Connection, key: str) -> None:
    """Forget a session, and with it all that have expired."""
    db.execute(sa.delete(sessions).where((sessions.c.key == key) | _EXPIRED))


def realm(db: sa.Connection) -> str:
    """What tells this collection's sessions from another's."""
    return str(db.execute(sa.select(collection.c.id)).scalar_one())[:8]
