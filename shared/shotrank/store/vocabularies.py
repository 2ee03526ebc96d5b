"""The versions of each vocabulary, and which of them new models use."""

from typing import Any

import sqlalchemy as sa

from shotrank.store.database import Row, upsert
from shotrank.store.tables import vocabularies


def get(db: sa.Connection, vocabulary_id: str) -> Row:
    return db.execute(sa.select(vocabularies).filter_by(id=vocabulary_id)).one()


def current(db: sa.Connection) -> dict[str, str]:
    """The id of each vocabulary that new models use, by name."""
    query = sa.select(vocabularies.c.name, vocabularies.c.id).where(vocabularies.c.current)
    return {row.name: row.id for row in db.execute(query)}


def add(db: sa.Connection, row: dict[str, Any]) -> None:
    """Store a vocabulary. One that is known takes the new blob, in case its own was lost."""
    insert = upsert(db, vocabularies).values(sample=[], current=False, **row)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"blob": row["blob"]}))


def make_current(db: sa.Connection, vocabulary: dict[str, Any], sample: list[str]) -> None:
    """Have new models use a vocabulary that was learned from these shots."""
    named = sa.update(vocabularies).filter_by(name=vocabulary["name"])
    db.execute(named.values(current=False))
    db.execute(named.filter_by(id=vocabulary["id"]).values(current=True, sample=sample))


def is_known(db: sa.Connection, name: str) -> bool:
    return db.scalar(sa.select(vocabularies.c.id).filter_by(name=name).limit(1)) is not None
