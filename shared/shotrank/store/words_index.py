"""The database's own full-text index over `passages`: FTS5, or a `tsvector` under GIN.

Both are given ready-made terms, so that neither's idea of a word or a language plays a part.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from shotrank.store.database import Row
from shotrank.words.passages import PAUSE
from shotrank.words.spelling import terms

NAME = "passage_index"
"""It differs between the databases, so only the migration declares it."""

_ADD = {
    "sqlite": f"INSERT INTO {NAME} (rowid, terms) VALUES (:id, :terms)",
    "postgresql": f"INSERT INTO {NAME} "
    "VALUES (:id, array_to_tsvector(string_to_array(:terms, ' ')))",
}
_REMOVE = {
    # FTS5 keeps no copy of what it has indexed, and must be told that again.
    "sqlite": f"INSERT INTO {NAME} ({NAME}, rowid, terms) VALUES ('delete', :id, :terms)",
    "postgresql": f"DELETE FROM {NAME} WHERE rowid = :id",
}


def add(db: sa.Connection, passages: Sequence[Row]) -> None:
    """Given the `id` and `text` of each."""
    _write(db, _ADD, passages)


def remove(db: sa.Connection, passages: Sequence[Row]) -> None:
    _write(db, _REMOVE, passages)


def purge(db: sa.Connection) -> None:
    """SQLite only notes that terms are deleted, until it merges the index's segments."""
    db.exec_driver_sql(f"INSERT INTO {NAME} ({NAME}) VALUES ('optimize')")


def _write(db: sa.Connection, statements: dict[str, str], passages: Sequence[Row]) -> None:
    rows = [
        {"id": it.id, "terms": " ".join(sorted(terms(set(it.text.split()) - {PAUSE})))}
        for it in sorted(passages, key=lambda it: it.id)  # Out of order, FTS5 flushes each.
    ]
    if rows:
        db.execute(sa.text(statements[db.dialect.name]), rows)
