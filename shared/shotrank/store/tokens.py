"""Named tokens. A revoked one keeps its row, without its name, so that servers stay closed."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from shotrank.store.database import upsert
from shotrank.store.public import Utc, records
from shotrank.store.tables import sessions, tokens


@dataclass(frozen=True)
class Token:
    name: str
    read_only: bool
    created_at: datetime


_token = tokens.c
_IN_FORCE = sa.select(
    _token.name, _token.read_only, sa.type_coerce(_token.created_at, Utc())
).where(_token.key.is_not(None))
# Built once, since each keyframe of a page asks.
_BY_DIGEST = _IN_FORCE.where(_token.digest == sa.bindparam("digest"))
_ANY = sa.select(_token.digest).limit(1)


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def add(db: sa.Connection, key: str, token: Token, secret: str) -> bool:
    """Returns False if the name, whose `key` this is, is taken."""
    insert = upsert(db, tokens).on_conflict_do_nothing().returning(_token.digest)
    return bool(db.scalar(insert, vars(token) | {"key": key, "digest": digest(secret)}))


def in_force(db: sa.Connection) -> list[Token]:
    return records(db, Token, _IN_FORCE.order_by(_token.key))


def find(db: sa.Connection, digest: str) -> Token | None:
    row = db.execute(_BY_DIGEST, {"digest": digest}).first()
    return Token(*row) if row else None


def ever_any(db: sa.Connection) -> bool:
    return db.scalar(_ANY) is not None


def revoke(db: sa.Connection, key: str) -> bool:
    """End a token and its sessions. Returns whether there was one."""
    revoking = sa.update(tokens).where(_token.key == key).values(key=None, name=None)
    if revoked := db.scalar(revoking.returning(_token.digest)):
        db.execute(sa.delete(sessions).where(sessions.c.token == revoked))
    return revoked is not None


def reset(db: sa.Connection) -> None:
    db.execute(sa.delete(sessions).where(sessions.c.token.is_not(None)))
    db.execute(sa.delete(tokens))
