"""Concepts, and the names by which they are found."""

import unicodedata
from collections.abc import Sequence

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store.database import Row, upsert
from shotrank.store.tables import concepts

MAX_NAME_LENGTH = 200


def spell(name: str) -> dict[str, str]:
    """A concept's `name`, tidied, and the `key` by which any spelling of it is found."""
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in tidy)
    if unprintable or not 0 < len(tidy) <= MAX_NAME_LENGTH:
        raise ShotrankError(
            f"{tidy[:MAX_NAME_LENGTH]!r} cannot name a concept: "
            f"use 1 to {MAX_NAME_LENGTH} printable characters."
        )
    return {"name": tidy, "key": tidy.casefold()}


def find(db: sa.Connection, name: str) -> Row:
    concept = db.execute(sa.select(concepts).where(concepts.c.key == spell(name)["key"])).first()
    if concept is None or concept.removed:
        raise NotFoundError(f"There is no concept {name!r}. See `shotrank concepts list`.")
    return concept


def every(db: sa.Connection) -> Sequence[Row]:
    return db.execute(sa.select(concepts).where(~concepts.c.removed).order_by(concepts.c.key)).all()


def ensure(db: sa.Connection, name: str) -> Row:
    """Find a concept, making it or bringing it back if need be."""
    spelling, present = spell(name), {"removed": False}
    db.execute(upsert(db, concepts).on_conflict_do_nothing(), spelling | present)
    removed = (concepts.c.key == spelling["key"]) & concepts.c.removed
    db.execute(sa.update(concepts).where(removed), present)
    return find(db, name)
