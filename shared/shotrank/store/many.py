"""Statements about many values at once.

With a parameter for each value, PostgreSQL's driver takes longer over a statement than the server
does. It is therefore given arrays. SQLite has none, and needs none.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa


def among(db: sa.Connection, column: sa.ColumnElement[Any], values: Iterable[Any]) -> Any:
    """The condition that a column has one of some values."""
    if db.dialect.name == "sqlite":
        return column.in_(list(values))
    return column == sa.any_(_array(column, values))


def numbers(db: sa.Connection, values: Sequence[int]) -> sa.ColumnElement[int]:
    """A column of any number of values, from one parameter."""
    text = ",".join(map(str, values))
    if db.dialect.name == "sqlite":
        return (
            sa.func.json_each(f"[{text}]").table_valued(sa.column("value", sa.BigInteger)).c.value
        )
    array = sa.cast(sa.literal(f"{{{text}}}"), sa.ARRAY(sa.BigInteger))
    return sa.func.unnest(array, type_=sa.BigInteger).column_valued()


def insert_all(
    db: sa.Connection, insert: sa.Insert, rows: Sequence[Mapping[str, Any]], **shared: Any
) -> sa.Result[*tuple[Any, ...]]:
    """Insert one row or more, in order. Each also has the `shared` values, which may be SQL."""
    if db.dialect.name == "sqlite":
        return db.execute(insert.values(shared), rows)
    columns, names = insert.table.c, list(rows[0])
    arrays = (_array(columns[name], (row[name] for row in rows)) for name in names)
    own = sa.func.unnest(*arrays).table_valued(*names).render_derived()
    alike = (sa.cast(value, columns[name].type) for name, value in shared.items())
    return db.execute(insert.from_select([*names, *shared], sa.select(*own.c, *alike)))


def _array(column: sa.ColumnElement[Any], values: Iterable[Any]) -> sa.ColumnElement[Any]:
    return sa.literal(list(values), sa.ARRAY(column.type, dimensions=1))
