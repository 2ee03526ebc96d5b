"""The database's own full-text index over `passages`: FTS5, or a `tsvector` under GIN.

Both are given ready-made terms, so that neither's idea of a word or a language plays a part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from shotrank.store.database import Row, by_indexes
from shotrank.store.many import numbers
from shotrank.words.passages import PAUSE
from shotrank.words.patterns import Gate, Term
from shotrank.words.spelling import terms

NAME = "passage_index"
"""It differs between the databases, so only the migration declares it."""


class _Dialect(NamedTuple):
    """Two statements, two parts of a condition, and the parts of a full-text query."""

    add: str
    remove: str
    matches: str
    key: str
    term: str
    prefix: str
    all: str
    any: str


_DIALECTS = {
    "sqlite": _Dialect(
        f"INSERT INTO {NAME} (rowid, terms) VALUES (:id, :terms)",
        # FTS5 keeps no copy of what it has indexed, and must be told that again.
        f"INSERT INTO {NAME} ({NAME}, rowid, terms) VALUES ('delete', :id, :terms)",
        f"{NAME} MATCH :gate",
        "+rowid",  # Given the plain column, FTS5 would run its query again for each value.
        *('"{}"', '"{}"*', " AND ", " OR "),
    ),
    "postgresql": _Dialect(
        f"INSERT INTO {NAME} VALUES (:id, array_to_tsvector(string_to_array(:terms, ' ')))",
        f"DELETE FROM {NAME} WHERE rowid = :id",
        "terms @@ CAST(:gate AS tsquery)",
        "rowid",
        *("'{}'", "'{}':*", " & ", " | "),
    ),
}


def add(db: sa.Connection, passages: Sequence[Row]) -> None:
    """Given the `id` and `text` of each."""
    _write(db, _DIALECTS[db.dialect.name].add, passages)


def remove(db: sa.Connection, passages: Sequence[Row]) -> None:
    _write(db, _DIALECTS[db.dialect.name].remove, passages)


def passing(db: sa.Connection, gate: Term | Gate, most: int) -> Sequence[int]:
    """The ids of up to so many passages that a gate lets through. Call `prefer` first."""
    return db.scalars(_gated(db, gate).limit(most)).all()


def passing_among(db: sa.Connection, gate: Term | Gate, passage_ids: Sequence[int]) -> set[int]:
    key = sa.literal_column(_DIALECTS[db.dialect.name].key, sa.BigInteger)
    return set(db.scalars(_gated(db, gate).where(key.in_(sa.select(numbers(db, passage_ids))))))


def prefer(db: sa.Connection) -> None:
    """PostgreSQL takes each unknown spelling for a common one, and would scan the whole table."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL enable_seqscan = off")
    by_indexes(db)


def purge(db: sa.Connection) -> None:
    """SQLite only notes that terms are deleted, until it merges the index's segments."""
    db.exec_driver_sql(f"INSERT INTO {NAME} ({NAME}) VALUES ('optimize')")


def _gated(db: sa.Connection, gate: Term | Gate) -> sa.Select[int]:
    dialect = _DIALECTS[db.dialect.name]
    matches = sa.text(dialect.matches).bindparams(gate=_spell(gate, dialect))
    return sa.select(sa.table(NAME, sa.column("rowid", sa.BigInteger))).where(matches)


def _write(db: sa.Connection, statement: str, passages: Sequence[Row]) -> None:
    rows = [
        {"id": it.id, "terms": " ".join(sorted(terms(it.text.replace(PAUSE, "").split())))}
        for it in sorted(passages, key=lambda it: it.id)  # Out of order, FTS5 flushes each.
    ]
    if rows:
        db.execute(sa.text(statement), rows)


def _spell(gate: Term | Gate, dialect: _Dialect) -> str:
    """Terms hold only letters and digits, and are quoted as well."""
    if isinstance(gate, Term):
        return (dialect.prefix if gate.is_prefix else dialect.term).format(gate.text)
    joint = dialect.all if gate.needs_all else dialect.any
    return f"({joint.join(_spell(it, dialect) for it in gate.terms)})"
